//! The order in which a process's binaries must be loaded.

/// The binaries of a process, each after those that it needs, and so the first one last.
pub(super) fn dependency_order<I: Iterator<Item = usize>>(
    count: usize,
    needs: impl Fn(usize) -> I,
) -> Vec<usize> {
    let mut order = Vec::new();
    let mut seen = vec![false; count];
    seen[0] = true;
    let mut stack = vec![(0, needs(0))];
    while let Some((index, pending)) = stack.last_mut() {
        match pending.find(|&need| !seen[need]) {
            Some(need) => {
                seen[need] = true;
                stack.push((need, needs(need)));
            }
            None => {
                order.push(*index);
                stack.pop();
            }
        }
    }
    order
}

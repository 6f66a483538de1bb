//! Counting.

use std::collections::BTreeMap;

/// The item that occurs most often. Of several, the greatest.
pub fn commonest<T: Ord>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    let commonest = counts.into_iter().max_by_key(|&(_, count)| count);
    commonest.map(|(item, _)| item)
}

//! What a failed job printed, and where in that it says what went wrong.

const KEPT_LINES: usize = 20;
/// Of each end of a line. A long path or command may come before the cause, or after it.
const KEPT_CHARS: usize = 500;
const COMPLAINTS: [&str; 7] = [
    "error:",
    "error while",
    "not found",
    "no such file",
    "permission denied",
    "cannot ",
    "can't ",
];

/// Keeps the start and the end of the output, and its first complaint wherever that is, less
/// anything that a terminal would act on.
pub fn keep(output: &mut Vec<String>, line: &str) {
    let printable = line
        .trim()
        .chars()
        .map(|c| if c.is_control() { ' ' } else { c });
    let mut line = Vec::from_iter(printable);
    if line.len() > 2 * KEPT_CHARS {
        line.splice(KEPT_CHARS..line.len() - KEPT_CHARS, " ... ".chars());
    }
    if line.is_empty() {
        return;
    }
    if output.len() == KEPT_LINES {
        let middle = KEPT_LINES / 2;
        output.remove(middle + usize::from(first_complaint(output) == Some(middle)));
    }
    output.push(line.into_iter().collect());
}

/// The words that most likely give the cause.
pub fn cause(output: &[String]) -> Option<String> {
    // Python's comes last, after lines of source that may hold any words.
    let is_traceback = output
        .iter()
        .any(|line| line.starts_with("Traceback (most recent"));
    let complaint = first_complaint(output).filter(|_| !is_traceback);
    let at = complaint.or(output.len().checked_sub(1))?;
    Some(match output.get(at + 1) {
        Some(next) if output[at].ends_with(':') => format!("{} {next}", output[at]),
        _ => output[at].clone(),
    })
}

/// A line that says "error:" outranks one that only sounds like one, and a warning is neither.
fn first_complaint(output: &[String]) -> Option<usize> {
    let lines = Vec::from_iter(output.iter().map(|line| line.to_lowercase()));
    let first_with = |words: &[&str]| {
        let complains = |line: &String| words.iter().any(|word| line.contains(word));
        (lines.iter()).position(|line| !line.starts_with("warning") && complains(line))
    };
    first_with(&COMPLAINTS[..1]).or_else(|| first_with(&COMPLAINTS))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause_in(printed: &str) -> String {
        let mut output = Vec::new();
        printed.lines().for_each(|line| keep(&mut output, line));
        cause(&output).unwrap()
    }

    #[test]
    fn the_cause_is_found_wherever_it_stands() {
        let usage = "usage\n".repeat(30);
        let long = format!("error: {}: no space left", "/folder".repeat(500));
        for (printed, ending) in [
            (
                format!("{usage}sh: clang++: not found\n{usage}"),
                "not found",
            ),
            ("Warning: no version: not found\nit died".into(), "it died"),
            (
                "error: cannot start:\n  no disk\nbye".into(),
                "start: no disk",
            ),
            (
                "Traceback (most recent call last):\nexcept OSError:\nKeyError: 1".into(),
                "KeyError: 1",
            ),
            (long, "no space left"),
        ] {
            assert!(cause_in(&printed).ends_with(ending), "{printed}");
        }
    }
}

//! Follows the file in which the processes of a run record their kernels.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use simulator_protocol::{BEGUN, Event, Launch};

pub struct Journal {
    file: BufReader<File>,
    /// A line whose end has not been written yet.
    line: Vec<u8>,
    told: HashSet<String>,
    begun: usize,
    pub computed: usize,
    pub failed: usize,
}

impl Journal {
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: BufReader::new(File::create_new(path)?),
            line: Vec::new(),
            told: HashSet::new(),
            begun: 0,
            computed: 0,
            failed: 0,
        })
    }

    /// Counts what has been written since the last call, and returns the messages that are new.
    pub fn catch_up(&mut self) -> io::Result<Vec<String>> {
        let mut news = Vec::new();
        while self.file.read_until(b'\n', &mut self.line)? > 0 && self.line.ends_with(b"\n") {
            let line = std::mem::take(&mut self.line);
            if line == b"\n" {
                self.computed += 1;
                continue;
            }
            if line.trim_ascii_end() == BEGUN.as_bytes() {
                self.begun += 1;
                continue;
            }
            let event = serde_json::from_slice(&line)?;
            self.failed += usize::from(!matches!(event, Event::Unmodelled { .. }));
            let message = describe(event);
            if self.told.insert(message.clone()) {
                news.push(message);
            }
        }
        Ok(news)
    }

    /// The kernels that have begun, and of which nothing more has been heard.
    pub fn unfinished(&self) -> usize {
        self.begun.saturating_sub(self.computed + self.failed)
    }
}

/// Makes the run that keeps this journal fail, because one inside it has.
pub fn pass_on_failure(outer: &Path) -> io::Result<()> {
    let event = Event::Refused {
        call: "dispatch".to_owned(),
        cause: "an inner `rocm-sdk run` failed on a kernel".to_owned(),
    };
    let line = serde_json::to_string(&event)? + "\n";
    (File::options().append(true).open(outer)?).write_all(line.as_bytes())
}

fn describe(event: Event) -> String {
    let message = match event {
        Event::Launch(Launch { kernel, reason, .. }) => format!(
            "error: the simulated GPU cannot compute the kernel {kernel}: {}",
            reason.unwrap_or_default()
        ),
        Event::Refused { cause, .. } => format!("error: on the simulated GPU, {cause}"),
        Event::Unmodelled { call } => {
            format!("warning: the simulator does not model {call}, so that request failed")
        }
    };
    // A kernel's name is the program's text, and a terminal must not act on it.
    message.replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_counts_once_it_is_whole_and_is_told_once() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        let mut journal = Journal::create(&path).unwrap();
        let mut writer = File::options().append(true).open(&path).unwrap();
        let line = "{\"event\": \"refused\", \"call\": \"dispatch\", \"cause\": \"it hung\"}\n";
        write!(writer, "\n\n{}", &line[..9]).unwrap();
        assert!(journal.catch_up().unwrap().is_empty());
        writeln!(writer, "{}{line}", &line[9..]).unwrap();
        let told = journal.catch_up().unwrap();
        assert_eq!(told, ["error: on the simulated GPU, it hung"]);
        assert_eq!((journal.computed, journal.failed), (3, 2));
    }
}

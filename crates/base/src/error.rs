//! The reasons that a command cannot do its job at all. What it finds wrong with a readable
//! input is a [`Finding`](crate::finding::Finding) instead.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::read::is_systems;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    Io {
        path: PathBuf,
        source: io::Error,
    },
    /// Bad usage, or an input that cannot be used.
    Refused(Explanation),
    /// The input does not say which GPUs to build for. Commands differ in how the user can say it.
    NoFamily {
        cause: String,
        remedy: String,
    },
    Interrupted {
        signal: i32,
    },
}

/// An error as the user is told it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Explanation {
    /// The file at fault, or the flag or variable.
    pub file: String,
    pub cause: String,
    pub remedy: String,
}

impl Error {
    pub fn new(file: impl Display, cause: impl Display, remedy: impl Display) -> Self {
        Self::Refused(Explanation::new(file, cause, remedy))
    }

    pub fn io(path: &Path, source: io::Error) -> Self {
        let path = path.to_owned();
        Self::Io { path, source }
    }

    /// For a failure to decode an archive or a wheel, which is damage unless the system is at fault.
    pub fn undecodable(path: &Path, source: io::Error) -> Self {
        if is_systems(&source) {
            return Self::io(path, source);
        }
        let cause = format!("it cannot be decoded: {source}");
        Self::new(path.display(), cause, "Download it again.")
    }

    /// `None` for an interruption, which is nobody's fault.
    pub fn explanation(&self) -> Option<Explanation> {
        match self {
            Self::Io { path, source } => {
                Some(Explanation::new(path.display(), source, remedy_for(source)))
            }
            Self::Refused(explanation) => Some(explanation.clone()),
            Self::NoFamily { cause, remedy } => Some(Explanation::new("--family", cause, remedy)),
            Self::Interrupted { .. } => None,
        }
    }

    /// The same error, blamed on the file that a temporary one was made from.
    pub fn about(self, origin: &Path) -> Self {
        match self.explanation() {
            Some(Explanation { cause, remedy, .. }) => Self::new(origin.display(), cause, remedy),
            None => self,
        }
    }
}

impl Explanation {
    fn new(file: impl Display, cause: impl Display, remedy: impl Display) -> Self {
        Self {
            file: file.to_string(),
            cause: cause.to_string(),
            remedy: remedy.to_string(),
        }
    }
}

/// `None` unless memory or file descriptors have run out, for which no file is to blame.
pub fn remedy_for_shortage(error: &io::Error) -> Option<&'static str> {
    // ENFILE and EMFILE have no kind, and their numbers survive other errors' wrapping only as text.
    let has_code = |code| error.to_string().contains(&format!("(os error {code})"));
    if cfg!(unix) && (has_code(23) || has_code(24)) {
        return Some("Raise the limit on open files (ulimit -n), or give a smaller --jobs.");
    }
    (error.kind() == ErrorKind::OutOfMemory)
        .then_some("Raise the limit on memory, or give a smaller --jobs.")
}

fn remedy_for(error: &io::Error) -> &'static str {
    match error.kind() {
        _ if let Some(remedy) = remedy_for_shortage(error) => remedy,
        ErrorKind::InvalidFilename => "Use a shorter or plainer name.",
        ErrorKind::FileTooLarge => {
            "Free some space, raise the limit on file size (ulimit -f), or write to another disk."
        }
        ErrorKind::NotFound => "Check the path.",
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            "Give this user access to it, or use another path."
        }
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            "Free some space, or write to another disk."
        }
        ErrorKind::AlreadyExists | ErrorKind::NotADirectory => "Name a folder, not a file.",
        ErrorKind::IsADirectory => "Name a file, not a folder.",
        _ => "Make sure that the file is whole and that nothing is writing to it, then retry.",
    }
}

pub trait At<T> {
    /// Names the file that an I/O error is about.
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| Error::io(path.as_ref(), error))
    }
}

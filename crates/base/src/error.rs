//! The reasons that a command cannot do its job at all. What it finds wrong with a readable
//! input is a [`Finding`](crate::finding::Finding) instead.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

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

fn remedy_for(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::NotFound => "Check the path.",
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            "Give this user access to it, or use another path."
        }
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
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

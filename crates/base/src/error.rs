//! The reasons that a command cannot do its job at all. What it finds wrong with a readable
//! input is a [`Finding`](crate::finding::Finding) instead.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Error {
    Refused {
        /// The file at fault, or the flag or variable.
        file: String,
        cause: String,
        remedy: String,
    },
    Interrupted {
        signal: i32,
    },
}

impl Error {
    pub fn new(file: impl Display, cause: impl Display, remedy: impl Display) -> Self {
        Self::Refused {
            file: file.to_string(),
            cause: cause.to_string(),
            remedy: remedy.to_string(),
        }
    }

    pub fn io(path: &Path, error: &io::Error) -> Self {
        let remedy = match error.kind() {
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
        };
        Self::new(path.display(), error, remedy)
    }
}

pub trait At<T> {
    /// Names the file that an I/O error is about.
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| Error::io(path.as_ref(), &error))
    }
}

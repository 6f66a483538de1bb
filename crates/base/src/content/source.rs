use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A file on disk as it was when first seen.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Source {
    pub path: PathBuf,
    pub size: u64,
    pub(super) modified: Option<SystemTime>,
    pub(super) id: FileId,
    /// Its place in an archive, if it is a decoded copy.
    known_as: Option<PathBuf>,
}

/// The same for every hard link to a file.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct FileId(#[cfg(unix)] (u64, u64), #[cfg(not(unix))] PathBuf);

impl FileId {
    #[cfg(unix)]
    fn of(_: &Path, metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self((metadata.dev(), metadata.ino()))
    }

    #[cfg(not(unix))]
    fn of(path: &Path, _: &Metadata) -> Self {
        Self(path.to_owned())
    }
}

impl Source {
    pub fn new(path: PathBuf, metadata: &Metadata) -> Self {
        Self {
            id: FileId::of(&path, metadata),
            path,
            size: metadata.len(),
            modified: metadata.modified().ok(),
            known_as: None,
        }
    }

    pub fn stat(path: &Path) -> io::Result<Self> {
        Ok(Self::new(path.to_owned(), &path.metadata()?))
    }

    pub fn known_as(self, origin: PathBuf) -> Self {
        let known_as = Some(origin);
        Self { known_as, ..self }
    }

    /// What to call it in messages.
    pub fn origin(&self) -> &Path {
        self.known_as.as_ref().unwrap_or(&self.path)
    }
}

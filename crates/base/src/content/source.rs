use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A file on disk as it was when first seen.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Source {
    pub path: PathBuf,
    pub size: u64,
    modified: Option<SystemTime>,
    inode: Inode,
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

/// What tells of a write whose modification time was put back. Windows has none of it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
struct Inode {
    changed: (i64, i64),
    links: u64,
    mode_and_owners: [u32; 3],
}

impl Inode {
    #[cfg(unix)]
    fn of(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self {
            changed: (metadata.ctime(), metadata.ctime_nsec()),
            links: metadata.nlink(),
            mode_and_owners: [metadata.mode(), metadata.uid(), metadata.gid()],
        }
    }

    #[cfg(not(unix))]
    fn of(_: &Metadata) -> Self {
        Self::default()
    }
}

impl Source {
    pub fn new(path: PathBuf, metadata: &Metadata) -> Self {
        Self {
            id: FileId::of(&path, metadata),
            path,
            size: metadata.len(),
            modified: metadata.modified().ok(),
            inode: Inode::of(metadata),
            known_as: None,
        }
    }

    pub fn stat(path: &Path) -> io::Result<Self> {
        Ok(Self::new(path.to_owned(), &path.metadata()?))
    }

    /// Whether the file has been written to or replaced since.
    pub(super) fn has_changed(&self, metadata: &Metadata) -> bool {
        let now = Self::new(self.path.clone(), metadata);
        // A new mode sets the change time too, and so does a hard link that comes or goes.
        let is_by_a_write = (self.inode.links, now.inode.links) == (1, 1)
            && self.inode.mode_and_owners == now.inode.mode_and_owners;
        (self.size, self.modified) != (now.size, now.modified)
            || (self.inode.changed != now.inode.changed && (is_by_a_write || self.id != now.id))
    }

    /// Whether anything at all has happened to the file since, a new link included.
    pub(super) fn is_touched(&self) -> bool {
        !Self::stat(&self.path).is_ok_and(|now| now.inode == self.inode)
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

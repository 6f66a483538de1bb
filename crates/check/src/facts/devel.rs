//! What a devel root holds, whether it is still a tar or has been expanded.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::iter;
use std::path::Path;

use rocwheel_base::error::{At, Result};
use rocwheel_base::paths::{self, SitePath};
use rocwheel_base::read::{ReadAt, malformed};
use rocwheel_base::walk::{MAX_FILES, Node, walk};
use rocwheel_wheel::TarMeter;
use serde::{Deserialize, Serialize};

/// LLVM's exports, the longest of these files, have 200 KB.
const MAX_TEXT: u64 = 1 << 20;
const MAX_TEXTS: usize = 20_000;
const MAX_TEXT_BYTES: usize = 128 << 20;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DevelRoot {
    /// Its folder.
    pub dir: SitePath,
    pub is_expanded: bool,
    /// Each file, and each link with its target.
    pub entries: BTreeMap<SitePath, Option<SitePath>>,
    /// The CMake and pkg-config files.
    pub texts: BTreeMap<SitePath, String>,
    /// Those that are beyond a limit, and so not whole in `texts`.
    pub unchecked: Vec<SitePath>,
    #[serde(skip)]
    text_bytes: usize,
}

impl DevelRoot {
    pub(super) fn read_tar(data: &dyn ReadAt) -> io::Result<Self> {
        let mut root = Self::default();
        let meter = TarMeter::default();
        let mut tar = meter.archive(Cursor { data, position: 0 });
        let mut tops = BTreeSet::new();
        let mut read = || {
            let mut entries = tar.entries_with_seek()?;
            for (count, entry) in iter::from_fn(|| meter.next(&mut entries).transpose()).enumerate()
            {
                if count == MAX_FILES {
                    return Err(malformed(format!(
                        "it is over the limit of {MAX_FILES} entries"
                    )));
                }
                let entry = entry?;
                let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                let outside = || malformed(format!("its entry {name} leads outside site-packages"));
                let path = SitePath::new(paths::from_typed(&name).ok_or_else(outside)?);
                tops.extend(path.split('/').next().map(str::to_owned));
                data.require(entry.raw_file_position(), entry.size(), &name)?;
                let kind = entry.header().entry_type();
                if kind.is_symlink() {
                    let relative_path = entry.link_name_bytes().unwrap_or_default();
                    let target = path
                        .parent()
                        .resolve(&String::from_utf8_lossy(&relative_path));
                    root.entries.insert(path, target);
                } else if !kind.is_dir() {
                    root.add_file(path, || Ok(entry))?;
                }
            }
            Ok(())
        };
        read().map_err(|error: io::Error| match error.raw_os_error() {
            Some(_) => error,
            None => malformed(error),
        })?;
        root.dir = SitePath::new(tops.pop_first().unwrap_or_default());
        match tops.pop_first() {
            Some(other) => Err(malformed(format!(
                "it unpacks to {other} as well as {}",
                root.dir
            ))),
            None => Ok(root),
        }
    }

    pub fn read_folder(site: &Path, dir: &SitePath) -> Result<Self> {
        let mut root = Self {
            dir: dir.to_owned(),
            is_expanded: true,
            ..Self::default()
        };
        for found in walk(&dir.on_disk(site), |_| false)? {
            let path = dir.join(&found.path);
            match found.node {
                Node::Link(target) => _ = root.entries.insert(path, dir.resolve(&target)),
                Node::File(_) => root
                    .add_file(path, || File::open(&found.origin))
                    .at(&found.origin)?,
                _ => {}
            }
        }
        Ok(root)
    }

    fn add_file<R: Read>(
        &mut self,
        path: SitePath,
        open: impl FnOnce() -> io::Result<R>,
    ) -> io::Result<()> {
        let is_text = path.ends_with(".cmake") || path.ends_with(".pc");
        if is_text && self.texts.len() == MAX_TEXTS {
            self.unchecked.push(path.clone());
        } else if is_text {
            let mut bytes = Vec::new();
            if open()?.take(MAX_TEXT + 1).read_to_end(&mut bytes)? as u64 > MAX_TEXT {
                self.unchecked.push(path.clone());
            }
            let text = String::from_utf8_lossy(&bytes).into_owned();
            self.text_bytes += text.len();
            if self.text_bytes > MAX_TEXT_BYTES {
                return Err(malformed(
                    "its CMake and pkg-config files are over the limit of 128 MiB",
                ));
            }
            self.texts.insert(path.clone(), text);
        }
        self.entries.insert(path, None);
        Ok(())
    }
}

/// The tar reader skips each file's bytes by seeking.
struct Cursor<'a> {
    data: &'a dyn ReadAt,
    position: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self
            .data
            .size()
            .saturating_sub(self.position)
            .min(buffer.len() as u64);
        if len > 0 {
            self.data.fill(self.position, &mut buffer[..len as usize])?;
        }
        self.position += len;
        Ok(len as usize)
    }
}

impl Seek for Cursor<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(step) => self.position.saturating_add_signed(step),
            SeekFrom::End(step) => self.data.size().saturating_add_signed(step),
        };
        Ok(self.position)
    }
}

//! The wheel format: its metadata, writing it, and reading anyone's.

pub mod cache;
pub mod environment;
mod file_name;
mod metadata;
pub mod pip;
mod read;
mod record;
mod requirement;
pub mod sbom;
mod sdist;
mod write;
mod zlib;

use rocwheel_base::content::Content;
use rocwheel_base::paths;

pub use file_name::FileName;
pub use metadata::{ConsoleScript, Headers, Metadata, Pin, release_of};
pub use read::{
    Contents, Examined, Identity, Summary, damage_in, distributions_at, examine, is_distribution,
    summaries, unsatisfied_pins,
};
pub use record::{RecordEntry, read_record};
pub use requirement::Requirement;
pub use sdist::Sdist;
pub use write::{Compression, Settings, Staging, Timestamp, repack, write_all};

/// A wheel to be written.
#[derive(Debug)]
pub struct Wheel {
    pub file_name: String,
    pub dist_info: String,
    /// In archive order. The SBOM and RECORD, which need their hashes, follow them.
    pub members: Vec<Member>,
    pub sbom: sbom::Sbom,
}

#[derive(Debug, Clone)]
pub struct Member {
    pub path: String,
    pub content: Content,
    pub executable: bool,
}

/// Python files of this project, by name.
pub type Sources = &'static [(&'static str, &'static str)];

/// Embeds files from a folder, which is relative to the calling source file.
#[macro_export]
macro_rules! sources {
    ($folder:literal: $($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!($folder, "/", $name)))),*]
    };
}

impl Member {
    /// Line endings are normalised, so that a Windows checkout builds the same wheels.
    pub fn sources(folder: &str, sources: Sources) -> Vec<Self> {
        let member = |(name, text): &(&str, &str)| {
            Self::text(paths::join(folder, name), text.replace("\r\n", "\n"))
        };
        sources.iter().map(member).collect()
    }

    pub fn text(path: impl Into<String>, text: impl AsRef<[u8]>) -> Self {
        Self {
            path: path.into(),
            content: Content::literal(text),
            executable: false,
        }
    }
}

impl Wheel {
    pub fn installed_size(&self) -> u64 {
        self.members
            .iter()
            .map(|member| member.content.size())
            .sum()
    }
}

/// Whether a member contains the version. Apart from RECORD, only these differ between a release
/// candidate and its release.
pub fn states_version(path: &str) -> bool {
    let in_dist_info = path.split_once("dist-info/").map(|(_, name)| name);
    matches!(in_dist_info, Some("METADATA" | sbom::PATH))
        || ["PKG-INFO", "rocm_sdk/_release.py"].contains(&path.trim_start_matches("wheel/"))
}

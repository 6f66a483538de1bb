//! The wheel format: its metadata, writing it, and reading anyone's.

pub mod cache;
mod entry_points;
pub mod environment;
mod file_name;
mod licenses;
mod metadata;
pub mod pip;
mod read;
mod record;
mod requirement;
pub mod sbom;
mod sdist;
mod stamp;
mod tar_meter;
mod write;
mod zlib;

use rocwheel_base::content::Content;
use rocwheel_base::paths;

pub use entry_points::ConsoleScript;
pub use file_name::FileName;
pub use licenses::{Licenses, OWN_LICENSE, OWN_LICENSE_PATH, OWN_LICENSE_TEXT};
pub use metadata::{Headers, Metadata, Pin, release_of};
pub use read::{
    Contents, Examined, Identity, Summary, Unpacked, damage_in, distributions_at, examine,
    gaps_in_part, is_distribution, is_unfinished, mixed_builds, other_entries, summaries, unpack,
    unread, unsatisfied_pins,
};
pub use record::{RecordEntry, read_record};
pub use requirement::Requirement;
pub use sdist::Sdist;
pub use stamp::{Stamp, pins_digest};
pub use tar_meter::{Metered, TarMeter};
pub use write::{Compression, Settings, Staging, Timestamp, repack, write_all};

/// A wheel to be written.
#[derive(Debug)]
pub struct Wheel {
    pub file_name: String,
    pub dist_info: String,
    /// In archive order. The stamp, the SBOM and RECORD, which need their hashes, follow them.
    pub members: Vec<Member>,
    pub sbom: sbom::Sbom,
    /// The wheels whose libraries it may load, by their places among those written with it.
    pub built_on: Vec<usize>,
    /// For core's [`Stamp`].
    pub selectors: Vec<String>,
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
    /// The paths that it installs, less the SBOM and RECORD.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        let members = self.members.iter().map(|member| member.path.clone());
        members.chain([format!("{}/{}", self.dist_info, stamp::PATH)])
    }

    /// With the stamp, the SBOM and RECORD.
    pub fn file_count(&self) -> usize {
        self.members.len() + 3
    }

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
    let in_sdist = path.strip_prefix("wheel/dist-info/");
    matches!(
        in_dist_info(path).or(in_sdist),
        Some("METADATA" | sbom::PATH)
    ) || ["PKG-INFO", "rocm_sdk/_release.py"].contains(&path.trim_start_matches("wheel/"))
}

/// A member's name, if installers put it beside the console scripts and not in site-packages.
pub fn in_scripts(path: &str) -> Option<&str> {
    let (top, rest) = path.split_once('/')?;
    (rest.strip_prefix("scripts/")).filter(|_| top.ends_with(".data"))
}

/// A member's path below its wheel's own `.dist-info`. A payload may hold other packages' too.
fn in_dist_info(path: &str) -> Option<&str> {
    let (top, rest) = path.split_once('/')?;
    top.ends_with(".dist-info").then_some(rest)
}

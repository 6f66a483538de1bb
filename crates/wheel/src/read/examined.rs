//! What reading a distribution yields.

use pep440_rs::Version;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_model::layout::Os;

use crate::stamp::Stamp;

/// The remedy for a damaged file.
pub(super) const FETCH_AGAIN: &str = "Build or download the wheel again.";

/// What a wheel or an sdist says that it is.
#[derive(Debug)]
pub struct Identity {
    pub file_name: String,
    pub name: String,
    pub version: Version,
    pub platform_tags: Vec<String>,
    /// Its `Requires-Dist` lines.
    pub requires: Vec<String>,
    /// `None` if another packager wrote it.
    pub stamp: Option<Stamp>,
}

impl Identity {
    pub fn os(&self) -> Option<Os> {
        Os::of_tag(self.platform_tags.first()?)
    }
}

#[derive(Debug)]
pub struct Examined<T> {
    pub identity: Identity,
    /// The selector's sdist has none.
    pub members: Vec<ExaminedMember<T>>,
}

impl<T> Examined<T> {
    pub fn corrupt_members(&self) -> impl Iterator<Item = Finding> {
        self.members
            .iter()
            .filter_map(|member| match &member.contents {
                Contents::Corrupt(cause) => {
                    Some(Code::CorruptFile.at(&member.path, cause, FETCH_AGAIN))
                }
                _ => None,
            })
    }
}

#[derive(Debug)]
pub struct ExaminedMember<T> {
    /// Where it is installed in site-packages.
    pub path: String,
    pub size: u64,
    pub stored_size: u64,
    /// `None` if it cannot be inflated.
    pub sha256: Option<[u8; 32]>,
    pub contents: Contents<T>,
}

#[derive(Debug)]
pub enum Contents<T> {
    /// The bytes of `METADATA`, `WHEEL`, `RECORD`, the entry points or the stamp.
    Metadata(Vec<u8>),
    /// What the caller of `examine` made of its bytes.
    Inspected(T),
    /// Why it cannot be read.
    Corrupt(String),
}

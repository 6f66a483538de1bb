//! What a host library or program needs, provides and carries.

use std::collections::BTreeSet;
use std::io;

use rocwheel_base::read::ReadAt;
use rocwheel_binary::elf::{Flaw, Image, Linkage};
use rocwheel_binary::{launcher, mentions};
use rocwheel_model::formats::FORMATS;
use serde::{Deserialize, Serialize};

use super::{DeviceSections, Embedded, Facts};

#[derive(Debug, Serialize, Deserialize)]
pub struct HostBinary {
    pub linkage: Linkage,
    /// If it is a launcher, the relative path of the program that it runs.
    pub launches: Option<String>,
    pub flaws: Vec<Flaw>,
    pub embedded: Embedded,
    /// The file names among its string constants. They tell which version of a library this is,
    /// and what it may open at run time.
    pub mentions: BTreeSet<String>,
}

/// The facts that ELF and PE binaries have in common.
#[derive(Clone, Copy)]
pub struct AnyBinary<'a> {
    pub embedded: &'a Embedded,
    pub mentions: &'a BTreeSet<String>,
    pub launches: Option<&'a str>,
}

impl AnyBinary<'_> {
    pub fn mentions_part(&self, part: &str) -> bool {
        self.mentions.iter().any(|mention| mention.contains(part))
    }
}

pub(super) fn read_elf(data: &dyn ReadAt) -> io::Result<Facts> {
    let Some(image) = Image::read(data)? else {
        return Ok(Facts::ForeignElf);
    };
    let Some(linkage) = Linkage::read(&image, data)? else {
        return Ok(Facts::Program);
    };
    let mentions = mentions::in_elf(&image, data, &FORMATS.mention_parts())?;
    Ok(Facts::Host(Box::new(HostBinary {
        launches: linkage
            .is_program
            .then(|| launcher::target_of(data))
            .transpose()?
            .flatten(),
        flaws: image.flaws(),
        embedded: Embedded::read(&DeviceSections::of_elf(&image, data)?)?,
        linkage,
        mentions,
    })))
}

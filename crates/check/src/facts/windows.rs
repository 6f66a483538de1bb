//! What a DLL or a Windows program needs, provides and carries.

use std::collections::BTreeSet;
use std::io;

use rocwheel_base::read::ReadAt;
use rocwheel_binary::pe::{Image, Module};
use rocwheel_binary::{launcher, mentions};
use rocwheel_model::formats::FORMATS;
use serde::{Deserialize, Serialize};

use super::{DeviceSections, Embedded, Facts};

#[derive(Debug, Serialize, Deserialize)]
pub struct WindowsBinary {
    pub module: Module,
    /// If it is a launcher, the relative path of the program that it runs.
    pub launches: Option<String>,
    pub embedded: Embedded,
    /// The file names among its string constants.
    pub mentions: BTreeSet<String>,
}

pub(super) fn read_pe(data: &dyn ReadAt) -> io::Result<Facts> {
    let Some(image) = Image::read(data)? else {
        return Ok(Facts::Plain);
    };
    let module = Module::read(&image)?;
    let launches = module.is_program.then(|| launcher::target_of(data));
    Ok(Facts::Windows(Box::new(WindowsBinary {
        mentions: mentions::in_pe(&image, &FORMATS.mention_parts())?,
        launches: launches.transpose()?.flatten(),
        module,
        embedded: Embedded::read(&DeviceSections::of_pe(&image)?)?,
    })))
}

//! Lets a library be in the global scope without others binding to it by accident.
//!
//! glibc binds a reference that has no version to a library's first version, whose index is 2, or
//! else to a version that is not marked hidden. References that name the version always bind.

use std::io;

use goblin::elf::dynamic::DT_VERSYM;
use goblin::elf::symver::VERSYM_HIDDEN;
use rocwheel_base::content::Content;
use rocwheel_base::read::{ReadAt, malformed};

use super::Image;

const FIRST_VERSION: u16 = 2;

/// Gives a library's one symbol version an unused index, which changes nothing by itself. With
/// `hide`, marks its symbols hidden too; nothing can be linked against it afterwards.
///
/// `None` if it does not have exactly one version.
pub fn conceal(original: &Content, hide: bool) -> io::Result<Option<Content>> {
    let data = original.open()?;
    let image = Image::read(&data)?.ok_or_else(|| malformed("it is not 64-bit ELF"))?;
    let (definitions, table) = (
        image.definition_records(&data)?,
        image.table(DT_VERSYM, "the symbol version table")?,
    );
    let ([definition], Some(table)) = (&definitions[..], table) else {
        return Ok(None);
    };
    let needs = image.version_needs(&data)?.into_iter();
    let used = needs.flat_map(|need| need.versions).map(|(index, _)| index);
    let index = match definition.index {
        FIRST_VERSION => used.fold(FIRST_VERSION, u16::max) + 1,
        moved_before => moved_before,
    };
    if index >= VERSYM_HIDDEN {
        return Err(malformed("it has no unused symbol version"));
    }
    let marked = if hide { index | VERSYM_HIDDEN } else { index };
    let count = image.symbol_count(&data)?;
    let mut versions = data.bytes(table, count.saturating_mul(2), "the symbol version table")?;
    for entry in versions.as_chunks_mut().0 {
        if *entry == definition.index.to_le_bytes() {
            *entry = marked.to_le_bytes();
        }
    }
    let mut content = original.clone();
    content.overwrite(definition.index_field, &index.to_le_bytes());
    content.overwrite(table, &versions);
    Ok(Some(content))
}

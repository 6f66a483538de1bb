//! Sets the RPATH of an ELF file and renames the libraries that it names.
//!
//! Old strings are never overwritten, because a linker may have merged one into the tail of
//! another. New ones go at the end of a copy of the string table; `grow` finds it a place.

use std::collections::BTreeMap;
use std::io;

use goblin::elf::Dyn;
use goblin::elf::dynamic::{DT_NEEDED, DT_RPATH, DT_RUNPATH, DT_SONAME, DT_STRSZ, DT_STRTAB};
use goblin::elf::program_header::PT_DYNAMIC;
use goblin::elf::section_header::{SHF_ALLOC, SHT_DYNAMIC, SHT_STRTAB};
use rocwheel_base::content::Content;
use rocwheel_base::read::{ReadAt, malformed};

use super::grow::{Place, append_space};
use super::image::{Image, encode};

const DYN_SIZE: u64 = 16;

#[derive(Debug, Default)]
pub struct Edit {
    pub soname: Option<String>,
    /// Needed libraries, from old name to new.
    pub renames: BTreeMap<String, String>,
    /// Written as DT_RPATH, which `LD_LIBRARY_PATH` cannot override. Empty removes it.
    pub rpath: Vec<String>,
}

/// The offset of `text` in a string table, which grows if it must.
fn intern(table: &mut Vec<u8>, text: &str) -> u64 {
    let terminated = [text.as_bytes(), b"\0"].concat();
    let offset = memchr::memmem::find(table, &terminated).unwrap_or_else(|| {
        table.extend(&terminated);
        table.len() - terminated.len()
    });
    offset as u64
}

impl Edit {
    pub fn apply(&self, original: &Content) -> io::Result<Content> {
        let data = original.open()?;
        let mut image = Image::read(&data)?.ok_or_else(|| malformed("it is not 64-bit ELF"))?;
        let mut content = original.clone();
        let mut strings = image.strings.clone();

        for record in image.version_needs(&data)? {
            if let Some(name) = self.renames.get(&record.library) {
                let offset = intern(&mut strings, name) as u32;
                content.overwrite(record.name_field, &offset.to_le_bytes());
            }
        }
        image.dynamic = self.dynamic_entries(&image, &mut strings)?;

        let slots = dynamic_segment(&image)?.size / DYN_SIZE;
        let needed_slots = image.dynamic.len() as u64 + 1;
        let moved_dynamic = if needed_slots > slots {
            needed_slots * DYN_SIZE
        } else {
            0
        };
        let moved_strings = if strings == image.strings {
            0
        } else {
            strings.size()
        };
        if moved_dynamic + moved_strings > 0 {
            // glibc before 2.35 writes to the dynamic table.
            let writable = moved_dynamic > 0;
            let space = append_space(
                &mut image,
                &mut content,
                moved_dynamic + moved_strings,
                writable,
            )?;
            let (for_dynamic, for_strings) = space.split(moved_dynamic);
            if moved_dynamic > 0 {
                move_dynamic(&mut image, for_dynamic);
            }
            if moved_strings > 0 {
                move_strings(&mut image, for_strings);
                content.overwrite(for_strings.offset, &strings);
            }
        }
        write_tables(&image, &mut content)?;
        Ok(content)
    }

    fn dynamic_entries(&self, image: &Image, strings: &mut Vec<u8>) -> io::Result<Vec<Dyn>> {
        let mut entries = image.dynamic.clone();
        for entry in entries.iter_mut().filter(|entry| entry.d_tag == DT_NEEDED) {
            if let Some(name) = self.renames.get(image.string(entry.d_val)?) {
                entry.d_val = intern(strings, name);
            }
        }
        let mut replace = |tags: &[u64], text: &str| {
            entries.retain(|entry| !tags.contains(&entry.d_tag));
            if !text.is_empty() {
                let (d_tag, d_val) = (tags[0], intern(strings, text));
                entries.push(Dyn { d_tag, d_val });
            }
        };
        if let Some(soname) = &self.soname {
            replace(&[DT_SONAME], soname);
        }
        replace(&[DT_RPATH, DT_RUNPATH], &self.rpath.join(":"));
        Ok(entries)
    }
}

fn dynamic_segment(image: &Image) -> io::Result<Place> {
    let segment = image
        .segment(PT_DYNAMIC)
        .ok_or_else(|| malformed("it has no dynamic table"))?;
    Ok(Place {
        offset: image.file_offset(segment.p_vaddr, "the dynamic table")?,
        address: segment.p_vaddr,
        size: segment.p_filesz,
    })
}

fn move_dynamic(image: &mut Image, place: Place) {
    for segment in image.segments.iter_mut().filter(|s| s.p_type == PT_DYNAMIC) {
        place.assign_to_segment(segment);
    }
    for section in image
        .sections
        .iter_mut()
        .filter(|s| s.sh_type == SHT_DYNAMIC)
    {
        place.assign_to_section(section);
    }
}

fn move_strings(image: &mut Image, place: Place) {
    let old_address = image.value(DT_STRTAB);
    for section in &mut image.sections {
        let is_loaded = section.sh_flags & u64::from(SHF_ALLOC) != 0;
        if section.sh_type == SHT_STRTAB && is_loaded && Some(section.sh_addr) == old_address {
            place.assign_to_section(section);
        }
    }
    for entry in &mut image.dynamic {
        match entry.d_tag {
            DT_STRTAB => entry.d_val = place.address,
            DT_STRSZ => entry.d_val = place.size,
            _ => {}
        }
    }
}

fn write_tables(image: &Image, content: &mut Content) -> io::Result<()> {
    image.write_headers(content)?;
    let place = dynamic_segment(image)?;
    content
        .open()?
        .require(place.offset, place.size, "the dynamic table")?;
    let mut dynamic = encode(&image.dynamic);
    dynamic.resize(place.size as usize, 0);
    content.overwrite(place.offset, &dynamic);
    Ok(())
}

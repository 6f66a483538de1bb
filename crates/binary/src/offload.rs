//! Leaves entries out of an offload bundle. What stays is never decoded or edited: in a plain
//! bundle it is a range of the input, and in a compressed one a copy.

use std::collections::BTreeSet;
use std::io;

use rocwheel_base::content::{Content, Scratch};
use rocwheel_base::read::{ReadAt, malformed};

use crate::device::bundle::{Bundle, Container, Entry};
use crate::device::{TargetId, repack};

const MAX_RECOMPRESSED: u64 = 192 << 20;

/// Whether code for a target must stay.
pub type Keep<'a> = &'a (dyn Fn(&TargetId) -> bool + Sync);

#[derive(Debug, Default)]
pub struct Thinned {
    pub content: Content,
    /// The processors whose code is gone.
    pub removed: BTreeSet<String>,
    /// Entries that stay because nothing says which GPU they are for.
    pub unknown: BTreeSet<String>,
}

/// Thins the one bundle that `stored` holds, perhaps with zeros after it.
///
/// The host's empty entry always stays, so a bundle with no code left is still valid.
pub fn thin(stored: &Content, keep: Keep, scratch: &Scratch) -> io::Result<Thinned> {
    let data = stored.open()?;
    let bundle = Bundle::read(&data, 0)?;
    require_zeros(&stored.slice(bundle.stored_size, u64::MAX))?;
    let mut thinned = Thinned::default();
    let mut kept = Vec::new();
    for entry in &bundle.entries {
        match entry.target() {
            Some(target) if !keep(&target) => _ = thinned.removed.insert(target.processor),
            None if entry.size > 0 && !entry.is_portable() => {
                thinned.unknown.insert(entry.id.clone());
                kept.push(entry.clone());
            }
            _ => kept.push(entry.clone()),
        }
    }
    let stored_size = bundle.stored_size;
    if !thinned.removed.is_empty() {
        // An empty slice keeps the source file's name, for messages and the SBOM.
        thinned.content = stored.slice(0, 0);
        thinned.content.append(&match bundle.container() {
            None => rebuild(stored, &kept)?,
            Some(container) => scratch.store(&recompress(bundle, &kept, container)?)?,
        });
    }
    if thinned.removed.is_empty() || thinned.content.size() >= stored_size {
        thinned.removed.clear();
        thinned.content = stored.slice(0, stored_size);
    }
    Ok(thinned)
}

fn require_zeros(padding: &Content) -> io::Result<()> {
    const BLOCK: u64 = 1 << 16;
    let data = padding.open()?;
    for offset in (0..data.size()).step_by(BLOCK as usize) {
        if data.peek(offset, BLOCK)?.iter().any(|&byte| byte != 0) {
            return Err(malformed("something other than padding follows a bundle"));
        }
    }
    Ok(())
}

fn rebuild(stored: &Content, kept: &[Entry]) -> io::Result<Content> {
    let mut placed = kept.to_vec();
    let mut plain = Content::literal(repack::lay_out(&mut placed));
    for (old, new) in kept.iter().zip(&placed) {
        plain.pad_to(new.offset);
        plain.append(&stored.slice(old.offset, old.size));
    }
    confirm(&plain.open()?, &placed)?;
    Ok(plain)
}

/// Each form of the code is dropped before the next is made: a bundle can be hundreds of megabytes.
fn recompress(bundle: Bundle, kept: &[Entry], container: Container) -> io::Result<Vec<u8>> {
    let mut placed = kept.to_vec();
    let mut plain = repack::lay_out(&mut placed);
    let size = placed
        .last()
        .map_or(plain.size(), |last| last.offset + last.size);
    if size > MAX_RECOMPRESSED {
        return Err(malformed("what it keeps is too large to compress again"));
    }
    plain.resize(size as usize, 0);
    for (old, new) in kept.iter().zip(&placed).filter(|(old, _)| old.size > 0) {
        let place = &mut plain[new.offset as usize..][..new.size as usize];
        bundle.payload(old)?.fill(0, place)?;
    }
    let _memory = bundle.into_reservation();
    let compressed = repack::compress(&plain, container)?;
    drop(plain);
    confirm(&compressed, &placed)?;
    Ok(compressed)
}

/// Parses the new bundle, since a fault in it would show only on a user's GPU. Reading a compressed
/// one verifies the hash of the code that went into it.
fn confirm(new: &dyn ReadAt, placed: &[Entry]) -> io::Result<()> {
    if Bundle::read(new, 0)?.entries == placed {
        Ok(())
    } else {
        Err(malformed("a thinned bundle did not read back as planned"))
    }
}

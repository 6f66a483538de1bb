//! Leaves entries out of an offload bundle. What stays is never decoded or edited: in a plain
//! bundle it is a range of the input, and in a compressed one a copy.

use std::collections::BTreeSet;
use std::io;

use rocwheel_base::content::Content;
use rocwheel_base::read::{ReadAt, malformed};

use crate::device::bundle::{Bundle, Entry};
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
/// The host's empty entry always stays, so a bundle with nothing for these GPUs is still one.
pub fn thin(stored: &Content, keep: Keep) -> io::Result<Thinned> {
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
    let kept_size: u64 = kept.iter().map(|entry| entry.size).sum();
    if bundle.is_compressed() && !thinned.removed.is_empty() && kept_size > MAX_RECOMPRESSED {
        return Err(malformed("what it keeps is too large to compress again"));
    }
    if !thinned.removed.is_empty() {
        // Even if none of its bytes are left, it still comes from that file.
        thinned.content = stored.slice(0, 0);
        thinned.content.append(&rebuild(&bundle, stored, &kept)?);
        confirm(&thinned.content, (&bundle, stored), &kept)?;
    }
    if thinned.removed.is_empty() || thinned.content.size() >= bundle.stored_size {
        thinned.removed.clear();
        thinned.content = stored.slice(0, bundle.stored_size);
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

fn payload(bundle: &Bundle, stored: &Content, entry: &Entry) -> io::Result<Content> {
    Ok(if entry.size == 0 {
        Content::default()
    } else if bundle.is_compressed() {
        Content::literal(bundle.payload(entry)?.peek(0, u64::MAX)?)
    } else {
        stored.slice(entry.offset, entry.size)
    })
}

fn rebuild(bundle: &Bundle, stored: &Content, kept: &[Entry]) -> io::Result<Content> {
    let mut placed = kept.to_vec();
    let mut plain = Content::literal(repack::lay_out(&mut placed));
    for (old, new) in kept.iter().zip(&placed) {
        plain.pad_to(new.offset);
        plain.append(&payload(bundle, stored, old)?);
    }
    match bundle.container() {
        None => Ok(plain),
        Some(container) => {
            let bytes = plain.open()?.peek(0, u64::MAX)?;
            drop(plain);
            repack::compress(&bytes, container).map(Content::literal)
        }
    }
}

/// Parses the new bundle, since a fault in it would show only on a user's GPU.
fn confirm(new: &Content, (bundle, old): (&Bundle, &Content), kept: &[Entry]) -> io::Result<()> {
    let data = new.open()?;
    let reread = Bundle::read(&data, 0)?;
    let mut is_same = reread.entries.len() == kept.len();
    for (now, before) in reread.entries.iter().zip(kept) {
        is_same &= now.id == before.id
            && payload(&reread, new, now)?.has_pieces_of(&payload(bundle, old, before)?);
    }
    if is_same {
        Ok(())
    } else {
        Err(malformed("a thinned bundle did not read back as planned"))
    }
}

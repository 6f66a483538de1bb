//! Thins and compresses one offload bundle. A code object is never parsed or edited: in a plain
//! bundle it is a range of the input, and in a compressed one a copy.
//!
//! A new container gets a hash of the bytes that went into it, so whoever reads it back finds out
//! whether they came out again.

use std::collections::BTreeSet;
use std::io;

use rocwheel_base::content::Content;
use rocwheel_base::read::{ReadAt, Window, malformed};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::device::bundle::{Bundle, Container, Entry, is_compressed};
use crate::device::{TargetId, repack};

const HOST_ID: &str = "host-x86_64-unknown-linux-gnu-";

/// Whether code for a target must stay.
pub type Keep<'a> = &'a (dyn Fn(&TargetId) -> bool + Sync);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Thinned<B = Content> {
    /// `None` if it stays as it is.
    pub bundle: Option<B>,
    /// The processors whose code is gone.
    pub removed: BTreeSet<String>,
    /// Entries that stay because nothing says which GPU they are for.
    pub unknown: BTreeSet<String>,
}

/// Reads the one bundle that `stored` holds, perhaps with zeros after it.
pub fn read(stored: &dyn ReadAt) -> io::Result<Bundle<'_>> {
    const BLOCK: u64 = 1 << 16;
    let bundle = Bundle::read(stored, 0)?;
    for offset in (bundle.stored_size..stored.size()).step_by(BLOCK as usize) {
        if stored.peek(offset, BLOCK)?.iter().any(|&byte| byte != 0) {
            return Err(malformed("something other than padding follows a bundle"));
        }
    }
    Ok(bundle)
}

/// Thins a plain bundle, which was read from `stored`.
pub fn thin(bundle: &Bundle, stored: &Content, keep: Keep) -> io::Result<Thinned> {
    thin_with(bundle, keep, |kept| {
        let code = (kept.iter()).map(|entry| (&*entry.id, stored.slice(entry.offset, entry.size)));
        let plain = join(code)?;
        Ok((plain.size(), plain))
    })
}

/// Thins a compressed bundle. An older runtime reads only older containers, so it keeps its own.
pub fn thin_compressed(bundle: &Bundle, keep: Keep) -> io::Result<Thinned<ByteBuf>> {
    let container = bundle.container().expect("the bundle is compressed");
    thin_with(bundle, keep, |kept| {
        let mut placed = kept.to_vec();
        let table = repack::lay_out(&mut placed);
        let zeros = [0; repack::ALIGNMENT as usize];
        let (mut parts, mut end) = (vec![Window::tail(&table, 0)], table.size());
        for (old, new) in kept.iter().zip(&placed) {
            parts.push(Window::new(&zeros, 0, new.offset - end, "padding")?);
            if old.size > 0 {
                parts.push(bundle.payload(old)?);
            }
            end = new.offset + new.size;
        }
        let parts: Vec<_> = parts.iter().map(|part| part as &dyn ReadAt).collect();
        let stored = repack::compress_parts(&parts, largest(kept), container)?;
        Ok((stored.size(), stored.into()))
    })
}

/// `rebuild` makes a bundle of the entries that stay, and gives its size. The host's empty entry
/// always stays, so a bundle with no code left is still valid.
fn thin_with<B: Default>(
    bundle: &Bundle,
    keep: Keep,
    rebuild: impl FnOnce(&[Entry]) -> io::Result<(u64, B)>,
) -> io::Result<Thinned<B>> {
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
    if !thinned.removed.is_empty() {
        match rebuild(&kept)? {
            (size, rebuilt) if size < bundle.stored_size => thinned.bundle = Some(rebuilt),
            _ => thinned.removed.clear(),
        }
    }
    Ok(thinned)
}

/// Puts a bare code object in a plain bundle of its own.
///
/// The entry names no features. HIP then takes the code in every mode of the GPU and lets the
/// loader judge it by its header, as it does with the bare file.
pub fn wrap(code_object: &Content, processor: &str) -> io::Result<Content> {
    let id = format!("hipv4-amdgcn-amd-amdhsa--{processor}");
    join([(HOST_ID, Content::default()), (&id, code_object.clone())])
}

/// Whether a bundle is plain and has code. HIP finds code in a compressed bundle by other means than
/// in a plain one, so an entry that is not known to be found both ways is an error.
pub fn is_plain_code(stored: &dyn ReadAt) -> io::Result<bool> {
    if is_compressed(&stored.peek(0, 4)?) {
        return Ok(false);
    }
    let entries = read(stored)?.entries;
    if entries.iter().all(|entry| entry.size == 0) {
        return Ok(false);
    }
    let is_understood = |entry: &&Entry| match entry.size {
        0 => entry.id.starts_with("host-") || has_whole_triple(&entry.id),
        _ => matches!(
            entry.id.split_once("-amdgcn-amd-amdhsa--gfx"),
            Some(("hip" | "hipv4", _))
        ),
    };
    match entries.iter().find(|entry| !is_understood(entry)) {
        Some(Entry { id, .. }) => Err(malformed(format!(
            "not every HIP would take the entry {id:?} in a compressed bundle"
        ))),
        None => Ok(true),
    }
}

/// LLVM 21 unpacks nothing of a bundle in which any ID has less than a kind and four more fields.
fn has_whole_triple(id: &str) -> bool {
    id.split('-').count() >= 5
}

/// Compresses a bundle that [`is_plain_code`]. `None` if it would not shrink.
///
/// Older compilers cut the ID of the host's empty entry short, so that one is spelled anew.
pub fn compress(stored: &Content, container: Container) -> io::Result<Option<ByteBuf>> {
    let data = stored.open()?;
    let bundle = read(&data)?;
    let entries = bundle.entries.iter();
    let plain = if entries.clone().all(|entry| has_whole_triple(&entry.id)) {
        stored.slice(0, bundle.stored_size)
    } else {
        let code = entries.filter(|entry| entry.size > 0);
        let code = code.map(|entry| (&*entry.id, stored.slice(entry.offset, entry.size)));
        join([(HOST_ID, Content::default())].into_iter().chain(code))?
    };
    let new = repack::compress_parts(&[&plain.open()?], largest(&bundle.entries), container)?;
    Ok((new.size() < bundle.stored_size).then(|| new.into()))
}

fn largest(entries: &[Entry]) -> u64 {
    entries.iter().map(|entry| entry.size).max().unwrap_or(0)
}

/// A plain bundle of this code, by ID. It is parsed again, since a fault in it would show only on a
/// user's GPU.
fn join<'a>(code: impl IntoIterator<Item = (&'a str, Content)>) -> io::Result<Content> {
    let entry = |id: &str, size| Entry {
        id: id.to_owned(),
        offset: 0,
        size,
    };
    let code = code.into_iter();
    let (mut entries, code): (Vec<_>, Vec<_>) =
        (code.map(|(id, code)| (entry(id, code.size()), code))).unzip();
    let mut plain = Content::literal(repack::lay_out(&mut entries));
    for (entry, code) in entries.iter().zip(&code) {
        plain.pad_to(entry.offset);
        plain.append(code);
    }
    if Bundle::read(&plain.open()?, 0)?.entries != entries {
        return Err(malformed("a new bundle did not read back as planned"));
    }
    Ok(plain)
}

//! Turns the devel payload into the tar that its wheel holds, because a wheel cannot hold links.
//!
//! The tar has only what no runtime wheel does, and the names that are links. `rocm_sdk._devel`
//! unpacks it and links the runtime wheels' files in. Like any content, it is never on disk here.

use std::collections::BTreeMap;
use std::io;

use rocwheel_base::content::Content;
use rocwheel_base::paths::{self, PrefixPath, SitePath};
use rocwheel_model::names;
use rocwheel_model::own_files::DEVEL_TAR;
use tar::{Builder, EntryType, Header};

use super::{Payload, PlannedFile, Release};

/// `rocm_sdk._devel` locks it.
const LOCK: &str = "_devel.lock";
const BLOCK: u64 = 512;

/// `runtime` holds the payloads that the root will have links to.
pub(super) fn pack(devel: &mut Payload, runtime: &[&Payload], release: &Release) {
    let empty = PlannedFile::plain(Content::literal(""));
    devel
        .files
        .insert(devel.dir.join("__init__.py"), empty.clone());
    let mut links = BTreeMap::new();
    for payload in runtime.iter().copied().chain([&*devel]) {
        links.extend(payload.links.clone());
    }
    let is_file = |path: &PrefixPath| {
        let mut payloads = runtime.iter().copied().chain([&*devel]);
        let file = payloads.find_map(|payload| payload.files.get(&payload.path(path)));
        file.is_some_and(|file| !file.is_forwarder())
    };
    let symlinks = links
        .iter()
        .filter(|(path, _)| !is_file(path))
        .map(|(path, target)| {
            // What a link leads to may itself ship under its SONAME.
            let target = links
                .get(target)
                .filter(|_| !is_file(target))
                .unwrap_or(target);
            (devel.path(path), paths::relative(&path.parent(), target))
        });
    let tar = tar(&devel.files, symlinks).expect("it is all in memory, and every path is relative");

    devel.dir = SitePath::new(names::package_dir(&devel.distribution));
    if let Some(family) = devel
        .family
        .as_ref()
        .filter(|_| release.has_family_folders())
    {
        devel.dir = SitePath::new(&*family.name).join(&devel.dir);
    }
    devel.in_tar = std::mem::take(&mut devel.files);
    devel.files = BTreeMap::from([
        (devel.dir.join(DEVEL_TAR), PlannedFile::plain(tar)),
        (devel.dir.join(LOCK), empty),
    ]);
}

fn tar(
    files: &BTreeMap<SitePath, PlannedFile>,
    links: impl Iterator<Item = (SitePath, String)>,
) -> io::Result<Content> {
    let header = |kind, mode, size| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header.set_mtime(0);
        header.set_uid(0);
        header.set_gid(0);
        header
    };
    // The builder writes only the headers, which are taken from it as they come.
    let mut headers = Builder::new(Vec::new());
    let mut parts = Vec::new();
    for (path, file) in files {
        let (mode, size) = (
            if file.executable { 0o755 } else { 0o644 },
            file.content.size(),
        );
        headers.append_data(
            &mut header(EntryType::Regular, mode, size),
            path.as_str(),
            io::empty(),
        )?;
        parts.push(Content::literal(std::mem::take(headers.get_mut())));
        parts.push(file.content.clone());
        headers
            .get_mut()
            .resize((size.next_multiple_of(BLOCK) - size) as usize, 0);
    }
    for (path, relative_path) in links {
        let relative_path = if relative_path.is_empty() {
            "."
        } else {
            &relative_path
        };
        headers.append_link(
            &mut header(EntryType::Symlink, 0o777, 0),
            path.as_str(),
            relative_path,
        )?;
    }
    parts.push(Content::literal(headers.into_inner()?));
    Ok(Content::joined(parts))
}

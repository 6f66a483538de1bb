//! Entry points for the fuzzers in `fuzz/`. Each feeds bytes to our parsers as a user's file would
//! reach them; any answer will do but a panic, a hang or a huge allocation.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::LazyLock;

use rocwheel_base::content::Content;
use rocwheel_base::finding::Waiver;
use rocwheel_base::paths::{PrefixPath, SitePath};
use rocwheel_base::read::ReadAt;
use rocwheel_base::temporary;
use rocwheel_binary::device::bundle::{self, Container};
use rocwheel_binary::device::{TargetId, kpack};
use rocwheel_binary::elf::{self, Edit};
use rocwheel_binary::offload;
use rocwheel_check::devel;
use rocwheel_check::facts::{Facts, Kind};
use rocwheel_check::frameworks::{Binary, Guest, Preloads};
use rocwheel_check::tree::Tree;
use rocwheel_model::layout::{Layout, Manylinux};
use rocwheel_model::manifest::Manifest;
use rocwheel_pack::input::Input;
use rocwheel_wheel::{FileName, Headers, Requirement, Stamp, Summary};

static LAYOUT: LazyLock<Layout> = LazyLock::new(Layout::builtin);

thread_local! {
    /// Loading a layout and compiling its patterns takes far longer than a run.
    static WHEEL_LAYOUT: RefCell<Layout> = RefCell::new(Layout::builtin());
    /// One folder serves every run.
    static FOLDER: temporary::Folder = temporary::Folder::new().unwrap();
}

/// For a fuzzer's start. Handing work to other threads takes longer than the work does.
pub fn stay_on_this_thread() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1);
    pool.use_current_thread().build_global().unwrap();
}

fn as_file(name: &str, bytes: &[u8]) -> PathBuf {
    let path = FOLDER.with(|folder| folder.path().join(name));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, bytes).unwrap();
    path
}

fn keep(target: &TargetId) -> bool {
    target.processor == "gfx1100"
}

pub fn elf(bytes: &[u8]) {
    let Ok(Facts::Host(_)) = Facts::gather(Kind::Any, &bytes) else {
        return;
    };
    let edit = Edit {
        soname: Some("libother.so".into()),
        renames: [("libamdhip64.so.6".into(), "libamdhip64-1.so.6".into())].into(),
        rpath: vec!["$ORIGIN/../../_rocm_sdk_core/lib".into()],
    };
    let edited = edit
        .apply(&Content::literal(bytes))
        .unwrap_or(Content::literal(bytes));
    let _ = (
        elf::conceal(&edited, true),
        elf::forwarder(&edited, "a", "b"),
    );
    let thinned = || {
        let fat = elf::FatBinary::read(&edited.open().ok()?).ok()??;
        let mut bundles = fat.bundles(&edited);
        for bundle in &mut bundles {
            *bundle = thin(bundle).ok()?.unwrap_or(bundle.clone());
            *bundle = compress(bundle).unwrap_or(bundle.clone());
        }
        fat.with_bundles(&edited, &bundles).ok()
    };
    let thinned = thinned();
    let _ = Facts::gather(Kind::Any, &thinned.unwrap_or(edited).open().unwrap());
}

fn thin(stored: &Content) -> std::io::Result<Option<Content>> {
    let data = stored.open()?;
    let bundle = offload::read(&data)?;
    Ok(match bundle.is_compressed() {
        true => (offload::thin_compressed(&bundle, &keep)?.bundle).map(Content::literal),
        false => offload::thin(&bundle, stored, &keep)?.bundle,
    })
}

/// What is compressed must come back.
fn compress(stored: &Content) -> Option<Content> {
    let code = |stored: &Content| {
        let data = stored.open().unwrap();
        let bundle = offload::read(&data).unwrap();
        let entries = bundle.entries.iter().filter(|entry| entry.size > 0);
        let payload = |entry| bundle.payload(entry).unwrap().peek(0, u64::MAX).unwrap();
        Vec::from_iter(entries.map(|entry| (entry.id.clone(), payload(entry))))
    };
    let container = Container {
        version: 2,
        method: Container::ZSTD,
    };
    let is_plain_code = offload::is_plain_code(&stored.open().ok()?).ok()?;
    let compressed = is_plain_code.then(|| offload::compress(stored, container));
    let compressed = Content::literal(compressed?.ok()??);
    assert_eq!(code(&compressed), code(stored));
    Some(compressed)
}

pub fn pe(bytes: &[u8]) {
    let _ = Facts::gather(Kind::Any, &bytes);
}

pub fn device_code(bytes: &[u8]) {
    let _ = Facts::gather(Kind::CodeObject, &bytes);
    let stored = Content::literal(bytes);
    let _ = (
        thin(&stored),
        compress(&stored),
        bundle::all_entries(&bytes),
    );
    let _ =
        kpack::Reference::parse(bytes).map(|r| r.archives_for(&TargetId::parse("gfx90a:xnack-")));
    if let Ok(archive) = kpack::Archive::read(&bytes) {
        let first = archive.code.values().flatten().next();
        let _ = first.map(|(_, blob)| archive.extract(&bytes, *blob));
    }
}

/// A binary or a Python source of someone else's wheel.
pub fn framework(bytes: &[u8]) {
    let _ = (Binary::needed_by(&bytes), Binary::read(&bytes));
    let _ = Preloads::read(&SitePath::default(), &bytes);
}

pub fn database(bytes: &[u8]) {
    for kind in [Kind::Tensile, Kind::TensileZlib, Kind::Sqlite] {
        let _ = Facts::gather(kind, &bytes);
    }
}

pub fn wheel(bytes: &[u8]) {
    let name = match bytes.starts_with(&[0x1f]) {
        true => "rocm-1.tar.gz",
        false => "rocm_sdk_libraries_gfx1100-1-py3-none-linux_x86_64.whl",
    };
    let paths = [as_file(name, bytes)];
    if Summary::read(&paths[0]).is_ok_and(|summary| summary.is_wheel) {
        let output = File::create(as_file("repacked", b"")).unwrap();
        let _ = rocwheel_wheel::repack(&paths[0], output, str::to_owned, |_, bytes| {
            Ok(bytes.to_vec())
        });
    }
    let _ = rocwheel_wheel::unpack(&paths[0], |_, _, _| Ok(()));
    let _ = Guest::of_wheel(&paths[0]);
    // The other targets reach the parsers of its members far more quickly.
    if rocwheel_wheel::damage_in(&paths).is_ok_and(|damage| damage.is_empty()) {
        WHEEL_LAYOUT.with_borrow_mut(|layout| {
            let trees = Tree::of_wheels(&paths, layout);
            let _ = trees.map(|trees| rocwheel_check::trees(&trees, layout, &[]));
        });
    }
}

/// A tar, compressed or not, or a wheel: as an input, and as the devel wheel's root.
pub fn archive(bytes: &[u8]) {
    let _ = Facts::gather(Kind::DevelTar, &bytes);
    let name = match bytes.starts_with(b"PK") {
        true => "rocm_sdk_devel-1-py3-none-linux_x86_64.whl",
        false => "blas_lib_generic.tar",
    };
    let _ = Input::scan(&[as_file(name, bytes)], None, &LAYOUT);
}

pub fn devel(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes).into_owned();
    let paths = [
        "root/lib/x.cmake",
        "root/lib/x-release.cmake",
        "root/lib/x.pc",
    ];
    let texts = BTreeMap::from(paths.map(|path| (SitePath::new(path), text.clone())));
    for path in texts.keys() {
        devel::needs(path, &texts);
    }
}

pub fn text(bytes: &[u8]) {
    crate::index::fuzz(bytes);
    crate::provenance::fuzz(bytes);
    let _ = (Manifest::parse(bytes), rocwheel_wheel::read_record(bytes));
    let _ = Headers::parse(bytes).map(|headers| headers.platform_tags());
    let text = String::from_utf8_lossy(bytes);
    let _ = (
        text.parse::<Waiver>(),
        rocwheel_binary::device::gpu_in_name(&text),
    );
    let _ = (FileName::parse(&text), Manylinux::parse(&text));
    Requirement::parse(&text).refuses("1");
    let _ = (Stamp::parse(bytes), LAYOUT.family(&text, &[]));

    let manifest = as_file("blas_lib_generic/artifact_manifest.txt", bytes);
    let _ = Input::scan(&[manifest.parent().unwrap().to_owned()], None, &LAYOUT);
    // Adding to an empty layout spares the parsing of the built-in ones.
    let mut layout = Layout::default();
    if layout.add_file(&manifest, 0).is_ok() {
        layout.claim(&PrefixPath::new("lib/librocblas.so.4"), None);
    }
}

#[test]
fn what_the_fuzzers_found_stays_fixed() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz/regressions");
    let inputs: Vec<_> = fs::read_dir(folder).unwrap().collect();
    assert!(!inputs.is_empty());
    for input in inputs {
        let bytes = fs::read(input.unwrap().path()).unwrap();
        for target in [
            elf,
            pe,
            device_code,
            framework,
            database,
            wheel,
            archive,
            devel,
            text,
        ] {
            target(&bytes);
        }
    }
}

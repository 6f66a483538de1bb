//! Does work on equal bytes once: within a run, and across runs with `--cache`.
//!
//! A result's key is a hash of the input bytes, the work done on them, and the code that did it.
//! File names and times play no part. docs/cache.md has the format.

mod store;

use std::collections::HashMap;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::{At, Result};
use rocwheel_base::finding::Finding;
use serde::Serialize;
use serde::de::DeserializeOwned;

use store::Store;
pub use store::Usage;

/// Working on a smaller file costs less than looking it up.
const MIN_SIZE: u64 = 4 << 10;
/// What one thread hashes at a time.
const SPAN: u64 = 8 << 20;

#[derive(Debug, Clone)]
pub struct Settings {
    pub folder: PathBuf,
    pub max_size: u64,
}

/// Stands for a file's bytes. It is BLAKE3 and not RECORD's SHA-256, which is three times slower
/// and cannot be split among threads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(blake3::Hash);

/// The default cache stores nothing.
#[derive(Default)]
pub struct Cache {
    fingerprints: HashMap<Content, Fingerprint>,
    /// Comes with the fingerprint of rocwheel itself, since two builds of one version may differ.
    store: Option<(Store, Fingerprint)>,
}

impl Cache {
    pub fn open(settings: Option<&Settings>, native_module: &Path) -> Result<Self> {
        let open = |settings| {
            let code = Source::stat(native_module).at(native_module)?;
            Ok((Store::open(settings)?, fingerprint(&code.into())?))
        };
        Ok(Self {
            fingerprints: HashMap::new(),
            store: settings.map(open).transpose()?,
        })
    }

    /// Fingerprints the files that go into wheels. Without a cache folder, only files of equal size
    /// are read, since no others can be equal.
    pub fn add_files<'a>(&mut self, contents: impl Iterator<Item = &'a Content>) -> Result<()> {
        let mut by_size = HashMap::<_, HashMap<_, Vec<_>>>::new();
        for content in contents.filter(|content| content.size() >= MIN_SIZE) {
            let same_size = by_size.entry(content.size()).or_default();
            same_size
                .entry(content.identity())
                .or_default()
                .push(content);
        }
        let wanted: Vec<_> = (by_size.into_values())
            .filter(|same_size| self.store.is_some() || same_size.len() > 1)
            .flat_map(HashMap::into_values)
            .collect();
        let found = (wanted.par_iter().with_max_len(1)).map(|links| fingerprint(links[0]));
        for (links, found) in wanted.iter().zip(found.collect::<Result<Vec<_>>>()?) {
            (self.fingerprints).extend(links.iter().map(|&link| (link.clone(), found)));
        }
        Ok(())
    }

    pub fn fingerprint(&self, content: &Content) -> Option<Fingerprint> {
        self.fingerprints.get(content).copied()
    }

    /// Fingerprints bytes that go into no wheel as they are, if there is a folder to look in.
    pub fn fingerprint_input(&self, content: &Content) -> Result<Option<Fingerprint>> {
        let is_wanted = self.store.is_some() && content.size() >= MIN_SIZE;
        is_wanted.then(|| fingerprint(content)).transpose()
    }

    /// The stored result of some work on a file, or else a fresh one, which is stored.
    /// `work` must name everything but the bytes that the result depends on.
    pub fn get_or<T: Serialize + DeserializeOwned, E>(
        &self,
        file: Option<Fingerprint>,
        work: impl Debug,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let Some(((store, code), file)) = self.store.as_ref().zip(file) else {
            return make();
        };
        let key = blake3::hash(format!("{} {} {work:?}", code.0, file.0).as_bytes());
        if let Some(found) = store.get(key, |bytes| rmp_serde::from_slice(&bytes).ok()) {
            return Ok(found);
        }
        let made = make()?;
        store.put(
            key,
            &rmp_serde::to_vec(&made).expect("plain data can be encoded"),
        );
        Ok(made)
    }

    /// Brings the folder down to its size limit.
    pub fn close(self) -> (Option<Usage>, Option<Finding>) {
        let (usage, trouble) = self.store.map(|(store, _)| store.close()).unzip();
        (usage, trouble.flatten())
    }
}

fn fingerprint(content: &Content) -> Result<Fingerprint> {
    let size = content.size();
    let span = |index: u64| {
        let mut hasher = blake3::Hasher::new();
        let range = index * SPAN..size.min((index + 1) * SPAN);
        content.for_each_block(range, |block| _ = hasher.update(block))?;
        Ok(*hasher.finalize().as_bytes())
    };
    let spans = (0..size.div_ceil(SPAN)).into_par_iter().map(span);
    let spans: Vec<_> = spans.collect::<Result<_>>()?;
    Ok(Fingerprint(blake3::hash(spans.as_flattened())))
}

//! `rocwheel index`: a static package index that any web server or bucket can serve.
//!
//! A run works out what the pages should say, holds the folder against that, and writes whatever
//! differs. So adding and mending are the same thing. Every file appears by a rename, and only
//! after all that it refers to, so a reader, or a kill, always finds an index that works.

mod attestation;
mod audit;
mod changes;
mod completeness;
mod destination;
mod entry;
mod listing;
mod offer;
mod project;
mod record;
mod release;
mod run;
mod signature;

use std::fs::File;
use std::path::PathBuf;

use rocwheel_base::durable;
use rocwheel_base::error::{At, Result};
use rocwheel_base::finding::Finding;
use serde::Serialize;

pub use destination::{BaseUrl, Destination};
use project::LOCK;
pub use release::newest_release;
use run::Run;

/// If a finding is an error, nothing was written and the lists are empty.
#[derive(Debug, Default, Serialize)]
pub struct Publication {
    /// The file names of wheels and sdists.
    pub added: Vec<String>,
    /// Those that the index had already, with the same bytes.
    pub unchanged: Vec<String>,
    /// Those that it had, and now links to at `--base-url`.
    pub moved: Vec<String>,
    /// The file names of new signatures, attestations and checksums.
    pub signatures: Vec<String>,
    /// The paths of files and pages that were missing, damaged, out of date or unreadable to others.
    pub mended: Vec<String>,
    /// The paths of listed files that are not there, and so were not verified.
    pub absent: Vec<String>,
    pub findings: Vec<Finding>,
}

impl Publication {
    pub fn is_published(&self) -> bool {
        !self.findings.iter().any(Finding::is_blocking)
    }
}

pub fn publish(dist: &[PathBuf], destination: &Destination) -> Result<Publication> {
    let mut publication = Publication::default();
    let offers = offer::read_all(dist, &mut publication.findings)?;

    let index = &destination.index;
    durable::create_folders(index).at(index)?;
    let lock = File::create(index.join(LOCK)).at(index)?;
    lock.lock().at(index.join(LOCK))?;
    let mut run = Run::start(destination, publication)?;
    run.enter_all(&offers)?;
    run.audit_record(&offers)?;
    let whole = run.plan_files()?;
    run.plan_pages()?;
    run.finish(&whole)
}

/// Takes the bytes for a project's page, for each kind of signature, and for a base URL.
pub(crate) fn fuzz(bytes: &[u8]) {
    if let Ok(project) = serde_json::from_slice::<project::Project>(bytes) {
        (project.distributions()).for_each(|(_, listing)| _ = listing.flaw());
        project.pages();
    }
    for suffix in ["attestation", "provenance", "sigstore", "sha256"] {
        let signature = signature::Signature {
            path: PathBuf::new(),
            suffix: suffix.to_owned(),
            kind: signature::Kind::of(suffix).expect("it is a signature's"),
            bytes: bytes.to_owned(),
        };
        signature.fault("rocm-1.tar.gz", &"0".repeat(64));
    }
    let _ = String::from_utf8_lossy(bytes).parse::<BaseUrl>();
}

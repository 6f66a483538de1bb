//! Works out an offered file's entry in its page, and the files that the entry promises.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rocwheel_base::error::{At, Result};
use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::sha256::Sha256;
use rocwheel_wheel::{Headers, Stamp};

use super::attestation::Provenance;
use super::audit::State;
use super::changes::Supply;
use super::destination::{Destination, is_secure};
use super::listing::{Hashes, Listing, METADATA};
use super::offer::Offer;
use super::signature::{GPG, Kind, PROVENANCE, Signature};

pub(super) struct Entry {
    pub listing: Listing,
    /// Where its files belong. `None` if they are hosted as they came.
    pub folder: Option<PathBuf>,
    /// Those of them that this run can write, by name.
    pub supplies: BTreeMap<String, Supply>,
    pub findings: Vec<Finding>,
}

impl Entry {
    /// `known` is the entry that the page has for the same bytes.
    pub fn of(
        offer: &Offer,
        project: &str,
        known: Option<&Listing>,
        destination: &Destination,
    ) -> Result<Self> {
        let listing = describe(offer, known, destination);
        let mut entry = Self {
            folder: destination.folder_of(project, &listing),
            supplies: BTreeMap::new(),
            findings: Vec::new(),
            listing,
        };
        let original = Supply::File {
            path: offer.summary.path.clone(),
            sha256: offer.sha256.clone(),
        };
        (entry.supplies).insert(entry.listing.filename.clone(), original);
        if entry.folder.is_none() && destination.base_url.is_none() {
            entry.leave_to_its_host(offer);
            return Ok(entry);
        }
        entry.add_metadata(offer)?;
        entry.add_provenance(offer)?;
        entry.add_signatures(offer);
        entry.link_signatures();
        if let Some(known) = known {
            entry.report_left_behind(known);
        }
        Ok(entry)
    }

    /// An earlier run has linked to another host, and this one does not say that anything changed there.
    fn leave_to_its_host(&mut self, offer: &Offer) {
        let new = Vec::from_iter(offer.signatures.iter().filter(|it| self.lacks(it)));
        for signature in new {
            self.findings.push(Code::UnlinkedSignature.at(
                signature.path.display(),
                format!("its file is hosted elsewhere, at {}", self.listing.url),
                "Upload it there, and give --base-url.",
            ));
        }
    }

    /// Installers fail if a page promises this file and the host lacks it.
    fn add_metadata(&mut self, offer: &Offer) -> Result<()> {
        let metadata = &offer.summary.metadata;
        let sha256 = hex::encode(Sha256::of(metadata));
        match (&self.folder, &offer.metadata_file) {
            (Some(_), _) if offer.summary.is_wheel => {}
            (None, Some(path)) if State::of(path, &sha256)? == State::Whole => {}
            (None, Some(path)) => self.findings.push(Code::BadMetadata.at(
                path.display(),
                "it is not the METADATA of the wheel beside it",
                "Remove it, here and from the host.",
            )),
            _ => return Ok(()),
        }
        self.listing.core_metadata.get_or_insert_default().sha256 = sha256;
        let name = self.listing.companion(METADATA);
        self.supplies.insert(name, Supply::Bytes(metadata.clone()));
        Ok(())
    }

    fn add_signatures(&mut self, offer: &Offer) {
        let mut taken = BTreeMap::new();
        // An unreadable provenance object would be linked to, and a readable one has been merged.
        let others = (offer.signatures.iter()).filter(|each| each.kind != Kind::Provenance);
        for signature in others {
            let first: &Signature = taken.entry(&signature.suffix).or_insert(signature);
            let is_in_provenance = self.folder.is_some() && signature.provenance().is_some();
            if first.bytes == signature.bytes {
                self.attach(&signature.suffix, signature.bytes.clone());
            } else if !is_in_provenance {
                self.findings.push(Code::UnlinkedSignature.at(
                    signature.path.display(),
                    format!("{} is published under its name", first.path.display()),
                    "Sign the files once, after the jobs' folders are merged.",
                ));
            }
        }
    }

    fn add_provenance(&mut self, offer: &Offer) -> Result<()> {
        let parts = (offer.signatures.iter()).filter_map(|each| Some((each, each.provenance()?)));
        let mut parts: Vec<_> = parts.collect();
        parts.sort_by_key(|(signature, _)| signature.kind != Kind::Provenance);
        match self.folder.clone() {
            Some(folder) => self.gather_provenance(&folder, parts)?,
            None => self.take_hosted_provenance(&parts),
        }
        Ok(())
    }

    /// Nothing can be written, so only a provenance file that came ready can be linked to.
    fn take_hosted_provenance(&mut self, parts: &[(&Signature, Provenance)]) {
        let ready = parts.first().filter(|(it, _)| it.kind == Kind::Provenance);
        for (signature, part) in parts {
            let is_held = match ready {
                Some((_, whole)) => whole.contains(part),
                None => self.listing.signatures.contains_key(PROVENANCE) && !self.lacks(signature),
            };
            self.findings.extend((!is_held).then(|| {
                Code::UnlinkedSignature.at(
                    signature.path.display(),
                    "installers look for it in a .provenance file, and the host has none with it",
                    "Give --files DIR, and upload what is written there.",
                )
            }));
        }
        if let Some((file, _)) = ready {
            self.attach(PROVENANCE, file.bytes.clone());
        }
    }

    /// Adds to the published provenance, which must be at hand unless these parts are all of it.
    fn gather_provenance(
        &mut self,
        folder: &Path,
        parts: Vec<(&Signature, Provenance)>,
    ) -> Result<()> {
        let recorded = self.listing.signatures.get(PROVENANCE).cloned();
        let first_new = parts.iter().map(|&(it, _)| it).find(|it| self.lacks(it));
        let path = folder.join(self.listing.companion(PROVENANCE));
        let mut published = None;
        if let Some(sha256) = &recorded
            && State::of(&path, sha256)? == State::Whole
        {
            let json = serde_json::from_slice(&fs::read(&path).at(&path)?).unwrap_or_default();
            published = Provenance::parse(&json);
        }
        let is_at_hand = recorded.is_none() || published.is_some();
        let all = (published.into_iter()).chain(parts.into_iter().map(|(_, part)| part));
        let Some(bytes) = all.reduce(Provenance::merged).map(Provenance::into_bytes) else {
            return Ok(());
        };
        if is_at_hand || recorded == Some(hex::encode(Sha256::of(&bytes))) {
            self.attach(PROVENANCE, bytes);
        } else if let Some(new) = first_new {
            self.findings.push(Code::DamagedIndex.at(
                path.display(),
                format!(
                    "it is missing or damaged, so adding {} would lose its attestations",
                    new.path.display()
                ),
                "Fetch it from the published index.",
            ));
        }
        Ok(())
    }

    fn lacks(&self, signature: &Signature) -> bool {
        let sha256 = hex::encode(Sha256::of(&signature.bytes));
        self.listing.signatures.get(&signature.suffix) != Some(&sha256)
    }

    fn attach(&mut self, suffix: &str, bytes: Vec<u8>) {
        let sha256 = hex::encode(Sha256::of(&bytes));
        self.listing.signatures.insert(suffix.to_owned(), sha256);
        (self.supplies).insert(self.listing.companion(suffix), Supply::Bytes(bytes));
    }

    fn link_signatures(&mut self) {
        let listing = &mut self.listing;
        if listing.signatures.contains_key(GPG) {
            listing.gpg_sig = Some(true);
        }
        if !listing.signatures.contains_key(PROVENANCE) {
            return;
        }
        if is_secure(&listing.url) {
            listing.provenance = Some(format!("{}.{PROVENANCE}", listing.url));
        } else {
            let finding = Code::UnlinkedSignature.at(
                listing.companion(PROVENANCE),
                "it is published, but a page may link to it only by an absolute https URL",
                "Give such a --base-url, with --files DIR for what to upload there.",
            );
            self.findings.push(finding.with_severity(Severity::Note));
        }
    }

    fn report_left_behind(&mut self, known: &Listing) {
        let suffixes = known.signatures.keys();
        for suffix in suffixes.filter(|suffix| !self.listing.signatures.contains_key(*suffix)) {
            self.findings.push(Code::UnlinkedSignature.at(
                known.companion(suffix),
                "its file has moved, and it has not",
                "Put it beside the file, and run this again.",
            ));
        }
    }
}

/// What the file itself says, and what is worth keeping of its earlier entry.
fn describe(offer: &Offer, known: Option<&Listing>, destination: &Destination) -> Listing {
    let filename = known.map_or(offer.file_name(), |known| &known.filename);
    let url = destination.url_of(filename);
    let stays = |known: &Listing| known.is_elsewhere() && destination.base_url.is_none();
    let kept = match known {
        Some(known) if known.url == url || stays(known) => known.clone(),
        _ => Listing {
            filename: filename.to_owned(),
            url,
            other: known.map(|known| known.other.clone()).unwrap_or_default(),
            ..Listing::default()
        },
    };
    let headers = Headers::parse(&offer.summary.metadata).unwrap_or_default();
    let stamp = offer.summary.identity.stamp.clone();
    Listing {
        hashes: Hashes {
            sha256: offer.sha256.clone(),
            other: known.map(|it| it.hashes.other.clone()).unwrap_or_default(),
        },
        size: offer.size,
        requires_python: headers.first("Requires-Python").map(str::to_owned),
        stamp: stamp.filter(|stamp| *stamp != Stamp::default()),
        ..kept
    }
}

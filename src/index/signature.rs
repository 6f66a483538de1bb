//! The signatures, attestations and checksums that lie beside a distribution and go with it.

use std::fs::File;
use std::path::{Path, PathBuf};

use rocwheel_base::error::{At, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::read::read_to_limit;
use serde_json::Value;

use super::attestation::{Provenance, Subject, signed_by_bundle, subject_of_attestation};
use super::listing::is_same_name;

pub(super) const GPG: &str = "asc";
pub(super) const PROVENANCE: &str = "provenance";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Attestation,
    Provenance,
    SigstoreBundle,
    Checksum,
    /// It cannot be held against the file without a key.
    Opaque,
}

impl Kind {
    /// By what follows the distribution's file name and a dot. Other suffixes are not published,
    /// since they may be backups, partial downloads or keys.
    pub fn of(suffix: &str) -> Option<Self> {
        match suffix {
            PROVENANCE => Some(Self::Provenance),
            "sigstore.json" | "sigstore" => Some(Self::SigstoreBundle),
            "sha256" | "sha256sum" => Some(Self::Checksum),
            GPG | "sig" | "minisig" | "crt" | "cert" | "bundle" | "intoto.jsonl" => {
                Some(Self::Opaque)
            }
            _ => {
                let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
                let is_attestation = suffix.rsplit('.').next() == Some("attestation");
                (is_attestation && suffix.chars().all(is_plain)).then_some(Self::Attestation)
            }
        }
    }
}

#[derive(Debug)]
pub(super) struct Signature {
    pub path: PathBuf,
    pub suffix: String,
    pub kind: Kind,
    pub bytes: Vec<u8>,
}

impl Signature {
    pub fn read(path: &Path, suffix: String, kind: Kind) -> Result<Self> {
        let bytes = File::open(path).and_then(|file| read_to_limit(file, "it"));
        Ok(Self {
            path: path.to_owned(),
            suffix,
            kind,
            bytes: bytes.at(path)?,
        })
    }

    /// What it adds to its file's provenance.
    pub fn provenance(&self) -> Option<Provenance> {
        let provenance = match self.kind {
            Kind::Attestation => Provenance::of_attestation(&self.json()?),
            Kind::Provenance => Provenance::parse(&self.json()?),
            _ => None,
        };
        provenance.filter(|own| own.subjects().is_some())
    }

    /// An error if it is about another file, and a warning if that cannot be told.
    pub fn fault(&self, file_name: &str, sha256: &str) -> Option<Finding> {
        let fault = |cause, remedy| Code::BadSignature.at(self.path.display(), cause, remedy);
        let is_usable = self.kind != Kind::Attestation || self.provenance().is_some();
        match self.is_about(file_name, sha256) {
            Some(false) => Some(fault(
                "it is about other bytes, or another name, than the file beside it has",
                "Sign the files that you publish, after `rocwheel promote`.",
            )),
            Some(true) if is_usable => None,
            _ => Some(
                fault(
                    "it is not what its name says, so it was not checked and no page links to it",
                    "Make it again, or remove it.",
                )
                .as_warning(),
            ),
        }
    }

    fn is_about(&self, file_name: &str, sha256: &str) -> Option<bool> {
        let is_it = |it: &Subject| it.sha256 == sha256 && is_same_name(&it.name, file_name);
        Some(match self.kind {
            Kind::Attestation => is_it(&subject_of_attestation(&self.json()?)?),
            Kind::Provenance => self.provenance()?.subjects()?.iter().all(is_it),
            Kind::SigstoreBundle => signed_by_bundle(&self.json()?)?.iter().any(|h| h == sha256),
            Kind::Checksum => {
                let mut words = self.text()?.split(|c: char| !c.is_ascii_hexdigit());
                (words.find(|word| word.len() == sha256.len())?).eq_ignore_ascii_case(sha256)
            }
            Kind::Opaque => (!self.bytes.is_empty()).then_some(true)?,
        })
    }

    fn text(&self) -> Option<&str> {
        let text = str::from_utf8(&self.bytes).ok()?;
        Some(text.trim_start_matches('\u{feff}'))
    }

    fn json(&self) -> Option<Value> {
        serde_json::from_str(self.text()?).ok()
    }
}

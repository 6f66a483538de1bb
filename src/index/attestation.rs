//! Attestations, and the provenance objects that hold them (PEP 740).
//!
//! What they are about is checked. Whether their signer can be trusted is for the installing side.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::asn1::Utf8StringRef;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

/// Sigstore's certificate extensions, under this arc.
const FULCIO: &str = "1.3.6.1.4.1.57264.1";
const ISSUER: u8 = 8;
const BUILD_SIGNER: u8 = 9;
const SOURCE_REPOSITORY: u8 = 12;
const BUILD_CONFIG: u8 = 18;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Provenance {
    version: u32,
    attestation_bundles: Vec<Bundle>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Bundle {
    publisher: Map<String, Value>,
    attestations: Vec<Value>,
}

/// A file that an in-toto statement is about.
#[derive(Debug)]
pub(super) struct Subject {
    pub name: String,
    pub sha256: String,
}

impl Provenance {
    pub fn parse(json: &Value) -> Option<Self> {
        Self::deserialize(json).ok().filter(|own| own.version == 1)
    }

    pub fn of_attestation(attestation: &Value) -> Option<Self> {
        let certificate = base64(&attestation["verification_material"]["certificate"])?;
        let bundle = Bundle {
            publisher: publisher(&Certificate::from_der(&certificate).ok()?)?,
            attestations: vec![attestation.clone()],
        };
        Some(Self {
            version: 1,
            attestation_bundles: vec![bundle],
        })
    }

    /// One for each attestation. `None` if one cannot be read, or there are none.
    pub fn subjects(&self) -> Option<Vec<Subject>> {
        let subjects = self.attestations().map(subject_of_attestation);
        subjects
            .collect::<Option<Vec<_>>>()
            .filter(|all| !all.is_empty())
    }

    pub fn contains(&self, other: &Self) -> bool {
        (other.attestations()).all(|wanted| self.attestations().any(|own| own == wanted))
    }

    /// Adds the attestations that it lacks.
    pub fn merged(mut self, other: Self) -> Self {
        for mut bundle in other.attestation_bundles {
            (bundle.attestations).retain(|new| self.attestations().all(|own| own != new));
            let mut bundles = self.attestation_bundles.iter_mut();
            match bundles.find(|own| own.publisher == bundle.publisher) {
                Some(own) => own.attestations.extend(bundle.attestations),
                None if bundle.attestations.is_empty() => {}
                None => self.attestation_bundles.push(bundle),
            }
        }
        self
    }

    /// The order in which the attestations came makes no difference.
    pub fn into_bytes(mut self) -> Vec<u8> {
        for bundle in &mut self.attestation_bundles {
            bundle.attestations.sort_by_cached_key(Value::to_string);
        }
        (self.attestation_bundles).sort_by_cached_key(|own| json!(own.publisher).to_string());
        format!("{}\n", json!(self)).into_bytes()
    }

    fn attestations(&self) -> impl Iterator<Item = &Value> {
        (self.attestation_bundles.iter()).flat_map(|bundle| &bundle.attestations)
    }
}

pub(super) fn subject_of_attestation(attestation: &Value) -> Option<Subject> {
    let [only] = subjects(&attestation["envelope"]["statement"])?
        .try_into()
        .ok()?;
    Some(only)
}

/// The SHA-256 of each file that a Sigstore bundle signs.
pub(super) fn signed_by_bundle(bundle: &Value) -> Option<Vec<String>> {
    let digest = &bundle["messageSignature"]["messageDigest"];
    if digest["algorithm"] == "SHA2_256" {
        return Some(vec![hex::encode(base64(&digest["digest"])?)]);
    }
    let subjects = subjects(&bundle["dsseEnvelope"]["payload"])?;
    Some(subjects.into_iter().map(|each| each.sha256).collect())
}

fn subjects(encoded_statement: &Value) -> Option<Vec<Subject>> {
    let statement: Value = serde_json::from_slice(&base64(encoded_statement)?).ok()?;
    let subject = |subject: &Value| {
        Some(Subject {
            name: subject["name"].as_str().unwrap_or_default().to_owned(),
            sha256: subject["digest"]["sha256"].as_str()?.to_lowercase(),
        })
    };
    statement["subject"]
        .as_array()?
        .iter()
        .map(subject)
        .collect()
}

fn base64(text: &Value) -> Option<Vec<u8>> {
    STANDARD.decode(text.as_str()?.replace('\n', "")).ok()
}

/// Who the certificate says signed. PyPI's trusted publishers have the keys that it gives them,
/// which is what verifiers expect.
fn publisher(certificate: &Certificate) -> Option<Map<String, Value>> {
    let extensions = certificate.tbs_certificate().extensions()?;
    let claim = |number: u8| {
        let id = format!("{FULCIO}.{number}");
        let extension = extensions.iter().find(|e| e.extn_id.to_string() == id)?;
        let text = Utf8StringRef::from_der(extension.extn_value.as_bytes()).ok()?;
        Some(text.as_str())
    };
    // The build's configuration is REPOSITORY/FILE@REF.
    let in_repository = |host: &str| {
        let repository = claim(SOURCE_REPOSITORY)?;
        let (file, _) = (claim(BUILD_CONFIG)?.strip_prefix(repository)?).split_once('@')?;
        Some((repository.strip_prefix(host)?, file.trim_start_matches('/')))
    };
    let mut publisher = match claim(ISSUER)? {
        "https://token.actions.githubusercontent.com" => {
            let (repository, file) = in_repository("https://github.com/")?;
            let workflow = file.strip_prefix(".github/workflows/")?;
            json!({"kind": "GitHub", "repository": repository, "workflow": workflow})
        }
        "https://gitlab.com" => {
            let (repository, file) = in_repository("https://gitlab.com/")?;
            json!({"kind": "GitLab", "repository": repository, "workflow_filepath": file})
        }
        "https://oidc.circleci.com" => {
            let ids = claim(BUILD_SIGNER)?.strip_prefix("https://circleci.com/api/v2/projects/")?;
            let (project, pipeline) = ids.split_once("/pipeline-definitions/")?;
            json!({"kind": "CircleCI", "project_id": project, "pipeline_definition_id": pipeline})
        }
        "https://accounts.google.com" => json!({"kind": "Google", "email": email(certificate)?}),
        issuer => json!({"kind": issuer}),
    };
    publisher["claims"] = json!({});
    publisher.as_object().cloned()
}

fn email(certificate: &Certificate) -> Option<String> {
    let (_, SubjectAltName(names)) = certificate.tbs_certificate().get_extension().ok()??;
    names.iter().find_map(|name| match name {
        GeneralName::Rfc822Name(address) => Some(address.to_string()),
        _ => None,
    })
}

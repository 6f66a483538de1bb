//! Each wheel's CycloneDX bill of materials (PEP 770): where every binary came from, and its hash.

use std::collections::BTreeMap;
use std::io;

use pep440_rs::Version;
use rocwheel_base::paths;
use rocwheel_model::names;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// Inside `.dist-info`.
pub const PATH: &str = "sboms/rocwheel.cdx.json";

#[derive(Debug)]
pub struct Sbom {
    pub name: String,
    pub version: Version,
    /// By the binary's path in the wheel, or in the devel wheel's tar.
    pub origins: BTreeMap<String, Origin>,
}

#[derive(Debug)]
pub struct Origin {
    /// Says which input it came from, without any path of the build machine.
    pub description: String,
    /// `None` for a member of the wheel, which the writer hashes.
    pub sha256: Option<[u8; 32]>,
}

impl Sbom {
    /// It has no serial number and no time, so that it is the same for the same wheel.
    pub fn to_json(&self, sha256_of: impl Fn(&str) -> [u8; 32]) -> Vec<u8> {
        let components = self.origins.iter().map(|(path, origin)| {
            let is_library = path.contains(".so") || path.to_lowercase().ends_with(".dll");
            let sha256 = origin.sha256.unwrap_or_else(|| sha256_of(path));
            json!({
                "type": if is_library { "library" } else { "file" },
                "bom-ref": path,
                "name": paths::file_name(path),
                "hashes": [{"alg": "SHA-256", "content": hex::encode(sha256)}],
                "evidence": {"occurrences": [{"location": path}]},
                "properties": [{"name": "rocwheel:origin", "value": origin.description}],
            })
        });
        let document = json!({
            "bomFormat": "CycloneDX",
            "specVersion": "1.6",
            "version": 1,
            "metadata": metadata(&self.name, &self.version),
            "components": Vec::from_iter(components),
        });
        to_bytes(&document)
    }
}

/// The same SBOM for another version of its wheel.
pub fn with_version(bytes: &[u8], name: &str, version: &Version) -> io::Result<Vec<u8>> {
    /// The components, which may be many, are copied without being parsed.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Document<'a> {
        bom_format: &'a str,
        components: &'a RawValue,
        #[serde(skip_deserializing)]
        metadata: Value,
        spec_version: &'a str,
        version: u32,
    }
    let mut document: Document = serde_json::from_slice(bytes)?;
    document.metadata = metadata(name, version);
    Ok(to_bytes(&document))
}

fn metadata(name: &str, version: &Version) -> Value {
    let (name, version) = (names::normalized(name), version.to_string());
    let purl = format!("pkg:pypi/{name}@{}", names::in_url(&version));
    json!({
        "tools": {"components": [{"type": "application", "name": "rocwheel"}]},
        "component": {"type": "library", "name": name, "version": version, "purl": purl},
    })
}

fn to_bytes(document: &impl Serialize) -> Vec<u8> {
    let text = serde_json::to_string_pretty(document).expect("its keys are text");
    (text + "\n").into_bytes()
}

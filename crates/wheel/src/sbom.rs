//! Each wheel's CycloneDX bill of materials (PEP 770): where every binary came from, its hash,
//! and its version and licence where the input states them.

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
const ORIGIN: &str = "rocwheel:origin";
const VERSION_FROM: &str = "rocwheel:version-from";
const LICENSE_FILE: &str = "rocwheel:license-file";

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
    pub stated: Stated,
}

/// What the input says about a binary.
#[derive(Debug, Clone, Default)]
pub struct Stated {
    /// With the file that states it.
    pub version: Option<(String, String)>,
    /// An SPDX expression.
    pub license: Option<String>,
    /// Paths in the input.
    pub license_files: Vec<String>,
}

impl Sbom {
    /// It has no serial number and no time, so that it is the same for the same wheel.
    pub fn to_json(&self, sha256_of: impl Fn(&str) -> [u8; 32]) -> Vec<u8> {
        let components = self.origins.iter().map(|(path, origin)| {
            let is_library = path.contains(".so") || path.to_lowercase().ends_with(".dll");
            let sha256 = origin.sha256.unwrap_or_else(|| sha256_of(path));
            let mut component = json!({
                "type": if is_library { "library" } else { "file" },
                "bom-ref": path,
                "name": paths::file_name(path),
                "hashes": [{"alg": "SHA-256", "content": hex::encode(sha256)}],
                "evidence": {"occurrences": [{"location": path}]},
                "properties": properties(origin),
            });
            if let Some((version, _)) = &origin.stated.version {
                component["version"] = json!(version);
            }
            if let Some(licenses) = licenses(&origin.stated) {
                component["licenses"] = licenses;
            }
            component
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

fn properties(origin: &Origin) -> Vec<Value> {
    let (version, files) = (&origin.stated.version, &origin.stated.license_files);
    let all = [(ORIGIN, &origin.description)]
        .into_iter()
        .chain(version.iter().map(|(_, file)| (VERSION_FROM, file)))
        .chain(files.iter().map(|file| (LICENSE_FILE, file)));
    let property = |(name, value)| json!({"name": name, "value": value});
    all.map(property).collect()
}

fn licenses(stated: &Stated) -> Option<Value> {
    let by_file = |file| json!({"license": {"name": format!("See {file}")}});
    match &stated.license {
        Some(expression) => Some(json!([{"expression": expression}])),
        None if stated.license_files.is_empty() => None,
        None => Some(stated.license_files.iter().map(by_file).collect()),
    }
}

/// What one of these documents says about each binary, by its path.
pub fn stated_in(bytes: &[u8]) -> Option<Vec<(String, Stated)>> {
    #[derive(Deserialize)]
    struct Document<'a> {
        /// One is parsed at a time.
        #[serde(borrow)]
        components: Vec<&'a RawValue>,
    }
    let read = |component: &RawValue| {
        let component: Value = serde_json::from_str(component.get()).ok()?;
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let property = |name: &'static str| {
            let all = component["properties"].as_array().into_iter().flatten();
            (all.filter(move |it| it["name"] == name)).filter_map(move |it| text(&it["value"]))
        };
        let stated = Stated {
            version: text(&component["version"]).zip(property(VERSION_FROM).next()),
            license: text(&component["licenses"][0]["expression"]),
            license_files: property(LICENSE_FILE).collect(),
        };
        Some((text(&component["bom-ref"])?, stated))
    };
    let Document { components } = serde_json::from_slice(bytes).ok()?;
    components.into_iter().map(read).collect()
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

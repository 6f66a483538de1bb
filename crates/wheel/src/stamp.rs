//! Says which build a wheel is from, which its version cannot: one version may be built twice.
//!
//! A stamp has no time and no random part. It is made of digests of what wheels install, so that
//! separate jobs of one release agree, and a candidate agrees with its release.

use std::collections::BTreeMap;

use pep440_rs::Version;
use rocwheel_base::sha256::Sha256;
use rocwheel_model::names;
use serde::{Deserialize, Serialize};

use crate::{Wheel, in_dist_info, in_scripts};

/// Inside `.dist-info`.
pub const PATH: &str = "rocwheel-build.json";
const SCHEMA: u32 = 1;

/// The default stands for a wheel that rocwheel wrote before it had stamps.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    schema: u32,
    pub digest: String,
    /// The digests of the wheels that it was checked with and may load, by normalised name.
    pub built_on: BTreeMap<String, String>,
    /// Core has the [`pins_digest`] of each selector of its build. A selector cannot have core's
    /// digest instead, since one selector serves Linux and Windows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub selectors: Vec<String>,
}

/// Stands for what a selector's `Requires-Dist` lines offer, whatever its version.
pub fn pins_digest(requires: &[impl AsRef<str>], version: &Version) -> String {
    let pin = format!("=={version}");
    let lines = requires
        .iter()
        .map(|line| line.as_ref().replacen(&pin, "", 1) + "\n");
    hex::encode(Sha256::of(String::from_iter(lines).as_bytes()))
}

impl Stamp {
    /// One for each wheel of a build, given the SHA-256 of each member of each.
    pub(crate) fn all(wheels: &[Wheel], hashes: &[Vec<[u8; 32]>]) -> Vec<Self> {
        let digests = wheels.iter().zip(hashes).map(|(wheel, hashes)| {
            let mut digest = Sha256::default();
            for (member, sha256) in wheel.members.iter().zip(hashes) {
                if in_dist_info(&member.path).is_none() && !crate::states_version(&member.path) {
                    // The folder of the scripts has the version in its name.
                    let path = in_scripts(&member.path).unwrap_or(&member.path);
                    digest.update(&[path.as_bytes(), b"\0", sha256].concat());
                }
            }
            hex::encode(digest.finish())
        });
        let digests: Vec<_> = digests.collect();
        let below = |&index: &usize| {
            let name = names::normalized(&wheels[index].sbom.name);
            (name, digests[index].clone())
        };
        let stamps = wheels.iter().zip(&digests).map(|(wheel, digest)| Self {
            schema: SCHEMA,
            digest: digest.clone(),
            built_on: wheel.built_on.iter().map(below).collect(),
            selectors: wheel.selectors.clone(),
        });
        stamps.collect()
    }

    /// `None` for one that this rocwheel cannot read.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let stamp: Self = serde_json::from_slice(bytes).ok()?;
        (stamp.schema == SCHEMA).then_some(stamp)
    }

    pub(crate) fn to_json(&self) -> Vec<u8> {
        let text = serde_json::to_string_pretty(self).expect("its keys are text");
        (text + "\n").into_bytes()
    }
}

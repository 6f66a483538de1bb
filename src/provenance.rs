//! Where each binary in a wheel came from, in words that do not depend on the build machine.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use rayon::prelude::*;
use rocwheel_base::content::Content;
use rocwheel_base::error::Result;
use rocwheel_base::paths::SitePath;
use rocwheel_binary::Format;
use rocwheel_check::facts::Kind;
use rocwheel_model::own_files::DEVEL_TAR;
use rocwheel_pack::input::Input;
use rocwheel_pack::plan::Payload;
use rocwheel_wheel::cache::Cache;
use rocwheel_wheel::sbom::Origin;
use rocwheel_wheel::{Member, Wheel};

/// A description of each input file, by where it lies on disk.
pub struct Provenance {
    inputs: HashMap<PathBuf, String>,
    search_path: Vec<PathBuf>,
}

impl Provenance {
    pub fn of(input: &Input, search_path: &[PathBuf]) -> Self {
        let files = input.entries.iter().filter_map(|entry| {
            let source = match &entry.artifact {
                None => format!("input {}", entry.layer + 1),
                Some(artifact) if artifact.wheel.is_some() => format!("wheel {}", artifact.name),
                Some(artifact) => {
                    let target = artifact.target.as_deref().unwrap_or("generic");
                    format!("artifact {}_{}_{target}", artifact.name, artifact.component)
                }
            };
            Some((
                entry.source()?.origin().to_owned(),
                format!("{source}: {}", entry.path),
            ))
        });
        Self {
            inputs: files.collect(),
            search_path: search_path.to_vec(),
        }
    }

    /// Enters each wheel's binaries in its SBOM. `payloads` are what the wheels were made of.
    pub fn record(&self, wheels: &mut [Wheel], payloads: &[Payload], cache: &Cache) -> Result<()> {
        let mut known = HashMap::new();
        for (wheel, payload) in wheels.iter_mut().zip(payloads) {
            for Member {
                path,
                content,
                executable,
            } in &wheel.members
            {
                if is_binary(path, content, *executable)? {
                    wheel
                        .sbom
                        .origins
                        .insert(path.clone(), self.origin(content, None));
                }
            }
            let Some(tar) = payload.files.get(&payload.dir.join(DEVEL_TAR)) else {
                continue;
            };
            let hash = || binaries_in_tar(payload, &mut known);
            for (path, sha256) in cache.get_or(cache.fingerprint(&tar.content), "binaries", hash)? {
                let origin = self.origin(&payload.in_tar[&path].content, Some(sha256));
                wheel.sbom.origins.insert(path.to_string(), origin);
            }
        }
        Ok(())
    }

    fn origin(&self, content: &Content, sha256: Option<[u8; 32]>) -> Origin {
        let file = content.origin();
        let searched = || {
            let mut folders = self.search_path.iter();
            let below = folders.find_map(|folder| file.strip_prefix(folder).ok())?;
            let below = below.to_string_lossy().replace('\\', "/");
            Some(format!("search path: {below}"))
        };
        let description = self.inputs.get(file).cloned().or_else(searched);
        Origin {
            description: description.unwrap_or_else(|| "rocwheel".to_owned()),
            sha256,
        }
    }
}

/// The path and SHA-256 of each. Families' tars have most in common, so hashes are kept in `known`.
fn binaries_in_tar<'a>(
    payload: &'a Payload,
    known: &mut HashMap<&'a Content, [u8; 32]>,
) -> Result<Vec<(SitePath, [u8; 32])>> {
    let mut binaries = Vec::new();
    for (path, file) in &payload.in_tar {
        if is_binary(path, &file.content, file.executable)? {
            binaries.push((path, &file.content));
        }
    }
    let contents = binaries.iter().map(|&(_, content)| content);
    let new: HashSet<_> = contents.filter(|each| !known.contains_key(each)).collect();
    let hashed = new.par_iter().map(|&each| Ok((each, each.sha256()?)));
    known.extend(hashed.collect::<Result<Vec<_>>>()?);
    let hashes = binaries.into_iter();
    Ok(hashes
        .map(|(path, content)| (path.clone(), known[content]))
        .collect())
}

/// Host code, static libraries included, or GPU code.
fn is_binary(path: &str, content: &Content, is_executable: bool) -> Result<bool> {
    Ok(matches!(Kind::of(path), Kind::CodeObject | Kind::Kpack)
        || matches!(path.rsplit('.').next(), Some("a" | "lib"))
        || (is_executable && content.parse(|data| Format::of(data))? != Format::Script))
}

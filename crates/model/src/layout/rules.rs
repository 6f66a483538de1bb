//! Which wheel claims a file.

use rocwheel_base::paths::{self, PrefixPath};
use serde::{Deserialize, Serialize};

use super::{Layout, Library, PathPatterns, Patterns};
use crate::artifact::Artifact;

/// The part that a binary wheel plays in a release.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[serde(alias = "Core", alias = "CORE")]
    Core,
    #[serde(alias = "Libraries", alias = "LIBRARIES")]
    Libraries,
    /// One GPU's kernels, installed into the libraries' folder.
    Device,
    Devel,
    Profiler,
    /// A wheel that is not part of a ROCm release.
    Other,
}

/// A rule's `wheel`: a role, or `none` for files that are left out on purpose.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Destination(Option<Role>);

impl TryFrom<String> for Destination {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "core" => Ok(Self(Some(Role::Core))),
            "libraries" => Ok(Self(Some(Role::Libraries))),
            "devel" => Ok(Self(Some(Role::Devel))),
            "profiler" => Ok(Self(Some(Role::Profiler))),
            "none" => Ok(Self(None)),
            _ => Err(format!(
                "unknown wheel {text:?}, expected core, libraries, devel, profiler or none"
            )),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum InputKind {
    Artifacts,
    Prefix,
}

/// Matches a file that meets every condition given.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    wheel: Destination,
    reason: Option<String>,
    input: Option<InputKind>,
    artifacts: Option<Patterns>,
    components: Option<Patterns>,
    paths: Option<PathPatterns>,
    #[serde(default)]
    except: PathPatterns,
    /// `file:line` for a rule of the user's own.
    #[serde(skip)]
    pub written_at: Option<String>,
}

impl Rule {
    pub(super) fn ignore_case(&mut self) {
        self.paths.iter_mut().for_each(PathPatterns::ignore_case);
        self.except.ignore_case();
    }

    fn matches(&self, path: &PrefixPath, artifact: Option<&Artifact>) -> bool {
        let kind = artifact.map_or(InputKind::Prefix, |_| InputKind::Artifacts);
        let meets = |condition: &Option<Patterns>, value: Option<&str>| {
            (condition.as_ref()).is_none_or(|patterns| value.is_some_and(|v| patterns.matches(v)))
        };
        self.input.is_none_or(|input| input == kind)
            && meets(&self.artifacts, artifact.map(|a| a.name.as_str()))
            && meets(&self.components, artifact.map(|a| a.component.as_str()))
            && self.paths.as_ref().is_none_or(|paths| paths.matches(path))
            && !self.except.matches(path)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Claim<'a> {
    Wheel(Role),
    LeftOut {
        reason: &'a str,
    },
    Unclaimed,
    /// In a tree that ROCm shares, a file that is not ROCm's.
    OtherSoftware,
    /// A file that none of the libraries of `--only` needs.
    NotAskedFor,
}

impl Layout {
    /// Where a file goes.
    pub fn claim(&self, path: &PrefixPath, artifact: Option<&Artifact>) -> Claim<'_> {
        let (claim, _) = self.claim_and_rule(path, artifact);
        claim
    }

    /// Where a file goes, and the index of the rule that says so.
    pub fn claim_and_rule(
        &self,
        path: &PrefixPath,
        artifact: Option<&Artifact>,
    ) -> (Claim<'_>, Option<usize>) {
        let Some(index) = self
            .rules
            .iter()
            .position(|rule| rule.matches(path, artifact))
        else {
            let role = self.role_by_library(path).filter(|_| artifact.is_none());
            return (role.map_or(Claim::Unclaimed, Claim::Wheel), None);
        };
        let rule = &self.rules[index];
        let reason = rule.reason.as_deref().unwrap_or("excluded");
        let claim = rule.wheel.0.map_or(Claim::LeftOut { reason }, Claim::Wheel);
        (claim, Some(index))
    }

    /// Where a file goes if its artifact, whatever its name, holds libraries of one wheel.
    pub fn claim_as_known_artifact(
        &self,
        path: &PrefixPath,
        artifact: &Artifact,
        holds: Role,
    ) -> Claim<'_> {
        if let Some(role) = self
            .role_by_library(path)
            .filter(|_| artifact.is_needed_at_run_time())
        {
            return Claim::Wheel(role);
        }
        let known = Artifact {
            name: self
                .new_artifacts_like
                .get(&holds)
                .unwrap_or(&artifact.name)
                .clone(),
            ..artifact.clone()
        };
        self.claim(path, Some(&known))
    }

    /// The wheel of the public library that `path` is, or whose kernel folder it lies in.
    pub fn role_by_library(&self, path: &PrefixPath) -> Option<Role> {
        if path.parent() == self.library_dir()
            && let Some((_, library)) = self.library_named(path.file_name())
        {
            return Some(library.wheel);
        }
        self.kernel_owner(path).map(|(_, library)| library.wheel)
    }

    /// The library whose kernel folder a path in the install prefix lies in.
    pub fn kernel_owner(&self, path: &PrefixPath) -> Option<(&str, &Library)> {
        let mut libraries = self
            .libraries
            .iter()
            .map(|(name, library)| (name.as_str(), library));
        libraries.find(|(_, library)| {
            let folders = library.kernels.iter().flat_map(|kernels| &kernels.folders);
            folders
                .filter_map(|folder| self.library_dir().resolve(folder))
                .any(|folder| paths::below(&folder, path).is_some())
        })
    }

    /// Whether a library file name is one of ROCm's own, which keep their names.
    pub fn is_rocm_library(&self, name: &str) -> bool {
        let path = self.library_dir().join(name);
        matches!(self.claim(&path, None), Claim::Wheel(role) if role != Role::Devel)
    }
}

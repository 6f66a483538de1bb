//! The manifest that a wheel ships, against the files. `rocm_sdk` believes whatever it says.
//!
//! It need not equal the one derived now: an older rocwheel knew fewer libraries and keys.

use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::paths::SitePath;
use rocwheel_model::manifest::{Manifest, PublicLibrary};

use super::Checker;

const REMEDY: &str = "Build the wheel again. A wheel's files cannot be moved without its manifest.";

impl Checker<'_> {
    /// Must come after the other checks, so that a lost file is reported once.
    pub(super) fn check_manifests(&mut self) {
        for (path, shipped) in &self.tree.manifests {
            let derived = &self.report.packages[self.tree.files[path].package].manifest;
            let faults = self.faults(shipped, derived).into_iter();
            let faults = faults.map(|cause| Code::BadMetadata.at(path, cause, REMEDY));
            let findings: Vec<_> = faults
                .chain(self.omissions(path, shipped, derived))
                .collect();
            self.report.findings.extend(findings);
        }
    }

    /// The libraries that PyTorch preloads, that the wheel has, and that its manifest leaves out.
    fn omissions(&self, path: &SitePath, shipped: &Manifest, derived: &Manifest) -> Vec<Finding> {
        let omitted = derived.libraries.iter().filter(|(name, _)| {
            self.layout.pytorch_preloads.contains(name) && !shipped.libraries.contains_key(*name)
        });
        let findings = omitted.map(|(name, library)| {
            let cause = format!(
                "it leaves out {}, so `rocm_sdk` cannot preload {name}",
                library.path
            );
            let finding = Code::BadMetadata.at(path, cause, REMEDY);
            // A lone library that was added by hand breaks nothing that worked before.
            let mut listed = self
                .tree
                .manifests
                .values()
                .flat_map(|m| m.libraries.values());
            let is_depended_on = listed.any(|other| other.load_order.contains(&library.path));
            match is_depended_on || library.kernels.is_some() {
                true => finding,
                false => finding.with_severity(Severity::Note),
            }
        });
        findings.collect()
    }

    fn faults(&self, shipped: &Manifest, derived: &Manifest) -> Vec<String> {
        let mut faults = Vec::new();
        for (name, library) in &shipped.libraries {
            faults.extend(self.library_fault(name, library, derived.libraries.get(name)));
        }
        for (name, path) in shipped.tools.iter().filter(|(_, path)| self.is_lost(path)) {
            faults.push(format!("it has {name} at {path}, which is not there"));
        }
        faults
    }

    fn library_fault(
        &self,
        name: &str,
        shipped: &PublicLibrary,
        derived: Option<&PublicLibrary>,
    ) -> Option<String> {
        let path = &shipped.path;
        if self.is_lost(path) {
            return Some(format!("it has {name} at {path}, which is not there"));
        }
        let derived = derived?;
        if self.layout.public_library_at(path) != Some(name)
            || path.parent() != derived.path.parent()
        {
            return Some(format!(
                "it has {name} at {path}, but that library is {}",
                derived.path
            ));
        }
        if shipped.load_order.last() != Some(path) {
            return Some(format!(
                "its load order for {name} does not end with {path}"
            ));
        }
        // A wheel that is checked without its companions is already reported as needing them.
        let is_incomplete = self
            .report
            .findings
            .iter()
            .any(|f| f.code == Code::MissingLibrary && f.is_blocking());
        if let Some(lost) = shipped
            .load_order
            .iter()
            .find(|needed| !is_incomplete && self.is_lost(needed))
        {
            return Some(format!(
                "it loads {lost} before {name}, but that is not there"
            ));
        }
        let variable = shipped.kernels_variable.as_ref()?;
        let (given, actual) = (shipped.kernels.as_ref()?, derived.kernels.as_ref()?);
        (!self.tree.has_folder(given))
            .then(|| format!("it sets {variable} to {given}, but the kernels are in {actual}"))
    }

    /// Whether a file is absent, and no other finding says so.
    fn is_lost(&self, path: &SitePath) -> bool {
        !self.tree.files.contains_key(path)
            && !self
                .report
                .findings
                .iter()
                .any(|finding| finding.file == path.as_str())
    }
}

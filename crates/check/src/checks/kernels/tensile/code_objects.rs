//! Finds the code object that a library will load under a name, and the kernels in it.

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::{self, SitePath};
use rocwheel_base::text;

use super::{Database, RESTORE};
use crate::checks::Status;
use crate::checks::files::xnack_suffix;
use crate::facts::{Facts, GpuCode, KernelId};

impl<'a> Database<'_, 'a> {
    pub(super) fn code_in(&self, path: &SitePath) -> Option<&'a GpuCode> {
        match self.checker.tree.facts(path)? {
            Facts::Device(codes) => codes
                .iter()
                .find(|code| self.checker.runs(code, &self.device)),
            _ => None,
        }
    }

    /// Tries a code object's name as it is and with each xnack suffix, until one will load.
    pub(super) fn load(
        &mut self,
        name: &str,
        needed_by: &SitePath,
    ) -> Option<(SitePath, &'a GpuCode)> {
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let with = |suffix: &str| format!("{stem}{suffix}.{extension}");
        let xnack = self.device.xnack == Some(true);
        let [plain, own, other] = ["", xnack_suffix(xnack), xnack_suffix(!xnack)]
            .map(|suffix| self.folder.join(&with(suffix)));
        let mut candidates = [&plain, &own, &other].into_iter();
        if let Some((path, code)) = candidates.find_map(|path| Some((path, self.code_in(path)?))) {
            return Some((path.clone(), code));
        }
        let tree = self.checker.tree;
        let present = [&plain, &own]
            .into_iter()
            .find_map(|path| Some((path, tree.facts(path)?)));
        match present {
            Some((path, Facts::Device(codes))) => {
                let is_reported =
                    |f: &Finding| f.code == Code::WrongTarget && f.file == path.as_str();
                if !self.checker.report.findings.iter().any(is_reported) {
                    let actual = self.checker.describe(codes);
                    let cause = format!("{} needs it, but it holds {actual}", self.device);
                    self.checker.add_wrong_target(path, cause);
                }
                self.status = Status::Missing;
            }
            // Its damage has been reported.
            Some(_) => self.status = Status::Missing,
            None if tree.files.contains_key(&other) || self.uses_suffix(extension) => {
                self.lack_file(paths::file_name(&own), needed_by);
            }
            None => self.lack_file(name, needed_by),
        }
        None
    }

    /// Whether this GPU's files of a kind carry an xnack suffix, so that a missing one would too.
    fn uses_suffix(&self, extension: &str) -> bool {
        let suffix = xnack_suffix(self.device.xnack == Some(true));
        let ending = format!("{}{suffix}.{extension}", self.device.processor);
        (self.checker.tree.names_in(&self.folder)).any(|name| name.ends_with(&ending))
    }

    pub(super) fn require(
        &mut self,
        kernels: &[(KernelId, &str)],
        codes: &[&GpuCode],
        holder: &SitePath,
        by: &SitePath,
    ) {
        let lacking = kernels
            .iter()
            .filter(|(id, _)| !codes.iter().any(|code| code.has(*id)));
        let lacking: Vec<_> = lacking.map(|(_, label)| label).collect();
        if !lacking.is_empty() {
            let (by, gpu) = (paths::file_name(by), &self.device.processor);
            let cause = format!(
                "{by} needs kernels for {gpu} that it lacks: {}",
                text::sample(&lacking, 1)
            );
            self.fail(Code::MissingKernel.at(holder, cause, RESTORE));
        }
    }
}

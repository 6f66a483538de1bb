//! What is wrong with a file by itself: damage, a name that does not match its code, bytes for other GPUs.

use rocwheel_base::finding::{Code, Severity};
use rocwheel_base::paths::SitePath;
use rocwheel_base::text;
use rocwheel_binary::device::{TargetId, gpu_in_name};
use rocwheel_model::layout::Role;
use rocwheel_model::own_files;

use super::Checker;
use crate::facts::{Facts, GpuCode, Kind};
use crate::tree::{File, Origin};

impl Checker<'_> {
    pub(super) fn check_files(&mut self) {
        let tree = self.tree;
        let targets: Vec<_> = tree.packages.iter().map(|p| tree.targets_of(p)).collect();
        let mut is_empty = vec![true; tree.packages.len()];
        for (path, file) in &tree.files {
            self.check_integrity(path, &file.facts);
            let role = tree.packages[file.package].role;
            if matches!(role, Role::Libraries | Role::Device) && !targets[file.package].is_empty() {
                self.count_foreign_code(path, file, &targets[file.package]);
            }
            is_empty[file.package] &= is_scaffolding(path, &file.facts);
        }
        for (package, _) in tree
            .packages
            .iter()
            .zip(is_empty)
            .filter(|(_, empty)| *empty)
        {
            self.add(match (&tree.origin, &package.family) {
                (Origin::Plan, Some(family)) => Code::NoKernels.at(
                    &package.dir,
                    format!("the input has no libraries or kernels for {}", family.name),
                    "Give an input that was built for it, or another --family.",
                ),
                _ if package.role == Role::Other => continue,
                // Beside others it still has a job: to carry the native module.
                _ if package.role == Role::Core && tree.packages.len() > 1 => continue,
                _ => Code::EmptyPayload.at(
                    &package.dir,
                    format!("{} has no files of ROCm's", package.name),
                    "Build it from an input that has them.",
                ),
            });
        }
    }

    fn check_integrity(&mut self, path: &SitePath, facts: &Facts) {
        const REPLACE: &str = "Replace it with a whole copy: build, fetch or install it again.";
        match facts {
            Facts::Corrupt(cause) => self.add(Code::CorruptFile.at(path, cause, REPLACE)),
            Facts::Plain | Facts::Remnant | Facts::Program if self.is_named_as_a_library(path) => {
                self.add(Code::CorruptFile.at(path, "it is not a shared library", REPLACE));
            }
            Facts::Plain | Facts::Remnant if self.is_named_as_a_program(path) => {
                let cause = "it is neither a program nor a script that starts with #!";
                // Other text may be a note or a list that lies among the programs.
                let is_needed =
                    matches!(facts, Facts::Remnant) || self.layout.is_main_tool(&path.in_prefix());
                self.add(
                    Code::CorruptFile
                        .at(path, cause, REPLACE)
                        .error_if(is_needed),
                );
            }
            Facts::LfsPointer => {
                let cause = "it is a Git LFS pointer, not the data";
                let remedy =
                    "Run `git lfs pull` in the source tree and install again, or remove it.";
                let is_needed = Kind::of(path) != Kind::Any
                    || self.is_named_as_a_library(path)
                    || self.layout.is_main_tool(&path.in_prefix())
                    || self.layout.kernel_owner(&path.in_prefix()).is_some();
                self.add(Code::LfsPointer.at(path, cause, remedy).error_if(is_needed));
            }
            Facts::WalDatabase => self.add(Code::WalDatabase.at(
                path,
                "it is in SQLite's WAL mode, so a user who cannot write beside it cannot open it",
                "Run `sqlite3 FILE 'PRAGMA journal_mode=DELETE'` on it in the input.",
            )),
            Facts::Device(codes) => self.check_targets(path, codes),
            _ => self.check_labels(path, facts.gpu_code()),
        }
    }

    /// An unversioned name may be a linker script.
    fn is_named_as_a_library(&self, path: &SitePath) -> bool {
        let version = path.rsplit_once(".so.").map(|(_, version)| version);
        version.is_some_and(|v| v.bytes().all(|b| b.is_ascii_digit() || b == b'.'))
            && self.short_name(path).is_some()
    }

    fn is_named_as_a_program(&self, path: &SitePath) -> bool {
        let (name, in_prefix) = (path.file_name(), path.in_prefix());
        (self.layout.tools.matches(&in_prefix) || path.parent().file_name() == "bin")
            && (!(name.is_empty() || name.contains('.')) || name.ends_with(".exe"))
            && !self.layout.opaque.matches(&in_prefix)
    }

    fn check_targets(&mut self, path: &SitePath, codes: &[GpuCode]) {
        self.check_labels(path, codes);
        let name = path.file_name();
        let Some(gpu) = gpu_in_name(name) else { return };
        let named = TargetId {
            xnack: [true, false]
                .into_iter()
                .find(|&on| name.contains(xnack_suffix(on))),
            ..TargetId::parse(gpu)
        };
        if !codes.iter().any(|code| self.runs(code, &named)) {
            let actual = self.describe(codes);
            self.add_wrong_target(
                path,
                format!("its name says {named}, but it holds {actual}"),
            );
        }
    }

    fn check_labels<'c>(&mut self, path: &SitePath, codes: impl IntoIterator<Item = &'c GpuCode>) {
        for code in codes {
            if let Some(label) = code.label.as_ref().filter(|label| !self.runs(code, label)) {
                let actual = self.describe(std::slice::from_ref(code));
                self.add_wrong_target(path, format!("its bundle entry for {label} holds {actual}"));
            }
        }
    }

    pub(super) fn add_wrong_target(&mut self, path: &SitePath, cause: String) {
        let remedy = "Build it for that GPU. Renaming a file does not change its code.";
        self.add(Code::WrongTarget.at(path, cause, remedy));
    }

    /// Whether HIP would load this code on `device`. It picks by label, then checks the header.
    pub(super) fn runs(&self, code: &GpuCode, device: &TargetId) -> bool {
        let table = &self.layout.gpus;
        let header_fits = code
            .built_for
            .is_none_or(|header| match header.target(table) {
                Some(target) => table.runs_on(&target, device),
                // The code's GPU is newer than the table, so this one must be too.
                None => (table.gpus.get(&device.processor)).is_none_or(|gpu| gpu.machine.is_none()),
            });
        header_fits && (code.label.as_ref()).is_none_or(|label| table.runs_on(label, device))
    }

    pub(super) fn describe<'c>(&self, codes: impl IntoIterator<Item = &'c GpuCode>) -> String {
        let name = |code: &GpuCode| {
            let by_header = code
                .built_for
                .and_then(|header| header.target(&self.layout.gpus));
            let target = by_header.or(code.label.clone());
            target.map_or("an unknown GPU".to_owned(), |target| target.to_string())
        };
        let mut names: Vec<_> = codes.into_iter().map(name).collect();
        names.sort();
        names.dedup();
        match names[..] {
            [] => "no GPU code".to_owned(),
            _ => format!("code for {}", text::list(names)),
        }
    }

    fn count_foreign_code(&mut self, path: &SitePath, file: &File, targets: &[String]) {
        let layout = self.layout;
        let in_prefix = path.in_prefix();
        let other_gpu = layout
            .gpu_of(&in_prefix)
            .filter(|gpu| !layout.serves(gpu, targets));
        let codes = file.facts.gpu_code();
        let devices: Vec<_> = targets.iter().map(|gpu| TargetId::parse(gpu)).collect();
        let is_foreign = |code: &&GpuCode| !devices.iter().any(|device| self.runs(code, device));
        let foreign: Vec<_> = codes.into_iter().filter(is_foreign).collect();
        let bytes = other_gpu.map_or(foreign.iter().map(|code| code.size).sum(), |_| file.size);
        if bytes == 0 {
            return;
        }
        let size = text::size(bytes);
        self.package_report(path).foreign_bytes += bytes;
        self.add(match other_gpu {
            Some(gpu) => Code::ForeignCode.at(
                path,
                format!("its {size} are for {gpu}, which this wheel does not serve"),
                "Leave it out with a layout rule, or build for this family alone.",
            ),
            None => Code::ForeignCode
                .at(
                    path,
                    format!("{size} of it is {}", self.describe(foreign)),
                    "Build it for this family alone to make the wheel smaller.",
                )
                .with_severity(Severity::Note),
        });
    }
}

pub(super) fn xnack_suffix(on: bool) -> &'static str {
    if on { "-xnack+" } else { "-xnack-" }
}

/// Whether a wheel would have it even with none of ROCm in it.
fn is_scaffolding(path: &SitePath, facts: &Facts) -> bool {
    matches!(facts, Facts::Document(_))
        || own_files::is_added_by_packager(&path.in_prefix())
        || path.ends_with('/')
}

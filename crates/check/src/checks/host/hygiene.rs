//! Faults of a binary that show only on some machines, or beside some other library.

use std::collections::HashMap;

use rocwheel_base::finding::Code;
use rocwheel_base::paths::SitePath;
use rocwheel_binary::elf::{Flaw, RunPath};

use crate::checks::Checker;
use crate::defects;
use crate::facts::HostBinary;

const RELINK: &str = "Link it again. patchelf before 0.19 does this to some files.";

impl Checker<'_> {
    pub(super) fn check_hygiene(&mut self) {
        let mut by_soname: HashMap<&str, Vec<&SitePath>> = HashMap::new();
        for (path, binary) in self.tree.binaries() {
            self.check_flaws(path, binary);
            self.check_run_path(path, &binary.linkage.run_path);
            for defect in defects::of(path, self.tree, self.layout) {
                self.add(defects::finding(path, defect));
            }
            if let Some(soname) = binary.linkage.soname.as_deref() {
                let earlier = by_soname.entry(soname).or_default();
                if self.check_soname(path, soname, earlier) {
                    earlier.push(path);
                }
            }
        }
    }

    fn check_flaws(&mut self, path: &SitePath, binary: &HostBinary) {
        for flaw in &binary.flaws {
            self.add(match flaw {
                Flaw::ExecutableStack(cause) => Code::ExecutableStack.at(
                    path,
                    format!("{cause}; glibc 2.41 and later refuse to load it"),
                    "Link it with -Wl,-z,noexecstack.",
                ),
                Flaw::Unloadable(cause) => Code::BrokenSegments.at(path, cause, RELINK),
                Flaw::NeedsNewKernel(cause) => {
                    let cause = format!("{cause}, so it crashes on old kernels such as RHEL 8's");
                    Code::BrokenSegments.at(path, cause, RELINK).as_warning()
                }
            });
        }
    }

    fn check_run_path(&mut self, path: &SitePath, run_path: &RunPath) {
        let fixed = run_path
            .entries
            .iter()
            .filter(|entry| !RunPath::is_relocatable(entry));
        for entry in fixed {
            self.add(Code::AbsoluteRpath.at(
                path,
                format!("its RPATH has {entry:?}, which is not relative to the wheel"),
                "Link it with $ORIGIN entries only, unless that is where users have a library it needs.",
            ));
        }
        if run_path.is_runpath && !run_path.entries.is_empty() && self.short_name(path).is_some() {
            self.add(Code::Runpath.at(
                path,
                "it has a RUNPATH, so another ROCm on LD_LIBRARY_PATH wins over the wheels",
                "Link it with -Wl,--disable-new-dtags, or pack it with `rocwheel build`.",
            ));
        }
    }

    /// Returns whether later files with this SONAME are to be compared with this one.
    fn check_soname(&mut self, path: &SitePath, soname: &str, earlier: &[&SitePath]) -> bool {
        let layout = self.layout;
        let kinds_opened_by_name = [&layout.aliases, &layout.plugins, &layout.python_extensions];
        if kinds_opened_by_name
            .iter()
            .any(|kind| kind.matches(&path.in_prefix()))
            || earlier
                .iter()
                .any(|other| self.tree.is_same_file(other, path))
        {
            return false;
        }
        if let Some(other) = earlier.iter().find(|other| self.tree.can_meet(path, other)) {
            let finding = Code::DuplicateSoname.at(
                path,
                format!("{other} is also {soname}, so a process may load either, or both"),
                "Ship one copy.",
            );
            self.add(finding.error_if(layout.library_named(soname).is_some()));
        }
        if layout.platform.python_loads.matches(soname) {
            self.add(Code::SharedSoname.at(
                path,
                format!("Python may load the system's {soname} first, which then takes its place"),
                "Nothing to do, unless ROCm needs a newer version than users have.",
            ));
        }
        true
    }
}

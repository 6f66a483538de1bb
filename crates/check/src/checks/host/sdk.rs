//! What a set of wheels must have as a whole: one HIP runtime, and a compiler for its hipcc.

use std::collections::HashSet;

use rocwheel_base::finding::Code;
use rocwheel_base::paths::SitePath;
use rocwheel_model::layout::PathPatterns;

use crate::checks::Checker;
use crate::facts::Facts;

impl Checker<'_> {
    /// Two runtimes in one process each take the GPU for their own, and neither knows the other's
    /// memory or kernels.
    pub(super) fn check_one_runtime(&mut self) {
        let tree = self.tree;
        let imports = tree
            .windows_binaries()
            .flat_map(|(_, binary)| binary.module.needed());
        let imported: HashSet<_> = imports.map(str::to_lowercase).collect();
        let version = |path: &SitePath| match tree.facts(path)? {
            Facts::Host(binary) => binary.linkage.soname.clone(),
            // The HIP SDK has the last version's DLL too, for old programs.
            _ => imported.get(&path.file_name().to_lowercase()).cloned(),
        };
        for part in &self.layout.runtime {
            let files = tree.all_binaries().map(|(path, _)| path);
            let files = files.filter(|path| part.matches(path.file_name()));
            let files: Vec<_> = files
                .filter_map(|path| Some((path, version(path)?)))
                .collect();
            for (index, (path, name)) in files.iter().enumerate() {
                let mut later = files[index + 1..].iter();
                if let Some((other, _)) =
                    later.find(|(other, its_name)| its_name != name && tree.can_meet(path, other))
                {
                    self.add(Code::SecondRuntime.at(
                        path,
                        format!("{other} is another ROCm's runtime, and a process can use only one"),
                        "Leave one out, with the libraries that need it: a layout rule with wheel = \"none\" does.",
                    ));
                }
            }
        }
    }

    pub(super) fn check_compiler(&mut self) {
        let (tree, compiler) = (self.tree, &self.layout.compiler);
        let find = |patterns: &PathPatterns| {
            tree.files
                .keys()
                .find(|path| patterns.matches(&path.in_prefix()))
        };
        let Some(driver) = find(&compiler.drivers) else {
            return;
        };
        let parts = [
            (&compiler.clang, "compiler"),
            (&compiler.linker, "lld"),
            (&compiler.device_libraries, "device libraries"),
        ];
        let Some((_, lacking)) = parts.iter().find(|(files, _)| find(files).is_none()) else {
            return;
        };
        self.add(Code::NoCompiler.at(
            driver,
            format!("the wheels have no {lacking} for it, so it cannot compile HIP"),
            "Add clang, lld and the device libraries to the input, or leave hipcc out with a layout rule.",
        ));
    }
}

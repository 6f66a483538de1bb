//! The files of hipBLASLt's database that no index names.

use std::collections::BTreeMap;

use rocwheel_base::finding::Code;
use rocwheel_base::paths;
use rocwheel_binary::device::gpu_in_name;

use super::Database;
use crate::facts::{Facts, KernelId};

impl Database<'_, '_> {
    pub(super) fn check_mapping(&mut self) {
        let names = &self.owner.rules.mapping;
        // The library builds this name at run time, so only its last word is among its strings.
        let is_mentioned = |name: &String| {
            let last_word = name.rsplit('_').next().unwrap_or(name);
            self.owner.binary.mentions_part(last_word)
        };
        match (self.first_of(names), names.last()) {
            (Some(path), _) => _ = self.read(&path),
            // Versions before 7 have none.
            (None, Some(name)) if names.iter().any(is_mentioned) => {
                self.lack_file(&self.for_gpu(name), self.owner.path);
            }
            (None, _) => {}
        }
    }

    /// A file that only some functions need. If it is there, what it names must be too.
    pub(super) fn check_extra(&mut self, names: &[String]) {
        const REMEDY: &str =
            "Matrix multiplication works without it. To have it, build for this GPU.";
        let gpu = self.device.processor.clone();
        let Some(path) = self.first_of(names) else {
            let name = self.for_gpu(names.last().map_or("", String::as_str));
            if self.owner.binary.mentions_part(&name) {
                let cause = format!(
                    "some functions of {} need it, but it is not there",
                    self.owner.short_name
                );
                self.checker
                    .add(Code::MissingExtra.at(self.folder.join(&name), cause, REMEDY));
            }
            return;
        };
        let mut has_gpu = self.code_in(&path).is_some();
        if matches!(self.checker.tree.facts(&path), Some(Facts::Tensile(_))) {
            let Some(table) = self.read(&path) else {
                return;
            };
            let mut by_code_object: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (file, function) in table
                .functions
                .iter()
                .filter(|(f, _)| gpu_in_name(f) == Some(&gpu))
            {
                let kernel = (KernelId::of(function), function.as_str());
                by_code_object
                    .entry(paths::file_name(file))
                    .or_default()
                    .push(kernel);
            }
            has_gpu = !by_code_object.is_empty();
            for (name, kernels) in by_code_object {
                if let Some((holder, code)) = self.load(name, &path) {
                    self.require(&kernels, &[code], &holder, &path);
                }
            }
        }
        if !has_gpu {
            let cause = format!(
                "it has nothing for {gpu}, so some functions of {} fail",
                self.owner.short_name
            );
            self.checker
                .add(Code::MissingExtra.at(&path, cause, REMEDY));
        }
    }
}

//! MIOpen compiles its kernels when it first needs them, so a missing database only makes it slow.

use rocwheel_base::finding::Code;
use rocwheel_base::text;
use rocwheel_binary::device::gpu_in_name;

use super::Owner;
use crate::checks::{Checker, Status};
use crate::facts::Facts;

impl Checker<'_> {
    pub(super) fn check_miopen(&mut self, owner: &Owner, gpu: &str) -> Status {
        let tree = self.tree;
        let own: Vec<_> = (tree.names_in(&owner.folder))
            .filter(|name| name.starts_with(gpu) && gpu_in_name(name) == Some(gpu))
            .collect();
        let lacking = owner
            .rules
            .databases
            .iter()
            .filter(|(end, _)| !own.iter().any(|name| name.ends_with(*end)));
        let lacking: Vec<_> = lacking.map(|(_, kind)| kind).collect();
        if !lacking.is_empty() {
            self.add(Code::Untuned.at(
                &owner.folder,
                format!(
                    "MIOpen will start slowly on {gpu}, for which it has no {}",
                    text::list(lacking)
                ),
                "It works without them. Install MIOpen's databases into the input to have them.",
            ));
        }

        let models = &owner.rules.fallback_models;
        let path_of = |name: &str| owner.folder.join(name);
        let falls_back = owner.rules.model.as_ref().is_some_and(|ending| {
            owner.binary.mentions_part(ending) && !own.contains(&&*format!("{gpu}{ending}"))
        });
        let absent: Vec<_> = models
            .iter()
            .filter(|name| {
                tree.files
                    .get(&path_of(name))
                    .is_none_or(|file| file.size == 0)
            })
            .collect();
        // If all the models are absent, this may be a version that needs none. If only some are, it fails.
        let is_partial = !absent.is_empty() && absent.len() < models.len();
        if is_partial || falls_back {
            for name in absent {
                let cause = "MIOpen loads this model on GPUs that have none of their own, but it is not there";
                let remedy = self.remedy_for(name, "Install it from MIOpen's src/kernels folder.");
                let finding = Code::MissingKernelFile.at(path_of(name), cause, remedy);
                self.add(finding.error_if(is_partial));
            }
        }

        let mut used = own.into_iter().chain(models.iter().map(String::as_str));
        let is_damaged = |name| {
            matches!(
                tree.facts(&path_of(name)),
                Some(Facts::Corrupt(_) | Facts::LfsPointer)
            )
        };
        if is_partial || used.any(is_damaged) {
            Status::Missing
        } else {
            Status::Complete
        }
    }
}

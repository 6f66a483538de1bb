//! Follows a Tensile database as rocBLAS and hipBLASLt do: from the index to each shard, to its
//! code objects, to each kernel's symbol.

mod code_objects;
mod extras;

use std::collections::BTreeMap;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::{self, SitePath};
use rocwheel_binary::device::{TargetId, gpu_in_name};
use rocwheel_model::formats::FORMATS;
use rocwheel_model::layout::KernelFormat;

use super::{Owner, usual_device};
use crate::checks::files::xnack_suffix;
use crate::checks::{Checker, Status};
use crate::facts::{Facts, KernelId, Solution, TensileFile};
use rocwheel_model::own_files::is_gap_record;

const RESTORE: &str =
    "Restore it from the build that made the library. Never mix two builds' kernels.";

impl<'a> Checker<'a> {
    pub(super) fn check_tensile(&mut self, owner: &Owner, gpu: &str) -> Status {
        let with_xnack = format!("{gpu}{}", xnack_suffix(true));
        let mut devices = vec![usual_device(gpu)];
        // A build that supports xnack in one file must do so in all.
        let mut files = owner.folder.contents(&self.tree.files);
        if self.layout.gpus.has_mode(gpu, "xnack") && files.any(|(p, _)| p.contains(&with_xnack)) {
            devices.push(TargetId {
                xnack: Some(true),
                ..usual_device(gpu)
            });
        }
        let statuses = devices.into_iter().map(|device| {
            let suffix = xnack_suffix(device.xnack == Some(true));
            let own_folders = [format!("{gpu}{suffix}"), gpu.to_owned()];
            let mut own_folders = own_folders.iter().map(|name| owner.folder.join(name));
            let folder = own_folders.find(|folder| self.tree.has_folder(folder));
            let mut database = Database {
                checker: self,
                owner,
                folder: folder.unwrap_or(owner.folder.clone()),
                device,
                status: Status::Complete,
            };
            database.check();
            database.status
        });
        statuses.max().expect("there is a usual device")
    }
}

/// One library's database, as one device sees it.
struct Database<'c, 'a> {
    checker: &'c mut Checker<'a>,
    owner: &'c Owner<'c>,
    folder: SitePath,
    device: TargetId,
    status: Status,
}

impl<'a> Database<'_, 'a> {
    fn check(&mut self) {
        let rules = self.owner.rules;
        let Some(index_path) = self.first_of(&rules.index) else {
            return self.lack_index();
        };
        let Some(index) = self.read(&index_path) else {
            return;
        };
        let gpu = self.device.processor.clone();
        let is_for_others = !index.processors.is_empty() && !index.processors.contains(&gpu);
        if is_for_others || (index.shards.is_empty() && index.solutions.is_empty()) {
            let cause = format!("this index has no solutions for {gpu}");
            return self.lack_kernels(&index_path, cause);
        }
        let serves = |shard: &&String| gpu_in_name(shard).is_none_or(|named| named == gpu);
        for shard in index.shards.iter().filter(serves) {
            self.check_shard(shard, &index_path);
        }
        if !index.solutions.is_empty() {
            self.check_whole_index(index, &index_path);
        }
        if let Some(helper) = &rules.helper {
            self.load(&self.for_gpu(helper), self.owner.path);
        }
        if !index.shards.is_empty() {
            self.check_mapping();
        }
        for alternatives in &rules.extras {
            self.check_extra(alternatives);
        }
    }

    fn for_gpu(&self, template: &str) -> String {
        template.replace("{gpu}", &self.device.processor)
    }

    fn first_of(&self, templates: &[String]) -> Option<SitePath> {
        let endings = self.owner.rules.format.endings();
        let paths = templates
            .iter()
            .map(|name| self.folder.join(&self.for_gpu(name)));
        let mut paths = paths.flat_map(|path| {
            endings
                .iter()
                .map(move |end| SitePath::new(format!("{path}{end}")))
        });
        paths.find(|path| self.checker.tree.files.contains_key(path))
    }

    fn fail(&mut self, finding: Finding) {
        self.status = Status::Missing;
        self.checker.add(finding);
    }

    fn lack_index(&mut self) {
        let Owner {
            rules, short_name, ..
        } = self.owner;
        let yaml: Vec<_> = rules
            .index
            .iter()
            .map(|name| name.replace(&FORMATS.endings.tensile, &FORMATS.endings.tensile_yaml))
            .collect();
        if self.first_of(&yaml).is_some() {
            self.status = self
                .checker
                .leave_unchecked(self.owner, &self.device.processor);
            return;
        }
        let (gpu, folder) = (&self.device.processor, self.folder.clone());
        let index = self.for_gpu(rules.index.first().map_or("", String::as_str));
        let files = &self.checker.tree.files;
        let dir = &self.checker.tree.package_of(self.owner.path).dir;
        let misplaced = dir
            .contents(files)
            .map(|(path, _)| path)
            .find(|path| path.file_name() == index && path.contains(short_name));
        let mut cause = match self.checker.tree.has_folder(&folder) {
            true => format!("{short_name} has no kernels for {gpu}: there is no {index} here"),
            false => format!("{short_name} has no kernels for {gpu}: this folder does not exist"),
        };
        if let Some(misplaced) = misplaced {
            cause += &format!("; it will not look in {}", &misplaced.parent());
        }
        self.lack_kernels(&folder, cause);
    }

    fn lack_kernels(&mut self, place: &SitePath, cause: String) {
        let name = self.owner.short_name;
        if self.checker.layout.excludes(name, &self.device.processor) {
            self.status = Status::Unsupported;
            return;
        }
        let remedy =
            format!("Put the kernels of a {name} built for this GPU here, or leave the GPU out.");
        let finding = Code::NoKernels.at(place, cause, remedy);
        match self.is_built_for_others_only() {
            true => self.status = self.checker.add_gap(finding, name, &self.device.processor),
            false => self.fail(finding),
        }
    }

    /// Whether upstream left this GPU out: the database is here, and has no part of one for it.
    fn is_built_for_others_only(&self) -> bool {
        let (rules, gpu) = (self.owner.rules, self.device.processor.as_str());
        let files = self.owner.folder.contents(&self.checker.tree.files);
        let (its_own, others): (Vec<_>, Vec<_>) = files
            .filter_map(|(path, _)| paths::below(&self.owner.folder, path))
            .partition(|path| gpu_in_name(path) == Some(gpu));
        self.checker.layout.may_lack(self.owner.short_name, gpu)
            && !self.has_misplaced_index()
            && its_own.iter().all(|path| is_gap_record(path))
            && (!its_own.is_empty() || others.iter().any(|path| rules.is_index(path)))
    }

    /// Whether this GPU's index lies where no library will read it, in the wheel or in the input.
    fn has_misplaced_index(&self) -> bool {
        let (tree, layout) = (self.checker.tree, self.checker.layout);
        let names = self
            .owner
            .rules
            .index
            .iter()
            .filter(|name| name.contains("{gpu}"));
        let names: Vec<_> = names.map(|name| self.for_gpu(name)).collect();
        let is_index = |name: &str| names.iter().any(|index| name.starts_with(index));
        let is_anothers = |path: &SitePath| {
            (layout.kernel_owner(&path.in_prefix()))
                .is_some_and(|(owner, _)| owner != self.owner.short_name)
        };
        let mut packed = tree.package_of(self.owner.path).dir.contents(&tree.files);
        packed.any(|(path, _)| is_index(path.file_name()) && !is_anothers(path))
            || tree.unpacked.keys().any(|name| is_index(name))
    }

    fn lack_file(&mut self, name: &str, needed_by: &SitePath) {
        let cause = format!(
            "{} needs it, but it is not there",
            paths::file_name(needed_by)
        );
        let remedy = self.checker.remedy_for(name, RESTORE);
        self.fail(Code::MissingKernelFile.at(self.folder.join(name), cause, remedy));
    }

    fn read(&mut self, path: &SitePath) -> Option<&'a TensileFile> {
        match self.checker.tree.facts(path) {
            Some(Facts::Tensile(Ok(file))) => return Some(file),
            Some(Facts::Tensile(Err(cause))) => {
                self.fail(Code::CorruptFile.at(path, cause, RESTORE))
            }
            Some(Facts::Plain | Facts::Remnant) => self.status = self.status.max(Status::Unchecked),
            _ => self.status = Status::Missing,
        }
        None
    }

    fn check_shard(&mut self, shard: &str, index_path: &SitePath) {
        let endings = &FORMATS.endings;
        let name = format!("{shard}{}", endings.tensile);
        let Some(path) = self.first_of(std::slice::from_ref(&name)) else {
            return self.lack_file(&name, index_path);
        };
        let Some(file) = self.read(&path) else { return };
        if file.solutions.is_empty() {
            return self.fail(Code::CorruptFile.at(&path, "this shard has no solutions", RESTORE));
        }
        let mut by_code_object: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for solution in &file.solutions {
            let is_lite = self.owner.rules.format == KernelFormat::TensileLite;
            let name = match (solution.from_source && !is_lite, gpu_in_name(shard)) {
                (false, _) => format!("{shard}{}", endings.assembly_code_object),
                (true, Some(_)) => format!("{shard}{}", endings.source_code_object),
                (true, None) => format!(
                    "{shard}_{}{}",
                    self.device.processor, endings.source_code_object
                ),
            };
            by_code_object.entry(name).or_default().push(solution);
        }
        for (name, solutions) in by_code_object {
            if let Some((holder, code)) = self.load(&name, &path) {
                self.require(&labelled(solutions), &[code], &holder, &path);
            }
        }
    }

    /// With an index that holds its solutions itself, the library loads every file for the GPU.
    fn check_whole_index(&mut self, index: &TensileFile, index_path: &SitePath) {
        let (tree, gpu) = (self.checker.tree, self.device.processor.as_str());
        let names = tree
            .names_in(&self.folder)
            .filter(|name| name.contains(gpu));
        let codes: Vec<_> = names
            .filter_map(|name| self.code_in(&self.folder.join(name)))
            .collect();
        // In an index for several GPUs, a solution that names no GPU may belong to any of them.
        let is_ours = |solution: &&Solution| match &solution.processor {
            Some(processor) => **processor == *gpu,
            None => index.processors.len() <= 1 || !self.is_held_for_another_gpu(solution.kernel),
        };
        let kernels = labelled(index.solutions.iter().filter(is_ours));
        self.require(&kernels, &codes, &self.folder.clone(), index_path);
    }

    fn is_held_for_another_gpu(&self, kernel: KernelId) -> bool {
        self.folder.contents(&self.checker.tree.files).any(|(_, file)| {
            matches!(&*file.facts, Facts::Device(codes) if codes.iter().any(|code| code.has(kernel)))
        })
    }
}

fn labelled<'s>(solutions: impl IntoIterator<Item = &'s Solution>) -> Vec<(KernelId, &'s str)> {
    let kernels = solutions
        .into_iter()
        .map(|solution| (solution.kernel, &*solution.label));
    kernels.collect()
}

//! The future site-packages: every path, its wheel, and its content.
//!
//! The core wheel is planned from the generic input alone, before any family is looked at. That
//! is why jobs that build different families write the same core.

mod adopt;
mod assemble;
mod assign;
mod carrier;
mod catalog;
mod claims;
mod closure;
mod compiler;
mod compress;
mod conceal;
mod decompressor;
mod devel;
mod forward;
mod gaps;
mod launch;
mod licenses;
mod needed;
mod only;
mod release;
mod relink;
mod relocate;
mod search;
mod shape;
mod thin;
mod unpacked;
mod unused;
mod vendor;
mod windows;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use rocwheel_base::content::{Content, Scratch};
use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::{PrefixPath, SitePath};
use rocwheel_binary::Target;
use rocwheel_binary::elf::Linkage;
use rocwheel_model::layout::{Family, Layout, Os, Role};

use crate::input::{Input, Spool};
use crate::runtime::Runtime;
use catalog::Catalog;
pub use compress::{entry_processor, may_be_compressed};
pub use release::Release;
use relocate::Relocator;
pub use search::SearchPath;
pub use shape::{Offer, Shape, Split};

#[derive(Debug, Clone)]
pub struct PlannedFile {
    pub content: Content,
    pub executable: bool,
    /// The first line of a script.
    shebang: Option<String>,
    /// Set for a host binary that may be edited.
    linkage: Option<Arc<Linkage>>,
}

impl PlannedFile {
    fn plain(content: Content) -> Self {
        Self {
            content,
            executable: false,
            shebang: None,
            linkage: None,
        }
    }

    fn program(content: Content) -> Self {
        Self {
            executable: true,
            ..Self::plain(content)
        }
    }

    /// Whether it is run or imported by an interpreter.
    fn is_script(&self, path: &str) -> bool {
        self.shebang.is_some() || path.ends_with(".py") || path.ends_with(".sh")
    }

    fn is_forwarder(&self) -> bool {
        self.linkage
            .as_ref()
            .is_some_and(|linkage| linkage.is_forwarder())
    }
}

/// What one binary wheel installs.
#[derive(Debug)]
pub struct Payload {
    pub role: Role,
    pub family: Option<Family>,
    pub distribution: String,
    /// Its folder in site-packages. If the wheel is written to a subfolder of --out, that subfolder
    /// is in front.
    pub dir: SitePath,
    pub files: BTreeMap<SitePath, PlannedFile>,
    /// The files that devel's tar holds.
    pub in_tar: BTreeMap<SitePath, PlannedFile>,
    /// By path in the input.
    pub licenses: BTreeMap<String, Content>,
    /// Library file names that do not ship, and the name that ships in their place.
    renames: BTreeMap<String, String>,
    /// The files that are third-party libraries from the search path.
    vendored: BTreeSet<SitePath>,
    /// Names that only the devel root has, and what each links to.
    links: BTreeMap<PrefixPath, PrefixPath>,
    /// The paths that get a forwarder, and the name of the library that each stands for.
    forwarded: BTreeMap<PrefixPath, String>,
    /// The files that are links to programs in the input, and those programs.
    program_links: BTreeMap<SitePath, SitePath>,
}

impl Payload {
    fn new(role: Role, family: Option<&Family>, release: &Release) -> Self {
        let name = family.map(|family| &*family.name);
        Self {
            role,
            family: family.cloned(),
            dir: release.payload_dir(role, name),
            distribution: release.distribution(role, name),
            files: BTreeMap::new(),
            in_tar: BTreeMap::new(),
            licenses: BTreeMap::new(),
            renames: BTreeMap::new(),
            vendored: BTreeSet::new(),
            links: BTreeMap::new(),
            forwarded: BTreeMap::new(),
            program_links: BTreeMap::new(),
        }
    }

    /// Whether this wheel's binaries may load the other's.
    pub fn builds_on(&self, other: &Self) -> bool {
        match other.role {
            Role::Core => self.role != Role::Core,
            Role::Libraries => {
                matches!(self.role, Role::Device | Role::Devel)
                    && (other.family.is_none() || other.family == self.family)
            }
            _ => false,
        }
    }

    /// The site-packages path of a path in the install prefix.
    pub fn path(&self, in_prefix: &PrefixPath) -> SitePath {
        self.dir.join(in_prefix)
    }

    /// The Python script that a file is, or that it launches.
    pub fn python_script<'p>(&'p self, path: &'p SitePath) -> Option<&'p SitePath> {
        let path = self.program_links.get(path).unwrap_or(path);
        let shebang = self.files.get(path)?.shebang.as_ref()?;
        shebang.contains("python").then_some(path)
    }

    /// Without a module, `rocm_sdk` loads libraries through ctypes.
    fn add_native_modules(&mut self, runtime: &Runtime, target: Option<Target>) -> Option<Finding> {
        let modules = runtime.modules(target.or(runtime.own_target())?);
        for (name, &content) in &modules {
            self.files
                .insert(self.dir.join(name), PlannedFile::program(content.clone()));
        }
        modules.is_empty().then(|| Code::NoRuntime.at(
            &self.dir,
            "this rocwheel is for another platform than the input, so `rocm-sdk test` will not work",
            "Give --runtime the rocwheel wheel for the input's platform.",
        ))
    }

    fn binaries(&self) -> impl Iterator<Item = (&SitePath, &Arc<Linkage>)> {
        self.files
            .iter()
            .filter_map(|(path, file)| Some((path, file.linkage.as_ref()?)))
    }
}

pub struct Request<'a> {
    pub input: Input,
    pub layout: &'a Layout,
    pub families: &'a [String],
    pub release_families: &'a [String],
    /// The values of `--only`.
    pub only: &'a [String],
    pub shape: Shape,
    pub search_path: &'a SearchPath,
    /// `None` leaves rocwheel's own binaries out, with no warning.
    pub runtime: Option<&'a Runtime>,
}

#[derive(Debug)]
pub struct Plan {
    pub release: Release,
    /// Core first.
    pub payloads: Vec<Payload>,
    /// The short names of the libraries of `--only`, in this build or in the one that made its input.
    pub only: BTreeSet<String>,
    /// Whether either of those builds had `--compress-kernels`.
    pub has_compressed_kernels: bool,
    /// Input files that no wheel takes, by file name, to tell the user where a missing one is.
    pub unpacked: BTreeMap<String, PathBuf>,
    /// The launcher for the input's platform, with no target yet.
    pub launcher: Option<Content>,
    pub findings: Vec<Finding>,
    /// Holds the bundles that are compressed anew.
    scratch: Scratch,
    /// Some of the content may lie in it.
    _spool: Option<Spool>,
}

impl Plan {
    pub fn make(mut request: Request) -> Result<Self> {
        let Request {
            layout,
            search_path,
            ..
        } = request;
        let only = only::parse(request.only, layout)?;
        let earlier = std::mem::take(&mut request.input.earlier);
        let spool = request.input.spool.take();
        let remarks = std::mem::take(&mut request.input.remarks);
        let declared = request.input.declared()?;
        let target = request.input.target(layout)?;
        let mut findings = Vec::new();
        if layout.os == Os::Windows {
            windows::arrange(&mut request.input.entries, layout, &mut findings);
        }
        let mut catalog = Catalog::new(request.input, layout);
        compiler::adopt(&mut catalog)?;
        needed::by_core(&mut catalog)?;
        catalog.claim_new_libraries()?;
        release::set_aside_unknown_targets(&mut catalog, &declared, &mut findings);
        only::set_aside_math(&mut catalog, &only);
        let mut release = Release::choose(
            &catalog,
            request.families,
            request.release_families,
            request.shape,
            &declared,
            &mut findings,
        )?;
        match layout.os {
            Os::Linux => {
                needed::by_other_wheels(&mut catalog, &release)?;
                adopt::rocm_libraries(&mut catalog, &release, search_path)?;
            }
            Os::Windows => {
                windows::add_needed_dlls(&mut catalog, &release, search_path, &mut findings)?
            }
        }
        only::narrow(&mut catalog, &release, &only, search_path, &mut findings)?;
        let only = if only.is_empty() { earlier.only } else { only };
        if !only.is_empty() {
            (release.has_devel, release.has_profiler) = (false, false);
        }

        let mut payloads: Vec<Payload> = Vec::new();
        let relocator = Relocator::new(&catalog);
        let launcher = (request.runtime)
            .and_then(|runtime| runtime.launcher(target.or(runtime.own_target())?));
        for assignment in assign::to_wheels(&catalog, &release, &mut findings)? {
            let mut payload =
                assemble::payload(&catalog, &release, &assignment, &relocator, &mut findings)?;
            if request.runtime.is_some() {
                launch::replace_links(&mut payload, launcher, &mut findings);
            }
            payloads.push(payload);
        }
        for index in 0..payloads.len() {
            let (earlier, rest) = payloads.split_at_mut(index);
            let (payload, later) = rest.split_first_mut().expect("the index is in range");
            let below: Vec<_> = earlier
                .iter()
                .rev()
                .filter(|other| payload.builds_on(other))
                .collect();
            vendor::third_party(payload, &below, later, &catalog, search_path, &mut findings)?;
            licenses::from_shared_trees(payload, &catalog);
            gaps::record(payload, &catalog, &release);
            forward::opened_names(payload, &below, &catalog)?;
            conceal::llvm(payload, layout, &mut findings)?;
            relink::all(payload, &below, layout, &mut findings)?;
            if payload.role == Role::Devel {
                devel::pack(payload, &below, &release);
            }
        }
        findings.extend(no_rocm(&payloads));
        if let Some(runtime) = request.runtime {
            findings.extend(payloads[0].add_native_modules(runtime, target));
        }
        let unpacked = catalog.report_unpacked(&payloads, &release, &mut findings);
        let is_every_family = request.families.is_empty();
        findings.extend(
            remarks
                .into_iter()
                .map(|remark| remark.judged(&release, is_every_family, layout)),
        );
        Ok(Self {
            release,
            payloads,
            only,
            has_compressed_kernels: earlier.has_compressed_kernels,
            unpacked,
            launcher: launcher.cloned(),
            findings,
            scratch: Scratch::default(),
            _spool: spool,
        })
    }
}

/// Headers and a version file make wheels, but no ROCm.
fn no_rocm(payloads: &[Payload]) -> Option<Finding> {
    let has_rocm = |payload: &Payload| match payload.role {
        Role::Core => payload.files.values().any(|file| file.executable),
        Role::Devel => false,
        _ => payload.family.is_some() || !payload.files.is_empty(),
    };
    // The checks report a core that is empty and alone.
    let is_reported = matches!(payloads, [core] if core.files.is_empty());
    (!payloads.iter().any(has_rocm) && !is_reported).then(|| {
        Code::EmptyPayload.at(
            &payloads[0].dir,
            "the input has none of ROCm's libraries or programs",
            "Name the folder that holds lib/libamdhip64.so, or bin/amdhip64*.dll.",
        )
    })
}

//! The future site-packages: every path, its wheel, and its content.
//!
//! The core wheel is planned from the generic input alone, before any family is looked at. That
//! is why jobs that build different families write the same core.

mod adopt;
mod assemble;
mod catalog;
mod devel;
mod launch;
mod release;
mod relink;
mod search;
mod shape;
mod share;
mod thin;
mod unpacked;
mod vendor;
mod windows;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use rocwheel_base::content::Content;
use rocwheel_base::error::Result;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_binary::Target;
use rocwheel_binary::elf::Linkage;
use rocwheel_model::layout::{Family, Layout, Os, Role};

use crate::input::{Input, Spool};
use crate::runtime::Runtime;
use catalog::Catalog;
pub use release::Release;
pub use search::SearchPath;
pub use shape::{Shape, Split};

#[derive(Debug, Clone)]
pub struct PlannedFile {
    pub content: Content,
    pub executable: bool,
    /// Set for a host binary that may be edited.
    linkage: Option<Arc<Linkage>>,
}

impl PlannedFile {
    fn plain(content: Content) -> Self {
        Self {
            content,
            executable: false,
            linkage: None,
        }
    }
}

/// What one binary wheel installs.
#[derive(Debug)]
pub struct Payload {
    pub role: Role,
    pub family: Option<Family>,
    pub distribution: String,
    /// Its folder in site-packages. For a wheel that goes to a folder of its own, that comes first.
    pub dir: String,
    /// By path in site-packages.
    pub files: BTreeMap<String, PlannedFile>,
    /// The files that devel's tar holds.
    pub in_tar: BTreeMap<String, PlannedFile>,
    /// By path in the input.
    pub licenses: BTreeMap<String, Content>,
    /// Library file names that do not ship, and the name that ships in their place.
    renames: BTreeMap<String, String>,
    /// The files that are third-party libraries from the search path.
    vendored: BTreeSet<String>,
    /// Names that only the devel root has, and what each links to, as paths in the prefix.
    links: BTreeMap<String, String>,
    /// The files that are links to programs in the input, and those programs.
    program_links: BTreeMap<String, String>,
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
    pub fn path(&self, in_prefix: &str) -> String {
        format!("{}/{in_prefix}", self.dir)
    }

    /// Without a module, `rocm_sdk` loads libraries through ctypes.
    fn add_native_modules(&mut self, runtime: &Runtime, target: Option<Target>) -> Option<Finding> {
        let modules = runtime.modules(target.or(runtime.own_target())?);
        for (name, &content) in &modules {
            let file = PlannedFile {
                content: content.clone(),
                executable: true,
                linkage: None,
            };
            self.files.insert(self.path(name), file);
        }
        modules.is_empty().then(|| Code::NoRuntime.at(
            &self.dir,
            "this rocwheel is for another platform than the input, so `rocm-sdk test` will not work",
            "Give --runtime the rocwheel wheel for the input's platform.",
        ))
    }

    fn binaries(&self) -> impl Iterator<Item = (&String, &Arc<Linkage>)> {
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
    pub shape: Shape,
    pub search_path: &'a SearchPath,
    /// `None` if the plan is only to be checked.
    pub runtime: Option<&'a Runtime>,
}

#[derive(Debug)]
pub struct Plan {
    pub release: Release,
    /// Core first.
    pub payloads: Vec<Payload>,
    /// Input files that no wheel takes, by file name, to tell the user where a missing one is.
    pub unpacked: BTreeMap<String, PathBuf>,
    pub findings: Vec<Finding>,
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
        let spool = request.input.spool.take();
        let declared = request.input.declared()?;
        let target = request.input.target(layout)?;
        let mut findings = Vec::new();
        if layout.os == Os::Windows {
            windows::arrange(&mut request.input.entries, layout, &mut findings);
        }
        let mut catalog = Catalog::new(request.input, layout);
        let release = Release::choose(
            &catalog,
            request.families,
            request.release_families,
            request.shape,
            &declared,
            &mut findings,
        )?;
        match layout.os {
            Os::Linux => adopt::rocm_libraries(&mut catalog, &release, search_path)?,
            Os::Windows => {
                windows::add_needed_dlls(&mut catalog, &release, search_path, &mut findings)?
            }
        }

        let mut payloads: Vec<Payload> = Vec::new();
        for share in share::deal(&catalog, &release, &mut findings)? {
            let mut payload = assemble::payload(&catalog, &release, &share, &mut findings)?;
            if let Some(runtime) = request.runtime {
                launch::replace_links(&mut payload, runtime, target, &mut findings);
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
            relink::all(payload, &below, layout, &mut findings)?;
            if payload.role == Role::Devel {
                devel::pack(payload, &below, &release);
            }
        }
        if let Some(runtime) = request.runtime {
            findings.extend(payloads[0].add_native_modules(runtime, target));
        }
        let unpacked = catalog.report_unpacked(&payloads, &mut findings);
        Ok(Self {
            release,
            payloads,
            unpacked,
            findings,
            _spool: spool,
        })
    }
}

//! Gives child processes a simulated GPU. docs/simulator.md describes it.

#[cfg(target_os = "linux")]
mod journal;
#[cfg(target_os = "linux")]
pub mod run;
#[cfg(target_os = "linux")]
mod supervisor;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::temporary;
use rocwheel_binary::device::GpuTable;
use rocwheel_model::layout::Patterns;
use rocwheel_model::own_files::SIMULATOR;
use serde::Deserialize;
use simulator_protocol::{Gpu, SEPARATE_ALLOCATIONS, Settings, VARIABLE};

pub use simulator_protocol::DEFAULT_TIME_LIMIT;

static VARIABLES: LazyLock<Variables> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../../layouts/simulator.toml"))
        .expect("simulator.toml is valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Variables {
    about_real_gpus: Patterns,
    caches: Vec<String>,
}

/// How a child's environment variables differ from this process's.
#[derive(Debug, Clone, Default)]
pub struct Setup {
    pub set: Vec<(String, OsString)>,
    pub unset: Vec<String>,
}

impl Setup {
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.set.push((name.to_owned(), value.into()));
    }

    pub fn without<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            set: Vec::new(),
            unset: names.into_iter().map(str::to_owned).collect(),
        }
    }

    pub fn touches(&self, name: &str) -> bool {
        self.unset.iter().any(|own| own == name) || self.set.iter().any(|(own, _)| own == name)
    }

    pub fn apply(&self, command: &mut std::process::Command) {
        for name in &self.unset {
            command.env_remove(name);
        }
        command.envs(self.set.iter().cloned());
    }
}

pub struct Simulation {
    pub settings: Settings,
    /// The shared object.
    file: PathBuf,
    /// For whatever its processes would otherwise leave behind.
    pub folder: temporary::Folder,
}

impl Simulation {
    /// `module` is the extension module, which the simulator lies beside.
    pub fn new(module: &Path, target: &str, gpus: &GpuTable, time_limit: u64) -> Result<Self> {
        if !cfg!(target_os = "linux") {
            let remedy = "Leave it out; `rocwheel check` needs no GPU either.";
            let cause = "the simulator is for Linux only";
            return Err(Error::new("--simulate", cause, remedy));
        }
        let gpu = Gpu::named(&target.trim().to_lowercase(), gpus).map_err(|cause| {
            let remedy =
                "Name one GPU, such as gfx1100 or gfx90a:xnack+; `rocwheel families` lists them.";
            Error::new("--simulate", cause, remedy)
        })?;
        let file = module.with_file_name(SIMULATOR);
        let file = fs::canonicalize(&file).at(&file)?;
        if file.to_string_lossy().contains([':', ';']) {
            let cause = "the system's loader cannot preload a path with `:` or `;` in it";
            let remedy = "Install into a folder with a plainer name.";
            return Err(Error::new(file.display(), cause, remedy));
        }
        Ok(Self {
            settings: Settings {
                gpu,
                time_limit,
                // An enclosing `rocm-sdk run` must still hear of every kernel.
                journal: inherited().and_then(|outer| outer.journal),
                keeps_events: true,
            },
            file,
            folder: temporary::Folder::new().at(env::temp_dir())?,
        })
    }

    pub fn setup(&self) -> Setup {
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let mut setup = Setup {
            unset: Vec::from_iter(names.filter(|name| VARIABLES.about_real_gpus.matches(name))),
            set: Vec::new(),
        };
        for name in &VARIABLES.caches {
            setup.set(name, self.folder.path().join(name.to_lowercase()));
        }
        if env::var_os(SEPARATE_ALLOCATIONS).is_none() {
            setup.set(SEPARATE_ALLOCATIONS, "1");
        }
        let settings = serde_json::to_string(&self.settings).unwrap_or_default();
        setup.set(VARIABLE, settings);
        self.preload(&mut setup);
        setup
    }

    /// The simulator comes last, since a sanitizer's runtime insists on being first.
    fn preload(&self, setup: &mut Setup) {
        let theirs = env::var("LD_PRELOAD").unwrap_or_default();
        let theirs = theirs.split([' ', ':']).filter(|entry| !entry.is_empty());
        let theirs = theirs.filter(|entry| !entry.ends_with(SIMULATOR));
        let mut preloads = Vec::from_iter(theirs.map(OsStr::new));
        // A space ends an entry of LD_PRELOAD, but not one of LD_LIBRARY_PATH.
        if self.file.to_string_lossy().contains(' ') {
            let theirs = env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
            let ours = self.file.parent().map(OsString::from);
            let folders = Vec::from_iter(theirs.into_iter().chain(ours));
            setup.set("LD_LIBRARY_PATH", folders.join(OsStr::new(":")));
            preloads.push(OsStr::new(SIMULATOR));
        } else {
            preloads.push(self.file.as_os_str());
        }
        setup.set("LD_PRELOAD", preloads.join(OsStr::new(":")));
    }
}

/// The variables that name the folders where libraries keep compiled kernels.
pub fn cache_variables() -> &'static [String] {
    &VARIABLES.caches
}

/// The simulation that this process is itself a part of.
pub fn inherited() -> Option<Settings> {
    serde_json::from_str(&env::var(VARIABLE).ok()?).ok()
}

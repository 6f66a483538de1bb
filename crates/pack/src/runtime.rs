//! rocwheel's own binaries that go into the wheels it builds. They come from the running
//! rocwheel, or from `--runtime`: rocwheel wheels for other platforms or Python ABIs.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::paths;
use rocwheel_base::read::read_to_limit;
use rocwheel_binary::Target;
use rocwheel_model::own_files::{SIMULATOR, is_in_core, is_module};
use rocwheel_wheel::{Identity, unpack};

const PACKAGE: &str = "rocwheel";
/// Beside the module. crates/launcher is its source.
const LAUNCHER: &str = "launcher.bin";
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug)]
struct Binary {
    name: String,
    target: Target,
    content: Content,
}

/// In order of preference.
#[derive(Debug, Default)]
pub struct Runtime(Vec<Binary>);

impl Runtime {
    /// `own_module` is the file of this very code.
    pub fn gather(wheels: &[PathBuf], own_module: &Path) -> Result<Self> {
        let mut runtime = Self::default();
        for wheel in wheels {
            runtime.add_wheel(wheel)?;
        }
        let simulator = cfg!(target_os = "linux").then(|| own_module.with_file_name(SIMULATOR));
        let launcher = own_module.with_file_name(LAUNCHER);
        for file in simulator
            .as_deref()
            .into_iter()
            .chain([&*launcher, own_module])
        {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let content = Source::stat(file).at(file)?.into();
            runtime.add(&name, content).at(file)?;
        }
        Ok(runtime)
    }

    /// The extension modules for a platform, one for each ABI, and its simulator, by file name.
    pub fn modules(&self, target: Target) -> BTreeMap<&str, &Content> {
        let fitting = (self.0.iter().rev())
            .filter(|binary| binary.target == target && is_in_core(&binary.name));
        fitting.map(|b| (b.name.as_str(), &b.content)).collect()
    }

    pub fn launcher(&self, target: Target) -> Option<&Content> {
        let is_it = |binary: &&Binary| binary.target == target && binary.name == LAUNCHER;
        self.0.iter().find(is_it).map(|binary| &binary.content)
    }

    /// The platform of the running rocwheel.
    pub fn own_target(&self) -> Option<Target> {
        self.0.last().map(|binary| binary.target)
    }

    fn add(&mut self, name: &str, content: Content) -> io::Result<()> {
        let target = Target::of(&content.open()?)?;
        self.0.extend(target.map(|target| Binary {
            name: name.to_owned(),
            target,
            content,
        }));
        Ok(())
    }

    fn add_wheel(&mut self, path: &Path) -> Result<()> {
        let refuse = |cause: &dyn ToString| {
            let remedy = format!(
                "Give --runtime a wheel of rocwheel {VERSION}, such as the one for win_amd64."
            );
            Error::new(path.display(), cause.to_string(), remedy)
        };
        let unreadable = |error: &dyn ToString| {
            refuse(&format!(
                "it cannot be read as a wheel: {}",
                error.to_string()
            ))
        };
        if !fs::metadata(path).at(path)?.is_file() {
            return Err(refuse(&"it is not a file"));
        }
        let binary = |name: &str, _, data: &mut dyn Read| {
            let file_name = paths::file_name(name);
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
            if paths::below(PACKAGE, name).is_none() || !file_name.chars().all(is_plain) {
                return Ok(None);
            }
            let bytes = read_to_limit(data, name).at(path)?;
            Ok(Some((file_name.to_owned(), Content::literal(bytes))))
        };
        let wheel = unpack(path, binary).map_err(|error| match error {
            Error::Refused(explanation) => unreadable(&explanation.cause),
            other => other,
        })?;
        // Its module must read the manifests that this version writes.
        let is_this = |own: &Identity| own.name == PACKAGE && own.version.to_string() == VERSION;
        if wheel.identity.is_some_and(|own| !is_this(&own)) {
            return Err(refuse(&format!("it is not rocwheel {VERSION}")));
        }
        if let Some(fault) = wheel.findings.iter().find(|fault| fault.is_blocking()) {
            return Err(unreadable(&format!("{}: {}", fault.file, fault.cause)));
        }
        let before = self.0.len();
        for (name, content) in wheel.members.into_iter().flatten() {
            self.add(&name, content).at(path)?;
        }
        let mut added = self.0[before..].iter();
        if !added.any(|binary| is_module(&binary.name)) {
            return Err(refuse(&"it has no extension module"));
        }
        Ok(())
    }
}

//! Variables that lead programs away from the wheels, to another ROCm or to nowhere.

use std::path::Path;
use std::{env, fs};

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::SitePath;
use rocwheel_model::layout::Role;
use rocwheel_model::names;

use super::variables;
use crate::smoke::context::{Context, Depth};
use crate::smoke::knowledge::KNOWLEDGE;
use crate::smoke::os;

pub fn findings(context: &Context) -> Vec<Finding> {
    let libraries = libraries(context).filter(|_| context.sdk.simulation.is_none());
    let will_compile = context.needs_gpu() && context.options.depth == Depth::Compute;
    let folder = temporary_folder().map(|finding| finding.error_if(will_compile));
    [libraries, compiler(context), folder]
        .into_iter()
        .flatten()
        .collect()
}

/// The wheels' own RPATHs win over `LD_LIBRARY_PATH`, but other packages' may not.
fn libraries(context: &Context) -> Option<Finding> {
    const NAME: &str = "LD_LIBRARY_PATH";
    let sdk = &context.sdk;
    let is_other_rocm = |folder: &Path| {
        let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
        !is_in_wheels(context, folder)
            && !supplies_the_wheels(context, folder)
            && files.any(|file| {
                sdk.layout
                    .library_named(&file.file_name().to_string_lossy())
                    .is_some()
            })
    };
    let folders = variables::entries(NAME);
    let folder = folders
        .iter()
        .find(|folder| is_other_rocm(Path::new(folder)))?;
    let cause = format!("it leads to another ROCm, in {folder}");
    let finding = Code::ShadowedLibrary.at(NAME, cause, variables::take_out(NAME, folder));
    Some(finding.as_warning())
}

/// A folder that has a library which the wheels lack is what makes this machine work.
pub fn supplies_the_wheels(context: &Context, folder: &Path) -> bool {
    let sdk = &context.sdk;
    let host_libraries = sdk.packages().flat_map(|p| &p.manifest.host_libraries);
    let on_wsl = context.machine.wsl && !sdk.has(&KNOWLEDGE.wsl.library);
    let mut needed = host_libraries.chain(on_wsl.then_some(&KNOWLEDGE.wsl.file));
    needed.any(|name| folder.join(name).exists())
}

/// The console scripts ignore the root variables, but CMake and the programs in the root do not.
fn compiler(context: &Context) -> Option<Finding> {
    let compiler = &context.sdk.layout.compiler;
    let names = compiler
        .root_variables
        .iter()
        .chain(&KNOWLEDGE.compiler_variables);
    let leads_away = |name: &&String| {
        let value = context.machine.variable(name);
        value.is_some_and(|folder| !folder.is_empty() && !is_in_wheels(context, Path::new(folder)))
    };
    let names = Vec::from_iter(names.filter(leads_away).map(String::as_str));
    let name = names.first().filter(|_| has_compiler(context))?;
    let folder = context.machine.variable(name)?;
    let cause = format!("it sends builds to {folder}, not to the wheels' compiler");
    Some(Code::StrayVariable.at(name, cause, variables::unset_all(&names)))
}

/// comgr crashes where it cannot make a temporary folder.
pub fn temporary_folder() -> Option<Finding> {
    let error = tempfile::tempfile().err()?;
    let (name, folder) = (os::TEMP_VARIABLE, env::temp_dir());
    let cause = format!(
        "kernels are compiled in {}, which cannot be written: {}",
        folder.display(),
        error.kind()
    );
    let remedy = match env::var_os(name) {
        Some(_) => variables::unset(name),
        None => format!("Set {name} to a folder that can be; give a container `--tmpfs /tmp`."),
    };
    Some(Code::UnwritableFolder.at(name, cause, remedy))
}

/// Without one, these variables are how the wheels' hipcc finds any compiler.
fn has_compiler(context: &Context) -> bool {
    let sdk = &context.sdk;
    let core = sdk.distribution(&names::distribution(Role::Core, None));
    let files = core.and_then(|core| core.files().ok()).unwrap_or_default();
    let mut paths = files
        .iter()
        .map(|file| SitePath::new(&*file.path).in_prefix());
    paths.any(|path| sdk.layout.compiler.front_ends.matches(&path))
}

fn is_in_wheels(context: &Context, folder: &Path) -> bool {
    let real = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    real(folder).starts_with(real(&context.sdk.site))
}

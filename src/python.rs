//! The extension module. The same file is `rocwheel._native` and, in a core wheel,
//! `_rocm_sdk_core._native`.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use rocwheel_runtime::loader::{self, Scope};
use rocwheel_runtime::smoke::{self, RocmSdk, SdkRequest};

#[pyfunction(pass_module)]
fn main(module: &Bound<'_, PyModule>, argv: Vec<OsString>) -> PyResult<i32> {
    let own_file: PathBuf = module.getattr("__file__")?.extract()?;
    let interpreter: PathBuf = module
        .py()
        .import("sys")?
        .getattr("executable")?
        .extract()?;
    Ok(module
        .py()
        .detach(|| crate::cli::main(argv, &own_file, &interpreter)))
}

#[pyfunction]
fn load_library(py: Python<'_>, manifest: PathBuf, name: &str, rtld_global: bool) -> PyResult<()> {
    let scope = if rtld_global {
        Scope::Global
    } else {
        Scope::Local
    };
    let (site, library) = loader::look_up(&manifest, name)?;
    for variable in &library.variables {
        // Through Python, so that its copy of the environment stays true.
        let environment = py.import("os")?.getattr("environ")?;
        environment.call_method1("setdefault", variable)?;
    }
    Ok(loader::load(site, &library, scope)?)
}

#[cfg(target_os = "linux")]
#[pyfunction(pass_module)]
fn simulate(
    module: &Bound<'_, PyModule>,
    manifest: PathBuf,
    target: &str,
    time_limit: Option<u64>,
    command: Vec<OsString>,
) -> PyResult<i32> {
    let own_file: PathBuf = module.getattr("__file__")?.extract()?;
    run_simulated(&own_file, &manifest, target, time_limit, &command).map_err(|error| {
        pyo3::exceptions::PyOSError::new_err((error.raw_os_error(), error.kind().to_string()))
    })
}

/// The command's exit code, or its signal negated. The error is that it could not be started.
#[cfg(target_os = "linux")]
pub fn run_simulated(
    module: &std::path::Path,
    manifest: &std::path::Path,
    target: &str,
    time_limit: Option<u64>,
    command: &[OsString],
) -> std::io::Result<i32> {
    use std::os::unix::process::ExitStatusExt;

    use rocwheel_runtime::simulation::{DEFAULT_TIME_LIMIT, run};

    let request = run::Request {
        module,
        manifest,
        target,
        time_limit: time_limit.unwrap_or(DEFAULT_TIME_LIMIT),
        command,
    };
    match run::run(&request) {
        Ok(ran) => ran.map(|status| {
            status
                .code()
                .unwrap_or(-status.signal().unwrap_or_default())
        }),
        Err(error) => Ok(crate::cli::refuse(&error, false)),
    }
}

#[pyfunction]
fn work(py: Python<'_>, rocm_sdk: Py<PyAny>) {
    py.detach(|| smoke::work(&InstalledSdk(rocm_sdk)));
}

/// The function of the smoke test's worker script that calls the installed `rocm_sdk`.
struct InstalledSdk(Py<PyAny>);

impl RocmSdk for InstalledSdk {
    fn call(&self, request: &SdkRequest, load: bool) -> Result<Vec<PathBuf>, String> {
        let arguments = (&request.python_path, &request.short_names, load);
        let files = Python::attach(|py| self.0.call1(py, arguments)?.extract(py));
        files.map_err(|exception: PyErr| exception.to_string())
    }
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(load_library, module)?)?;
    #[cfg(target_os = "linux")]
    module.add_function(wrap_pyfunction!(simulate, module)?)?;
    module.add_function(wrap_pyfunction!(work, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}

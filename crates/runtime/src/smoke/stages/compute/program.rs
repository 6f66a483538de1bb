//! Finds the compiler for the HIP program of `--full`, and makes it a folder.

use std::env;

use rocwheel_base::error::{At, Result};
use rocwheel_base::interrupt;
use rocwheel_base::temporary::Folder;

use crate::smoke::cases::{Case, Program};
use crate::smoke::context::Context;
use crate::smoke::device::Device;
use crate::smoke::stages::tools;

const HIPCC: &str = "hipcc";

/// The case with its folder, or why these wheels cannot build a program.
pub fn prepare(context: &Context, device: &Device) -> Result<Result<(Case, Folder), &'static str>> {
    let sdk = &context.sdk;
    if !context.builds_program() {
        return Ok(Err("the devel wheel is not installed"));
    }
    let mut packages = sdk.packages();
    let Some((package, path)) = packages.find_map(|p| Some((p, p.manifest.tools.get(HIPCC)?)))
    else {
        return Ok(Err("it is not installed"));
    };
    // There is now a folder to remove.
    interrupt::catch();
    let folder = Folder::new().at(env::temp_dir())?;
    let hipcc = tools::as_users_run(context, package, HIPCC, path);
    let program = Program {
        hipcc: std::path::absolute(&hipcc).at(&hipcc)?,
        target: device.target_id.clone(),
        folder: folder.path().to_owned(),
    };
    Ok(Ok((Case::Program(program), folder)))
}

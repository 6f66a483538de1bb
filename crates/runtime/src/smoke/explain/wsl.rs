//! WSL, where ROCm reaches the GPU through /dev/dxg and librocdxg.

use std::path::{Path, PathBuf};

use rocwheel_base::finding::{Code, Finding};
use rocwheel_model::layout::Dotted;
use rocwheel_wheel::pip::quoted;

use super::variables;
use crate::smoke::context::Context;
use crate::smoke::knowledge::KNOWLEDGE;
use crate::smoke::machine::DeviceFile;
use crate::smoke::os;
use crate::smoke::protocol::Job;

pub fn why_no_gpu(context: &Context, hip_version: Option<&str>) -> Finding {
    let finding = |cause: &str, remedy: &str| Code::WslRuntime.at("/dev/dxg", cause, remedy);
    let (machine, wsl) = (&context.machine, &KNOWLEDGE.wsl);
    if machine.dxg != DeviceFile::Usable {
        return finding(
            "WSL offers no GPU through /dev/dxg",
            "Use WSL 2 with AMD's Windows driver; start a container with `--device=/dev/dxg`.",
        );
    }
    if let Some(mask) = variables::hiding_mask(machine) {
        return mask;
    }
    let version = hip_version.and_then(|version| version.parse::<Dotted>().ok());
    let is_off = match machine.variable(&wsl.switch) {
        Some(value) => value != "1",
        None => version.is_none_or(|version| version < wsl.on_by_default_since),
    };
    let switch_on = is_off.then(|| os::set(&[(&wsl.switch, "1")]));
    let open = Job::Open(wsl.file.clone().into());
    let is_found = context.sdk.has(&wsl.library)
        || matches!(context.spawner.run::<serde_json::Value>(&open), Ok(Ok(_)));
    if is_found {
        return match switch_on {
            Some(command) => finding(
                &format!("this ROCm looks for WSL's GPU only if {} is 1", wsl.switch),
                &format!("Run {command}."),
            ),
            None => finding(
                "librocdxg finds no AMD GPU behind /dev/dxg",
                "Update AMD's Windows driver to one that supports ROCm on WSL for this GPU.",
            ),
        };
    }
    let then = switch_on.map_or(String::new(), |command| format!(", then {command}"));
    match installed_in(&context.options.system_root) {
        Some(folder) => finding(
            &format!(
                "{} is in {}, where the loader does not look",
                wsl.file,
                folder.display()
            ),
            &format!(
                "Run `echo {} | sudo tee /etc/ld.so.conf.d/rocdxg.conf && sudo ldconfig`{then}. \
                 Without sudo, add that folder to LD_LIBRARY_PATH instead.",
                quoted(folder.display())
            ),
        ),
        None => finding(
            "on WSL ROCm reaches the GPU through librocdxg, which these wheels lack",
            &format!("Install a ROCm release that has librocdxg, or librocdxg itself{then}."),
        ),
    }
}

fn installed_in(root: &Path) -> Option<PathBuf> {
    let mut folders = KNOWLEDGE.wsl.folders.iter().map(|folder| root.join(folder));
    folders.find(|folder| folder.join(&KNOWLEDGE.wsl.file).exists())
}

//! The explanations that are Windows's own: load errors, display adapters and awkward paths.

use std::env;
use std::path::Path;

use rocwheel_base::finding::{Code, Finding};

use super::variables;
use crate::smoke::context::Context;
use crate::smoke::knowledge::KNOWLEDGE;
use crate::smoke::machine::Machine;
use crate::smoke::protocol::Inventory;
use crate::smoke::report::{Check, Outcome};
use crate::smoke::sdk::Sdk;

/// What Windows runs a card with until it has a driver.
const GENERIC_DRIVER: &str = "BasicDisplay";
const INSTALL_DRIVER: &str = "Install AMD's latest display driver, and restart.";

/// The loader's message starts with the DLL at fault, and ends with Windows's number.
pub fn load_failure(sdk: &Sdk, path: &str, message: &str, repair: String) -> Finding {
    let (culprit, _) = message.split_once(": ").unwrap_or_default();
    let mut known = KNOWLEDGE.windows_errors.iter();
    let known = known.find(|(number, _)| message.ends_with(&format!("(error {number})")));
    let remedy = known.map(|(_, remedy)| remedy.clone());
    let remedy = remedy.or_else(|| how_to_get(sdk, culprit));
    Code::CannotLoad.at(path, message, remedy.unwrap_or(repair))
}

/// The remedy for a DLL that the wheels leave to the machine.
pub fn how_to_get(sdk: &Sdk, dll: &str) -> Option<String> {
    let dll = dll.to_lowercase();
    if sdk.layout.windows.system.matches(&dll) {
        return Some("Update Windows, or use wheels that were built for an older one.".to_owned());
    }
    let manifests = || sdk.packages().map(|package| &package.manifest);
    if manifests().any(|manifest| manifest.driver_libraries.values().any(|own| *own == dll)) {
        return Some(format!(
            "Install an AMD display driver that has {dll}, or wheels with a HIP runtime of their own."
        ));
    }
    let is_left = manifests().any(|manifest| manifest.host_libraries.contains(&dll));
    let supplier = sdk.layout.windows.supplier(&dll).filter(|_| is_left)?;
    Some(format!("Install or update {}.", supplier.name))
}

/// Says which HIP runtime answered, when it is not the wheels' own.
pub fn driver_runtime(sdk: &Sdk, inventory: &Inventory) -> Option<Check> {
    let name = sdk.driver_hip()?;
    let is_it = |file: &&std::path::PathBuf| {
        file.file_name()
            .is_some_and(|own| own.eq_ignore_ascii_case(name))
    };
    let file = inventory.loaded.iter().find(is_it)?.display();
    let detail = format!("{} from the display driver, {file}", inventory.hip_version);
    Some(Check::new("HIP", Outcome::Passed, detail))
}

pub fn why_no_gpu(machine: &Machine) -> Option<Finding> {
    let card = machine.amd_card()?;
    let place = format!("PCI {}", card.address);
    if (card.driver.as_deref()).is_none_or(|driver| driver.eq_ignore_ascii_case(GENERIC_DRIVER)) {
        let cause = "the AMD GPU has no driver from AMD";
        return Some(Code::NoDriver.at(place, cause, INSTALL_DRIVER));
    }
    Some(variables::hiding_mask(machine).unwrap_or_else(|| {
        let cause = "Windows has an AMD GPU, but HIP does not take it";
        let remedy = format!("{INSTALL_DRIVER} The GPU may also be newer than this ROCm.");
        Code::NoGpu.at(place, cause, remedy)
    }))
}

/// rocBLAS and MIOpen pass paths around in the ANSI code page.
pub fn non_ascii_paths(context: &Context) -> Vec<Finding> {
    let sdk = &context.sdk;
    let is_set = |name| context.machine.variable(name).is_some();
    let is_redirected = is_set("MIOPEN_USER_DB_PATH") && is_set("MIOPEN_CUSTOM_CACHE_DIR");
    let profile = env::home_dir().filter(|_| sdk.has("miopen") && !is_redirected);
    let warn = |path: &Path, who: &str, remedy: &str| {
        let cause = format!("this path is not ASCII, so {who} may fail to open files in it");
        let finding = Code::UnportableName.at(path.display(), cause, remedy);
        (!path.as_os_str().is_ascii()).then(|| finding.as_warning())
    };
    let remedy =
        "Set MIOPEN_USER_DB_PATH and MIOPEN_CUSTOM_CACHE_DIR to a folder such as C:\\miopen.";
    let profile = profile.and_then(|profile| warn(&profile, "MIOpen", remedy));
    let site = warn(
        &sdk.site,
        "ROCm's libraries",
        "Install into a folder such as C:\\venv.",
    );
    site.into_iter().chain(profile).collect()
}

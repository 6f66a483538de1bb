//! Environment variables that redirect libraries or kernels, or that disguise or hide GPUs.

use std::env;
use std::path::Path;

use rocwheel_base::finding::{Code, Finding, Severity};

use crate::smoke::context::Context;
use crate::smoke::device::Device;
use crate::smoke::knowledge::{KNOWLEDGE, KernelVariable};
use crate::smoke::machine::Machine;
use crate::smoke::os;

const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

pub fn findings(context: &Context, devices: &[Device]) -> Vec<Finding> {
    if context.sdk.simulation.is_some() {
        return Vec::new();
    }
    let redirects = KNOWLEDGE
        .kernel_variables
        .iter()
        .filter(|(_, variable)| context.sdk.has(&variable.library));
    let redirects =
        redirects.filter_map(|(name, variable)| kernel_redirect(context, name, variable, devices));
    overrides(context).into_iter().chain(redirects).collect()
}

pub fn unset(name: &str) -> String {
    unset_all(&[name])
}

pub fn unset_all(names: &[&str]) -> String {
    let them = if names.len() > 1 { "them" } else { "it" };
    format!(
        "Run {}, and remove {them} from whatever script sets {them}.",
        os::unset(names)
    )
}

/// The entries of a variable that is a list, and none of any other.
pub fn entries(name: &str) -> Vec<String> {
    let value = env::var(name)
        .ok()
        .filter(|_| KNOWLEDGE.list_variables.matches(name));
    let is_separator = |c| c == ':' || (c == ' ' && name == "LD_PRELOAD");
    let entries = value.iter().flat_map(|value| value.split(is_separator));
    entries
        .filter(|entry| !entry.is_empty())
        .map(str::to_owned)
        .collect()
}

pub fn list_without(name: &str, entry: &str) -> String {
    Vec::from_iter(entries(name).into_iter().filter(|other| other != entry)).join(":")
}

/// The remedy that takes one entry out of a list, and leaves the rest.
pub fn take_out(name: &str, entry: &str) -> String {
    match list_without(name, entry) {
        rest if rest.is_empty() => unset(name),
        rest => format!(
            "Run {}, and correct whatever script sets it.",
            os::set(&[(name, &rest)])
        ),
    }
}

/// A mask that may be why HIP lists no device.
pub fn hiding_mask(machine: &Machine) -> Option<Finding> {
    let hides_all = |(_, mask): &(&str, &str)| mask.split(',').next() != Some("0");
    let (name, mask) = machine.masks().rfind(hides_all)?;
    let cause = format!("{name}={mask:?} hides every GPU");
    // Scripts set all the masks alike, and the next one takes over when this one is gone.
    let alike = (machine.variables.iter())
        .filter(|(other, value)| other.ends_with("_VISIBLE_DEVICES") && *value == mask);
    let remedy = unset_all(&Vec::from_iter(alike.map(|(name, _)| name.as_str())));
    (machine.visible_nodes().is_empty()).then(|| Code::HiddenGpu.at(name, cause, remedy))
}

/// Judges each override against the GPU that it disguises.
pub fn overrides(context: &Context) -> Vec<Finding> {
    if context.sdk.simulation.is_some() {
        return Vec::new();
    }
    let machine = &context.machine;
    let mut findings = Vec::new();
    for (name, value) in machine
        .variables
        .iter()
        .filter(|(name, _)| name.starts_with(OVERRIDE))
    {
        let mut report = |severity, cause: String| {
            findings.push(
                Code::GpuOverride
                    .at(name, cause, unset(name))
                    .with_severity(severity),
            );
        };
        let numbers: Option<Vec<u32>> = value
            .trim()
            .split('.')
            .map(|part| part.parse().ok())
            .collect();
        let Some(claimed) = numbers
            .and_then(|numbers| numbers.try_into().ok())
            .map(target_name)
        else {
            match value.is_empty() {
                true => report(
                    Severity::Warning,
                    "it is empty, which some releases take for gfx000".to_owned(),
                ),
                false => report(
                    Severity::Error,
                    format!("{value:?} is not a version such as 11.0.0"),
                ),
            }
            continue;
        };
        for node in machine.visible_nodes() {
            let own = format!("{OVERRIDE}_{}", node.number);
            let in_force = if machine.variable(&own).is_some() {
                &own
            } else {
                OVERRIDE
            };
            let real = &node.target;
            if name != in_force || *real == claimed {
                continue;
            }
            let generation = |target| context.sdk.layout.gpus.gpus.get(target)?.generic.as_ref();
            let cause = format!("it passes a {real} off as a {claimed}");
            if generation(real).is_none() || generation(real) != generation(&claimed) {
                report(Severity::Error, format!("{cause}, whose code can hang it"));
            } else if context.sdk.covering(real).next().is_some() {
                report(
                    Severity::Warning,
                    format!("{cause}, though the wheels cover {real}"),
                );
            } else {
                report(
                    Severity::Note,
                    format!("{cause}, which is of the same generation"),
                );
            }
        }
    }
    findings
}

fn kernel_redirect(
    context: &Context,
    name: &str,
    variable: &KernelVariable,
    devices: &[Device],
) -> Option<Finding> {
    let (sdk, library) = (&context.sdk, &variable.library);
    let folder = Path::new(context.machine.variable(name)?);
    let kernels = sdk
        .layout
        .libraries
        .get(library)
        .and_then(|library| library.kernels.as_ref());
    let indexes = kernels.map_or(&[][..], |kernels| &kernels.index);
    let endings = kernels
        .map(|kernels| kernels.format.endings())
        .unwrap_or_default();
    let has_index = |target: &str| {
        let own = Some(folder.join(target)).filter(|own| variable.gpu_subfolder && own.is_dir());
        let folder = own.as_deref().unwrap_or(folder);
        let names = indexes.iter().map(|index| index.replace("{gpu}", target));
        names
            .flat_map(|name| endings.iter().map(move |ending| format!("{name}{ending}")))
            .any(|name| folder.join(name).is_file())
    };
    let wanted = |target: &&String| !indexes.is_empty() && !sdk.is_unsupported(library, target);
    let present = devices
        .iter()
        .filter(|device| device.covered)
        .map(|device| &device.target);
    let installed: Vec<_> = sdk
        .math_packages()
        .flat_map(|p| &p.manifest.targets)
        .filter(wanted)
        .collect();
    // With no GPU to go by, it is enough that the folder serves one of the wheels' targets.
    let serves_none = devices.is_empty() && !installed.iter().any(|target| has_index(target));
    let unserved = present.filter(wanted).find(|target| !has_index(target));
    let cause = format!("it sends {library} to {folder:?} for its kernels");
    match unserved.or(installed.first().copied().filter(|_| serves_none)) {
        Some(target) => Some(Code::KernelRedirect.at(
            name,
            format!("{cause}, and there is no index for {target}"),
            unset(name),
        )),
        None if folder.starts_with(&sdk.site) && folder.exists() => None,
        None => Some(
            Code::KernelRedirect
                .at(name, format!("{cause}, not to the wheels"), unset(name))
                .as_warning(),
        ),
    }
}

fn target_name([major, minor, step]: [u32; 3]) -> String {
    format!("gfx{major}{minor:x}{step:x}")
}

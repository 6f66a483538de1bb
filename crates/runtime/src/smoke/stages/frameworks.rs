//! The frameworks' part of the Install stage. None of them is imported.

use rocwheel_base::error::Result;
use rocwheel_base::text;
use rocwheel_check::frameworks::Framework;

use crate::smoke::context::Context;
use crate::smoke::probe::Probe;
use crate::smoke::report::{Check, Outcome, Stage};

pub fn judge(context: &Context, probe: &Probe) -> Result<Vec<Framework>> {
    let mut gpus = present_gpus(context, probe);
    // A GPU that the SDK does not cover is no framework's fault.
    gpus.retain(|gpu| context.sdk.covering(gpu).next().is_some());
    gpus.sort();
    gpus.dedup();
    context.sdk.frameworks(&gpus)
}

/// As HIP lists them or, if it was not asked, as the driver does.
fn present_gpus(context: &Context, probe: &Probe) -> Vec<String> {
    let (machine, chosen) = (&context.machine, context.options.device);
    if let Some(inventory) = probe.inventory() {
        let devices = inventory.devices.iter();
        let tested = devices.filter(|device| chosen.is_none_or(|index| index == device.index));
        return tested.map(|device| device.target.clone()).collect();
    }
    // The driver does not know what HIP will take them for.
    let is_disguised = machine.variable("HSA_OVERRIDE_GFX_VERSION").is_some();
    let nodes = machine
        .visible_nodes()
        .into_iter()
        .filter(|_| !is_disguised);
    nodes.map(|node| node.target.clone()).collect()
}

pub fn add_to(install: Stage, frameworks: &[Framework]) -> Stage {
    if frameworks.is_empty() {
        return install;
    }
    let mut frameworks = Vec::from_iter(frameworks);
    frameworks.sort_by_key(|framework| framework.works);
    let broken = frameworks.iter().filter(|each| !each.works).count();
    let all = text::count(frameworks.len(), "framework");
    let summary = match broken {
        0 => format!("{}; no fault in {all}", install.summary),
        _ => format!("{}; {broken} of {all} will not work", install.summary),
    };
    let (mut checks, mut findings) = (install.checks, install.findings);
    for framework in frameworks {
        let outcome = if framework.works {
            Outcome::Passed
        } else {
            Outcome::Failed
        };
        let name = format!("{} {}", framework.name, framework.version);
        checks.push(Check::new(name, outcome, framework.summary()));
        findings.extend(framework.findings.iter().cloned());
    }
    Stage::done(install.name, summary, checks, findings)
}

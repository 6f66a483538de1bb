//! Looks for the cause of a failure on this machine, before the wheels are blamed.
//!
//! A variable is named if the failed job succeeds without it, and "reinstall"
//! is said if a file is not what was installed.

use std::env;
use std::path::Path;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::temporary::Folder;

use super::{elsewhere, variables};
use crate::simulation::{self, Setup};
use crate::smoke::cause::{Cause, REPORT};
use crate::smoke::context::Context;
use crate::smoke::fault::{Failure, Fault};
use crate::smoke::knowledge::KNOWLEDGE;
use crate::smoke::os;
use crate::smoke::sdk::Sdk;

/// A change to a job's variables, and what it means if the job then succeeds.
struct Trial {
    change: Setup,
    cause: Cause,
}

/// Gives a finding its local cause and that cause's remedy, if it has one.
pub fn explained(context: &Context, finding: Finding, failure: &Failure) -> Finding {
    let sdk = &context.sdk;
    // A failure that has a remedy of its own, such as a host library, is not put down to files.
    let blames_wheels = finding.remedy.contains(REPORT);
    let may_be_damage = blames_wheels || matches!(finding.code, Code::Hang | Code::RuntimeFault);
    let runs_python = matches!(finding.code, Code::ToolFailed | Code::CannotLoad);
    let can_matter = |file: &str| runs_python || !file.ends_with(".py");
    // Links can keep a file from being found, but cannot make a number wrong.
    let may_be_links = blames_wheels && finding.code != Code::WrongResult;
    let cause = by_skew(sdk)
        .or_else(|| {
            context
                .causes
                .of(&finding.file, || by_trial(context, failure))
        })
        .or_else(|| may_be_damage.then(|| sdk.damage(can_matter))?)
        .or_else(|| by_links(may_be_links.then_some(sdk)?))
        .or_else(|| by_override(blames_wheels.then_some(context)?, &finding.remedy));
    match cause {
        Some(Cause { evidence, remedy }) => Finding {
            cause: format!("{}; {evidence}", finding.cause.trim_end_matches('.')),
            remedy,
            ..finding
        },
        None => finding,
    }
}

fn by_skew(sdk: &Sdk) -> Option<Cause> {
    sdk.skew().map(|skew| Cause {
        evidence: "the wheels are of different releases".to_owned(),
        remedy: skew.remedy.clone(),
    })
}

fn by_links(sdk: &Sdk) -> Option<Cause> {
    sdk.is_symlinked().then(|| Cause {
        evidence: "the files are symbolic links into uv's cache, where the wheels lie apart"
            .to_owned(),
        remedy: format!("{} If it fails again, {REPORT}.", sdk.reinstall_all()),
    })
}

/// No trial goes without it, so it stays a suspect.
fn by_override(context: &Context, otherwise: &str) -> Option<Cause> {
    let finding = variables::overrides(context).into_iter().next()?;
    Some(Cause {
        evidence: format!("{} is set, and {}", finding.file, finding.cause),
        remedy: format!("That may be why: try wheels for the GPU's own name. {otherwise}"),
    })
}

fn by_trial(context: &Context, failure: &Failure) -> Option<Cause> {
    // Each trial would take the whole time limit, and might hang the GPU again.
    if matches!(failure.fault, Fault::Hung { .. }) {
        return None;
    }
    let succeeds = |change: &Setup| {
        let answer = context.spawner.repeat(&failure.attempt, change);
        // HIP that no longer finds the GPU has not been mended.
        answer.is_some_and(|answer| {
            answer["devices"]
                .as_array()
                .is_none_or(|all| !all.is_empty())
        })
    };
    let own = &failure.attempt.setup;
    let mut trials = without_variables(context, own);
    let has_own_caches = simulation::cache_variables()
        .iter()
        .any(|name| own.touches(name));
    let folder = (!has_own_caches).then(Folder::new);
    let folder = folder.and_then(Result::ok);
    trials.extend(folder.iter().map(|folder| with_empty_caches(folder.path())));
    let found = trials.into_iter().find(|trial| succeeds(&trial.change))?;
    // A failure that comes and goes would be blamed on whatever was tried last.
    (!succeeds(&Setup::default())).then_some(found.cause)
}

/// Each suspect alone, or each entry of one that is a list; and then all of them at once.
fn without_variables(context: &Context, own: &Setup) -> Vec<Trial> {
    let trial = |what: &str, change, remedy| Trial {
        change,
        cause: Cause {
            evidence: format!("it works without {what}"),
            remedy,
        },
    };
    let mut names = Vec::from_iter(context.machine.variables.keys().map(String::as_str));
    names.retain(|name| !KNOWLEDGE.never_tried_without.matches(name) && !own.touches(name));
    let mut trials = Vec::new();
    let is_needed = |entry: &String| elsewhere::supplies_the_wheels(context, Path::new(entry));
    let is_dispensable = |name: &&str| !variables::entries(name).iter().any(is_needed);
    for &name in &names {
        let entries = variables::entries(name);
        for entry in entries
            .iter()
            .filter(|entry| entries.len() > 1 && !is_needed(entry))
        {
            let mut change = Setup::default();
            change.set(name, variables::list_without(name, entry));
            let what = format!("{entry} in {name}");
            trials.push(trial(&what, change, variables::take_out(name, entry)));
        }
        if is_dispensable(&name) {
            trials.push(trial(name, Setup::without([name]), variables::unset(name)));
        }
    }
    names.retain(is_dispensable);
    if names.len() > 1 {
        let remedy = variables::unset_all(&names);
        trials.push(trial(&names.join(", "), Setup::without(names), remedy));
    }
    trials
}

fn with_empty_caches(folder: &Path) -> Trial {
    let names = simulation::cache_variables();
    let mut change = Setup::default();
    for name in names {
        change.set(name, folder);
    }
    let home = env::home_dir().unwrap_or_default();
    Trial {
        change,
        cause: Cause {
            evidence: format!(
                "it works with empty caches, so those in {} are damaged or cannot be written",
                home.display()
            ),
            remedy: format!(
                "Run {}, or give them a folder that lasts.",
                os::set_to_new_folders(names)
            ),
        },
    }
}

//! A devel root that is not ready for use: one that cannot be expanded, or that was copied apart.

use rocwheel_base::finding::{Code, Finding};
use rocwheel_model::layout::Role;
use serde::Deserialize;

use crate::smoke::context::Context;
use crate::smoke::python;

#[derive(Deserialize)]
struct Trouble {
    root: String,
    cause: String,
    remedy: String,
    is_usable: bool,
}

/// Only the installed `rocm_sdk` knows what its root should hold, so it is asked, once.
pub fn trouble<'a>(context: &'a Context<'_>) -> Option<&'a Finding> {
    let ask = || {
        let (sdk, script) = (&context.sdk, include_str!("../scripts/describe_devel.py"));
        let has_devel = sdk.packages().any(|p| p.manifest.role == Role::Devel);
        if !has_devel || sdk.skew().is_some() {
            return None;
        }
        let trouble: Trouble = python::ask(&context.spawner.python, script, &[]).ok()?;
        let finding = Code::UnreadyDevel.at(trouble.root, trouble.cause, trouble.remedy);
        Some(finding.error_if(!trouble.is_usable))
    };
    context.devel_trouble.get_or_init(ask).as_ref()
}

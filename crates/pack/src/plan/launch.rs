//! Puts the launcher in the place of each link to a program. crates/launcher says why.

use rocwheel_base::content::Content;
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::{self, PrefixPath};
use rocwheel_binary::launcher::with_target;
use rocwheel_model::layout::Os;

use super::{Payload, PlannedFile};

/// Until now each of those links is a copy of its program.
pub(super) fn replace_links(
    payload: &mut Payload,
    launcher: Option<&Content>,
    findings: &mut Vec<Finding>,
) {
    for (link, program) in payload.program_links.clone() {
        let Some(launcher) = launcher else {
            findings.push(Code::BrokenLink.at(
                link,
                "there is no launcher for the input's platform, so a copy stands in for this link",
                "Give --runtime a rocwheel wheel for it, if the program looks for files beside it.",
            ));
            continue;
        };
        let relative_path = paths::relative(&link.parent(), &program);
        payload.files.insert(
            link,
            PlannedFile::program(with_target(launcher, &relative_path)),
        );
    }
}

/// Whether a link to this file needs a launcher, because a copy of it would not run the same.
pub(super) fn is_needed(
    link: &PrefixPath,
    target: &PrefixPath,
    file: &PlannedFile,
    os: Os,
) -> bool {
    let name = paths::file_name(target).to_lowercase();
    let is_in_bin = link.parent().file_name() == "bin";
    match &file.linkage {
        Some(linkage) if linkage.soname.is_some() => false,
        Some(linkage) => linkage.is_program || (is_in_bin && !name.contains(".so")),
        None if os == Os::Windows => name.ends_with(".exe"),
        // A script cannot be told the name that it was called by, so a copy beside it does better.
        None => file.executable && is_in_bin && link.parent() != target.parent(),
    }
}

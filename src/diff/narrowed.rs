//! Tells what a release leaves out with `--only` from what it has lost.

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::text;

use super::inventory::Inventory;
use super::{Change, Topic};

/// The changes less the losses that `--only` explains, and a note if there are any.
pub(super) fn excuse(
    changes: &[Change],
    old: &Inventory,
    new: &Inventory,
) -> (Vec<Change>, Option<Finding>) {
    let mut changes = changes.to_vec();
    // A release that asks for all that the last one did must still have it all.
    if new.only.is_empty() || (!old.only.is_empty() && old.only.is_subset(&new.only)) {
        return (changes, None);
    }
    let (libraries, targets) = (new.set(Topic::Libraries, ""), new.set(Topic::Targets, ""));
    for change in &mut changes {
        let is_of_packed_library = libraries.contains(&change.library);
        change.lost.retain(|name| match change.topic {
            Topic::Libraries => new.only.contains(name),
            // Core's libraries alone serve no GPU in particular.
            Topic::Targets => !targets.is_empty(),
            _ => is_of_packed_library,
        });
    }
    let cause = format!(
        "the new release is built for {} alone, so the rest is absent on purpose",
        text::list(&new.only)
    );
    let note = Code::LeftOut.at("--only", cause, "Nothing to do.");
    (changes, Some(note))
}

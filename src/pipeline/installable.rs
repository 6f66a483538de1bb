//! The names in a planned wheel that an installer would refuse. Most odd names are caught in the
//! input, but some are made later, from a SONAME, a version or a tag.

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths;
use rocwheel_wheel::Wheel;

/// An index adds `.metadata` to it.
const MAX_FILE_NAME: usize = paths::MAX_NAME - ".metadata".len();

pub(super) fn faults(wheel: &Wheel) -> Vec<Finding> {
    let members = wheel.members.iter();
    let faults = members.filter_map(|member| {
        let cause = paths::uninstallable(&member.path)?;
        Some(Code::UnpackableFile.at(&member.path, cause, "Rename or remove it."))
    });
    let is_too_long = paths::file_name(&wheel.file_name).len() > MAX_FILE_NAME;
    let too_long = is_too_long.then(|| {
        Code::UnpackableFile.at(
            &wheel.file_name,
            format!("its name is over the limit of {MAX_FILE_NAME} bytes"),
            "Shorten the version, the platform tag or the family's name.",
        )
    });
    faults.chain(too_long).collect()
}

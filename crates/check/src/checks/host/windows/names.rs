//! Paths that Windows cannot store, or can store only near the root of a drive.

use std::collections::HashMap;

use rocwheel_base::finding::{Code, Severity};

use crate::checks::Checker;
use crate::tree::Origin;

/// `MAX_PATH`, less the terminator. Some of ROCm's calls keep to it whatever the registry says.
const MAX_PATH: usize = 259;
const MAX_NAME: usize = 255;
/// Where python.org's installer puts things, for a user with a name of middling length.
const USUAL_SITE: &str =
    r"C:\Users\username\AppData\Local\Programs\Python\Python313\Lib\site-packages";

impl Checker<'_> {
    pub fn check_windows_names(&mut self) {
        let mut spellings = HashMap::new();
        for (path, file) in &self.tree.files {
            let namesake = spellings.insert((file.package, path.to_lowercase()), path);
            let namesake =
                namesake.map(|namesake| format!("it differs from {namesake} only in letter case"));
            if let Some(cause) = path.split('/').find_map(unstorable).or(namesake) {
                let cause = format!("Windows cannot store it: {cause}");
                self.add(Code::UnportableName.at(path, cause, "Rename or remove it."));
            }
        }

        let paths = self.tree.files.keys().filter(|path| !path.ends_with('/'));
        let Some(longest) = paths.max_by_key(|path| length(path)) else {
            return;
        };
        let room = MAX_PATH.saturating_sub(length(longest) + 1);
        let finding = Code::LongPath.at(
            longest,
            format!(
                "it stays within 260 characters if the path of site-packages has at most {room}"
            ),
            r"Install into a short folder, such as C:\venv.",
        );
        let site_length = match &self.tree.origin {
            Origin::Installed { site_packages } => Some(length(&site_packages.to_string_lossy())),
            _ => None,
        };
        self.add(match site_length {
            Some(actual) if actual > room && cfg!(windows) => {
                let cause = format!("{}, but that has {actual}", finding.cause);
                Code::LongPath.at(longest, cause, finding.remedy)
            }
            None if room < USUAL_SITE.len() => finding,
            _ => finding.with_severity(Severity::Note),
        });
    }
}

fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

fn unstorable(name: &str) -> Option<String> {
    let stem = name.split('.').next()?.trim_end().to_uppercase();
    let port = (stem.strip_prefix("COM").or(stem.strip_prefix("LPT")))
        .is_some_and(|number| number.chars().count() == 1 && "123456789¹²³".contains(number));
    if let Some(bad) = name.chars().find(|&c| c < ' ' || r#"<>:"\|?*"#.contains(c)) {
        Some(format!("a name cannot have {bad:?}"))
    } else if port || ["CON", "PRN", "AUX", "NUL"].contains(&stem.as_str()) {
        Some(format!("{stem} is the name of a device"))
    } else if name.ends_with(['.', ' ']) {
        Some("a name cannot end in a dot or a space".to_owned())
    } else if length(name) > MAX_NAME {
        Some(format!("a name has at most {MAX_NAME} characters"))
    } else {
        None
    }
}

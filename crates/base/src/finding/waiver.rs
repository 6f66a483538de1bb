//! Accepting a finding on purpose, by `--allow CODE[:GLOB]` or in a layout.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Code, Finding};
use crate::pattern::Pattern;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    pub code: Code,
    /// Matches the end of a finding's path, from any `/` on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<Pattern>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Waiver {
    pub fn covers(&self, finding: &Finding) -> bool {
        let file = finding.file.as_str();
        let tails = file.match_indices('/').map(|(slash, _)| &file[slash + 1..]);
        let mut tails = tails.chain([file, file.trim_start_matches('/')]);
        self.code == finding.code
            && (self.files.as_ref()).is_none_or(|files| tails.any(|tail| files.matches(tail)))
    }
}

impl FromStr for Waiver {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (code, files) = text
            .split_once(':')
            .map_or((text, None), |(c, f)| (c, Some(f)));
        Ok(Self {
            code: code.parse()?,
            files: files.map(|files| files.to_owned().try_into()).transpose()?,
            reason: None,
        })
    }
}

impl fmt::Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.files {
            Some(files) => write!(f, "{}:{files}", self.code),
            None => self.code.fmt(f),
        }
    }
}

/// Marks what the waivers cover, and returns a warning for each that covers nothing.
pub fn apply_waivers(findings: &mut [Finding], waivers: &[Waiver]) -> Vec<Finding> {
    let mut unused = Vec::new();
    for waiver in waivers {
        let mut is_used = false;
        for finding in findings.iter_mut().filter(|finding| waiver.covers(finding)) {
            finding.waived = true;
            is_used = true;
        }
        if !is_used {
            let cause = "this waiver matches no finding";
            unused.push(Code::UnusedWaiver.at(waiver, cause, "Remove it, or correct its pattern."));
        }
    }
    unused
}

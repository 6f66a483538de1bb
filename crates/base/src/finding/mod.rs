//! What rocwheel has to say about an input: a code, a severity, the file, the cause and the remedy.

mod code;
mod waiver;

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

pub use code::Code;
pub use waiver::{Waiver, apply_waivers};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    /// Neither passed nor failed: rocwheel could not tell.
    Unchecked,
    Note,
}

impl Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Findings sort worst first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub code: Code,
    /// A path in site-packages, or in the input for a file that is not packed.
    pub file: String,
    pub cause: String,
    pub remedy: String,
    pub waived: bool,
}

impl Finding {
    /// Whether this stops a build and fails a check.
    pub fn is_blocking(&self) -> bool {
        self.severity == Severity::Error && !self.waived
    }

    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn as_warning(&self) -> Self {
        self.clone().with_severity(Severity::Warning)
    }

    /// Something that is broken is an error only if users depend on it.
    pub fn error_if(self, is_essential: bool) -> Self {
        if is_essential {
            self
        } else {
            self.as_warning()
        }
    }
}

impl Code {
    /// A finding of this code's usual severity.
    pub fn at(self, file: impl Display, cause: impl Display, remedy: impl Display) -> Finding {
        Finding {
            severity: self.severity(),
            code: self,
            file: file.to_string(),
            cause: cause.to_string(),
            remedy: remedy.to_string(),
            waived: false,
        }
    }
}

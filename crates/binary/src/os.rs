use std::fmt;

use serde::{Deserialize, Serialize};

/// The operating system that binaries are for, whichever one rocwheel runs on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    #[default]
    #[serde(alias = "Linux")]
    Linux,
    #[serde(alias = "Windows")]
    Windows,
}

impl Os {
    /// The one that this code runs on.
    pub const HERE: Self = if cfg!(windows) {
        Self::Windows
    } else {
        Self::Linux
    };

    /// `None` for `any`, and for a system that ROCm does not run on.
    pub fn of_tag(platform_tag: &str) -> Option<Self> {
        match platform_tag {
            tag if tag.starts_with("win") => Some(Self::Windows),
            tag => tag.contains("linux").then_some(Self::Linux),
        }
    }

    /// Its `sys.platform`.
    pub fn in_python(self) -> &'static str {
        match self {
            Self::Linux => "linux",
            Self::Windows => "win32",
        }
    }
}

impl fmt::Display for Os {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

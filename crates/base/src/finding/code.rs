//! The stable finding codes. docs/findings.md explains each.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Severity;

macro_rules! codes {
    ($($code:ident: $severity:ident,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case", try_from = "String")]
        #[allow(clippy::enum_variant_names, reason = "some are about device code")]
        pub enum Code {
            $($code,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$code,)*];

            pub fn severity(self) -> Severity {
                match self {
                    $(Self::$code => Severity::$severity,)*
                }
            }
        }
    };
}

codes! {
    // The input and the plan
    UnpackableFile: Error,
    UnreadInput: Error,
    CannotEdit: Error,
    UnclaimedFile: Warning,
    BrokenLink: Warning,
    UnusedRule: Warning,
    UnknownGpu: Warning,
    NoLibraries: Warning,
    LeftOut: Note,
    UnusedInput: Note,
    VendoredLibrary: Note,
    MovedKernels: Note,
    MixedKernels: Warning,
    NoRuntime: Warning,
    Thinned: Note,
    NotThinned: Note,
    Compressed: Note,
    NotCompressed: Note,
    Compressible: Note,
    NoDecompressor: Error,
    MissingPreload: Note,

    // Any file
    CorruptFile: Error,
    LfsPointer: Error,

    // Host code
    MissingLibrary: Error,
    MissingSymbol: Error,
    PlatformTag: Error,
    MixedArchitectures: Error,
    ExecutableStack: Error,
    BrokenSegments: Error,
    DuplicateSoname: Error,
    SecondRuntime: Error,
    NoCompiler: Warning,
    HostLibrary: Warning,
    RuntimeName: Warning,
    AbsoluteRpath: Warning,
    Runpath: Warning,
    DefectiveLibrary: Warning,
    ExposedLlvm: Warning,
    UncheckedSymbols: Unchecked,
    SharedSoname: Note,

    // Windows
    UnportableName: Error,
    LongPath: Warning,
    OldRuntime: Warning,
    Unsigned: Note,

    // Kernels
    NoKernels: Error,
    MissingKernelFile: Error,
    MissingKernel: Error,
    WrongTarget: Error,
    MissingDeviceCode: Error,
    OrphanedKernels: Warning,
    MissingExtra: Warning,
    Untuned: Warning,
    WalDatabase: Warning,
    ShadowedKpack: Warning,
    ForeignCode: Warning,
    UncheckedKernels: Unchecked,

    // The devel root
    MissingDevelFile: Warning,
    BuildPath: Warning,
    UncheckedDevel: Unchecked,

    // Wheels
    BadZip: Error,
    BadRecord: Error,
    BadMetadata: Error,
    UnsatisfiedPin: Error,
    PathCollision: Error,
    EmptyPayload: Error,
    MissingFile: Error,
    VersionSkew: Error,
    MixedBuilds: Error,
    AlreadyPublished: Error,
    DamagedIndex: Error,
    BadSignature: Error,
    UnlinkedSignature: Warning,
    LostCoverage: Error,
    StaleOutput: Warning,
    CacheNotWritten: Warning,
    TooLargeForPypi: Note,

    // Frameworks
    OtherRocm: Error,
    MismatchedPart: Error,
    TorchMismatch: Error,
    UnlinkedLibrary: Warning,
    UncheckedFramework: Unchecked,

    // The smoke test
    OldPlatform: Error,
    GpuOverride: Error,
    KernelRedirect: Error,
    StrayVariable: Warning,
    UnwritableFolder: Error,
    UnreadyDevel: Error,
    NoGpu: Error,
    UnsupportedGpu: Error,
    NoDriver: Error,
    NoDeviceNode: Error,
    DevicePermission: Error,
    WslRuntime: Error,
    HiddenGpu: Error,
    UncoveredGpu: Error,
    CannotLoad: Error,
    ShadowedLibrary: Error,
    ToolFailed: Error,
    RuntimeFault: Error,
    UnreadableKernels: Error,
    Crash: Error,
    Hang: Error,
    CallFailed: Error,
    WrongResult: Error,
    CompileFailed: Error,
    TorchFailed: Error,
    UncheckedSimulation: Unchecked,

    // Any command
    UnusedWaiver: Warning,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Code {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase().replace('_', "-");
        let code = Self::ALL.iter().find(|code| code.to_string() == name);
        code.copied()
            .ok_or_else(|| format!("`{text}` is not a finding code; docs/findings.md lists them"))
    }
}

impl TryFrom<String> for Code {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_manual_lists_every_code_with_its_severity_and_no_other() {
        let rows = include_str!("../../../../docs/findings.md").lines();
        let documented: BTreeSet<_> = rows
            .filter_map(|row| row.strip_prefix("| `")?.split_once("` | "))
            .map(|(code, rest)| format!("{code} {}", rest.split([' ', ',']).next().unwrap()))
            .collect();
        let codes = Code::ALL.iter();
        let defined: BTreeSet<_> = codes.map(|c| format!("{c} {}", c.severity())).collect();
        assert_eq!(documented, defined);
    }
}

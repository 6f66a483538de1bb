//! What a few cases need of the machine besides the wheels: a compiler, C++ headers, a network,
//! or the variables that work round a defect.

use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_model::manifest::PublicLibrary;

use crate::smoke::cases::Case;
use crate::smoke::cause::REPORT;
use crate::smoke::fault::{Failure, Fault};
use crate::smoke::os::{self, CXX_HEADERS};

/// The finding for a failure that has such a cause.
pub fn unmet(
    library: &PublicLibrary,
    case: &Case,
    cause: &str,
    failure: &Failure,
) -> Option<Finding> {
    let file = library.path.as_str();
    match case {
        Case::Convolution
            if says(failure, "Failed to load kernel source") && !library.variables.is_empty() =>
        {
            let variables = library.variables.iter();
            let variables = Vec::from_iter(variables.map(|(name, value)| (&name[..], &value[..])));
            let remedy = format!("Run {}.", os::set(&variables));
            let finding = Code::DefectiveLibrary.at(file, cause, remedy);
            Some(finding.with_severity(Severity::Error))
        }
        Case::Convolution => Some(missing_compiler(file, compiler(failure)?)),
        Case::AllReduce if is_rccl_without_system(failure) => {
            let remedy = "Programs that use one GPU do not need RCCL. It needs the loopback \
                          interface, room in /dev/shm and the GPU's files in /sys.";
            Some(Code::CallFailed.at(file, cause, remedy).as_warning())
        }
        Case::Program(_) => of_program(cause, failure),
        _ => None,
    }
}

/// Whether RCCL could not start for want of something of the system's. It gives `ncclSystemError`
/// for a call to the system, `ncclInternalError` for one to ROCm SMI, and 1 for one to HIP.
pub fn is_rccl_without_system(failure: &Failure) -> bool {
    is_rccls_start(failure) && matches!(failure.fault, Fault::Status(2 | 3))
}

pub fn is_rccls_start(failure: &Failure) -> bool {
    failure.function.as_deref() == Some("ncclCommInitAll")
}

/// The program that MIOpen could not start. Built without comgr, it has a shell run clang.
pub fn compiler(failure: &Failure) -> Option<&str> {
    failure.output.iter().find_map(|line| {
        let endings = [": not found", ": No such file or directory"];
        let rest = endings.iter().find_map(|end| line.strip_suffix(end))?;
        rest.rsplit(": ").next().filter(|it| it.contains("clang"))
    })
}

pub fn missing_compiler(file: &str, compiler: &str) -> Finding {
    Code::CompileFailed.at(
        file,
        format!("MIOpen compiles its kernels with {compiler}, which is not there"),
        "Install the system's package of that compiler and of HIP's headers, or use a MIOpen that compiles through hiprtc.",
    )
}

fn of_program(cause: &str, failure: &Failure) -> Option<Finding> {
    const LACKS_CXX: [&str; 5] = [
        "'cmath' file not found",
        "'cstdio' file not found",
        "standard C++ header",
        "-lstdc++",
        "crtbegin",
    ];
    let is_compiling = failure.function.as_deref() == Some("hipcc");
    let (code, remedy) = match &failure.fault {
        Fault::Exit(_) if is_compiling && LACKS_CXX.iter().any(|words| says(failure, words)) => (
            Code::CompileFailed,
            format!("hipcc takes the C++ library from the system: install {CXX_HEADERS}."),
        ),
        Fault::Hung { .. } if is_compiling => (Code::Hang, "Raise --time-limit.".to_owned()),
        _ if is_compiling => (Code::CompileFailed, format!("Please {REPORT}.")),
        Fault::CannotStart(_) => (
            Code::CannotLoad,
            "Set TMPDIR, or TMP on Windows, to a folder from which programs may run.".to_owned(),
        ),
        _ => return None,
    };
    Some(code.at("hipcc", cause, remedy))
}

fn says(failure: &Failure, words: &str) -> bool {
    failure.output.iter().any(|line| line.contains(words))
}

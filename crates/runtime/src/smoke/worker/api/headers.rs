//! Has a C++ compiler hold every declaration of ours against the headers of real releases.

use std::ffi::c_void;
use std::io::Write;
use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fmt::Write as _};

use super::*;

/// `fits<Ours, Theirs>`: whether a value of our type can be passed as one of theirs.
const PRELUDE: &str = "
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#include <hipblas/hipblas.h>
#include <hipblaslt/hipblaslt.h>
#include <miopen/miopen.h>
#include <rocblas/rocblas.h>
#include <cstddef>
#include <type_traits>
using namespace std;

template <class Ours, class Theirs> constexpr bool fits() {
    if constexpr (is_pointer_v<Ours> && is_pointer_v<Theirs>)
        return fits<remove_pointer_t<Ours>, remove_cv_t<remove_pointer_t<Theirs>>>();
    else if constexpr (is_enum_v<Theirs>)
        return is_void_v<Ours> || (is_same_v<Ours, int32_t> && sizeof(Theirs) == 4);
    else if constexpr (is_integral_v<Ours> && is_integral_v<Theirs>)
        return sizeof(Ours) == sizeof(Theirs) && is_signed_v<Ours> == is_signed_v<Theirs>;
    else
        return is_void_v<Ours> || is_same_v<Ours, Theirs>;
}

template <class... Ours> struct call {
    template <class Status, class... Theirs> static constexpr bool suits(Status (*)(Theirs...)) {
        if constexpr (sizeof...(Ours) == sizeof...(Theirs))
            return fits<int32_t, Status>() && (fits<Ours, Theirs>() && ...);
        return false;
    }
};
";

pub trait CType {
    fn cpp() -> String;
}

macro_rules! c_types {
    ($($type:ty = $name:literal),*) => {
        $(impl CType for $type {
            fn cpp() -> String {
                $name.to_owned()
            }
        })*
    };
}

c_types! {
    c_void = "void", c_char = "char", bool = "bool", f32 = "float", f64 = "double",
    i32 = "int32_t", u32 = "uint32_t", i64 = "int64_t", u64 = "uint64_t", usize = "size_t",
    hipDeviceProp_tR0600 = "hipDeviceProp_tR0600",
    hipblasLtMatmulHeuristicResult_t = "hipblasLtMatmulHeuristicResult_t",
    miopenConvAlgoPerf_t = "miopenConvAlgoPerf_t"
}

impl<T: CType> CType for *mut T {
    fn cpp() -> String {
        T::cpp() + "*"
    }
}

impl<T: CType> CType for *const T {
    fn cpp() -> String {
        T::cpp() + "*"
    }
}

fn size_of_field<S, F>(_: fn(&S) -> &F) -> usize {
    size_of::<F>()
}

macro_rules! layout {
    ($type:ident: $($field:ident),*) => {
        vec![
            format!("sizeof({}) == {}", $type::cpp(), size_of::<$type>()),
            format!("alignof({}) == {}", $type::cpp(), align_of::<$type>()),
            $(format!(
                "offsetof({0}, {1}) == {2} && sizeof({0}::{1}) == {3}",
                $type::cpp(),
                stringify!($field),
                offset_of!($type, $field),
                size_of_field(|value: &$type| &value.$field),
            )),*
        ]
    };
}

fn cached(variable: &str, name: &str) -> PathBuf {
    let default = || env::home_dir().unwrap().join(".cache").join(name);
    env::var_os(variable).map_or_else(default, PathBuf::from)
}

fn corpus() -> PathBuf {
    cached("ROCM_CORPUS", "rocm-corpus").join("prefix")
}

fn wide(name: &str) -> PathBuf {
    cached("ROCM_WIDE", "rocm-wide").join(name).join("usr")
}

fn compile(prefix: &Path, headers: &[&str], claims: &[String]) -> Output {
    let mut source = PRELUDE.to_owned();
    for header in headers {
        writeln!(source, "#include <{header}>").unwrap();
    }
    for claim in claims {
        writeln!(source, "static_assert({claim}, \"{claim}\");").unwrap();
    }
    let mut compiler = Command::new("c++")
        .args([
            "-std=c++17",
            "-fsyntax-only",
            "-w",
            "-xc++",
            "-",
            "-idirafter",
        ])
        .arg(prefix.join("include"))
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("this test needs a C++ compiler");
    let mut stdin = compiler.stdin.take().unwrap();
    stdin.write_all(source.as_bytes()).unwrap();
    drop(stdin);
    compiler.wait_with_output().unwrap()
}

fn claims(signatures: Vec<(&str, Vec<String>)>, constants: &[(&str, i32)]) -> Vec<String> {
    let calls = (signatures.into_iter())
        .map(|(name, types)| format!("call<{}>::suits({name})", types.join(", ")));
    let constants = (constants.iter()).map(|(name, value)| format!("{name} == {value}"));
    calls.chain(constants).collect()
}

fn assert_holds(prefix: &Path, headers: &[&str], claims: &[String]) {
    let output = compile(prefix, headers, claims);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}: {errors}", prefix.display());
}

/// What the corpus has headers for.
fn common_claims() -> Vec<String> {
    let claims = [
        claims(signatures(), CONSTANTS),
        layout!(hipDeviceProp_tR0600: name, totalGlobalMem, integrated, gcnArchName),
        layout!(hipblasLtMatmulHeuristicResult_t: algo, workspaceSize),
        layout!(miopenConvAlgoPerf_t: fwd_algo),
    ];
    claims.concat()
}

#[test]
#[ignore = "needs the corpus and a C++ compiler"]
fn corpus_headers_have_our_signatures_constants_and_offsets() {
    assert_holds(&corpus(), &[], &common_claims());
}

#[test]
#[ignore = "needs rocm6, rocm7 and a C++ compiler"]
fn so_have_those_of_every_math_library_in_rocm_6_and_7() {
    let headers = [
        "hipfft/hipfft.h",
        "hiprand/hiprand.h",
        "hipsolver/hipsolver.h",
        "hipsparse/hipsparse.h",
    ];
    let claims = [common_claims(), claims(math_signatures(), MATH_CONSTANTS)].concat();
    for name in ["rocm6", "rocm7"] {
        assert_holds(&wide(name), &headers, &claims);
    }
}

#[test]
#[ignore = "needs rocm6 and a C++ compiler"]
fn so_has_that_of_rccl() {
    let claims = claims(rccl_signatures(), RCCL_CONSTANTS);
    assert_holds(&wide("rocm6"), &["rccl/rccl.h"], &claims);
}

#[test]
#[ignore = "needs the corpus and a C++ compiler"]
fn corpus_headers_refuse_a_wrong_signature() {
    let wrong = [
        "call<void*, int64_t>::suits(hipFree)",
        "call<int64_t*>::suits(hipGetDeviceCount)",
        "call<void*, void*, int32_t, int32_t>::suits(hipMemcpy)",
        "call<void*, void*, size_t, int64_t>::suits(hipMemcpy)",
    ];
    let output = compile(&corpus(), &[], &wrong.map(String::from));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(wrong.iter().all(|claim| errors.contains(claim)), "{errors}");
}

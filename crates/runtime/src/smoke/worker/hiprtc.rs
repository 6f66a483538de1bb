//! hiprtc: compiles a small kernel, as MIOpen and PyTorch do on first use.

use std::ffi::CString;
use std::io::{self, Write};
use std::ptr::null;

use super::api::*;
use super::device::text;
use super::reply::{Result, announce};
use crate::smoke::fault::Fault;
use crate::smoke::protocol::Verified;

const KERNEL: &str = r#"extern "C" __global__ void twice(float* x) { x[threadIdx.x] *= 2; }"#;
/// It is not included, because up to HIP 6 hiprtc's own definitions clash with it.
const REQUIRE_HEADER: &str = "#if !__has_include(<type_traits>)
#error 'type_traits' file not found
#endif
";

pub fn compile(target: &str, headers: bool) -> Result<Verified> {
    let include = if headers { REQUIRE_HEADER } else { "" };
    let [source, option] = [
        format!("{include}{KERNEL}"),
        format!("--offload-arch={target}"),
    ]
    .map(|text| CString::new(text).expect("the target came from a C string"));
    // SAFETY: the strings outlive the calls, and each buffer has the size that hiprtc asked for.
    let code = unsafe {
        let name = c"smoke.hip".as_ptr();
        let program =
            created(|new| hiprtcCreateProgram(new, source.as_ptr(), name, 0, null(), null()))?;
        let mut size = 0;
        if let Err(fault) = hiprtcCompileProgram(program, 1, &option.as_ptr()) {
            hiprtcGetProgramLogSize(program, &mut size)?;
            let mut log = vec![0_u8; size + 1];
            hiprtcGetProgramLog(program, log.as_mut_ptr().cast())?;
            let _ = writeln!(io::stdout(), "{}", text(&log));
            announce("hiprtcCompileProgram");
            return Err(fault);
        }
        hiprtcGetCodeSize(program, &mut size)?;
        let mut code = vec![0_u8; size];
        hiprtcGetCode(program, code.as_mut_ptr().cast())?;
        code
    };
    match code.starts_with(b"\x7fELF") || rocwheel_binary::device::bundle::is_bundle(&code) {
        true => Ok(Verified::default()),
        false => Err(Fault::Wrong("gave no code object".to_owned())),
    }
}

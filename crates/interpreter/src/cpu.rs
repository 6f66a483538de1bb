//! The host's vector instructions and floating-point mode.

#![allow(unsafe_code)]

/// Proof that this CPU has AVX2 and FMA.
#[derive(Clone, Copy)]
pub struct Simd(());

impl Simd {
    pub fn detect() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            return Some(Self(()));
        }
        None
    }

    /// Whatever is inlined into `work` is compiled for those instructions.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
        unsafe fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: only `detect` makes a `Simd`, and only if the CPU has these features.
        unsafe { enabled(work) }
    }
}

/// Compiles `work` twice, and runs the copy that suits the CPU.
#[inline(always)]
pub fn vectorised<R>(simd: Option<Simd>, work: impl FnOnce() -> R) -> R {
    match simd {
        Some(simd) => simd.run(work),
        None => work(),
    }
}

/// Holds this thread to IEEE arithmetic. The program that launches a kernel may have chosen
/// another rounding, or have loaded a library that flushes subnormals.
pub struct StandardFloats(u32);

impl StandardFloats {
    pub fn enter() -> Self {
        const DEFAULT_MXCSR: u32 = 0x1f80;
        Self(swap_control(DEFAULT_MXCSR))
    }
}

impl Drop for StandardFloats {
    fn drop(&mut self) {
        swap_control(self.0);
    }
}

#[cfg(target_arch = "x86_64")]
fn swap_control(new: u32) -> u32 {
    let mut old = 0;
    // SAFETY: both pointers are to live words. The mode is either the one that Rust assumes, or
    // the one that the caller came with.
    unsafe {
        std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &raw const new);
    }
    old
}

#[cfg(not(target_arch = "x86_64"))]
fn swap_control(new: u32) -> u32 {
    new
}

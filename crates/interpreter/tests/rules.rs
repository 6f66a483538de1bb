//! Kernels in assembly, for what C cannot say: modes, special values, bounds and stopping.

#![cfg(target_os = "linux")]

mod support;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rocwheel_interpreter::{Interpreter, Stop};
use support::{Gpu, llvm};

const SUBNORMALS: &str = ".amdhsa_float_denorm_mode_32 3";

/// Runs `body` with a buffer's address in s[4:5], and gives the buffer's words.
fn run_on(
    gpu: &mut Gpu,
    name: &str,
    directives: &str,
    body: &str,
    groups: u32,
    buffer: &[u8],
) -> Result<Vec<u32>, Stop> {
    let body = format!(
        "s_load_dwordx2 s[4:5], s[0:1], 0\n{}",
        body.replace(';', "\n")
    );
    let [(_, kernel)] = gpu.load(&llvm::assemble(name, directives, &body))[..] else {
        panic!()
    };
    let address = gpu.allocate(buffer);
    gpu.run(kernel, [groups, 1, 1], [1; 3], &[address])?;
    Ok(gpu.words(address))
}

fn run(body: &str, buffer: &[u8]) -> Result<Vec<u32>, Stop> {
    run_on(&mut Gpu::new("gfx1100"), "gfx1100", "", body, 1, buffer)
}

/// What `instruction` leaves in v3, given v1 and v2.
fn result(name: &str, directives: &str, instruction: &str, a: u32, b: u32) -> u32 {
    let body = format!(
        "v_mov_b32 v1, {a}; v_mov_b32 v2, {b}; {instruction}; global_store_dword v0, v3, s[4:5]"
    );
    run_on(&mut Gpu::new(name), name, directives, &body, 1, &[0; 4]).unwrap()[0]
}

#[test]
#[ignore = "needs LLVM 19"]
fn min_and_max_order_zeros_and_quieten_signalling_nans() {
    let (minus_zero, one, quiet, signalling) = (1 << 31, 1_f32.to_bits(), 0x7fc0_0001, 0x7f80_0001);
    let (min, max) = ("v_min_f32 v3, v1, v2", "v_max_f32 v3, v1, v2");
    for (a, b) in [(0, minus_zero), (minus_zero, 0)] {
        assert_eq!(result("gfx1100", "", min, a, b), minus_zero);
        assert_eq!(result("gfx1100", "", max, a, b), 0);
    }
    for instruction in [min, max] {
        assert_eq!(result("gfx1100", "", instruction, quiet, one), one);
        assert_eq!(result("gfx1100", "", instruction, one, signalling), quiet);
        assert_eq!(
            result(
                "gfx1100",
                ".amdhsa_ieee_mode 0",
                instruction,
                one,
                signalling
            ),
            one
        );
        assert_eq!(result("gfx1201", "", instruction, one, signalling), one);
    }
    assert_eq!(
        result("gfx1201", "", "v_minimum_f32 v3, v1, v2", one, quiet),
        quiet
    );
}

#[test]
#[ignore = "needs LLVM 19"]
fn the_denormal_mode_flushes_inputs_and_results_apart() {
    let (least_normal, half, two) = (1 << 23, 0.5_f32.to_bits(), 2_f32.to_bits());
    let product = "v_mul_f32 v3, v1, v2";
    for mode in 0..4 {
        let directive = format!(".amdhsa_float_denorm_mode_32 {mode}");
        assert_eq!(
            result("gfx900", &directive, product, least_normal / 2, two),
            least_normal * (mode & 1)
        );
        assert_eq!(
            result("gfx900", &directive, product, least_normal, half),
            least_normal / 2 * (mode >> 1)
        );
    }
    assert_eq!(
        result(
            "gfx1100",
            "",
            &format!("s_denorm_mode 15; {product}"),
            1,
            two
        ),
        2
    );
    assert_eq!(
        result(
            "gfx900",
            SUBNORMALS,
            &format!("s_setreg_imm32_b32 hwreg(1, 4, 2), 0; {product}"),
            1,
            two
        ),
        0
    );
    assert_eq!(result("gfx1100", "", "v_add_f16 v3, v1, v2", 1, 1), 2);
    assert_eq!(
        result(
            "gfx1100",
            ".amdhsa_float_denorm_mode_16_64 0",
            "v_add_f16 v3, v1, v2",
            1,
            1
        ),
        0
    );
    assert_eq!(result("gfx1100", "", "v_mov_b32 v3, v1", 1, 0), 1);
}

#[test]
#[ignore = "needs LLVM 19"]
fn a_store_is_checked_to_the_byte_and_a_load_to_the_page() {
    let fault = |body| match run(body, &[1, 2, 3, 4, 5, 6]) {
        Err(Stop::Fault(cause)) => cause,
        other => panic!("{body}: {other:?}"),
    };
    let copied = run(
        "global_load_b32 v1, v0, s[4:5] offset:4; global_store_b32 v0, v1, s[4:5]",
        &[1, 2, 3, 4, 5, 6],
    );
    assert_eq!(copied.unwrap()[0], 0xffff_0605);
    assert!(
        run(
            "global_load_b32 v1, v0, s[4:5] offset:4092; global_store_b16 v0, v1, s[4:5] offset:4",
            &[0; 6]
        )
        .is_ok()
    );
    assert_eq!(
        fault("global_store_b16 v0, v1, s[4:5] offset:5"),
        "it writes 0x200000005, outside any allocation, in `global_store_b16` at +0x8"
    );
    assert!(
        fault("global_load_b32 v1, v0, s[4:5] offset:4093").starts_with("it reads 0x200001000")
    );
    assert!(fault("global_load_u8 v1, v0, s[4:5] offset:-1").starts_with("it reads"));
    assert!(fault("global_atomic_add_u32 v0, v1, s[4:5] offset:4").starts_with("it writes"));
    assert!(fault("global_atomic_add_u32 v0, v1, s[4:5] offset:1").contains("not aligned"));
    assert!(fault("s_load_b32 s8, s[4:5], 0x1000").starts_with("it reads"));
    assert!(fault("s_setpc_b64 s[8:9]").starts_with("it jumps to 0x0"));
    assert!(fault("s_trap 2").starts_with("it traps"));
}

#[test]
#[ignore = "needs LLVM 19"]
fn with_ecc_a_load_into_half_a_register_clears_the_other() {
    let body = "v_mov_b32 v1, 7; global_load_short_d16_hi v1, v0, s[4:5]; global_store_dword v0, v1, s[4:5]";
    for (has_ecc, expected) in [(true, 0x1_0000), (false, 0x1_0007)] {
        let mut gpu = Gpu::new("gfx906");
        gpu.has_ecc = has_ecc;
        assert_eq!(
            run_on(&mut gpu, "gfx906", "", body, 1, &[1, 0, 0, 0]).unwrap(),
            [expected]
        );
    }
}

#[test]
#[ignore = "needs LLVM 19"]
fn corners_of_division_conversion_and_scalar_max() {
    let on_gfx11 = |body: &str, a: f32, b| result("gfx1100", "", body, a.to_bits(), b);
    let unflushed = on_gfx11("v_div_fmas_f32 v3, v1, v2, 0", 2.0, 1 << 22);
    assert_eq!(unflushed, 1 << 23);
    assert_eq!(on_gfx11("v_cvt_floor_i32_f32 v3, v1", -2.5, 0) as i32, -3);
    assert_eq!(on_gfx11("v_cvt_nearest_i32_f32 v3, v1", -2.5, 0) as i32, -2);
    assert_eq!(on_gfx11("s_max_u32 s8, 3, 3; v_mov_b32 v3, scc", 0.0, 0), 1);
    let cycles = "s_mov_b32 s8, -1; s_getreg_b32 s8, hwreg(29, 0, 20); v_mov_b32 v3, s8";
    assert!(on_gfx11(cycles, 0.0, 0) < 1 << 20);
}

#[test]
#[ignore = "needs LLVM 19"]
fn a_buffer_drops_the_words_beyond_its_end() {
    let body = "s_mov_b32 s6, 8; s_mov_b32 s7, 0x31004000; buffer_load_b128 v[4:7], off, s[4:7], 0; \
        v_add_nc_u32 v4, v4, v6; buffer_store_b64 v[4:5], off, s[4:7], 4";
    let buffer = [1_u32, 2, 3, 4].map(u32::to_le_bytes).concat();
    assert_eq!(run(body, &buffer).unwrap(), [1, 1, 3, 4]);
}

#[test]
#[ignore = "needs LLVM 19"]
fn what_is_not_known_is_named_but_only_if_it_is_reached() {
    let reason = |body| match run(body, &[0; 4]) {
        Err(Stop::Unsupported(reason)) => reason,
        other => panic!("{body}: {other:?}"),
    };
    assert_eq!(
        reason("v_cubeid_f32 v0, v0, v0, v0"),
        "unknown instruction `v_cubeid_f32` (d60c0000 04020100) at +0x8"
    );
    assert!(reason("s_round_mode 1").starts_with("rounding other than to nearest"));
    assert!(reason("scratch_store_b32 off, v0, off").starts_with("an access beyond the stack"));
    assert!(run("s_cbranch_execnz 2; v_cubeid_f32 v0, v0, v0, v0", &[0; 4]).is_ok());
}

#[test]
#[ignore = "needs LLVM 19"]
fn an_endless_kernel_is_stopped_by_the_time_limit_or_by_cancelling() {
    let mut gpu = Gpu::new("gfx1100");
    gpu.time_limit = Duration::from_millis(20);
    for (body, groups) in [
        ("s_branch -1", 1),
        ("s_sleep 1; s_barrier; s_branch -3", 1000),
        ("", u32::MAX),
    ] {
        assert_eq!(
            run_on(&mut gpu, "gfx1100", "", body, groups, &[0; 4]),
            Err(Stop::TimedOut)
        );
    }
    gpu.time_limit = Duration::MAX;
    gpu.cancel.store(true, Relaxed);
    assert_eq!(
        run_on(&mut gpu, "gfx1100", "", "s_branch -1", 9, &[0; 4]),
        Err(Stop::Cancelled)
    );
}

#[test]
#[ignore = "needs LLVM 19"]
fn a_group_can_wait_for_a_later_one_even_on_one_thread() {
    let body = "v_mov_b32 v1, 1; global_atomic_add_u32 v0, v1, s[4:5]; \
        wait: global_load_b32 v1, v0, s[4:5] glc; s_sleep 1; v_cmp_ne_u32 vcc, 5, v1; s_cbranch_vccnz wait";
    let mut gpu = Gpu::new("gfx1100");
    gpu.interpreter = Interpreter::with_threads(1);
    assert_eq!(
        run_on(
            &mut gpu,
            "gfx1100",
            "",
            &body.replace("vcc,", "vcc_lo,"),
            5,
            &[0; 4]
        )
        .unwrap(),
        [5]
    );
}

#[test]
#[ignore = "needs LLVM 19"]
fn atomics_hold_across_threads() {
    let mut gpu = Gpu::new("gfx1100");
    gpu.interpreter = Interpreter::with_threads(4);
    let body =
        "v_mov_b32 v1, s2; global_atomic_add_u32 v0, v1, s[4:5]; s_sendmsg sendmsg(MSG_INTERRUPT)";
    assert_eq!(
        run_on(&mut gpu, "gfx1100", "", body, 50_000, &[0; 4]).unwrap(),
        [(0..50_000).sum::<u32>()]
    );
    assert_eq!(gpu.interrupts.load(Relaxed), 50_000);
}

//! Whatever a kernel's bytes are, running it ends in a verdict, and never in a panic.

mod support;

use std::time::Duration;

use rocwheel_interpreter::{Generation, Stop, disassemble};
use support::Gpu;

const END: [u32; 2] = [0xbf81_0000, 0xbfb0_0000];

/// A descriptor, and then the code.
fn kernel(floats: u32, resources: u32, properties: u32, code: &[u32]) -> Vec<u8> {
    let descriptor = [
        1024, 64, 0, 0, 64, 0, 0, 0, 0, 0, 0, 0, floats, resources, properties, 0,
    ];
    descriptor
        .iter()
        .chain(code)
        .flat_map(|word| word.to_le_bytes())
        .collect()
}

#[test]
fn random_instructions_end_in_a_verdict() {
    let mut random = fastrand::Rng::with_seed(1);
    for generation in Generation::all() {
        let mut gpu = Gpu::new("gfx900");
        (gpu.generation, gpu.time_limit) = (generation, Duration::from_millis(1));
        let (address, mut ended) = (gpu.allocate(&[0; 128]), 0);
        for _ in 0..20_000 {
            // Sparse and dense words reach the first and last registers.
            let mut word = || match (random.u32(..), random.u32(..), random.u8(..3)) {
                (a, b, 0) => a & b,
                (a, b, 1) => a | b,
                (a, ..) => a,
            };
            let words = [word() | word() & 3 << 30, word(), word()];
            let lanes = if random.bool() { 32 } else { 64 };
            let Ok(instruction) = disassemble(generation, lanes, words) else {
                continue;
            };
            let code = [
                &words[..instruction.size / 4],
                &[END[usize::from(generation >= Generation::Gfx11)]],
            ]
            .concat();
            gpu.write(
                address,
                &kernel(
                    random.u32(..) & 0xaf_003f,
                    0,
                    u32::from(lanes == 32) << 10,
                    &code,
                ),
            );
            ended += u32::from(gpu.run(address, [70, 1, 1], [70, 1, 1], &[]).is_ok());
        }
        assert!(ended > 2000, "{generation}: {ended}");
    }
}

#[test]
fn an_impossible_launch_is_a_fault() {
    let mut gpu = Gpu::new("gfx900");
    let address = gpu.allocate(&kernel(0, 0, 0, &END));
    let mut fault = |kernel, group| match gpu.run(kernel, [1; 3], group, &[]) {
        Err(Stop::Fault(cause)) => cause,
        other => panic!("{other:?}"),
    };
    assert_eq!(
        fault(address, [0, 1, 1]),
        "its work-group has 0 items, not 1 to 1024"
    );
    assert_eq!(
        fault(address, [32, 32, 2]),
        "its work-group has 2048 items, not 1 to 1024"
    );
    assert_eq!(
        fault(8, [1; 3]),
        "its descriptor, at 0x8, is outside any allocation"
    );
    gpu.write(address, &u32::MAX.to_le_bytes());
    assert!(
        gpu.run(address, [1; 3], [1; 3], &[])
            .unwrap_err()
            .to_string()
            .contains("bytes of LDS")
    );
}

#[test]
fn code_that_replaces_other_code_is_decoded_afresh() {
    const TRAP: u32 = 0xbf92_0002;
    let mut gpu = Gpu::new("gfx900");
    let address = gpu.allocate(&kernel(0, 0, 0, &END));
    assert_eq!(gpu.run(address, [1; 3], [1; 3], &[]), Ok(()));
    gpu.write(address + 64, &TRAP.to_le_bytes());
    assert!(matches!(
        gpu.run(address, [1; 3], [1; 3], &[]),
        Err(Stop::Fault(_))
    ));
}

//! Clang compiles each case in `tests/kernels` for a GPU and for the host. On seeded random
//! inputs, the interpreter must give the host's bits, with vector instructions and without.

#![cfg(target_os = "linux")]

mod support;

use std::collections::HashMap;
use std::fs;

use rocwheel_interpreter::Interpreter;
use support::{Gpu, agreement, llvm};

const ITEMS: usize = 1024;
const SEEDS: u64 = 4;
const GROUP: u32 = 128;

/// A word whose top 16, 32 or 64 bits are often an edge case of a float or an integer.
fn input(random: &mut fastrand::Rng) -> u64 {
    let word = random.u64(..);
    let (exponent_bits, width) = [(5, 16), (8, 32), (11, 64)][random.usize(..3)];
    let (all, shift) = ((1 << exponent_bits) - 1, 63 - exponent_bits);
    let exponent = match random.u8(..8) {
        0 => random.u64(..3),
        1 => all - random.u64(..3),
        2..5 => all / 2 - 4 + random.u64(..12),
        _ => return word,
    };
    let fraction = match random.u8(..6) {
        0 => 0,
        1 => u64::MAX,
        2 => 1 << (64 - width),
        3 => word << (shift - 3),
        _ => word,
    };
    word & 1 << 63 | exponent << shift | fraction & ((1 << shift) - 1)
}

fn compare(source: &str, name: &str, lanes: usize) {
    let version = name[3..].replace('a', "9");
    let size = if lanes == 64 { "-mwavefrontsize64" } else { "" };
    let flags = format!(
        "-DVERSION={version} -DWAVE={lanes} {size} -w -munsafe-fp-atomics -mllvm -amdgpu-atomic-optimizer-strategy=DPP"
    );
    let object = llvm::compile(source, name, &flags);
    let mut wrong = agreement::check(
        name,
        lanes,
        llvm::disassemble(
            &object,
            if lanes == 64 {
                "llvm-objdump-19 --mattr=+wavefrontsize64"
            } else {
                "llvm-objdump-19"
            },
        ),
    );

    let folder = tempfile::tempdir().unwrap();
    for file in [source, "common.h"] {
        fs::copy(llvm::kernels().join(file), folder.path().join(file)).unwrap();
    }
    let host =
        "-x c++ -std=c++20 -w -fwrapv -ffp-contract=off -Xclang -ffloat16-excess-precision=none";
    llvm::run(
        folder.path(),
        &format!("clang++-19 {host} -DVERSION={version} -DWAVE={lanes} {source} -o host"),
    );

    let mut gpu = Gpu::new(name);
    let kernels: HashMap<_, _> = gpu.load(&object).into_iter().collect();
    for seed in 0..SEEDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let inputs: Vec<u64> = (0..3 * ITEMS).map(|_| input(&mut random)).collect();
        let bytes: Vec<u8> = inputs.iter().flat_map(|word| word.to_le_bytes()).collect();
        fs::write(folder.path().join("in"), &bytes).unwrap();
        let printed = llvm::run(folder.path(), folder.path().join("host").to_str().unwrap());
        let printed = String::from_utf8(printed).unwrap();
        assert_eq!(printed.lines().count(), kernels.len());

        gpu.interpreter = if seed % 2 == 0 {
            Interpreter::new()
        } else {
            Interpreter::with_threads(1).without_simd()
        };
        let arguments = [gpu.allocate(&bytes), gpu.allocate(&[0; 8 * ITEMS])];
        for (case, expected) in printed.lines().filter_map(|line| line.split_once(' ')) {
            if let Err(stop) = gpu.run(
                kernels[case],
                [ITEMS as u32, 1, 1],
                [GROUP, 1, 1],
                &arguments,
            ) {
                wrong.push(format!("{case}: {stop}"));
                continue;
            }
            let words = gpu.words(arguments[1]);
            let got = words
                .chunks(2)
                .map(|pair| format!("{:x}", u64::from(pair[1]) << 32 | u64::from(pair[0])));
            if let Some((item, (got, expected))) = got
                .zip(expected.split(' '))
                .enumerate()
                .find(|(_, (a, b))| a != b)
            {
                let inputs = [0, 1, 2].map(|at| inputs[at * ITEMS + item]);
                wrong.push(format!(
                    "{case}, seed {seed}, item {item}: {got}, not {expected}, from {inputs:x?}"
                ));
            }
        }
        assert!(wrong.is_empty(), "{name}:\n{}", wrong.join("\n"));
    }
}

macro_rules! tests {
    ($($module:ident $gpu:literal $lanes:literal: $($source:ident)*;)*) => {$(
        mod $module {$(
            #[test]
            #[ignore = "needs clang 19"]
            fn $source() {
                super::compare(concat!(stringify!($source), ".hip"), $gpu, $lanes);
            }
        )*}
    )*};
}

tests! {
    gfx900 "gfx900" 64: arithmetic cooperation rare;
    gfx906 "gfx906" 64: arithmetic cooperation;
    gfx908 "gfx908" 64: arithmetic cooperation matrices;
    gfx90a "gfx90a" 64: arithmetic cooperation matrices;
    gfx942 "gfx942" 64: arithmetic cooperation matrices rare;
    gfx1010 "gfx1010" 32: arithmetic cooperation;
    gfx1030 "gfx1030" 32: arithmetic cooperation rare;
    gfx1100 "gfx1100" 32: arithmetic cooperation matrices rare;
    gfx1151 "gfx1151" 32: arithmetic cooperation matrices;
    gfx1201 "gfx1201" 32: arithmetic cooperation matrices rare;
    rdna2_wave64 "gfx1030" 64: arithmetic cooperation;
    rdna3_wave64 "gfx1100" 64: arithmetic cooperation matrices;
}

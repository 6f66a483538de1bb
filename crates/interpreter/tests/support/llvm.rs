//! LLVM 19's tools.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Runs a command line, whose words have no spaces, in `folder`.
pub fn run(folder: &Path, line: &str) -> Vec<u8> {
    let mut words = line.split_whitespace();
    let output = Command::new(words.next().unwrap())
        .args(words)
        .current_dir(folder)
        .output();
    let output = output.unwrap_or_else(|error| panic!("{line}: {error}"));
    assert!(
        output.status.success(),
        "{line}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

pub fn kernels() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels")
}

/// The code object of a file in `tests/kernels`.
pub fn compile(source: &str, gpu: &str, flags: &str) -> Vec<u8> {
    let device = "-x hip --cuda-device-only --no-gpu-bundle-output -nogpuinc -nogpulib";
    let line = format!(
        "clang++-19 {device} -std=c++20 -O2 -fwrapv -ffp-contract=off --offload-arch={gpu} {flags} {source} -o -"
    );
    run(&kernels(), &line)
}

/// The code object of a kernel `k`, whose arguments' address is in s[0:1] and group in s2.
pub fn assemble(gpu: &str, directives: &str, body: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let source = format!(
        ".text\n.globl k\n.p2align 8\n.type k,@function\nk:\n{body}\ns_endpgm\n.rodata\n.p2align 6\n\
         .amdhsa_kernel k\n.amdhsa_next_free_vgpr 64\n.amdhsa_next_free_sgpr 64\n\
         .amdhsa_user_sgpr_kernarg_segment_ptr 1\n{directives}\n.end_amdhsa_kernel\n"
    );
    fs::write(folder.path().join("k.s"), source).unwrap();
    run(
        folder.path(),
        &format!("llvm-mc-19 -triple=amdgcn-amd-amdhsa -mcpu={gpu} -filetype=obj k.s -o k.o"),
    );
    run(folder.path(), "ld.lld-19 -shared k.o -o -")
}

/// The words and the text of each instruction in a code object.
pub fn disassemble(object: &[u8], objdump: &str) -> Vec<(Vec<u32>, String)> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("code"), object).unwrap();
    let listing = String::from_utf8(run(folder.path(), &format!("{objdump} -d code"))).unwrap();
    let lines = listing.lines().filter_map(|line| {
        let (text, comment) = line.split_once("// ")?;
        let words = comment
            .split_once(": ")?
            .1
            .split(' ')
            .map_while(|word| u32::from_str_radix(word, 16).ok());
        Some((words.collect(), text.trim().to_owned()))
    });
    lines.collect()
}

/// Disassembles separate instructions. Each is padded, so that a wrong size cannot spread.
pub fn disassemble_each(
    objdump: &str,
    gpu: &str,
    instructions: impl IntoIterator<Item = Vec<u32>>,
) -> Vec<(Vec<u32>, String)> {
    const PADDING: u32 = 0xbf80_0007;
    let folder = tempfile::tempdir().unwrap();
    let slots = instructions
        .into_iter()
        .flat_map(|words| words.into_iter().chain([PADDING]));
    fs::write(
        folder.path().join("code"),
        slots.flat_map(u32::to_le_bytes).collect::<Vec<_>>(),
    )
    .unwrap();
    fs::write(folder.path().join("code.s"), ".incbin \"code\"\n").unwrap();
    let object = run(
        folder.path(),
        &format!("llvm-mc-19 -triple=amdgcn-amd-amdhsa -mcpu={gpu} -filetype=obj code.s -o -"),
    );
    disassemble(&object, objdump)
}

//! Every instruction in the wide corpus's rocBLAS, hipBLASLt and ggml is known, and is decoded as
//! llvm-objdump decodes it.

#![cfg(target_os = "linux")]

mod support;

use std::path::{Path, PathBuf};
use std::{env, fs};

use goblin::elf::Elf;
use rocwheel_base::read::ReadAt;
use rocwheel_binary::device::bundle;
use rocwheel_interpreter::{Generation, disassemble};
use rustc_hash::FxHashSet;
use support::{agreement, generation, llvm};
use walkdir::WalkDir;

const LIBRARIES: [&str; 3] = ["librocblas.so", "libhipblaslt.so", "libggml-hip.so"];

const LEFT_UNKNOWN: [&str; 12] = [
    // gfx11 halts a wave with these in case `s_trap` has returned, which here it never does.
    "MSG_RTN_GET_DOORBELL",
    "s_sethalt",
    // No test that has an oracle launches these.
    "ds_gws_",
    "global_load_tr_",
    "v_cvt_sr_",
    "v_cvt_pk_u8_f32",
    "_xf32",
    "v_mfma_f64_4x4x4",
    "8_fp8",
    "8_bf8",
    "s_atomic_",
    "`s_store_",
];

fn section<'a>(file: &'a [u8], name: &str) -> &'a [u8] {
    let elf = Elf::parse(file).unwrap();
    let header = elf
        .section_headers
        .iter()
        .find(|header| &elf.shdr_strtab[header.sh_name] == name);
    header
        .and_then(|header| header.file_range())
        .map_or(&[], |range| &file[range])
}

/// Calls `visit` with each of a file's code objects for `gpu`.
fn code_objects(path: &Path, gpu: &str, mut visit: impl FnMut(&[u8])) {
    let name = path.file_name().unwrap().to_string_lossy();
    let is_library = LIBRARIES.iter().any(|library| name.starts_with(library));
    let is_kernels = name.contains(gpu) && (name.ends_with(".co") || name.ends_with(".hsaco"));
    if !is_library && !is_kernels {
        return;
    }
    let file = fs::read(path).unwrap();
    let bundles = if is_library {
        section(&file, ".hip_fatbin")
    } else {
        &file
    };
    if is_kernels && !bundle::is_bundle(bundles) {
        return visit(&file);
    }
    let each = |_, bundle: &bundle::Bundle| {
        for entry in bundle.entries.iter().filter(|entry| entry.id.contains(gpu)) {
            let payload = bundle.payload(entry)?;
            visit(&payload.bytes(0, payload.size(), "code")?);
        }
        Ok(())
    };
    bundle::for_each(&bundles, each).unwrap();
}

fn check(gpu: &str, lanes: usize) {
    let usual = || env::home_dir().unwrap().join(".cache/rocm-wide");
    let wide = env::var_os("ROCM_WIDE").map_or_else(usual, PathBuf::from);
    let files = ["rocm6", "rocm7", "clients"]
        .into_iter()
        .flat_map(|tree| WalkDir::new(wide.join(tree).join("usr/lib")));
    let (generation, mut total, mut distinct) =
        (generation(gpu), 0_u64, FxHashSet::<Vec<u32>>::default());
    for file in files
        .map(Result::unwrap)
        .filter(|file| file.file_type().is_file())
    {
        code_objects(file.path(), gpu, |object| {
            let code: Vec<_> = section(object, ".text")
                .as_chunks()
                .0
                .iter()
                .map(|&word| u32::from_le_bytes(word))
                .collect();
            let mut rest = &code[..];
            while !rest.is_empty() {
                let size = (1..=rest.len().min(3))
                    .find(|&size| distinct.contains(&rest[..size]))
                    .unwrap_or_else(|| {
                        let size = match disassemble(
                            generation,
                            lanes,
                            [0, 1, 2].map(|at| *rest.get(at).unwrap_or(&0)),
                        ) {
                            Ok(instruction) => instruction.size / 4,
                            Err(name) => name
                                .split(' ')
                                .filter(|word| !word.starts_with('`'))
                                .count(),
                        };
                        distinct.insert(rest[..size.min(rest.len())].to_vec());
                        size.min(rest.len())
                    });
                (rest, total) = (&rest[size..], total + 1);
            }
        });
    }
    println!("{gpu}: {total} instructions, {} distinct", distinct.len());
    // LLVM 19 cannot show all that a later one emits, so this takes the one that built ROCm 7.
    let lib = wide.join("rocm7/usr/lib").display().to_string();
    let llvm = WalkDir::new(&lib)
        .max_depth(3)
        .into_iter()
        .flatten()
        .find(|file| file.file_name() == "llvm-objdump");
    let loader = format!(
        "{lib}/x86_64-linux-gnu/ld-linux-x86-64.so.2 --library-path {lib}/x86_64-linux-gnu"
    );
    let has_halves = generation >= Generation::Gfx11;
    let features = if has_halves {
        "--mattr=+real-true16"
    } else {
        ""
    };
    let objdump = format!("{loader} {} {features}", llvm.unwrap().path().display());
    let mut wrong = agreement::check(gpu, lanes, llvm::disassemble_each(&objdump, gpu, distinct));
    wrong.retain(|line| {
        !LEFT_UNKNOWN
            .iter()
            .any(|text| line.contains(text) && line.contains(": unknown"))
    });
    assert!(wrong.is_empty(), "{gpu}:\n{}", wrong.join("\n"));
}

macro_rules! tests {
    ($($gpu:ident $lanes:literal),*) => {$(
        #[test]
        #[ignore = "needs LLVM 19 and the wide corpus"]
        fn $gpu() {
            check(stringify!($gpu), $lanes);
        }
    )*};
}

tests!(gfx900 64, gfx906 64, gfx908 64, gfx90a 64, gfx942 64, gfx1010 32, gfx1030 32, gfx1100 32, gfx1151 32, gfx1201 32);

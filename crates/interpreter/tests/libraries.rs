//! Every instruction in the wide corpus's rocBLAS, hipBLASLt and ggml is known, and is decoded as
//! llvm-objdump decodes it.

#![cfg(target_os = "linux")]

mod support;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use goblin::elf::Elf;
use rocwheel_base::read::ReadAt;
use rocwheel_binary::device::bundle;
use rocwheel_interpreter::disassemble;
use support::{agreement, generation, llvm};
use walkdir::WalkDir;

const LIBRARIES: [&str; 3] = ["librocblas.so", "libhipblaslt.so", "libggml-hip.so"];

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
        (generation(gpu), 0_u64, HashSet::<Vec<u32>>::new());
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
    let wrong = agreement::check(gpu, lanes, llvm::disassemble_each(gpu, distinct));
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

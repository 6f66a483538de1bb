//! The gfx11 decoder against LLVM's disassembler: same length, mnemonic and operands.

#![cfg(target_os = "linux")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use rocwheel_simulator::gfx11::decode;

/// Each instruction gets a slot this long, so that a disagreement cannot spread to the next.
const SLOT: usize = 16;
const S_NOP: [u8; 4] = 0xbf80_0000_u32.to_le_bytes();
/// Their operands mean nothing to the interpreter.
const HINTS: &str = "s_nop s_sleep s_clause s_delay_alu s_setprio s_sendmsg s_trap s_endpgm \
    s_set_inst_prefetch_distance s_waitcnt s_waitcnt_depctr s_waitcnt_vscnt s_waitcnt_vmcnt \
    s_waitcnt_lgkmcnt";

fn run(command: &mut Command) -> String {
    let output = (command.output()).unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The text and size that llvm-objdump gives each instruction.
fn disassemble(instructions: &[Vec<u8>]) -> Vec<(String, usize)> {
    let folder = tempfile::tempdir().unwrap();
    let slots = instructions.iter().flat_map(|bytes| {
        let padding = S_NOP.iter().cycle();
        bytes.iter().chain(padding).take(SLOT).copied()
    });
    fs::write(folder.path().join("code"), slots.collect::<Vec<_>>()).unwrap();
    fs::write(folder.path().join("code.s"), ".incbin \"code\"\n").unwrap();
    let assemble = "-triple=amdgcn-amd-amdhsa -mcpu=gfx1100 -filetype=obj code.s -o code.o";
    run(Command::new("llvm-mc-19")
        .args(assemble.split(' '))
        .current_dir(&folder));
    let listing = run(Command::new("llvm-objdump-19")
        .args(["-dz", "--mattr=+real-true16", "code.o"])
        .current_dir(&folder));
    let mut found = vec![Default::default(); instructions.len()];
    for (text, comment) in listing.lines().filter_map(|line| line.split_once("// ")) {
        let (address, words) = comment.split_once(": ").unwrap();
        let address = usize::from_str_radix(address, 16).unwrap();
        if address % SLOT == 0 {
            let words = words
                .split(' ')
                .take_while(|word| word.len() == 8 && !word.starts_with('<'));
            found[address / SLOT] = (text.trim().to_owned(), 4 * words.count());
        }
    }
    found
}

/// The mnemonic and operands, without differences that are only spelling.
fn tokens(text: &str) -> Vec<String> {
    let spelled = |token: &str| {
        let number = (token.parse::<i64>().ok())
            .or_else(|| {
                i64::from_str_radix(&token.replacen("0x", "", 1), 16)
                    .ok()
                    .filter(|_| token.contains("0x"))
            })
            .or_else(|| Some(token.parse::<f32>().ok()?.to_bits().into()));
        match (number, token.strip_prefix("offset:0x")) {
            (Some(number), _) => (number as u32).to_string(),
            (_, Some(hex)) => format!("offset:{}", u32::from_str_radix(hex, 16).unwrap()),
            _ => token
                .replace("_e32", "")
                .replace("_e64", "")
                .replace(".l", ""),
        }
    };
    let mut tokens: Vec<_> = (text.split([' ', ',']))
        .filter(|token| !["", "glc", "slc", "dlc"].contains(token))
        .map(spelled)
        .collect();
    if HINTS.split(' ').any(|hint| hint == tokens[0]) {
        tokens.truncate(1);
    }
    tokens
}

fn assert_none(problems: BTreeMap<String, String>) {
    let examples: Vec<_> = problems.into_values().collect();
    assert!(examples.is_empty(), "\n{}", examples.join("\n"));
}

#[test]
#[ignore = "needs LLVM 19"]
fn every_opcode_in_the_table_has_llvms_name_and_length() {
    // Every value of the bits that can hold an opcode, with operands that most instructions allow.
    let mut instructions = BTreeSet::new();
    for opcode in (0..1 << 16)
        .map(|bits| bits << 16)
        .chain((0..256).flat_map(|op| [0xbe80_0000 | op << 8, 0x7e00_0100 | op << 9]))
    {
        for (low, second) in [(0, 0), (0x7e, 0), (0, 0x7c_0000), (0x4000, 0x1c02_0100)] {
            let bytes = [opcode | low, second, 7].map(u32::to_le_bytes).concat();
            if let Ok(instruction) = decode(&bytes) {
                instructions.insert(bytes[..instruction.size as usize].to_vec());
            }
        }
    }
    let instructions = Vec::from_iter(instructions);
    let (mut confirmed, mut problems) = (BTreeSet::new(), BTreeMap::new());
    for (bytes, (theirs, size)) in instructions.iter().zip(disassemble(&instructions)) {
        let ours = decode(bytes).unwrap().to_string();
        let name = tokens(&ours).remove(0);
        if theirs.starts_with(".long") {
            problems
                .entry(name)
                .or_insert(format!("LLVM has no {ours}"));
        } else {
            assert_eq!((&name, bytes.len()), (&tokens(&theirs)[0], size), "{ours}");
            confirmed.insert(name);
        }
    }
    problems.retain(|name, _| !confirmed.contains(name));
    assert_none(problems);
    assert!(confirmed.len() > 400, "{}", confirmed.len());
}

mod corpus {
    use std::collections::HashSet;
    use std::env;
    use std::path::{Path, PathBuf};

    use goblin::elf::Elf;
    use rocwheel_binary::device::bundle;
    use rocwheel_simulator::{Device, loader};

    use super::*;

    /// The databases' files for the number formats that the smoke test multiplies.
    const FORMATS: [&str; 4] = ["SS", "DD", "HH_HPA", "BB_HPA"];

    fn libraries() -> PathBuf {
        let default = || env::home_dir().unwrap().join(".cache/rocm-corpus");
        let corpus = env::var_os("ROCM_CORPUS").map_or_else(default, PathBuf::from);
        corpus.join("prefix/lib")
    }

    fn files_in(folder: &Path) -> Vec<PathBuf> {
        let paths = fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        paths
            .flat_map(|path| {
                if path.is_dir() {
                    files_in(&path)
                } else {
                    vec![path]
                }
            })
            .collect()
    }

    fn section<'a>(file: &'a [u8], name: &str) -> &'a [u8] {
        let elf = Elf::parse(file).unwrap();
        let mut headers = elf.section_headers.iter();
        let header = headers.find(|header| &elf.shdr_strtab[header.sh_name] == name);
        &file[header.unwrap().file_range().unwrap()]
    }

    fn function<'a>(file: &'a [u8], name: &str) -> Option<&'a [u8]> {
        let elf = Elf::parse(file).unwrap();
        let mut functions = elf.dynsyms.iter().filter(|symbol| symbol.is_function());
        let symbol = functions.find(|symbol| elf.dynstrtab[symbol.st_name].contains(name))?;
        let text = &elf.section_headers[symbol.st_shndx];
        let start = text.sh_offset + symbol.st_value - text.sh_addr;
        Some(&file[start as usize..][..symbol.st_size as usize])
    }

    #[derive(Default)]
    struct Census {
        total: u64,
        distinct: HashSet<Vec<u8>>,
        problems: BTreeMap<String, String>,
    }

    impl Census {
        fn add(&mut self, mut code: &[u8], origin: &Path) {
            while !code.is_empty() {
                let mut known = [4, 8, 12].into_iter().filter(|&size| size <= code.len());
                let size = known.find(|&size| self.distinct.contains(&code[..size]));
                let size = match size.map_or_else(|| decode(code).map(|i| i.size as usize), Ok) {
                    Ok(size) => size,
                    Err(name) => {
                        let problem = format!("{name} in {} is unknown", origin.display());
                        self.problems.insert(name, problem);
                        return;
                    }
                };
                if !self.distinct.contains(&code[..size]) {
                    self.distinct.insert(code[..size].to_vec());
                }
                self.total += 1;
                code = &code[size..];
            }
        }
    }

    /// Covers every kernel that rocBLAS or hipBLASLt could pick for the smoke test's formats.
    #[test]
    #[ignore = "needs LLVM 19 and the corpus"]
    fn every_instruction_of_the_real_kernels_agrees() {
        let mut census = Census::default();
        let (files, rocblas) = (files_in(&libraries()), libraries().join("librocblas.so"));
        let rocblas_bytes = fs::read(&rocblas).unwrap();
        for gpu in ["gfx1100", "gfx1101", "gfx1102"] {
            let device = Device::new(gpu).unwrap();
            for format in FORMATS {
                let is_wanted = |name: &str| {
                    name.contains(&format!("Type_{format}_Contraction"))
                        && [".co", ".hsaco"]
                            .iter()
                            .any(|end| name.ends_with(&format!("{gpu}{end}")))
                };
                let wanted = files
                    .iter()
                    .filter(|path| is_wanted(path.to_str().unwrap()));
                let before = census.total;
                for path in wanted {
                    let file = loader::unbundle(&fs::read(path).unwrap(), &device).unwrap();
                    census.add(section(&file, ".text"), path);
                }
                assert!(census.total > before, "no {format} kernels for {gpu}");
            }
            let before = census.total;
            let fat_binary = section(&rocblas_bytes, ".hip_fatbin");
            bundle::for_each(&fat_binary, |offset, _| {
                let file = loader::unbundle(&&fat_binary[offset as usize..], &device).unwrap();
                if let Some(code) = function(&file, "rocblas_saxpy_2_kernel") {
                    census.add(code, &rocblas);
                }
                Ok(())
            })
            .unwrap();
            assert!(census.total > before, "no saxpy for {gpu}");
        }
        let instructions = Vec::from_iter(census.distinct);
        println!(
            "{} instructions, {} distinct",
            census.total,
            instructions.len()
        );
        for (bytes, (theirs, size)) in instructions.iter().zip(disassemble(&instructions)) {
            let ours = decode(bytes).unwrap();
            if (tokens(&ours.to_string()), bytes.len()) != (tokens(&theirs), size) {
                let problem = format!("`{ours}` is `{theirs}` to LLVM");
                census.problems.insert(ours.name.to_owned(), problem);
            }
        }
        assert_none(census.problems);
    }
}

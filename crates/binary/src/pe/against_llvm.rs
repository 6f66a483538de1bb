//! Holds the reader against llvm-readobj, on every PE file of a real Windows Python.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use rocwheel_base::error::At;
use walkdir::WalkDir;

use super::{Export, Module, Symbol};

/// One line for each import and each exported ordinal, and one for each exported name.
type Tables = (Vec<String>, BTreeSet<String>);

fn ours(module: &Module) -> Tables {
    let mut lines = Vec::new();
    for needed in &module.dependencies {
        let kind = if needed.is_delayed {
            "DelayImport"
        } else {
            "Import"
        };
        let symbols = needed.symbols.iter();
        lines.extend(symbols.map(|symbol| format!("{kind} {} {symbol}", needed.dll)));
    }
    for (ordinal, export) in &module.exports.by_ordinal {
        lines.push(match export {
            Export::Own => format!("Export {ordinal}"),
            Export::Forwarded { dll, symbol } => {
                let symbol = symbol.to_string().replace("ordinal ", "#");
                format!("Export {ordinal} {}.{symbol}", dll.trim_end_matches(".dll"))
            }
        });
    }
    let names = module.exports.ordinals.iter();
    (
        lines,
        names.map(|(name, n)| format!("{n} {name}")).collect(),
    )
}

fn llvms(file: &Path) -> Tables {
    let mut command = Command::new("llvm-readobj-19");
    let output = command.args(["--coff-imports", "--coff-exports"]).arg(file);
    let output = String::from_utf8(output.output().unwrap().stdout).unwrap();
    let (mut lines, mut names) = Tables::default();
    let (mut kind, mut dll, mut ordinal) = ("", "", "");
    for line in output.lines() {
        kind = (line
            .strip_suffix(" {")
            .filter(|word| !word.starts_with(' ')))
        .unwrap_or(kind);
        match (kind, line.trim_start().split_once(": ")) {
            ("Export", Some(("Ordinal", number))) => ordinal = number,
            ("Export", Some(("Name", "") | ("RVA", "0x0"))) => {}
            ("Export", Some(("Name", name))) => _ = names.insert(format!("{ordinal} {name}")),
            ("Export", Some(("RVA", _))) => lines.push(format!("Export {ordinal}")),
            ("Export", Some(("ForwardedTo", target))) => {
                lines.push(format!("Export {ordinal} {}", target.replace(".dll.", ".")));
            }
            (_, Some(("Name", name))) => dll = name,
            (_, Some(("Symbol", symbol))) => {
                let symbol = match symbol.trim_end_matches(')').rsplit_once(" (").unwrap() {
                    ("", number) => Symbol::Ordinal(number.parse().unwrap()),
                    (name, _) => Symbol::Name(name.into()),
                };
                lines.push(format!("{kind} {dll} {symbol}"));
            }
            _ => {}
        }
    }
    (lines, names)
}

#[test]
#[ignore = "needs the Python that scripts/make-windows installs"]
fn imports_and_exports_agree() {
    let python = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../build/windows/python");
    let (mut files, mut all) = (0, Vec::new());
    for entry in WalkDir::new(python) {
        let file = entry.unwrap().into_path();
        if file
            .extension()
            .is_some_and(|e| e == "dll" || e == "pyd" || e == "exe")
        {
            let module = Module::of(&std::fs::read(&file).unwrap()).at(&file);
            let ours = ours(&module.unwrap().unwrap());
            assert_eq!(ours, llvms(&file), "{}", file.display());
            all.extend(ours.0);
            files += 1;
        }
    }
    let count = |part: &str| all.iter().filter(|line| line.contains(part)).count();
    let (delayed, by_ordinal) = (count("DelayImport "), count(" ordinal "));
    let forwarded = all
        .iter()
        .filter(|l| l.starts_with("Export") && l.contains('.'))
        .count();
    println!(
        "{files} files, {} entries: {delayed} delayed, {by_ordinal} by ordinal, {forwarded} forwarded",
        all.len()
    );
    assert!(files > 100 && delayed > 0 && by_ordinal > 0 && forwarded > 0);
}

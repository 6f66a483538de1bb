//! Holds the decoder against llvm-objdump: the same size, mnemonic, operands and modifiers.
//!
//! LLVM's text is rewritten into the spelling of `disassemble`. Cache bits and DPP's controls are
//! not compared.

use std::collections::{BTreeMap, HashMap, HashSet};

use rocwheel_interpreter::disassemble;

/// One line for each mnemonic that is unknown, or on which the two disagree.
pub fn check(
    gpu: &str,
    lanes: usize,
    listing: impl IntoIterator<Item = (Vec<u32>, String)>,
) -> Vec<String> {
    let (generation, mut seen, mut wrong) =
        (super::generation(gpu), HashSet::new(), BTreeMap::new());
    for (words, text) in listing {
        let mnemonic = text.split(' ').next().unwrap();
        // Kernels are padded with these.
        if ["s_code_end", "v_illegal"].contains(&mnemonic)
            || words == [0]
            || !seen.insert(words.clone())
        {
            continue;
        }
        let padded = std::array::from_fn(|index| words.get(index).copied().unwrap_or(0));
        let complaint = match disassemble(generation, lanes, padded) {
            Err(name) => format!("unknown {name}"),
            Ok(ours) => {
                let name = ["_e32", "_e64", "_sdwa", "_dpp"]
                    .iter()
                    .fold(mnemonic.to_owned(), |name, form| name.replace(form, ""));
                let is_same = ours.name == name && ours.size == 4 * words.len();
                if is_same
                    && ours
                        .operands
                        .as_ref()
                        .is_none_or(|operands| agree(operands, &text))
                {
                    continue;
                }
                format!("{} {:?}, of {} bytes", ours.name, ours.operands, ours.size)
            }
        };
        wrong
            .entry(mnemonic.to_owned())
            .or_insert(format!("`{text}`: {complaint}"));
    }
    assert!(!seen.is_empty());
    wrong.into_values().collect()
}

fn agree(ours: &[String], text: &str) -> bool {
    let mut theirs: Vec<Vec<String>> = match text.split_once(" :: ") {
        Some((first, second)) => vec![respell(first, false), respell(second, false)],
        None if text.starts_with("v_pk_") => vec![respell(text, false), respell(text, true)],
        None => vec![respell(text, false)],
    };
    // LLVM leaves out a source that is the destination, VCC, or a zero, where the encoding does.
    let may_be_implicit = |operand: &str, all: &[String]| {
        let register = |text: &str| text.split('.').next().map(str::to_owned);
        register(operand) == register(&all[0])
            || operand.starts_with("s106*")
            || operand.starts_with("s126*")
            || operand == "0x0"
    };
    // Before gfx11, the value to compare with comes first.
    if text.contains("_cmpst_") {
        let at = theirs[0]
            .iter()
            .rposition(|operand| !operand.starts_with("offset"))
            .unwrap();
        theirs[0].swap(at - 1, at);
    }
    ours.split(|operand| operand == "::")
        .zip(theirs)
        .all(|(ours, theirs)| {
            let mut theirs = theirs.iter().peekable();
            let is_matched = |operand: &String| {
                theirs.next_if(|their| is_same(operand, their)).is_some()
                    || may_be_implicit(operand, ours)
            };
            ours.iter().all(is_matched) && theirs.all(|rest| rest == "0")
        })
}

fn is_same(ours: &str, theirs: &str) -> bool {
    if let Some(hex) = ours.strip_prefix("0x") {
        let (digits, suffixes) = hex.split_at(hex.find('.').unwrap_or(hex.len()));
        let value = u64::from_str_radix(digits, 16).unwrap();
        return theirs
            .strip_suffix(suffixes)
            .is_some_and(|number| spells(number, value));
    }
    // LLVM 19 shows the upper half of v1 as v129 in some instructions.
    let upper = ours
        .strip_prefix('v')
        .and_then(|rest| rest.split_once("*1.h"));
    ours == theirs
        || upper.is_some_and(|(number, rest)| {
            theirs == format!("v{}*1{rest}", number.parse::<u32>().unwrap() + 128)
        })
}

/// Whether a number that LLVM shows stands for these bits, at some width.
fn spells(number: &str, bits: u64) -> bool {
    let hex = number
        .contains("0x")
        .then(|| i64::from_str_radix(&number.replace("0x", ""), 16).ok());
    if let Some(integer) = hex.flatten().or(number.parse().ok()) {
        let word = integer as u64;
        return [
            word,
            word & 0xffff,
            word & 0xffff_ffff,
            word << 32,
            integer as i32 as u64,
            (integer as i16 as u32).into(),
        ]
        .contains(&bits);
    }
    number.parse::<f64>().is_ok_and(|float| {
        let single = (float as f32).to_bits();
        let half = single >> 16 & 0x8000 | ((single & 0x7fff_ffff) + 0x1000 - (112 << 23)) >> 13;
        [float.to_bits(), single.into(), half.into()].contains(&bits)
    })
}

/// The operands of an instruction, or of the `upper` half of a packed one.
fn respell(text: &str, upper: bool) -> Vec<String> {
    let mut words = text.split(' ').map(|word| word.trim_end_matches(','));
    let name = words.next().unwrap();
    let is_operand =
        |word: &&str| !word.contains(':') || word.contains('[') && !word.contains(":[");
    let (operands, modifiers): (Vec<_>, Vec<_>) = words.partition(is_operand);
    let values: HashMap<_, _> = modifiers
        .iter()
        .filter_map(|word| word.split_once(':'))
        .collect();
    let bit = |key: &str, index: usize| {
        values
            .get(key)
            .and_then(|list| list.as_bytes().get(1 + 2 * index))
            .map(|&digit| digit == b'1')
    };
    let (is_packed, is_mixed) = (name.starts_with("v_pk_"), name.contains("_mix"));
    let takes_halves = !["lane", "wmma", "_iu", "cvt_f32_fp8", "cvt_f32_bf8"]
        .iter()
        .any(|word| name.contains(word));
    let ignored = [
        "off",
        "offen",
        "null",
        "glc",
        "slc",
        "dlc",
        "sc0",
        "sc1",
        "nt",
        "row_mirror",
        "row_half_mirror",
    ];
    let count = operands.iter().filter(|word| **word != "clamp").count();
    let first_source = 1 + usize::from(
        ["_co_", "div_scale", "mad_u64", "mad_i64"]
            .iter()
            .any(|word| name.contains(word)),
    );
    let first_source = if name.starts_with("v_cmpx") && count == 2 {
        0
    } else {
        first_source
    };
    let mut spelled = Vec::new();
    for (index, &word) in operands.iter().enumerate() {
        if word == "null" && index >= first_source {
            spelled.push("0".to_owned());
        }
        if ignored.contains(&word)
            || word == "clamp" && !["f16", "f32", "f64"].iter().any(|of| name.contains(of))
        {
            continue;
        }
        if index >= count {
            spelled.push(word.to_owned());
            continue;
        }
        let source = index.checked_sub(first_source);
        let is_high = match source {
            None if is_packed => upper,
            None => {
                name.contains("mixhi")
                    || !is_mixed
                        && bit(
                            "op_sel",
                            values.get("op_sel").map_or(0, |list| list.len() / 2 - 1),
                        ) == Some(true)
            }
            Some(source) if name == "v_pk_mov_b32" => bit("op_sel", source) == Some(true),
            Some(source) if upper => bit("op_sel_hi", source) != Some(false),
            Some(source) => bit("op_sel", source) == Some(true),
        };
        if name == "v_pk_mov_b32" && source.is_some_and(|source| source != usize::from(upper)) {
            continue;
        }
        let is_negated = word.starts_with("neg(")
            || word.starts_with('-') && word[1..].starts_with(|c: char| !c.is_ascii_digit());
        let bare = word[usize::from(is_negated && word.starts_with('-'))..]
            .replace("neg(", "")
            .replace("sext(", "")
            .replace("lit(", "")
            .replace(['|', ')'], "");
        let mut operand = register(
            bare.trim_end_matches(".l").trim_end_matches(".h"),
            (is_packed && name.ends_with("32")).then_some(is_high),
        );
        let selection =
            values.get(&*source.map_or("dst_sel".to_owned(), |source| format!("src{source}_sel")));
        operand += &match selection.map(|choice| choice.split_at(4)) {
            Some(("BYTE", number)) => number.replace('_', ".b"),
            Some(("WORD", "_1")) => ".h".to_owned(),
            _ if bare.ends_with(".h")
                || is_high && takes_halves && !(is_packed && name.ends_with("32")) =>
            {
                ".h".to_owned()
            }
            _ => String::new(),
        };
        if name.starts_with("v_cvt_f32_")
            && name.contains("8_e")
            && source == Some(0)
            && selection.is_none()
        {
            let [twos, ones] = [0, 1].map(|index| u8::from(bit("op_sel", index) == Some(true)));
            let byte = values
                .get("byte_sel")
                .map_or(2 * twos + ones, |byte| byte.parse().unwrap());
            operand += &format!(".b{byte}");
        }
        let has = |key| source.and_then(|source| bit(key, source)) == Some(true);
        let suffixes = [
            (".f16", is_mixed && has("op_sel_hi")),
            (".sext", word.contains("sext(")),
            (".abs", word.contains('|')),
            (
                ".neg",
                is_negated || takes_halves && has(if upper { "neg_hi" } else { "neg_lo" }),
            ),
        ];
        operand.extend(
            suffixes
                .into_iter()
                .filter_map(|(suffix, is_there)| is_there.then_some(suffix)),
        );
        spelled.push(operand);
    }
    spelled.extend(modifiers.iter().filter_map(|word| modifier(name, word)));
    spelled
}

fn modifier(name: &str, word: &str) -> Option<String> {
    let (key, value) = word.split_once(':')?;
    match key {
        "offset" if name.starts_with("s_") => Some(value.to_owned()),
        "offset" if name != "ds_swizzle_b32" => Some(word.to_owned()),
        "mul" | "div" => Some(word.to_owned()),
        "offset0" | "offset1" => {
            let unit = if name.ends_with("b64") { 8 } else { 4 }
                * if name.contains("64_b") { 64 } else { 1 };
            Some(format!("offset:{}", unit * value.parse::<u32>().ok()?))
        }
        _ => None,
    }
}

/// `half` picks one register of a pair.
fn register(word: &str, half: Option<bool>) -> String {
    let (file, first, count) = match word {
        "vcc" => ("s", 106, 2),
        "vcc_lo" => ("s", 106, 1),
        "vcc_hi" => ("s", 107, 1),
        "m0" => ("s", 125, 1),
        "exec" => ("s", 126, 2),
        "exec_lo" => ("s", 126, 1),
        "exec_hi" => ("s", 127, 1),
        "flat_scratch_lo" => ("s", 102, 1),
        "flat_scratch_hi" => ("s", 103, 1),
        "src_shared_base" => return (1_u64 << 48).to_string(),
        "src_private_base" => return (2_u64 << 48).to_string(),
        _ => {
            let (file, numbers) =
                word.split_at(word.find(|c: char| !c.is_alphabetic()).unwrap_or(0));
            let numbers: Vec<u32> = numbers
                .trim_matches(['[', ']'])
                .split(':')
                .flat_map(str::parse)
                .collect();
            match (file, &numbers[..]) {
                ("ttmp", [first, ..]) => ("s", 108 + first, numbers[numbers.len() - 1] - first + 1),
                ("v" | "s" | "a", [first, ..]) => {
                    (file, *first, numbers[numbers.len() - 1] - first + 1)
                }
                _ if half == Some(true) => {
                    return if word.parse::<i32>().is_ok_and(i32::is_negative) {
                        "-1"
                    } else {
                        "0"
                    }
                    .to_owned();
                }
                _ => return word.to_owned(),
            }
        }
    };
    match half {
        Some(is_high) => format!("{file}{}*1", first + u32::from(is_high)),
        None => format!("{file}{first}*{count}"),
    }
}

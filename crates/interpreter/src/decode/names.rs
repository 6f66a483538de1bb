//! The opcode tables, and the one name of an instruction that generations spell differently.

use std::collections::HashMap;
use std::sync::OnceLock;

use crate::Generation;

pub struct Entry {
    /// As the generation spells it.
    pub own: &'static str,
    pub common: String,
}

type Table = HashMap<(&'static str, u32), (&'static str, OnceLock<Entry>)>;

pub fn find(generation: Generation, encoding: &'static str, opcode: u32) -> Option<&'static Entry> {
    static TABLES: [OnceLock<Table>; Generation::COUNT] = [const { OnceLock::new() }; _];
    let table = TABLES[generation as usize].get_or_init(|| parse(generation.opcodes()));
    let (own, entry) = table.get(&(encoding, opcode))?;
    Some(entry.get_or_init(|| Entry {
        own,
        common: common(own),
    }))
}

/// A table is `[encoding]`, then `opcode=name` for each of its instructions.
fn parse(text: &'static str) -> Table {
    let (mut table, mut encoding) = (Table::new(), "");
    for word in text.split_ascii_whitespace() {
        match word.split_once('=') {
            Some((opcode, name)) => {
                let opcode = opcode.parse().expect("an opcode is a number");
                table.insert((encoding, opcode), (name, OnceLock::new()));
            }
            None => encoding = word.trim_matches(['[', ']']),
        }
    }
    table
}

/// Runs of words, each replaced in turn wherever it stands in a name.
#[rustfmt::skip]
const RENAMED: &[(&str, &str)] = &[
    // Scalar
    ("andn1", "and_not0"), ("andn2", "and_not1"), ("orn1", "or_not0"), ("orn2", "or_not1"),
    ("ff1", "ctz"), ("flbit_i32_b32", "clz_i32_u32"), ("flbit_i32_b64", "clz_i32_u64"), ("flbit", "cls"),
    ("s_add_co_ci", "s_addc"), ("s_sub_co_ci", "s_subb"), ("s_add_co", "s_add"), ("s_sub_co", "s_sub"),
    ("s_addk_co", "s_addk"),
    // Vector
    ("v_dual", "v"), ("num", ""), ("v_mad_co", "v_mad"), ("v_mul_lo_i32", "v_mul_lo_u32"),
    ("v_addc_co", "v_add_co_ci"), ("v_subb_co", "v_sub_co_ci"), ("v_subbrev_co", "v_subrev_co_ci"),
    ("v_add_u32", "v_add_nc_u32"), ("v_sub_u32", "v_sub_nc_u32"), ("v_subrev_u32", "v_subrev_nc_u32"),
    ("v_add_u16", "v_add_nc_u16"), ("v_sub_u16", "v_sub_nc_u16"), ("v_subrev_u16", "v_subrev_nc_u16"),
    ("v_add_i32", "v_add_nc_i32"), ("v_sub_i32", "v_sub_nc_i32"),
    ("v_add_i16", "v_add_nc_i16"), ("v_sub_i16", "v_sub_nc_i16"),
    ("ffbh_u32", "clz_i32_u32"), ("ffbl_b32", "ctz_i32_b32"), ("ffbh_i32", "cls_i32"),
    ("pkrtz", "pk_rtz"), ("rpi", "nearest"), ("flr", "floor"),  ("dot2acc", "dot2c"),
    ("legacy_f32", "dx9_zero_f32"), ("legacy", ""),
    // LDS
    ("ds_read", "ds_load"), ("read2", "load_2addr"), ("read2st64", "load_2addr_stride64"),
    ("ds_write", "ds_store"), ("write2", "store_2addr"), ("write2st64", "store_2addr_stride64"),
    ("wrxchg", "swap"), ("storexchg", "swap"), ("cmpst", "cmpswap"), ("cmpstore", "cmpswap"),
    // Other memory
    ("ubyte", "u8"), ("sbyte", "i8"), ("ushort", "u16"), ("sshort", "i16"), ("byte", "b8"), ("short", "b16"),
    ("dword", "b32"), ("dwordx2", "b64"), ("dwordx3", "b96"), ("dwordx4", "b128"),
    ("dwordx8", "b256"), ("dwordx16", "b512"),
    ("smin", "min_i32"), ("smax", "max_i32"), ("umin", "min_u32"), ("umax", "max_u32"),
    ("fmin", "min_f32"), ("fmax", "max_f32"),
];

pub fn common(name: &str) -> String {
    let mut name = format!("_{name}_");
    for (old, new) in RENAMED {
        if name.contains(old) {
            name = name
                .replace(&format!("_{old}_"), &format!("_{new}_"))
                .replace("__", "_");
        }
    }
    name.trim_matches('_').to_owned()
}

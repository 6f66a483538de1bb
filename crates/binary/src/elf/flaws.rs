//! Program headers that parse, yet that some loader will refuse or crash on.

use goblin::elf::ProgramHeader;
use goblin::elf::header::EM_X86_64;
use goblin::elf::program_header::{PT_GNU_STACK, PT_INTERP, PT_PHDR};
use serde::{Deserialize, Serialize};

use super::Image;

/// No user address space reaches further.
const END_OF_USER_SPACE: u64 = 1 << 47;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Flaw {
    ExecutableStack(String),
    /// No loader can map it.
    Unloadable(String),
    /// Linux before 5.18 cannot start it.
    NeedsNewKernel(String),
}

impl Image {
    pub fn flaws(&self) -> Vec<Flaw> {
        let is_program = self.segment(PT_INTERP).is_some();
        let stack = self.segment(PT_GNU_STACK);
        let table = self.segment(PT_PHDR);
        let first = self.loads().next();
        let bias = |s: &ProgramHeader| s.p_vaddr.wrapping_sub(s.p_offset);
        let covers = |load: &ProgramHeader, table: &ProgramHeader| {
            let within = table.p_offset.checked_sub(load.p_offset);
            let end = within.and_then(|start| start.checked_add(table.p_filesz));
            end.is_some_and(|end| end <= load.p_filesz) && bias(load) == bias(table)
        };
        let tests = [
            (
                !is_program && stack.is_some_and(ProgramHeader::is_executable),
                Flaw::ExecutableStack("it asks for an executable stack".into()),
            ),
            (
                !is_program && stack.is_none() && self.header.e_machine == EM_X86_64,
                Flaw::ExecutableStack(
                    "it has no PT_GNU_STACK, which means an executable stack".into(),
                ),
            ),
            (
                table.is_some_and(|table| !self.loads().any(|load| covers(load, table))),
                Flaw::Unloadable("its PT_PHDR is not covered by a PT_LOAD".into()),
            ),
            (
                (self.loads()).any(|s| s.p_vaddr.saturating_add(s.p_memsz) > END_OF_USER_SPACE),
                Flaw::Unloadable("a PT_LOAD lies outside any address space".into()),
            ),
            (
                self.loads().any(|s| bias(s) % s.p_align.max(4096) != 0),
                Flaw::Unloadable("a PT_LOAD's address and offset are not aligned alike".into()),
            ),
            (
                !self.loads().is_sorted_by_key(|s| s.p_vaddr),
                Flaw::Unloadable("its PT_LOADs are out of order".into()),
            ),
            (
                is_program && first.is_some_and(ProgramHeader::is_write),
                Flaw::NeedsNewKernel("its first PT_LOAD is writable".into()),
            ),
            (
                is_program && table.zip(first).is_some_and(|(t, f)| bias(t) != bias(f)),
                Flaw::NeedsNewKernel(
                    "its program headers are not mapped at their file offset".into(),
                ),
            ),
        ];
        let flaws = tests.into_iter().filter(|(applies, _)| *applies);
        flaws.map(|(_, flaw)| flaw).collect()
    }
}

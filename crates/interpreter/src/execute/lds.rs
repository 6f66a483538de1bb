//! The common kind of access to LDS, on which a GEMM spends much of its time: whole words, with
//! every lane active and in bounds.

use crate::instruction::{Access, Action};
use crate::wave::{LANES, Row, Wave};

/// Carries out an access of that kind, or returns false.
#[inline(always)]
pub fn transfer(access: &Access, lds: &mut [u8], wave: &mut Wave) -> bool {
    let is_store = match access.action {
        Action::Load { .. } => false,
        Action::Store { .. } => true,
        _ => return false,
    };
    let address = usize::from(access.lane.unwrap_or(0));
    let mut highest = 0;
    for file in &wave.halves {
        highest = file[address].0.iter().fold(highest, |a, &b| a.max(b));
    }
    let offset = access.first.1.max(access.second.unwrap_or_default().1);
    let end = highest as usize + offset as usize + usize::from(access.bytes);
    if access.bytes < 4 || end > lds.len() || !wave.is_full() {
        return false;
    }
    for file in &mut wave.halves {
        let addresses = file[address];
        for &(register, offset) in access.parts() {
            let (lds, rows) = (&mut lds[offset as usize..], &mut file[register.into()..]);
            match access.bytes {
                4 => words::<1>(is_store, lds, &addresses, rows),
                8 => words::<2>(is_store, lds, &addresses, rows),
                12 => words::<3>(is_store, lds, &addresses, rows),
                _ => words::<4>(is_store, lds, &addresses, rows),
            }
        }
    }
    true
}

#[inline(never)]
fn words<const COUNT: usize>(is_store: bool, lds: &mut [u8], addresses: &Row, rows: &mut [Row]) {
    let (Some(last), Some(rows)) = (
        lds.len().checked_sub(4 * COUNT),
        rows.first_chunk_mut::<COUNT>(),
    ) else {
        unreachable!("the access is in bounds");
    };
    for lane in 0..LANES {
        // This changes no address, but spares the compiler its checks.
        let at = last.min(addresses.0[lane] as usize);
        for (row, word) in rows
            .iter_mut()
            .zip(lds[at..at + 4 * COUNT].as_chunks_mut().0)
        {
            match is_store {
                true => *word = row.0[lane].to_le_bytes(),
                false => row.0[lane] = u32::from_le_bytes(*word),
            }
        }
    }
}

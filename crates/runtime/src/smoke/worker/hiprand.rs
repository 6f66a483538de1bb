//! hipRAND: numbers from Philox 4x32-10, which is specified to the bit. rocRAND computes them.

use super::api::*;
use super::device::Buffer;
use super::numbers::{self, Expected};
use super::reply::Result;
use crate::smoke::protocol::Verified;

/// Not a multiple of four, so that the last block is cut short.
const COUNT: usize = 1001;
const SEED: u64 = 0x0123_4567_89ab_cdef;

pub fn generate() -> Result<Verified> {
    let output = Buffer::of_words(&[0; COUNT])?;
    // SAFETY: the generator is used between its creation and its destruction, and the buffer
    // holds `COUNT` words.
    let words = unsafe {
        let kind = HIPRAND_RNG_PSEUDO_PHILOX4_32_10;
        let generator = created(|new| hiprandCreateGenerator(new, kind))?;
        hiprandSetPseudoRandomGeneratorSeed(generator, SEED)?;
        hiprandGenerate(generator, output.address, COUNT)?;
        let words = output.read_words()?;
        hiprandDestroyGenerator(generator)?;
        words
    };
    output.free()?;
    let key = [SEED as u32, (SEED >> 32) as u32];
    let words = Vec::from_iter(words.into_iter().map(f64::from));
    numbers::check(&words, 1, |index| {
        let block = philox([(index / 4) as u32, 0, 0, 0], key);
        Expected::exactly(block[index % 4].into())
    })
}

/// From Salmon and others, "Parallel random numbers: as easy as 1, 2, 3".
fn philox(mut block: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    let multiply = |word: u32, factor: u64| {
        let product = u64::from(word) * factor;
        ((product >> 32) as u32, product as u32)
    };
    for _ in 0..10 {
        let [a, b, c, d] = block;
        let (high_a, low_a) = multiply(a, 0xD251_1F53);
        let (high_c, low_c) = multiply(c, 0xCD9E_8D57);
        block = [high_c ^ b ^ key[0], low_c, high_a ^ d ^ key[1], low_a];
        key[0] = key[0].wrapping_add(0x9E37_79B9);
        key[1] = key[1].wrapping_add(0xBB67_AE85);
    }
    block
}

#[cfg(test)]
mod tests {
    use super::philox;

    #[test]
    fn philox_gives_the_known_answers_of_its_authors() {
        let of_zeros = [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8];
        let of_ones = [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd];
        assert_eq!(philox([0; 4], [0; 2]), of_zeros);
        assert_eq!(philox([!0; 4], [!0; 2]), of_ones);
    }
}

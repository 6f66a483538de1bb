//! Finds the last block of a deflate stream (RFC 1951) by stepping over every symbol before it.
//!
//! It needs only each symbol's length in bits, not its meaning, so it makes no output and has no
//! branch that depends on the data. That is what makes it faster than inflating. The stream must
//! be valid: it is our own compressor's.

use std::hint::select_unpredictable;

/// Codes up to this long are found in one look-up.
const INDEX_BITS: usize = 11;
const TABLE_LEN: usize = 1 << INDEX_BITS;
const MAX_MATCH_STEP: Step = 22;
const END_OF_BLOCK: usize = 256;

/// A step is a number of bits to pass, in its low byte, and these flags.
type Step = u16;
/// A distance follows. The flag doubles as the offset of the distances' half of the table.
const DISTANCE_NEXT: Step = TABLE_LEN as Step;
const ENDS_BLOCK: Step = 1 << 14;
const LONG_CODE: Step = 1 << 15;

/// Bit positions in a whole stream.
#[derive(Debug, PartialEq)]
pub struct LastBlock {
    pub start: usize,
    pub end: usize,
}

pub fn last_block(stream: &[u8]) -> LastBlock {
    let mut bits = Bits { stream, at: 0 };
    loop {
        let start = bits.at;
        let is_last = bits.take(1) == 1;
        match bits.take(2) {
            0 => {
                bits.at = bits.at.next_multiple_of(8);
                let len = bits.take(16);
                bits.at += 16 + 8 * len;
            }
            1 => {
                let runs = [(8, 144), (9, 112), (7, 24), (8, 8)];
                let lengths = runs.map(|(len, count)| vec![len; count]).concat();
                pass_symbols(&mut bits, &Code::new(&lengths), &Code::new(&[5; 32]));
            }
            _ => {
                let (symbols, distances) = read_codes(&mut bits);
                pass_symbols(&mut bits, &symbols, &distances);
            }
        }
        if is_last {
            let end = bits.at;
            return LastBlock { start, end };
        }
    }
}

#[derive(Clone, Copy)]
struct Bits<'a> {
    stream: &'a [u8],
    at: usize,
}

impl Bits<'_> {
    /// The next 57 bits or more.
    #[inline(always)]
    fn peek(self) -> u64 {
        let rest = &self.stream[self.at / 8..];
        let word = match rest.first_chunk() {
            Some(&word) => u64::from_le_bytes(word),
            None => (rest.iter().rev()).fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        word >> (self.at % 8)
    }

    fn take(&mut self, count: usize) -> usize {
        let value = self.peek() as usize & ((1 << count) - 1);
        self.at += count;
        value
    }
}

/// A canonical prefix code.
struct Code {
    /// How many code words there are of each length.
    with_len: [usize; 16],
    /// Each symbol with the length of its code word, in the order of the code words.
    symbols: Vec<(u8, u16)>,
}

impl Code {
    fn new(lengths: &[u8]) -> Self {
        let mut with_len = [0; 16];
        lengths.iter().for_each(|&len| with_len[len as usize] += 1);
        with_len[0] = 0;
        let mut next = [0; 17];
        (1..16).for_each(|len| next[len + 1] = next[len] + with_len[len]);
        let mut symbols = vec![(0, 0); next[16]];
        for (&len, symbol) in lengths.iter().zip(0..).filter(|&(&len, _)| len > 0) {
            symbols[next[len as usize]] = (len, symbol);
            next[len as usize] += 1;
        }
        Self { with_len, symbols }
    }

    /// The length of the word that `bits` start with, and its symbol; slowly.
    fn decode(&self, mut bits: u64) -> (u8, u16) {
        let (mut rank, mut shorter) = (0, 0);
        for count in &self.with_len[1..] {
            rank = rank << 1 | bits as usize & 1;
            if rank < *count {
                break;
            }
            (rank, shorter, bits) = (rank - count, shorter + count, bits >> 1);
        }
        self.symbols[shorter + rank]
    }

    /// For each pattern of the next bits, the step over the symbol that they start with.
    fn tabulate(&self, table: &mut [Step], step: fn((u8, u16)) -> Step) {
        let (mut word, mut symbols) = (0u16, self.symbols.iter());
        table[0] = LONG_CODE;
        for len in 1..=INDEX_BITS {
            table.copy_within(..1 << (len - 1), 1 << (len - 1));
            word <<= 1;
            for &symbol in symbols.by_ref().take(self.with_len[len]) {
                table[usize::from(word.reverse_bits() >> (16 - len))] = step(symbol);
                word += 1;
            }
        }
    }
}

fn read_codes(bits: &mut Bits) -> (Code, Code) {
    const ORDER: [usize; 19] = [
        16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15,
    ];
    let (symbols, distances) = (257 + bits.take(5), 1 + bits.take(5));
    let mut lengths = [0; 19];
    for &symbol in &ORDER[..4 + bits.take(4)] {
        lengths[symbol] = bits.take(3) as u8;
    }
    let code = Code::new(&lengths);
    let mut lengths = Vec::with_capacity(symbols + distances);
    while lengths.len() < symbols + distances {
        let (len, symbol) = code.decode(bits.peek());
        bits.at += usize::from(len);
        let (value, count) = match symbol {
            16 => (lengths[lengths.len() - 1], 3 + bits.take(2)),
            17 => (0, 3 + bits.take(3)),
            18 => (0, 11 + bits.take(7)),
            _ => (symbol as u8, 1),
        };
        lengths.resize(lengths.len() + count, value);
    }
    let (symbols, distances) = lengths.split_at(symbols);
    (Code::new(symbols), Code::new(distances))
}

fn over_symbol((len, symbol): (u8, u16)) -> Step {
    Step::from(len)
        + match usize::from(symbol) {
            ..END_OF_BLOCK => 0,
            END_OF_BLOCK => ENDS_BLOCK,
            265..285 => DISTANCE_NEXT + (symbol - 261) / 4,
            _ => DISTANCE_NEXT,
        }
}

fn over_distance((len, symbol): (u8, u16)) -> Step {
    Step::from(len) + (symbol / 2).saturating_sub(1)
}

fn pass_symbols(position: &mut Bits, symbols: &Code, distances: &Code) {
    let mut table = [0; 2 * TABLE_LEN];
    let (for_symbols, for_distances) = table.split_at_mut(TABLE_LEN);
    symbols.tabulate(for_symbols, over_symbol);
    distances.tabulate(for_distances, over_distance);
    let mut distance_lens = [0; TABLE_LEN];
    distances.tabulate(&mut distance_lens, |(len, _)| len.into());
    // Where a length's code and its distance's code fit in one look-up, merge their steps.
    for (ahead, step) in for_symbols.iter_mut().enumerate() {
        let len = *step & 0x1f;
        let both = len + for_distances[ahead >> len];
        let both_fit = len + distance_lens[ahead >> len] <= INDEX_BITS as Step;
        let is_one = (*step & DISTANCE_NEXT != 0) & both_fit & (both <= MAX_MATCH_STEP);
        *step = select_unpredictable(is_one, both, *step);
    }

    let (mut bits, mut half) = (*position, 0);
    loop {
        // No two steps in a row pass more than 46 bits, which leaves enough for a third look-up.
        let mut ahead = bits.peek();
        for _ in 0..3 {
            let mut step = table[usize::from(half) | (ahead as usize % TABLE_LEN)];
            let is_special = step >= ENDS_BLOCK;
            if step == LONG_CODE {
                step = match half {
                    0 => over_symbol(symbols.decode(bits.peek())),
                    _ => over_distance(distances.decode(bits.peek())),
                };
            }
            bits.at += usize::from(step as u8);
            ahead = ahead.wrapping_shr(step.into());
            half = step & DISTANCE_NEXT;
            if is_special {
                if step & ENDS_BLOCK != 0 {
                    *position = bits;
                    return;
                }
                break;
            }
        }
    }
}

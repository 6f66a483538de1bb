//! Compresses a file in chunks that do not depend on one another, yet form one deflate stream.
//!
//! libdeflate is the fastest for a given output size, even against encoders tuned to GPU code, but
//! it ends its stream with every call. So each chunk but the last is walked to find its final
//! block, which is then marked as not final. Searching backwards for that block's header would be
//! quicker, but data can imitate one.

use libdeflater::{CompressionLvl, Compressor};

use super::blocks::last_block;
use super::level;
use super::repeats::RepeatedRange;

/// A file up to this size is one chunk, so its stream need not be searched for its last block.
const MAX_WHOLE: u64 = 24 << 20;
/// Smaller chunks make wheels larger. Larger ones take more memory and gain nothing.
const CHUNK: u64 = 8 << 20;
const BEST: i32 = 9;

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Compression {
    None,
    Fast,
    #[default]
    Default,
    Best,
}

impl Compression {
    /// libdeflate's level for a file; `None` to store it.
    pub(super) fn level(self, file_size: u64) -> Option<i32> {
        match self {
            Self::None => None,
            Self::Fast => Some(1),
            Self::Default => Some(level::by_size(file_size)),
            Self::Best => Some(BEST),
        }
    }
}

/// The part of a member that one chunk holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Span {
    pub offset: u64,
    pub len: u64,
    /// The offset of an earlier chunk with the same bytes.
    pub same_as: Option<u64>,
}

pub(super) fn is_whole(size: u64) -> bool {
    size <= MAX_WHOLE
}

/// Cuts a member into chunks. The cuts depend only on its bytes, which keeps wheels reproducible.
pub(super) fn spans(size: u64, repeats: &[RepeatedRange]) -> Vec<Span> {
    if is_whole(size) {
        return vec![Span {
            offset: 0,
            len: size,
            same_as: None,
        }];
    }
    let mut spans = Vec::new();
    let mut add = |start: u64, end: u64, first: u64| {
        spans.extend((start..end).step_by(CHUNK as usize).map(|offset| Span {
            offset,
            len: CHUNK.min(end - offset),
            same_as: (first < start).then(|| first + (offset - start)),
        }));
    };
    let mut done = 0;
    // The last chunk ends the stream, so it can be a copy of no other.
    for repeat in repeats
        .iter()
        .filter(|repeat| repeat.offset + repeat.len < size)
    {
        add(done, repeat.offset, done);
        done = repeat.offset + repeat.len;
        add(repeat.offset, done, repeat.first);
    }
    add(done, size, done);
    spans
}

/// One thread's compressors and buffer.
#[derive(Default)]
pub(super) struct Deflater {
    by_level: Vec<(i32, Compressor)>,
    output: Vec<u8>,
}

impl Deflater {
    pub fn compress(&mut self, chunk: &[u8], level: i32, is_last: bool) -> Vec<u8> {
        // Deflate takes as long over compressed bundles as over code, and gains under 2%.
        let is_stored = level < BEST && self.is_compressed_already(chunk);
        let mut stream = self
            .deflate(chunk, if is_stored { 0 } else { level })
            .to_vec();
        if !is_last {
            leave_open(&mut stream);
        }
        stream
    }

    /// Whether a chunk is large, and none of the samples spread over it shrinks by a tenth.
    fn is_compressed_already(&mut self, chunk: &[u8]) -> bool {
        const SAMPLE: usize = 2 << 10;
        // Bundles start on a page and end in padding, so the samples must fall all over a page.
        const STRIDE: usize = (256 << 10) - 1279;
        let mut samples = chunk.chunks_exact(STRIDE).map(|part| &part[..SAMPLE]);
        samples.len() >= 16 && samples.all(|sample| self.deflate(sample, 1).len() > SAMPLE * 9 / 10)
    }

    fn deflate(&mut self, chunk: &[u8], level: i32) -> &[u8] {
        let known = self.by_level.iter().position(|(own, _)| *own == level);
        let index = known.unwrap_or_else(|| {
            let setting = CompressionLvl::new(level).expect("a valid level");
            self.by_level.push((level, Compressor::new(setting)));
            self.by_level.len() - 1
        });
        let compressor = &mut self.by_level[index].1;
        let bound = compressor.deflate_compress_bound(chunk.len());
        if self.output.len() < bound {
            self.output = vec![0; bound];
        }
        let len = compressor.deflate_compress(chunk, &mut self.output);
        &self.output[..len.expect("the buffer is as large as the bound")]
    }
}

/// Clears the last block's final bit, and pads to a whole byte with an empty stored block.
fn leave_open(stream: &mut Vec<u8>) {
    let last = last_block(stream);
    stream[last.start / 8] &= !(1 << (last.start % 8));
    if !last.end.is_multiple_of(8) {
        // The block's three header bits are zeros, like the padding that libdeflate wrote.
        stream.resize((last.end + 3).div_ceil(8), 0);
        stream.extend([0, 0, 0xff, 0xff]);
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn spans_cover_the_member_and_only_a_later_repeat_is_a_copy() {
        let (len, size) = (CHUNK + 5, 5 * CHUNK);
        let repeats = [9, 9 + len, size - len].map(|offset| RepeatedRange {
            offset,
            len,
            first: 9,
        });
        let spans = spans(size, &repeats);
        let end = spans.iter().fold(0, |end, span| {
            assert_eq!(span.offset, end);
            end + span.len
        });
        assert_eq!(end, size);
        let copies = spans
            .iter()
            .filter_map(|span| Some((span.same_as?, span.len)));
        assert_eq!(Vec::from_iter(copies), [(9, CHUNK), (9 + CHUNK, 5)]);
    }

    #[test]
    fn only_a_chunk_that_is_compressed_throughout_is_stored() {
        let mut noise = vec![0; 5 << 20];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        // Deflate would gain a little here, between two samples.
        noise[10_000..20_000].fill(0);
        let mut deflater = Deflater::default();
        let streams = [false, true].map(|is_last| deflater.compress(&noise, 3, is_last));
        assert!(streams[0].len() > noise.len());
        let mut decoded = Vec::new();
        let joined = streams.concat();
        let mut decoder = flate2::read::DeflateDecoder::new(&joined[..]);
        decoder.read_to_end(&mut decoded).unwrap();
        assert!(decoded == noise.repeat(2));

        assert!(deflater.compress(&noise, BEST, true).len() < noise.len());
        noise[2 << 20..][..300_000].fill(0);
        assert!(deflater.compress(&noise, 3, true).len() < noise.len() - 250_000);
    }

    #[test]
    fn random_chunks_join_into_one_stream() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut deflater = Deflater::default();
        let (mut plain, mut joined) = (Vec::<u8>::new(), Vec::new());
        for remaining in (0..300).rev() {
            let alphabet = rng.choice([0, 3, 40, 255]).unwrap();
            let len = rng.choice([9, 700, 150_000]).unwrap();
            let chunk: Vec<_> = (0..rng.usize(1..len))
                .map(|_| rng.u8(..=alphabet))
                .collect();
            plain.extend(&chunk);
            joined.extend(deflater.compress(&chunk, rng.i32(1..8), remaining == 0));
        }
        let mut decoded = Vec::new();
        let mut decoder = flate2::read::DeflateDecoder::new(&joined[..]);
        decoder.read_to_end(&mut decoded).unwrap();
        assert!(decoded == plain);
        assert_eq!(decoder.total_in(), joined.len() as u64);
    }
}

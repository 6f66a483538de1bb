//! The bytes of a file to be, as a list of pieces. One form expresses a copy, a generated file
//! and an edited library, so nothing is ever staged on disk.

mod reader;
mod source;

use std::hash::Hash;
use std::path::Path;
use std::sync::Arc;

pub use source::Source;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Piece {
    Source {
        offset: u64,
        len: u64,
    },
    Bytes(Arc<[u8]>),
    Zeros(u64),
    /// Part of another content, which may have a source of its own.
    Nested {
        content: Arc<Content>,
        offset: u64,
        len: u64,
    },
}

impl Piece {
    fn len(&self) -> u64 {
        match self {
            Self::Source { len, .. } | Self::Nested { len, .. } | Self::Zeros(len) => *len,
            Self::Bytes(bytes) => bytes.len() as u64,
        }
    }

    fn slice(&self, start: u64, len: u64) -> Self {
        match self {
            Self::Source { offset, .. } => Self::Source {
                offset: offset + start,
                len,
            },
            Self::Bytes(_) if len == self.len() => self.clone(),
            Self::Bytes(bytes) => Self::Bytes(bytes[start as usize..][..len as usize].into()),
            Self::Zeros(_) => Self::Zeros(len),
            Self::Nested {
                content, offset, ..
            } => Self::Nested {
                content: Arc::clone(content),
                offset: offset + start,
                len,
            },
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Content {
    source: Option<Source>,
    /// Each with the offset at which it ends.
    pieces: Vec<(Piece, u64)>,
}

impl From<Source> for Content {
    fn from(source: Source) -> Self {
        let len = source.size;
        Self {
            source: Some(source),
            pieces: vec![(Piece::Source { offset: 0, len }, len)],
        }
    }
}

impl Content {
    pub fn literal(bytes: impl AsRef<[u8]>) -> Self {
        let mut content = Self::default();
        content.push(Piece::Bytes(bytes.as_ref().into()));
        content
    }

    /// These one after another, whatever their sources.
    pub fn joined(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self::default();
        for part in parts {
            whole.push(Piece::Nested {
                offset: 0,
                len: part.size(),
                content: Arc::new(part),
            });
        }
        whole
    }

    pub fn size(&self) -> u64 {
        self.pieces.last().map_or(0, |&(_, end)| end)
    }

    /// The file that the bytes come from, for messages.
    pub fn origin(&self) -> &Path {
        (self.source.as_ref()).map_or(Path::new("(generated)"), Source::origin)
    }

    /// Contents with equal identities have equal bytes, so work on one serves both.
    pub fn identity(&self) -> impl Eq + Hash + use<'_> {
        (self.source.as_ref().map(|source| &source.id), &self.pieces)
    }

    /// For parts of one file, this proves that their bytes are equal without reading them.
    pub fn has_pieces_of(&self, other: &Self) -> bool {
        self.pieces == other.pieces
    }

    /// The offset and length of each of the contents that it was [joined](Self::joined) from.
    pub fn parts(&self) -> impl Iterator<Item = (u64, u64)> {
        let nested =
            (self.pieces.iter()).filter(|(piece, _)| matches!(piece, Piece::Nested { .. }));
        nested.map(|(piece, end)| (end - piece.len(), piece.len()))
    }

    pub fn is_edited(&self) -> bool {
        self.source.is_some() && !matches!(self.pieces[..], [(Piece::Source { .. }, _)])
    }

    pub fn overwrite(&mut self, offset: u64, bytes: &[u8]) {
        self.replace(offset, bytes.len() as u64, &Self::literal(bytes));
    }

    pub fn insert_zeros(&mut self, offset: u64, len: u64) {
        let mut zeros = Self::default();
        zeros.pad_to(len);
        self.replace(offset, 0, &zeros);
    }

    pub fn replace(&mut self, offset: u64, len: u64, replacement: &Self) {
        let mut edited = self.slice(0, offset);
        edited.append(replacement);
        edited.append(&self.slice(offset + len, u64::MAX));
        *self = edited;
    }

    /// `len` bytes from `offset` on, or as many as there are.
    pub fn slice(&self, offset: u64, len: u64) -> Self {
        let mut part = Self {
            source: self.source.clone(),
            pieces: Vec::new(),
        };
        for (piece, start, len) in self.spans(offset, offset.saturating_add(len)) {
            part.push(piece.slice(start, len));
        }
        part
    }

    /// The two must not come from different files.
    pub fn append(&mut self, other: &Self) {
        if let Some(source) = &other.source {
            assert_eq!(self.source.get_or_insert_with(|| source.clone()), source);
        }
        for (piece, _) in &other.pieces {
            self.push(piece.clone());
        }
    }

    /// Adds zeros up to this size.
    pub fn pad_to(&mut self, size: u64) {
        self.push(Piece::Zeros(size - self.size()));
    }

    fn push(&mut self, piece: Piece) {
        let end = self.size() + piece.len();
        if piece.len() > 0 {
            self.pieces.push((piece, end));
        }
    }

    /// Each piece that overlaps a range, with the overlap's start within it and its length.
    fn spans(&self, start: u64, end: u64) -> impl Iterator<Item = (&Piece, u64, u64)> {
        let passed = self.pieces.partition_point(|&(_, last)| last <= start);
        self.pieces[passed..]
            .iter()
            .map_while(move |(piece, last)| {
                let first = last - piece.len();
                let (from, to) = (start.max(first), end.min(*last));
                (from < to).then(|| (piece, from - first, to - from))
            })
    }
}

#[cfg(test)]
mod tests {
    use crate::read::ReadAt;

    use super::*;

    #[test]
    fn random_edits_match_the_same_edits_on_a_vector() {
        let mut rng = fastrand::Rng::with_seed(1);
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut model: Vec<u8> = (0..=255).collect();
        std::fs::write(&file, &model).unwrap();
        let mut content = Content::from(Source::stat(file.path()).unwrap());
        for _ in 0..200 {
            let at = rng.usize(..=model.len());
            let len = rng.usize(..=(model.len() - at).min(20));
            if rng.bool() {
                content.insert_zeros(at as u64, len as u64);
                model.splice(at..at, vec![0; len]);
            } else {
                rng.fill(&mut model[at..at + len]);
                content.overwrite(at as u64, &model[at..at + len]);
            }
            let from = rng.usize(..=model.len());
            let read = content.open().unwrap().peek(from as u64, u64::MAX).unwrap();
            assert_eq!(read, model[from..]);
        }
    }

    #[test]
    fn nothing_is_learned_from_a_source_that_has_changed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, b"before").unwrap();
        let content = Content::from(Source::stat(file.path()).unwrap());
        let error = content.parse(|data| {
            std::fs::write(&file, b"and after")?;
            data.peek(0, 6)
        });
        assert!(format!("{error:?}").contains("it changed"));
    }

    #[test]
    fn a_source_that_shrinks_is_an_error() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, b"0123456789").unwrap();
        let content = Content::from(Source::stat(file.path()).unwrap());
        file.as_file().set_len(4).unwrap();
        let error = content.open().unwrap().peek(0, 10).unwrap_err();
        assert!(error.to_string().contains("changed"), "{error}");
    }
}

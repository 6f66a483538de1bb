//! The MessagePack files of a Tensile kernel database: indexes, shards, hipBLASLt's mapping and
//! its table of extension operations.
//!
//! A family has hundreds of megabytes of them, nearly all tuning data, so one pass picks out the
//! references and builds nothing else.

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::{fmt, io, iter};

use rocwheel_base::read::{ReadAt, malformed, read_to_limit};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess};
use serde::{Deserialize, Serialize};

use super::KernelId;

const MAX_DEPTH: usize = 128;
/// The most references of one kind in a file. hipBLASLt's largest database has a tenth as many.
const MAX_ENTRIES: usize = 1_000_000;
const LABEL_LEN: usize = 48;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TensileFile {
    /// The shards that an index or a mapping names, less `.dat`.
    pub shards: BTreeSet<String>,
    pub solutions: Vec<Solution>,
    /// The GPUs that its predicates test for.
    pub processors: BTreeSet<String>,
    /// Extension operations: the code object's file name, and the kernel.
    pub functions: BTreeSet<(String, String)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Solution {
    pub kernel: KernelId,
    /// The start of the kernel's name, for messages.
    pub label: Box<str>,
    /// Compiled from HIP source into a `.hsaco`, not assembled into a `.co`.
    pub from_source: bool,
    /// The one GPU that it is for, if it says.
    pub processor: Option<Box<str>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawSolution<'a> {
    name: &'a str,
    /// hipBLASLt's kernels are not named after their solutions.
    kernel_name: Option<&'a str>,
    #[serde(default)]
    size_mapping: SizeMapping,
    #[serde(default)]
    hardware_predicate: Predicate,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SizeMapping {
    source_kernel: bool,
}

#[derive(Default)]
struct Predicate(BTreeSet<String>);

impl<'de> Deserialize<'de> for Predicate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut found = TensileFile::default();
        Walk::nested(&mut found).deserialize(deserializer)?;
        Ok(Self(found.processors))
    }
}

impl From<RawSolution<'_>> for Solution {
    fn from(raw: RawSolution) -> Self {
        let name = raw.kernel_name.unwrap_or(raw.name);
        let mut processors = raw.hardware_predicate.0;
        Self {
            kernel: KernelId::of(name),
            label: match name.char_indices().nth(LABEL_LEN) {
                Some((end, _)) => format!("{}...", &name[..end]).into(),
                None => name.into(),
            },
            from_source: raw.size_mapping.source_kernel,
            processor: (processors.pop_first())
                .filter(|_| processors.is_empty())
                .map(Into::into),
        }
    }
}

impl TensileFile {
    pub(super) fn read(data: &dyn ReadAt, zlib: bool) -> io::Result<Self> {
        let mut bytes = data.peek(0, u64::MAX)?;
        if zlib {
            bytes = read_to_limit(flate2::read::ZlibDecoder::new(&bytes[..]), "it")?;
        }
        let mut file = Self::default();
        let top = Walk {
            file: &mut file,
            is_top: true,
        };
        let is_map = matches!(bytes.first(), Some(0x80..=0x8f | 0xde | 0xdf));
        if !is_map {
            return Err(malformed("it is not a MessagePack map"));
        }
        top.deserialize(&mut decoder(&bytes))
            .map_err(|error| malformed(format!("it cannot be read as MessagePack: {error}")))?;
        Ok(file)
    }
}

fn decoder(bytes: &[u8]) -> rmp_serde::Deserializer<rmp_serde::decode::ReadRefReader<'_, [u8]>> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
    decoder.set_max_depth(MAX_DEPTH);
    decoder
}

fn too_many<E: de::Error>() -> E {
    E::custom(format!("it is over the limit of {MAX_ENTRIES} entries"))
}

/// A list of limited length, whose items are read as `Raw` and kept as `T`.
struct List<Raw, T> {
    max_len: usize,
    items: PhantomData<(Raw, T)>,
}

impl<Raw, T> List<Raw, T> {
    fn new(max_len: usize) -> Self {
        let items = PhantomData;
        Self { max_len, items }
    }
}

impl<'de, Raw: Deserialize<'de> + Into<T>, T> DeserializeSeed<'de> for List<Raw, T> {
    type Value = Vec<T>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Vec<T>, D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de, Raw: Deserialize<'de> + Into<T>, T> de::Visitor<'de> for List<Raw, T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        // MessagePack states each list's length.
        if items.size_hint().is_none_or(|len| len > self.max_len) {
            return Err(too_many());
        }
        let items = iter::from_fn(|| items.next_element::<Raw>().transpose());
        items.map(|raw| raw.map(Into::into)).collect()
    }
}

/// Visits any value, noting the references in it, and yields it if it is text.
struct Walk<'a> {
    file: &'a mut TensileFile,
    is_top: bool,
}

impl<'a> Walk<'a> {
    fn nested(file: &'a mut TensileFile) -> Self {
        Self {
            file,
            is_top: false,
        }
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = Option<&'de str>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! pass_over {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, _: $type) -> Result<Self::Value, E> { Ok(None) })*
    };
}

impl<'de> de::Visitor<'de> for Walk<'_> {
    type Value = Option<&'de str>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a Tensile library")
    }

    pass_over!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_bytes: &[u8]);

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Some(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        while items.next_element_seed(Walk::nested(self.file))?.is_some() {}
        Ok(None)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let Self { file, is_top } = self;
        let (mut kind, mut value, mut function, mut code_object) = (None, None, None, None);
        let (mut slices, mut blob): (Vec<usize>, &[u8]) = (Vec::new(), &[]);
        while let Some(key) = map.next_key_seed(Walk::nested(file))? {
            let mut walk = || map.next_value_seed(Walk::nested(file));
            match key {
                Some("type") => kind = walk()?,
                Some("value") => value = walk()?,
                Some("func_name") => function = walk()?,
                Some("co_path") => code_object = walk()?,
                Some("solutions") if is_top => {
                    let solutions = List::<RawSolution, _>::new(MAX_ENTRIES);
                    file.solutions = map.next_value_seed(solutions)?;
                }
                Some("solutions_index") if is_top => {
                    slices = map.next_value_seed(List::<usize, _>::new(3 * MAX_ENTRIES))?
                }
                Some("solutions_blob") if is_top => blob = map.next_value()?,
                // A mapping's keys are numbers.
                None if is_top => {
                    let shard = walk()?;
                    file.shards.extend(shard.map(str::to_owned));
                }
                _ => _ = walk()?,
            }
            if file.shards.len() + file.processors.len() + file.functions.len() > MAX_ENTRIES {
                return Err(too_many());
            }
        }
        match (kind, value) {
            (Some("Placeholder"), Some(shard)) => _ = file.shards.insert(shard.to_owned()),
            (Some("Processor"), Some(gpu)) => _ = file.processors.insert(gpu.to_owned()),
            _ => {}
        }
        if let Some((code_object, function)) = code_object.zip(function) {
            (file.functions).insert((code_object.to_owned(), function.to_owned()));
        }
        let mut budget = blob.len();
        for &[_index, offset, len] in slices.as_chunks().0 {
            let slice = blob.get(offset..).and_then(|tail| tail.get(..len));
            let slice = slice.filter(|_| len <= budget);
            let slice =
                slice.ok_or_else(|| de::Error::custom("a solution lies outside its blob"))?;
            budget -= len;
            let solution = RawSolution::deserialize(&mut decoder(slice));
            (file.solutions).push(solution.map_err(de::Error::custom)?.into());
        }
        Ok(None)
    }
}

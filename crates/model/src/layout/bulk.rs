//! Bounds the user's layouts. A pattern takes hundreds of times its length in memory once it is used.

const MAX_STRINGS: usize = 10_000;
const MAX_BYTES: usize = 256 << 10;

/// How much text the documents so far have as values.
#[derive(Debug, Clone, Default)]
pub(super) struct Bulk {
    strings: usize,
    bytes: usize,
}

impl Bulk {
    pub fn add(&mut self, document: &toml::Table) -> Result<(), &'static str> {
        document.values().for_each(|value| self.count(value));
        match self.strings <= MAX_STRINGS && self.bytes <= MAX_BYTES {
            true => Ok(()),
            false => Err(
                "the layouts are over the limit of 10,000 patterns and names, or of 256 KiB of them",
            ),
        }
    }

    fn count(&mut self, value: &toml::Value) {
        match value {
            toml::Value::String(text) => {
                self.strings += 1;
                self.bytes += text.len();
            }
            toml::Value::Array(values) => values.iter().for_each(|value| self.count(value)),
            toml::Value::Table(table) => table.values().for_each(|value| self.count(value)),
            _ => {}
        }
    }
}

//! Reading the small text files that people edit, and wording for messages.

use std::fmt::Display;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::error::{At, Error, Result};

/// Reads UTF-8 text, less a byte-order mark.
pub fn read(path: &Path) -> Result<String> {
    read_at_most(path, 4)
}

pub fn read_at_most(path: &Path, mebibytes: u64) -> Result<String> {
    let refuse = |cause: &str, remedy: &str| Err(Error::new(path.display(), cause, remedy));
    let metadata = fs::metadata(path).at(path)?;
    if !metadata.is_file() || metadata.len() > mebibytes << 20 {
        return refuse(
            &format!("it is not a regular file of at most {mebibytes} MiB"),
            "Name a text file.",
        );
    }
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            refuse("it is not UTF-8 text", "Save it as UTF-8.")
        }
        text => Ok(text.at(path)?.trim_start_matches('\u{feff}').to_owned()),
    }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

/// The first few items, and how many more there are.
pub fn sample(items: &[impl Display], shown: usize) -> String {
    match items.len().saturating_sub(shown) {
        0 => list(items),
        more => format!("{} and {more} more", list(&items[..shown])),
    }
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}

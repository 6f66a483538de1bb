//! What lies beside the artifacts that are read: their archives, their checksums, and strays.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::read::malformed;
use rocwheel_base::text;
use rocwheel_model::layout::Layout;

use super::{Artifact, Remark, artifacts, prefix, spool, tarball};

const CHECKSUMS: [&str; 2] = ["sha256sum", "sha256"];
/// TheRock's record of what an artifact was built from.
const FINGERPRINT: &str = "fprint";
/// What may follow the name of an artifact in a file that holds it, as a log does not.
const CONTAINERS: [&str; 11] = [
    "tar", "tgz", "txz", "tzst", "tbz2", "zip", "7z", "rar", "gz", "xz", "zst",
];

/// The files that state an archive's SHA-256, each with that hash.
pub(super) fn checksums_of(archive: &Path) -> impl Iterator<Item = (PathBuf, String)> {
    CHECKSUMS.iter().filter_map(|ending| {
        let file = archive.with_added_extension(ending);
        hash_in(&file).map(|hash| (file, hash))
    })
}

/// GNU's tools write the hash first, and BSD's and OpenSSL's last.
fn hash_in(file: &Path) -> Option<String> {
    let text = text::read(file).ok()?;
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let hash = words.find(|word| word.len() == 64 && hex::decode(word).is_ok())?;
    Some(hash.to_lowercase())
}

/// A plain tar has no checksum of its own, and zstd's is optional.
pub(super) fn verify_checksum(archive: &Path) -> Result<()> {
    for (file, stated) in checksums_of(archive) {
        if hex::encode(Content::from(Source::stat(archive).at(archive)?).sha256()?) != stated {
            let cause = format!(
                "it does not have the SHA-256 that {} states",
                file.display()
            );
            let remedy = "Download it again. If you made it anew, remove the old checksum.";
            return Err(Error::new(archive.display(), cause, remedy));
        }
    }
    Ok(())
}

/// Names an entry that is not read. `read` has the names of the artifacts that are.
pub(super) fn stray(path: &Path, read: &[String], layout: &Layout) -> Remark {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.to_ascii_lowercase();
    let finding = |cause: &str, remedy| Code::UnreadInput.at(path.display(), cause, remedy);
    let warning = |cause: &str, remedy| finding(cause, remedy).as_warning().into();
    let last = name.rsplit('.').next().unwrap_or_default();
    let is_checksum = CHECKSUMS.contains(&last);
    let is_read = |stem: &str| read.iter().any(|name| name.eq_ignore_ascii_case(stem));
    match named_after(&name, layout) {
        Some((stem, ..)) if is_read(stem) && is_checksum && hash_in(path).is_none() => warning(
            "it states no SHA-256, so it verifies nothing",
            "Download it again, or remove it.",
        ),
        Some((stem, ..)) if is_read(stem) => {
            let cause = format!("{stem} is read in another form, so this is not");
            note(path, &cause).into()
        }
        Some((stem, ..)) if is_checksum || last == FINGERPRINT => warning(
            &format!("it describes {stem}, which is not here"),
            "Fetch that artifact, if the wheels need it.",
        ),
        Some((_, endings, artifact)) if may_hold_files(endings) => Remark {
            finding: finding(
                "it is named like an artifact, but is not a folder or a whole tar archive with a \
                 manifest and that exact name",
                "Download it again, or unpack it into a folder of that name; then remove this.",
            ),
            about: Some(artifact),
        },
        _ if prefix::is_prefix(path) || artifacts::are_in(path) => warning(
            "it is not an artifact, so the files in it are not read",
            "To pack them, name it as another INPUT.",
        ),
        _ => note(path, "it is not an artifact, so it is not read").into(),
    }
}

/// The artifact's name that a file's starts with, the endings after it, and that artifact.
/// `last_run_time.txt` has the same form, so the target must be one.
fn named_after<'a>(name: &'a str, layout: &Layout) -> Option<(&'a str, &'a str, Artifact)> {
    let is_target =
        |target: &String| target.starts_with("gfx") || layout.family(target, &[]).is_some();
    let dots = name.match_indices('.').map(|(dot, _)| dot);
    dots.chain([name.len()]).find_map(|end| {
        let stem = without_copy_number(&name[..end]);
        let artifact = Artifact::parse(stem)?;
        (artifact.target.iter().all(is_target)).then_some((stem, &name[end..], artifact))
    })
}

/// A browser saves a second download as `name (1)`.
pub(super) fn without_copy_number(stem: &str) -> &str {
    let numbered = stem
        .strip_suffix(')')
        .and_then(|rest| rest.rsplit_once('('));
    numbered.map_or(stem, |(name, _)| name.trim_end())
}

fn may_hold_files(endings: &str) -> bool {
    let first = endings.split('.').nth(1);
    first.is_none_or(|first| CONTAINERS.contains(&first) || rocwheel_wheel::is_unfinished(first))
}

pub(super) fn note(path: &Path, cause: &str) -> Finding {
    let finding = Code::UnreadInput.at(path.display(), cause, "Nothing to do.");
    finding.with_severity(Severity::Note)
}

/// A folder is read in place of its archive, since it may have been rebuilt. But it may also be
/// half unpacked.
pub(super) fn compare(archive: &Path, folder: &Path, artifact: &Artifact) -> Result<Remark> {
    let mut lacking = Vec::new();
    let size = fs::metadata(archive).map_or(0, |metadata| metadata.len());
    let stream = tarball::decoder(archive);
    let is_archive = stream.is_ok();
    let compared = stream.and_then(|stream| {
        let stream = stream.take(spool::max_decoded(size));
        tarball::for_each_entry(archive, stream, |path, entry| {
            let unpacked = folder.join(path);
            let is_lacking = match fs::symlink_metadata(&unpacked) {
                _ if entry.header().entry_type().is_dir() => false,
                Ok(own) if own.is_file() && own.len() <= entry.size() => {
                    let (own, size) = (File::open(&unpacked).at(&unpacked)?, entry.size());
                    is_half_written(own, entry, size)
                        .map_err(|error| Error::undecodable(archive, error))?
                }
                own => own.is_err(),
            };
            lacking.extend(is_lacking.then(|| path.to_owned()));
            Ok(())
        })
    });
    if !lacking.is_empty() {
        let cause = format!(
            "it lacks all or the end of {} that {} has: {}",
            text::count(lacking.len(), "file"),
            archive.display(),
            text::sample(&lacking, 2)
        );
        let remedy = "Remove the folder if it is half unpacked, or the archive if it is older.";
        return Ok(Remark {
            finding: Code::UnreadInput.at(folder.display(), cause, remedy),
            about: Some(artifact.clone()),
        });
    }
    let Err(error) = compared else {
        return Ok(note(archive, "its folder has all its files, and is read instead").into());
    };
    let cause = error.explanation().ok_or(error)?.cause;
    let cause = format!("its folder is read instead, and cannot be compared with it: {cause}");
    let remedy = "If the folder was unpacked from it, fetch both again. Otherwise remove it.";
    // Unpacking a damaged archive leaves a folder that agrees with all that can be read of it.
    // Nothing was unpacked from a file that is no archive at all.
    Ok(Remark {
        finding: (Code::UnreadInput.at(archive.display(), cause, remedy)).error_if(is_archive),
        about: Some(artifact.clone()),
    })
}

/// Whether `own` agrees with `whole` up to some byte, and from there is missing or all zeros, as
/// it is if its space was reserved first.
fn is_half_written(own: File, mut whole: impl Read, size: u64) -> io::Result<bool> {
    let (mut own, mut theirs) = (BufReader::with_capacity(1 << 18, own), Vec::new());
    let (mut length, mut has_diverged) = (0, false);
    loop {
        let block = own.fill_buf()?;
        if block.is_empty() {
            return Ok(has_diverged || length < size);
        }
        theirs.resize(block.len(), 0);
        whole.read_exact(&mut theirs).map_err(malformed)?;
        if has_diverged || block != theirs {
            let agrees = |(own, theirs): &(&u8, &u8)| !has_diverged && own == theirs;
            let mut rest = block.iter().zip(&theirs).skip_while(agrees);
            if rest.any(|(&own, _)| own != 0) {
                return Ok(false);
            }
            has_diverged = true;
        }
        length += theirs.len() as u64;
        own.consume(theirs.len());
    }
}

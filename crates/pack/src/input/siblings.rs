//! What lies beside the artifacts that are read: their archives, their checksums, and strays.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::finding::{Code, Finding, Severity};
use rocwheel_base::read::malformed;
use rocwheel_base::text;

use super::{Artifact, Remark, artifacts, prefix, spool, tarball};

const CHECKSUM: &str = ".sha256sum";
/// Files that describe an artifact, and hold none of it.
const DESCRIPTIONS: [&str; 2] = [CHECKSUM, ".fprint"];

/// The file in which TheRock states an archive's SHA-256, and that hash.
pub(super) fn checksum_of(archive: &Path) -> Option<(PathBuf, String)> {
    let file = archive.with_added_extension(CHECKSUM.trim_start_matches('.'));
    let hash = text::read(&file)
        .ok()?
        .split_whitespace()
        .next()?
        .to_lowercase();
    hex::decode(&hash)
        .is_ok_and(|bytes| bytes.len() == 32)
        .then_some((file, hash))
}

/// A plain tar has no checksum of its own, and zstd's is optional.
pub(super) fn verify_checksum(archive: &Path) -> Result<()> {
    let Some((file, stated)) = checksum_of(archive) else {
        return Ok(());
    };
    if hex::encode(Content::from(Source::stat(archive).at(archive)?).sha256()?) == stated {
        return Ok(());
    }
    let cause = format!(
        "it does not have the SHA-256 that {} states",
        file.display()
    );
    let remedy = "Download it again. If you made it anew, remove the old checksum.";
    Err(Error::new(archive.display(), cause, remedy))
}

/// Names an entry that is not read. `read` has the names of the artifacts that are.
pub(super) fn stray(path: &Path, read: &[&str]) -> Remark {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let finding = |cause: &str, remedy| Code::UnreadInput.at(path.display(), cause, remedy);
    let mut stems = name
        .match_indices('.')
        .map(|(dot, _)| &name[..dot])
        .chain([&*name]);
    match stems.find_map(|stem| Some((stem, Artifact::parse(stem)?))) {
        Some((stem, _)) if read.contains(&stem) => note(
            path,
            &format!("{stem} is read in another form, so this is not"),
        )
        .into(),
        Some((stem, _)) if DESCRIPTIONS.iter().any(|ending| name.ends_with(ending)) => {
            let cause = format!("it describes {stem}, which is not here");
            finding(&cause, "Fetch that artifact, if the wheels need it.")
                .as_warning()
                .into()
        }
        Some((_, artifact)) => Remark {
            finding: finding(
                "it is named like an artifact, but is neither a folder nor a whole tar archive",
                "Download it again, or unpack it into a folder of that name; then remove this.",
            ),
            about: Some(artifact),
        },
        None if prefix::is_prefix(path) || artifacts::are_in(path) => {
            let cause = "it is not an artifact, so the files in it are not read";
            finding(cause, "To pack them, name it as another INPUT.")
                .as_warning()
                .into()
        }
        None => note(path, "it is not an artifact, so it is not read").into(),
    }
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
    let compared = tarball::decoder(archive).and_then(|stream| {
        let stream = stream.take(spool::max_decoded(size));
        tarball::for_each_entry(archive, stream, |path, entry| {
            let unpacked = folder.join(path);
            let is_lacking = match fs::symlink_metadata(&unpacked) {
                _ if entry.header().entry_type().is_dir() => false,
                Ok(own) if own.is_file() && own.len() < entry.size() => {
                    let own = File::open(&unpacked).at(&unpacked)?;
                    starts_with(entry, own).map_err(|error| Error::undecodable(archive, error))?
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
    Ok(Code::UnreadInput
        .at(archive.display(), cause, remedy)
        .as_warning()
        .into())
}

fn starts_with(mut whole: impl Read, start: File) -> io::Result<bool> {
    let (mut start, mut theirs) = (BufReader::with_capacity(1 << 18, start), Vec::new());
    loop {
        let block = start.fill_buf()?;
        theirs.resize(block.len(), 0);
        whole.read_exact(&mut theirs).map_err(malformed)?;
        if block.is_empty() || block != theirs {
            return Ok(block.is_empty());
        }
        start.consume(theirs.len());
    }
}

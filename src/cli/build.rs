use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use pep440_rs::Version;
use rocwheel_base::error::Result;
use rocwheel_base::text;
use rocwheel_model::layout::Manylinux;
use rocwheel_pack::plan::{Shape, Split};
use rocwheel_wheel::Compression;
use rocwheel_wheel::cache;

use super::{InputFlags, on_threads, output};
use crate::pipeline::{Built, Options, build};
use crate::prepare::Recipe;

/// Pack ROCm libraries into wheels, if the checks find them sound
#[derive(Args)]
#[command(after_help = "Examples:
  rocwheel build build/artifacts --version 7.0.0
  rocwheel build /opt/rocm --version 6.4.4 --family gfx110X-dgpu --search-path /usr/lib64")]
pub struct Build {
    /// TheRock artifacts, install prefixes, archives of either, or ROCm wheels; a later one overlays an earlier one
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// The wheels' version (PEP 440)
    #[arg(long, value_name = "V", value_parser = parse_version)]
    version: Version,

    /// Every family of the release, if this job builds only some [default: those built]
    #[arg(long, value_name = "F")]
    release_families: Vec<String>,

    /// The families of a release's Linux side, so that both sides write the same selector
    #[arg(
        long,
        value_name = "F",
        conflicts_with = "release_families",
        requires = "windows_families"
    )]
    linux_families: Vec<String>,

    /// The families of its Windows side
    #[arg(long, value_name = "F", requires = "linux_families")]
    windows_families: Vec<String>,

    /// How kernels are divided among wheels [default: as the input asks, else family]
    #[arg(long, value_enum, ignore_case = true)]
    split: Option<Split>,

    /// Write `rocm` as a wheel, for installs that build nothing. `rocm[libraries]` is then every family
    #[arg(long)]
    selector_wheel: bool,

    /// Where the wheels go
    #[arg(long, value_name = "DIR", default_value = "dist")]
    out: PathBuf,

    /// The tag for the binary wheels [default: the oldest manylinux that each satisfies]
    #[arg(long, value_name = "TAG", value_parser = parse_tag)]
    platform_tag: Option<String>,

    /// Trade build time for download size
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    compression: Compression,

    /// Keep compressed members and facts about files here, for later builds
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,

    /// What the cache may hold after a build, such as 500MB or 2GiB
    #[arg(long, value_name = "SIZE", default_value = "10GB", value_parser = parse_size, requires = "cache")]
    cache_size: u64,

    /// Plan and check, but write nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    input: InputFlags,
}

impl Build {
    pub fn run(self, native_module: &Path, json: bool) -> Result<bool> {
        let recipe = Recipe {
            release_families: self.release_families,
            shape: Shape {
                split: self.split,
                linux_families: self.linux_families,
                windows_families: self.windows_families,
                selector_wheel: self.selector_wheel,
                ..Shape::default()
            },
            platform_tag: self.platform_tag,
            cache: self.cache.map(|folder| cache::Settings {
                folder,
                max_size: self.cache_size,
            }),
            writes_wheels: true,
            ..self.input.recipe(native_module)
        };
        let options = Options {
            inputs: self.inputs,
            version: Some(self.version),
            recipe,
            out: self.out,
            compression: self.compression,
            dry_run: self.dry_run,
        };
        run(&options, self.input.jobs, json)
    }
}

pub fn run(options: &Options, jobs: Option<NonZeroUsize>, json: bool) -> Result<bool> {
    let progress = progress_bar();
    let built = on_threads(jobs, || build(options, &progress));
    progress.finish_and_clear();
    let built = built?;
    let is_sound = built.report.is_sound();
    if json {
        output::json(is_sound, &built);
    } else {
        output::print(&(output::report(&built.report) + &closing(&built, &options.out)));
    }
    Ok(is_sound)
}

/// It draws only on a terminal.
fn progress_bar() -> ProgressBar {
    let template = "{spinner} {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left";
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let bar = ProgressBar::no_length().with_style(style);
    if !bar.is_hidden() {
        // indicatif's own ticker panics if the system has no thread to spare.
        let ticking = bar.clone();
        let _ = thread::Builder::new().spawn(move || {
            while !ticking.is_finished() {
                ticking.tick();
                thread::sleep(Duration::from_millis(100));
            }
        });
    }
    bar
}

fn closing(built: &Built, out: &Path) -> String {
    let tally = output::tally(&built.report.findings);
    if built.wheels.is_empty() {
        return format!("No wheels were written: {tally}.\n");
    }
    let mut rows = vec![
        ["Wheel", "Size", "Installed", "Files"]
            .map(String::from)
            .to_vec(),
    ];
    for wheel in &built.wheels {
        let if_known = |text: String| {
            if wheel.file_count > 0 {
                text
            } else {
                "-".to_owned()
            }
        };
        rows.push(vec![
            wheel.file.clone(),
            wheel.size.map_or("-".to_owned(), text::size),
            if_known(text::size(wheel.installed_size)),
            if_known(wheel.file_count.to_string()),
        ]);
    }
    let verb = if built.dry_run {
        "Would write"
    } else {
        "Wrote"
    };
    let count = text::count(built.wheels.len(), "file");
    let cache = built.cache.as_ref().map_or(String::new(), |usage| {
        let (hits, all, size) = (
            usage.hits,
            usage.hits + usage.misses,
            text::size(usage.size),
        );
        format!("The cache had {hits} of {all} entries, and now holds {size}.\n")
    });
    format!(
        "{}\n{cache}{verb} {count} to {}: {tally}.\n",
        output::table(&rows),
        out.display()
    )
}

pub(super) fn parse_version(text: &str) -> Result<Version, String> {
    const MAX_LEN: usize = 100;
    let version = text.parse().ok().filter(|_| text.len() <= MAX_LEN);
    version.ok_or_else(|| {
        "expected a PEP 440 version, like 7.0.0, 7.1.0rc1 or 7.1.0.dev0+abc123".into()
    })
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    parse_size::parse_size(text.trim()).map_err(|_| "expected a size, like 500MB or 2GiB")
}

/// It becomes part of Python packages' names, and of RPATHs.
pub fn parse_suffix(text: &str) -> Result<String, &'static str> {
    let is_valid = text.len() <= 64 && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    is_valid
        .then(|| text.to_owned())
        .ok_or("expected up to 64 letters, digits and underscores")
}

pub fn parse_tag(text: &str) -> Result<String, &'static str> {
    let tag = text.trim().to_lowercase().replace('-', "_");
    let is_known = |word: &str| {
        let starts = |start| word.strip_prefix(start).is_some_and(|cpu| !cpu.is_empty());
        matches!(word, "any" | "win32")
            || Manylinux::parse(word).is_some()
            || ["linux_", "musllinux_", "win_"].into_iter().any(starts)
    };
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.".contains(&byte);
    let is_valid = tag.len() <= 100 && tag.bytes().all(is_plain) && tag.split('.').all(is_known);
    is_valid.then_some(tag).ok_or(
        "expected a platform tag, like manylinux_2_28_x86_64, with no Python or ABI tag before it",
    )
}

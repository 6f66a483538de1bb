//! The command line. Results go to stdout; progress and errors go to stderr.

mod build;
mod check;
mod diff;
mod families;
mod github;
mod index;
mod inspect;
mod libraries;
mod link;
mod output;
mod promote;
mod stdout;
mod test;
mod therock;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory, Parser, Subcommand};
use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::Waiver;
use rocwheel_base::temporary;

use crate::prepare::Recipe;

const EXIT_FAILED: i32 = 1;
const EXIT_USAGE: i32 = 2;

/// Packs ROCm libraries into Python wheels and proves that they will work.
#[derive(Parser)]
#[command(name = "rocwheel", version, max_term_width = 100)]
#[command(
    after_help = "Exit codes: 0 sound, perhaps with warnings; 1 an error finding or a \
                        failed test; 2 bad usage or unreadable input."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Print one JSON document instead of text
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Build(build::Build),
    Check(check::Check),
    Test(test::Test),
    Link(link::Link),
    Inspect(inspect::Inspect),
    Diff(diff::Diff),
    Promote(promote::Promote),
    Index(index::Index),
    Families(families::Families),
    Github(github::Github),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(rocwheel completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(name = "therock")]
    TheRock(therock::TheRock),
}

/// How `build` reads its input, and so how the commands that predict a build do.
#[derive(Args)]
struct InputFlags {
    /// A GPU family or one GPU, or a comma list of them; `rocwheel families` lists them
    #[arg(long = "family", value_name = "F")]
    families: Vec<String>,

    /// A folder of libraries that the input needs but does not hold
    #[arg(long, value_name = "DIR")]
    search_path: Vec<PathBuf>,

    /// A built-in layout, or a TOML file of your own
    #[arg(long, value_name = "NAME|FILE")]
    layout: Option<String>,

    /// A rocwheel wheel for the input's platform, if that is not this one's, or for another ABI
    #[arg(long = "runtime", value_name = "WHEEL")]
    runtimes: Vec<PathBuf>,

    /// Keep other GPUs' code in fat binaries
    #[arg(long)]
    keep_all_targets: bool,

    /// Store GPU code as compressed bundles, which HIP unpacks as it loads them
    #[arg(long)]
    compress_kernels: bool,

    /// Pack these public libraries, their kernels and what they link or open, and nothing else
    #[arg(long, value_name = "LIBRARY,...")]
    only: Vec<String>,

    /// Accept a finding, in all files or in those that GLOB matches
    #[arg(long = "allow", value_name = "CODE[:GLOB]")]
    waivers: Vec<Waiver>,

    /// Threads to use [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = parse_jobs)]
    jobs: Option<NonZeroUsize>,
}

impl InputFlags {
    fn recipe(&self, native_module: &Path) -> Recipe {
        Recipe {
            families: self.families.clone(),
            search_path: self.search_path.clone(),
            layout: self.layout.clone(),
            runtimes: self.runtimes.clone(),
            keep_all_targets: self.keep_all_targets,
            compress_kernels: self.compress_kernels,
            only: self.only.clone(),
            waivers: self.waivers.clone(),
            native_module: native_module.to_owned(),
            ..Recipe::default()
        }
    }
}

/// Runs a command line and returns its exit code. `native_module` is the file of this very code,
/// and `interpreter` the Python that loaded it.
pub fn main(argv: Vec<OsString>, native_module: &Path, interpreter: &Path) -> i32 {
    let code = run(argv, native_module, interpreter);
    match stdout::finish() {
        Ok(()) => code,
        Err(error) => refuse(&error, false),
    }
}

fn run(argv: Vec<OsString>, native_module: &Path, interpreter: &Path) -> i32 {
    let Cli { command, json } = match Cli::try_parse_from(argv) {
        Ok(cli) => cli,
        Err(error) => {
            // clap colours what it prints itself, but cannot tell that a write is lost.
            match error.use_stderr() || io::stdout().is_terminal() {
                true => drop(error.print()),
                false => stdout::print(&error.render().to_string()),
            }
            return error.exit_code();
        }
    };
    temporary::remove_abandoned(&std::env::temp_dir());
    let is_sound = match command {
        Command::Build(command) => command.run(native_module, json),
        Command::Check(command) => command.run(interpreter, native_module, json),
        Command::Test(command) => {
            on_threads(None, || command.run(interpreter, native_module, json))
        }
        Command::Link(command) => command.run(interpreter, json),
        Command::Inspect(command) => command.run(native_module, json),
        Command::Diff(command) => command.run(native_module, json),
        Command::Promote(command) => on_threads(None, || command.run(json)),
        Command::Index(command) => command.run(json),
        Command::Families(command) => on_threads(None, || command.run(native_module, json)),
        Command::Github(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rocwheel", &mut script);
            output::print(&String::from_utf8_lossy(&script));
            Ok(true)
        }
        Command::TheRock(command) => command.run(native_module, json),
    };
    match is_sound {
        Ok(true) => 0,
        Ok(false) => EXIT_FAILED,
        Err(error) => refuse(&error, json),
    }
}

/// Prints an error, and returns its exit code.
pub fn refuse(error: &Error, json: bool) -> i32 {
    output::error(error, json);
    match error {
        Error::Interrupted { signal } => 128 + signal,
        _ => EXIT_USAGE,
    }
}

fn parse_jobs(text: &str) -> Result<NonZeroUsize, &'static str> {
    let jobs = text
        .trim()
        .parse()
        .ok()
        .filter(|jobs: &NonZeroUsize| jobs.get() <= 1024);
    jobs.ok_or("expected a number from 1 to 1024")
}

fn on_threads<T: Send>(
    jobs: Option<NonZeroUsize>,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.map_or(0, NonZeroUsize::get));
    let pool = pool.build().map_err(|error| {
        let remedy = "Raise the limit on processes (ulimit -u, a container's pids limit) or on memory, \
                      or ask for fewer threads with --jobs or RAYON_NUM_THREADS.";
        Error::new(if jobs.is_some() { "--jobs" } else { "threads" }, format!("the system will not start another thread: {error}"), remedy)
    })?;
    pool.install(work)
}

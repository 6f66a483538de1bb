//! `rocwheel link`, which is also `rocm-sdk link`.

use std::path::{Path, PathBuf};

use clap::Args;
use rocwheel_base::error::Result;
use rocwheel_base::{paths, text};
use rocwheel_runtime::link::{self, Linked};
use serde_json::json;

use super::{on_threads, output};

/// Make the installed frameworks find the installed ROCm libraries
#[derive(Args)]
#[command(after_help = "Run it again after you install or upgrade a framework.

Examples:
  rocwheel link
  rocwheel link --undo --python .venv/bin/python")]
pub struct Link {
    /// Remove the links
    #[arg(long)]
    undo: bool,
    /// Link the environment of this Python instead
    #[arg(long, value_name = "EXECUTABLE")]
    python: Option<PathBuf>,
}

impl Link {
    pub fn run(self, interpreter: &Path, json: bool) -> Result<bool> {
        let python = self.python.as_deref().unwrap_or(interpreter);
        if self.undo {
            match link::undo(python)? {
                removed if json => output::json(true, &json!({"removed": removed})),
                removed if removed.is_empty() => output::print("Nothing was linked.\n"),
                _ => output::print("The links are removed.\n"),
            }
        } else {
            match on_threads(None, || link::link(python))? {
                linked if json => output::json(true, &linked),
                linked => output::print(&describe(&linked)),
            }
        }
        Ok(true)
    }
}

fn describe(outcome: &Linked) -> String {
    let lines = outcome.linked.iter().map(|link| {
        let files = link.libraries.iter().map(|own| paths::file_name(&own.file));
        let (files, modules) = (text::list(files), text::list(&link.modules));
        let line = format!("Linked {}: importing {modules} loads {files}", link.name);
        output::inert(&line) + "\n"
    });
    let last = match (outcome.linked.is_empty(), outcome.findings.is_empty()) {
        (false, _) => "`rocm-sdk link --undo` reverses this.\n",
        (true, true) => "Nothing is linked: no installed package needs it.\n",
        (true, false) => "Nothing is linked: a link would not help.\n",
    };
    output::findings(&outcome.findings) + &String::from_iter(lines) + last
}

//! Turns any command's JSON into what GitHub Actions shows: annotations, a job summary, outputs.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use rocwheel_base::error::{At, Error, Explanation, Result};
use rocwheel_base::finding::{Finding, Severity};
use rocwheel_base::text;
use rocwheel_check::Coverage;
use rocwheel_model::layout::Family;
use serde::Deserialize;
use serde_json::json;

use super::{diff, output};
use crate::diff::{Change, KernelChange};

/// GitHub shows only ten annotations of a level for each step, so findings are grouped by code.
const LINES_IN_ANNOTATION: usize = 10;

/// Report a command's JSON to GitHub Actions: annotations, the job summary and step outputs
#[derive(Args)]
#[command(after_help = "Example:
  rocwheel check dist --json > check.json; rocwheel github check.json")]
pub struct Github {
    /// What a command printed with --json
    document: PathBuf,

    /// The summary's heading
    #[arg(long, default_value = "rocwheel")]
    title: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    ok: bool,
    findings: Vec<Finding>,
    coverage: Vec<Coverage>,
    wheels: Vec<Wheel>,
    families: Vec<Family>,
    changes: Vec<Change>,
    kernels: Vec<KernelChange>,
    added: Vec<String>,
    moved: Vec<String>,
    signatures: Vec<String>,
    mended: Vec<String>,
    error: Option<Explanation>,
}

#[derive(Deserialize)]
struct Wheel {
    file: String,
    size: Option<u64>,
}

impl Github {
    /// Fails if the command did.
    pub fn run(self) -> Result<bool> {
        let path = &self.document;
        let document: Document =
            serde_json::from_str(&text::read_at_most(path, 256)?).map_err(|error| {
                Error::new(
                    path.display(),
                    error,
                    "Give it what a command printed with --json.",
                )
            })?;
        let text = document.text();
        output::print(&(text.clone() + &document.annotations()));

        let outcome = if document.ok { "passed" } else { "failed" };
        // Indented, it is a code block that nothing in it can end.
        let block = String::from_iter(text.lines().map(|line| format!("    {line}\n")));
        let title: String = self
            .title
            .chars()
            .filter(|c| c.is_alphanumeric() || " -.,".contains(*c))
            .collect();
        append(
            "GITHUB_STEP_SUMMARY",
            &format!("### {}: {outcome}\n\n{block}\n", title.trim()),
        )?;
        let families: Vec<_> = document
            .families
            .iter()
            .map(|family| &*family.name)
            .collect();
        append("GITHUB_OUTPUT", &format!("families={}\n", json!(families)))?;
        Ok(document.ok)
    }
}

impl Document {
    fn text(&self) -> String {
        let wheels = self
            .wheels
            .iter()
            .map(|w| vec![w.file.clone(), w.size.map(text::size).unwrap_or_default()]);
        let families = self
            .families
            .iter()
            .map(|f| vec![f.name.to_string(), f.targets.join(" ")]);
        let published = [
            (&self.added, "added"),
            (&self.signatures, "added"),
            (&self.moved, "moved"),
            (&self.mended, "mended"),
        ];
        let added = published.into_iter().flat_map(|(files, what)| {
            (files.iter()).map(move |file| vec![file.clone(), what.to_owned()])
        });
        let refusal = self
            .error
            .iter()
            .map(|error| output::inert(&message(error)) + "\n");
        let coverage = self.coverage.chunk_by(|a, b| a.package == b.package);
        String::from_iter(coverage.map(|cells| output::coverage(cells) + "\n"))
            + &diff::changes(&self.changes, &self.kernels)
            + &output::findings(&self.findings)
            + &output::table(&Vec::from_iter(wheels.chain(families).chain(added)))
            + &String::from_iter(refusal)
    }

    fn annotations(&self) -> String {
        let mut commands = String::from_iter(
            self.error
                .iter()
                .map(|e| command("error", "rocwheel", &message(e))),
        );
        let active: Vec<_> = self
            .findings
            .iter()
            .filter(|finding| !finding.waived)
            .collect();
        for alike in active.chunk_by(|a, b| (a.severity, a.code) == (b.severity, b.code)) {
            let level = match alike[0].severity {
                Severity::Error => "error",
                Severity::Warning | Severity::Unchecked => "warning",
                Severity::Note => continue,
            };
            let shown = alike.iter().take(LINES_IN_ANNOTATION);
            let mut lines: Vec<_> = shown
                .map(|f| output::inert(&format!("{}: {}", f.file, f.cause)))
                .collect();
            lines
                .extend((alike.len() > lines.len()).then(|| format!("... {} in all", alike.len())));
            lines.push(output::inert(&alike[0].remedy));
            commands += &command(level, &alike[0].code.to_string(), &lines.join("\n"));
        }
        commands
    }
}

fn message(
    Explanation {
        file,
        cause,
        remedy,
    }: &Explanation,
) -> String {
    format!("error: {file}: {cause}. {remedy}")
}

fn command(level: &str, title: &str, message: &str) -> String {
    let message = message
        .replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A");
    format!("::{level} title={title}::{message}\n")
}

/// Appends to the file that a variable of the runner's names; off a runner, does nothing.
fn append(variable: &str, text: &str) -> Result<()> {
    let Some(path) = std::env::var_os(variable) else {
        return Ok(());
    };
    let file = OpenOptions::new().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .at(&path)
}

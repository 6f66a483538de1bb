//! Findings, tables and JSON, as the commands print them.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::io::{self, Write};

use rocwheel_base::error::{Error, Explanation};
use rocwheel_base::finding::{Finding, Severity};
use rocwheel_base::{interrupt, text};
use rocwheel_check::frameworks::Framework;
use rocwheel_check::{Coverage, Report, Status};
use serde::Serialize;
use serde_json::json;

pub use super::stdout::print;

const JSON_SCHEMA: u32 = 1;
/// How many findings of one code are printed. `--json` has them all.
const SHOWN: usize = 3;

/// One document: `schema`, `ok`, and the fields of `body`.
pub fn json(ok: bool, body: &impl Serialize) {
    #[derive(Serialize)]
    struct Document<T> {
        schema: u32,
        ok: bool,
        #[serde(flatten)]
        body: T,
    }
    let schema = JSON_SCHEMA;
    let text = serde_json::to_string_pretty(&Document { schema, ok, body });
    print(&(text.expect("every key is text") + "\n"));
}

pub fn error(error: &Error, as_json: bool) {
    let (explanation, written) = (error.explanation(), interrupt::written_files());
    let _ = match &explanation {
        Some(Explanation {
            file,
            cause,
            remedy,
        }) => {
            let [file, cause, remedy] = [file, cause, remedy].map(|text| inert(text));
            writeln!(io::stderr(), "error: {file}: {cause}\n  {remedy}")
        }
        None if written == 0 => writeln!(io::stderr(), "Interrupted; nothing was written."),
        None => writeln!(
            io::stderr(),
            "Interrupted after writing {}. Run the command again to finish.",
            text::count(written, "file")
        ),
    };
    match error {
        _ if !as_json => {}
        Error::Interrupted { signal } => json(
            false,
            &json!({"error": {"signal": signal, "files_written": written}}),
        ),
        _ => json(false, &json!({"error": explanation})),
    }
}

/// Escapes text from a file, so that it cannot control the terminal or send commands to a CI runner.
pub fn inert(text: &str) -> String {
    let escape = |c: char| match c.is_control() {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    let text = String::from_iter(text.chars().map(escape)).replace("##[", "##\\[");
    match text.trim_start().starts_with("::") {
        true => text.replacen("::", "\\::", 1),
        false => text,
    }
}

/// The coverage tables, then the findings. Each part ends with a blank line.
pub fn report(report: &Report) -> String {
    let mut text = String::new();
    for cells in report.coverage.chunk_by(|a, b| a.package == b.package) {
        text += &coverage(cells);
        let package = report
            .packages
            .iter()
            .find(|package| package.name == cells[0].package);
        if let Some(bytes) = package
            .map(|package| package.foreign_bytes)
            .filter(|&bytes| bytes > 0)
        {
            let _ = writeln!(
                text,
                "{} of it serve none of these GPUs.",
                text::size(bytes)
            );
        }
        text.push('\n');
    }
    let only = report.only();
    if !only.is_empty() {
        let only = inert(&Vec::from_iter(only).join(","));
        let _ = writeln!(
            text,
            "With --only {only}, the rest of ROCm is absent on purpose.\n"
        );
    }
    text + &frameworks(&report.frameworks) + &findings(&report.findings)
}

fn frameworks(frameworks: &[Framework]) -> String {
    let row = |framework: &Framework| {
        let name = format!("{} {}", framework.name, framework.version);
        vec![name, framework.summary()]
    };
    let rows = Vec::from_iter(frameworks.iter().map(row));
    table(&rows) + if rows.is_empty() { "" } else { "\n" }
}

pub fn coverage(cells: &[Coverage]) -> String {
    let libraries: BTreeSet<_> = cells.iter().map(|cell| &cell.library).collect();
    let targets: BTreeSet<_> = cells.iter().map(|cell| &cell.target).collect();
    let row =
        |first: &str, rest: Vec<&str>| [first].into_iter().chain(rest).map(String::from).collect();
    let mut rows = vec![row(
        &cells[0].package,
        targets.iter().map(|t| t.as_str()).collect(),
    )];
    for library in libraries {
        let statuses = targets.iter().map(|target| {
            let cell = cells
                .iter()
                .find(|cell| (&cell.library, &cell.target) == (library, target));
            cell.map_or("-", |cell| match cell.status {
                Status::Complete => "complete",
                Status::Unchecked => "unchecked",
                Status::Unsupported => "not upstream",
                Status::Missing => "MISSING",
            })
        });
        rows.push(row(&format!("  {library}"), statuses.collect()));
    }
    table(&rows)
}

/// Sorted findings, with many alike folded into a few lines.
pub fn findings(findings: &[Finding]) -> String {
    let mut text = String::new();
    let (waived, active): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| finding.waived);
    let all = [active, waived].concat();
    for alike in
        all.chunk_by(|a, b| (a.severity, a.code, a.waived) == (b.severity, b.code, b.waived))
    {
        let Finding {
            severity,
            code,
            waived,
            ..
        } = alike[0];
        let _ = writeln!(
            text,
            "{}{severity}[{code}]",
            if *waived { "waived " } else { "" }
        );
        let shown = &alike[..if alike.len() > SHOWN + 1 {
            SHOWN
        } else {
            alike.len()
        }];
        let mut runs = shown.chunk_by(|a, b| a.remedy == b.remedy).peekable();
        while let Some(run) = runs.next() {
            for finding in run {
                let _ = writeln!(
                    text,
                    "  {}: {}",
                    inert(&finding.file),
                    inert(&finding.cause)
                );
            }
            if runs.peek().is_none() && shown.len() < alike.len() {
                let _ = writeln!(
                    text,
                    "  ... and {} more; --json lists them",
                    alike.len() - SHOWN
                );
            }
            if !waived {
                let _ = writeln!(text, "  > {}", inert(&run[0].remedy));
            }
        }
        text.push('\n');
    }
    text
}

/// `2 errors, 1 warning`.
pub fn tally(findings: &[Finding]) -> String {
    let count = |severity| {
        findings
            .iter()
            .filter(|f| f.severity == severity && !f.waived)
            .count()
    };
    let mut parts = vec![
        text::count(count(Severity::Error), "error"),
        text::count(count(Severity::Warning), "warning"),
    ];
    let waived = findings.iter().filter(|finding| finding.waived).count();
    let others = [
        (count(Severity::Unchecked), "unchecked"),
        (waived, "waived"),
    ];
    parts.extend(
        others
            .iter()
            .filter(|(n, _)| *n > 0)
            .map(|(n, kind)| format!("{n} {kind}")),
    );
    text::list(parts)
}

pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let lines = rows.iter().map(|row| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| format!("{:width$}", inert(cell)));
        Vec::from_iter(cells).join("  ").trim_end().to_owned() + "\n"
    });
    lines.collect()
}

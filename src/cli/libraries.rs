//! The rows that say what each library computed, for `test` and `check --simulate`.

use rocwheel_base::text;
use rocwheel_runtime::smoke::{self, Check, DeviceKind, Outcome};

/// With the row of those that were only loaded, this keeps the smoke test's report to 24 lines.
pub const MAX_ROWS: usize = 6;

/// A row for each library, over all devices. Beyond [`MAX_ROWS`], those that fared alike share one.
pub fn rows(checks: &[Check]) -> Vec<String> {
    let mut libraries = Vec::new();
    for library in checks.iter().filter_map(|check| check.library) {
        if !libraries.contains(&library) {
            libraries.push(library);
        }
    }
    let is_crowded = libraries.len() > MAX_ROWS;
    let mut rows: Vec<(Vec<_>, String)> = Vec::new();
    for library in libraries {
        let own = checks.iter().filter(|check| check.library == Some(library));
        let tally = tally(&Vec::from_iter(own));
        match rows.iter_mut().find(|row| is_crowded && row.1 == tally) {
            Some((alike, _)) => alike.push(library),
            None => rows.push((vec![library], tally)),
        }
    }
    let mut rows = Vec::from_iter(rows.into_iter().map(|(alike, tally)| match alike[..] {
        [library] => format!("{:10} {tally}", library.to_string()),
        _ => format!("{}: each {tally}", text::list(alike)),
    }));
    // Where rows are cut, failures and skips must not be the ones.
    if rows.len() > MAX_ROWS {
        rows.sort_by_key(|row| (!row.contains("FAILED"), !row.contains("skipped")));
    }
    rows
}

/// The row for the libraries that no check called.
pub fn only_loaded(names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| format!("Only loaded: {}", text::list(names)))
}

fn tally(checks: &[&Check]) -> String {
    let with = |outcome| checks.iter().filter(move |check| check.outcome == outcome);
    let failed: Vec<_> = with(Outcome::Failed).map(|check| &check.name).collect();
    let [passed, skipped] = [Outcome::Passed, Outcome::Skipped].map(|each| with(each).count());
    let speeds = checks
        .iter()
        .filter_map(|check| Some((check.gflops?, check)));
    let fastest = speeds.max_by(|(one, _), (other, _)| one.total_cmp(other));
    let parts = [
        (passed > 0).then(|| format!("{passed} passed")),
        smoke::levels(checks),
        fastest.map(|(gflops, check)| {
            let place = if check.ran_on == Some(DeviceKind::Gpu) {
                ""
            } else {
                " on the CPU"
            };
            format!("up to {gflops:.1} GFLOP/s{place} ({})", check.name)
        }),
        (!failed.is_empty()).then(|| format!("FAILED {}", text::sample(&failed, 2))),
        with(Outcome::Skipped)
            .next()
            .map(|check| match skipped == checks.len() {
                true => format!("skipped: {}", check.detail),
                false => format!("{skipped} skipped: {}", check.detail),
            }),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("; ")
}

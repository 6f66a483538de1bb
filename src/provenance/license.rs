//! Reads licences as SPDX expressions. Nothing is guessed: a licence that is not plainly one of
//! SPDX's has no expression, and is known by its file.

use std::collections::BTreeSet;

use rocwheel_wheel::OWN_LICENSE_TEXT;
use spdx::identifiers::{EXCEPTIONS, LICENSES};

/// The words of a title and a few copyright lines.
const MAX_PREAMBLE: usize = 60;

/// The expression for all of a licence file: its SPDX tag, or MIT if it is that, word for word.
pub(super) fn of_text(text: &str) -> Option<String> {
    let tags = text.lines().enumerate().filter_map(|(number, line)| {
        Some((number, line.split_once("SPDX-License-Identifier:")?.1))
    });
    match tags.collect::<Vec<_>>()[..] {
        // Further down, a tag is about one of the parts that the file goes on to list.
        [(..10, tag)] => expression(tag),
        [] => is_mit(text).then(|| "MIT".to_owned()),
        _ => None,
    }
}

/// The main licence in a `copyright` file of Debian's format. Some files may have others.
pub(super) fn of_debian_copyright(text: &str) -> Option<String> {
    let lines: Vec<_> = text.lines().map(str::trim_end).collect();
    let mut stanzas = lines.split(|line| line.is_empty());
    let is_main = |line: &&str| line.strip_prefix("Files:").is_some_and(|f| f.trim() == "*");
    let main = stanzas.find(|stanza| stanza.iter().any(is_main))?;
    expression(main.iter().find_map(|line| line.strip_prefix("License:"))?)
}

/// In SPDX's own spelling, which PEP 639 asks for.
pub(super) fn expression(text: &str) -> Option<String> {
    const MAX_LEN: usize = 1000;
    let text = Some(text).filter(|text| text.len() <= MAX_LEN)?;
    let spaced = text.replace('(', " ( ").replace(')', " ) ");
    let words: Vec<_> = spaced.split_whitespace().map(word).collect::<Option<_>>()?;
    let spelled = words.join(" ").replace("( ", "(").replace(" )", ")");
    spdx::Expression::parse(&spelled).is_ok().then_some(spelled)
}

/// The expression under which all of these apply.
pub(super) fn all_of<'a>(expressions: impl IntoIterator<Item = &'a str>) -> String {
    let expressions = BTreeSet::from_iter(expressions);
    let mut terms = BTreeSet::new();
    for expression in &expressions {
        match expression.contains(" OR ") || expression.contains('(') {
            true if expressions.len() == 1 => return (*expression).to_owned(),
            true => terms.extend([format!("({expression})")]),
            false => terms.extend(expression.split(" AND ").map(str::to_owned)),
        }
    }
    Vec::from_iter(terms).join(" AND ")
}

fn word(word: &str) -> Option<String> {
    let ids = LICENSES.iter().map(|license| license.name);
    let mut known = (ids.chain(EXCEPTIONS.iter().map(|exception| exception.name)))
        .chain(["AND", "OR", "WITH", "(", ")"]);
    let name = in_spdx(word);
    match known.find(|known| known.eq_ignore_ascii_case(&name)) {
        Some(known) => Some(known.to_owned()),
        None => word.starts_with("LicenseRef-").then(|| word.to_owned()),
    }
}

/// Debian's and older SPDX names: `Expat` is `MIT`, and `GPL-2+` is `GPL-2.0-or-later`.
fn in_spdx(name: &str) -> String {
    let (name, scope) = (name.strip_suffix('+')).map_or((name, "only"), |name| (name, "or-later"));
    match name.split_once('-') {
        Some((gnu @ ("GPL" | "LGPL" | "AGPL"), version)) if !version.contains('-') => {
            let minor = if version.contains('.') { "" } else { ".0" };
            format!("{gnu}-{version}{minor}-{scope}")
        }
        _ if scope != "only" => format!("{name}+"),
        _ if name.eq_ignore_ascii_case("Expat") => "MIT".to_owned(),
        _ => name.to_owned(),
    }
}

fn is_mit(text: &str) -> bool {
    let words = |text: &str| {
        let words = text.split(|c: char| !c.is_alphanumeric());
        Vec::from_iter(words.filter(|w| !w.is_empty()).map(str::to_lowercase))
    };
    let start = OWN_LICENSE_TEXT.find("Permission").unwrap_or_default();
    let (all, terms) = (words(text), words(&OWN_LICENSE_TEXT[start..]));
    all.ends_with(&terms) && all.len() <= terms.len() + MAX_PREAMBLE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_respelled_but_never_guessed() {
        for (stated, spdx) in [
            ("Expat and BSD-3-clause", Some("MIT AND BSD-3-Clause")),
            (
                "GPL-2+ or LGPL-2.1",
                Some("GPL-2.0-or-later OR LGPL-2.1-only"),
            ),
            ("(mit OR ncsa) and Zlib", Some("(MIT OR NCSA) AND Zlib")),
            (
                "Apache-2.0 with LLVM-exception",
                Some("Apache-2.0 WITH LLVM-exception"),
            ),
            ("LicenseRef-AMD", Some("LicenseRef-AMD")),
            ("BSD", None),
            ("LGPL", None),
            ("MIT MIT", None),
            ("GPL-3+ with Autoconf exception", None),
            ("", None),
        ] {
            assert_eq!(expression(stated).as_deref(), spdx, "{stated}");
        }
    }

    #[test]
    fn mit_with_more_terms_is_not_mit() {
        let reflowed = OWN_LICENSE_TEXT.replace('\n', "\r\n> ");
        assert_eq!(of_text(&reflowed).as_deref(), Some("MIT"));
        assert_eq!(of_text(&format!("{reflowed} Not for sale.")), None);
        assert_eq!(of_text(&OWN_LICENSE_TEXT.replace("sell", "lend")), None);
    }

    #[test]
    fn a_choice_stays_a_choice() {
        let all = all_of(["MIT AND Zlib", "NCSA OR MIT", "MIT"]);
        assert_eq!(all, "(NCSA OR MIT) AND MIT AND Zlib");
    }
}

//! Operations on relative, `/`-separated text, whatever it is relative to.

/// The longest name of a file or folder that the usual file systems take, in bytes.
pub const MAX_NAME: usize = 255;
/// Half of Linux's limit, which leaves the rest for the way to site-packages.
const MAX_PATH: usize = 2048;

/// Why an installer would refuse a file of this path, or put it somewhere else.
pub fn uninstallable(path: &str) -> Option<&'static str> {
    if path.contains(|c: char| c.is_control() || c == '\\') {
        Some("its name has a control character or a backslash")
    } else if path.contains(['\u{2028}', '\u{2029}']) {
        Some("its name has a line separator, at which installers split RECORD")
    } else if path.contains(char::REPLACEMENT_CHARACTER) {
        Some("its name is not UTF-8")
    } else if path.ends_with(char::is_whitespace) {
        Some("its name ends in a space")
    } else if path.len() > MAX_PATH || path.split('/').any(|name| name.len() > MAX_NAME) {
        Some("its path is over the limit of 2,048 bytes, or of 255 for one name")
    } else {
        None
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() {
        name.to_owned()
    } else {
        format!("{folder}/{name}")
    }
}

/// What is left of `path` below `folder`.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() {
        return Some(path);
    }
    path.strip_prefix(folder)?.strip_prefix('/')
}

/// Follows `relative` from `folder` as the OS would: `..` can only leave a folder that exists.
/// `None` if it cannot, or if it leaves the tree.
pub fn follow(folder: &str, relative: &str, exists: impl Fn(&str) -> bool) -> Option<String> {
    let mut path = folder.to_owned();
    for part in relative.split('/') {
        match part {
            "" | "." => {}
            ".." if path.is_empty() || !exists(&path) => return None,
            ".." => path.truncate(parent(&path).len()),
            name => path = join(&path, name),
        }
    }
    Some(path)
}

/// [`follow`], taking every folder to exist.
pub fn resolve(folder: &str, relative: &str) -> Option<String> {
    follow(folder, relative, |_| true)
}

/// Follows the links in a path, those to folders included. `None` for a loop.
pub fn through_links<'a>(
    path: &str,
    target_of: impl Fn(&str) -> Option<&'a str>,
) -> Option<String> {
    /// Linux's own limit.
    const MAX_HOPS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..=MAX_HOPS {
        let slashes = path.match_indices('/').map(|(slash, _)| slash);
        let mut ends = slashes.chain([path.len()]);
        match ends.find_map(|end| resolve(target_of(&path[..end])?, &path[end..])) {
            Some(next) => path = next,
            None => return Some(path),
        }
    }
    None
}

/// The relative path from one folder to another; empty if they are the same.
pub fn relative(from: &str, to: &str) -> String {
    let from: Vec<_> = from.split('/').filter(|part| !part.is_empty()).collect();
    let to: Vec<_> = to.split('/').filter(|part| !part.is_empty()).collect();
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    [&vec![".."; from.len() - shared], &to[shared..]]
        .concat()
        .join("/")
}

/// A path as a person typed it: either separator, a leading `./`, a trailing `/`.
/// `None` if it is absolute or leaves the tree.
pub fn from_typed(text: &str) -> Option<String> {
    let text = text.trim().replace('\\', "/");
    if text.starts_with('/') || text.get(1..2) == Some(":") {
        return None;
    }
    resolve("", &text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_is_the_inverse_of_resolve() {
        let folders = ["", "a", "a/lib", "a/lib/llvm/lib", "b/lib", "ab"];
        for (from, to) in folders.iter().flat_map(|a| folders.map(|b| (a, b))) {
            assert_eq!(resolve(from, &relative(from, to)).as_deref(), Some(to));
        }
    }

    #[test]
    fn links_are_followed_through_folders_but_not_round_a_loop() {
        let links = [
            ("lib64", "lib"),
            ("lib/a.so", "lib/a.so.1"),
            ("x", "y/z"),
            ("y", "x"),
        ];
        let target_of = |path: &str| Some(links.iter().find(|link| link.0 == path)?.1);
        assert_eq!(
            through_links("lib64/a.so", target_of).unwrap(),
            "lib/a.so.1"
        );
        assert_eq!(through_links("x/a.so", target_of), None);
    }

    #[test]
    fn cannot_climb_out_of_the_tree_or_a_missing_folder() {
        assert_eq!(resolve("a", "../.."), None);
        assert_eq!(follow("a", "gone/../lib", |folder| folder == "a"), None);
        assert_eq!(
            from_typed(" .\\core\\stage\\ ").as_deref(),
            Some("core/stage")
        );
        assert_eq!(from_typed("C:\\stage"), None);
    }
}

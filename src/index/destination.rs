//! Where the pages go, and where the files that they link to are.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

use rocwheel_model::names;

use super::listing::Listing;

#[derive(Debug)]
pub struct Destination {
    pub index: PathBuf,
    /// `None` keeps the files beside their pages.
    pub base_url: Option<BaseUrl>,
    /// The folder that is served at `base_url`. Without it, the files are hosted as they came.
    pub files: Option<PathBuf>,
}

impl Destination {
    /// The link that a file gets in this run.
    pub(super) fn url_of(&self, file_name: &str) -> String {
        let base = self.base_url.as_ref().map_or("", |base| &base.0);
        base.to_owned() + &names::in_url(file_name)
    }

    /// The folder for a listed file and its companions. `None` if only its host has them.
    pub(super) fn folder_of(&self, project: &str, listing: &Listing) -> Option<PathBuf> {
        if listing.is_beside_its_page() {
            return Some(self.index.join(project));
        }
        let is_at_base = listing.url == self.url_of(&listing.filename);
        self.files.clone().filter(|_| is_at_base)
    }
}

/// An absolute URL that ends with a slash.
#[derive(Debug, Clone)]
pub struct BaseUrl(String);

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for BaseUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a folder's URL, like https://example.org/rocm/7.0.0";
        let (scheme, rest) = text.trim().split_once("://").ok_or(EXPECTED)?;
        let (scheme, authority) = (scheme.to_lowercase(), authority(rest));
        let has_host = ["http", "https"].contains(&&*scheme) && !authority.is_empty();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~%!$&'()*+,;=:@/[]".contains(c);
        if !has_host && scheme != "file" {
            Err(EXPECTED)
        } else if authority.contains('@') {
            Err("the pages would show its user and password to everyone")
        } else if rest.contains(['?', '#']) {
            Err("file names are appended to it, so it can have no query or fragment")
        } else if !rest.chars().all(is_plain) {
            Err("percent-encode its spaces and other special characters")
        } else {
            let folder = rest.strip_suffix('/').unwrap_or(rest);
            Ok(Self(format!("{scheme}://{folder}/")))
        }
    }
}

/// Whether it is absolute and of a secure origin, as PEP 740 asks of a link to provenance.
pub(super) fn is_secure(url: &str) -> bool {
    match url.split_once("://") {
        Some(("https" | "file", _)) => true,
        Some(("http", rest)) => {
            let host = match authority(rest).strip_prefix('[') {
                Some(ipv6) => ipv6.split(']').next(),
                None => authority(rest).split(':').next(),
            };
            host.is_some_and(|host| {
                host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
            })
        }
        _ => false,
    }
}

fn authority(after_scheme: &str) -> &str {
    after_scheme.split('/').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tls_and_this_machine_are_secure() {
        for url in ["https://a.org/x", "http://[::1]:80/x", "http://localhost/x"] {
            assert!(is_secure(url), "{url}");
        }
        for url in ["http://a.org/x", "http://localhost.a.org/x", "x.whl"] {
            assert!(!is_secure(url), "{url}");
        }
    }
}

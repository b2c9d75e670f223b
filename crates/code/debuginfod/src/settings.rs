//! What the `DEBUGINFOD_*` variables ask for.

use std::env;
use std::time::Duration;

const DEFAULT_TIMEOUT: u64 = 90;
const DEFAULT_RETRIES: u64 = 2;

pub struct Server {
    pub url: String,
    /// Whether the server comes after `ima:enforcing` in the list.
    pub needs_signatures: bool,
}

impl Server {
    /// The server's URL without any password, since messages may be kept in a recording.
    pub fn name(&self) -> String {
        let (scheme, rest) = self.url.split_once("://").unwrap_or_default();
        let host = rest.split('/').next().and_then(|it| it.rfind('@')).map_or(0, |at| at + 1);
        format!("{scheme}://{}", &rest[host..])
    }
}

pub fn servers() -> Vec<Server> {
    servers_in(&env::var("DEBUGINFOD_URLS").unwrap_or_default())
}

fn servers_in(list: &str) -> Vec<Server> {
    let mut servers = Vec::new();
    let mut needs_signatures = false;
    for word in list.split_whitespace() {
        if let Some(policy) = word.strip_prefix("ima:") {
            needs_signatures = policy == "enforcing";
        } else {
            let (scheme, rest) = word.split_once("://").unwrap_or(("http", word));
            let url = format!("{scheme}://{}", rest.trim_end_matches('/'));
            servers.push(Server { url, needs_signatures });
        }
    }
    servers
}

/// The headers to send with each request. As in elfutils, a line that is not a header is skipped.
pub fn headers() -> Vec<(String, String)> {
    let text =
        env::var_os("DEBUGINFOD_HEADERS_FILE").and_then(|path| std::fs::read_to_string(path).ok());
    let lines = text.as_deref().unwrap_or_default().trim_start_matches('\u{feff}').lines();
    let headers = lines.filter_map(|line| line.split_once(": "));
    let valid = headers.filter(|(name, _)| ureq::http::HeaderName::try_from(*name).is_ok());
    valid.map(|(name, value)| (name.into(), value.trim().into())).collect()
}

/// The limits on one download. `None` turns a limit off.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The time within which the first 100 KiB must arrive, and each 100 KiB after that.
    pub timeout: Option<Duration>,
    pub max_time: Option<Duration>,
    pub max_bytes: Option<u64>,
    /// How often to try again after a connection has failed.
    pub retries: u64,
}

impl Limits {
    pub fn from_environment() -> Self {
        // Zero or less turns a limit off.
        let limit = |name, default: Option<u64>| {
            let given = env::var(name).ok().and_then(|text| text.trim().parse::<i64>().ok());
            given.map_or(default, |number| u64::try_from(number).ok().filter(|&it| it > 0))
        };
        let seconds = |count: u64| Duration::from_secs(count.min(u32::MAX.into()));
        Self {
            timeout: limit("DEBUGINFOD_TIMEOUT", Some(DEFAULT_TIMEOUT)).map(seconds),
            max_time: limit("DEBUGINFOD_MAXTIME", None).map(seconds),
            max_bytes: limit("DEBUGINFOD_MAXSIZE", None),
            retries: limit("DEBUGINFOD_RETRY_LIMIT", Some(DEFAULT_RETRIES)).unwrap_or(0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_has_policies_passwords_and_bare_hosts() {
        let servers =
            servers_in(" a:80/  ima:enforcing https://me:p@ss@b/x@y ima:ignore file:///c");
        let seen: Vec<_> = servers.iter().map(|it| (it.name(), it.needs_signatures)).collect();
        let expected = [("http://a:80", false), ("https://b/x@y", true), ("file:///c", false)];
        assert_eq!(seen, expected.map(|(name, needs)| (name.to_owned(), needs)));
    }
}

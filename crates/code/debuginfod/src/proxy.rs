//! Which proxy a URL goes through. elfutils' client leaves that to curl, so these are curl's rules.

use std::net::IpAddr;
use ureq::http::Uri;

/// Returns the proxy for `url`, or `None` to connect directly. `variable` reads the environment.
pub fn for_url(url: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let first_of =
        |names: &[&str]| names.iter().find_map(|it| variable(it).filter(|it| !it.is_empty()));
    let host = url.host()?.trim_matches(['[', ']']).trim_end_matches('.').to_lowercase();
    let exceptions = first_of(&["no_proxy", "NO_PROXY"]).unwrap_or_default().to_lowercase();
    if exceptions == "*" || exceptions.split([',', ' ']).any(|exception| covers(exception, &host)) {
        return None;
    }
    // A web server lets its clients set `HTTP_PROXY`, so that one is not read.
    match url.scheme_str()? {
        "https" => first_of(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
        _ => first_of(&["http_proxy", "all_proxy", "ALL_PROXY"]),
    }
}

/// Whether an entry of `no_proxy`, which is a domain or a network, covers the host.
fn covers(exception: &str, host: &str) -> bool {
    let Ok(address) = host.parse::<IpAddr>() else {
        let domain = exception.trim_matches('.');
        let before = host.strip_suffix(domain).filter(|_| !domain.is_empty());
        return before.is_some_and(|before| before.is_empty() || before.ends_with('.'));
    };
    let (network, length) = exception.split_once('/').unwrap_or((exception, "128"));
    let differing = match (address, network.parse()) {
        (IpAddr::V4(address), Ok(IpAddr::V4(network))) => {
            u128::from(address.to_bits() ^ network.to_bits()) << 96
        }
        (IpAddr::V6(address), Ok(IpAddr::V6(network))) => address.to_bits() ^ network.to_bits(),
        _ => return false,
    };
    length.parse().is_ok_and(|length: u32| differing.leading_zeros() >= length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scheme_and_the_exceptions_choose() {
        for (url, environment, expected) in [
            ("http://a.test", "http_proxy=own all_proxy=any", Some("own")),
            ("http://a.test", "HTTP_PROXY=own https_proxy=own", None),
            ("https://a.test", "http_proxy=own ALL_PROXY=any", Some("any")),
            ("http://b.a.test", "http_proxy=own no_proxy=x,.A.test", None),
            ("http://ba.test", "http_proxy=own no_proxy=a.test", Some("own")),
            ("http://127.1.2.3:8", "http_proxy=own no_proxy=127.0.0.0/8", None),
            ("http://128.0.0.1", "http_proxy=own no_proxy=127.0.0.0/8,128.0.0.2", Some("own")),
            ("http://[::1]", "http_proxy=own NO_PROXY=::1", None),
        ] {
            let variable = |name: &str| {
                let mut all = environment.split(' ').filter_map(|it| it.split_once('='));
                all.find(|it| it.0 == name).map(|it| it.1.to_owned())
            };
            assert_eq!(
                for_url(&url.parse().unwrap(), variable).as_deref(),
                expected,
                "{environment}"
            );
        }
    }
}

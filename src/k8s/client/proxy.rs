//! Which servers are reached without `$HTTPS_PROXY`, by Go's rules.
//!
//! kube's own support fails on an empty or odd entry in `$NO_PROXY`, sends loopback through the proxy, and drops even a
//! kubeconfig's own `proxy-url`. So a setup that kubectl takes would fail.

use std::{env, net::IpAddr};

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

pub fn is_bypassed(server: &Uri) -> bool {
    let list = ["NO_PROXY", "no_proxy"]
        .into_iter()
        .find_map(|name| env::var(name).ok().filter(|it| !it.is_empty()));
    is_listed(server, &list.unwrap_or_default())
}

fn is_listed(server: &Uri, list: &str) -> bool {
    if server.host() == Some("localhost") || host_ip(server).is_some_and(|ip| ip.is_loopback()) {
        return true;
    }
    // The matcher knows neither ports nor `*.`.
    let port = format!(":{}", server.port_u16().unwrap_or(443));
    let entries: Vec<_> = list
        .split(',')
        .map(str::trim)
        .map(|entry| entry.strip_suffix(&port).unwrap_or(entry))
        .map(|entry| entry.trim_start_matches("*.").trim_matches(['[', ']']))
        .collect();
    let matcher = Matcher::builder()
        .all("proxy.invalid")
        .no(entries.join(","));
    entries.contains(&"*") || matcher.build().intercept(server).is_none()
}

/// A URL's host, if that is an IP.
pub fn host_ip(url: &Uri) -> Option<IpAddr> {
    let ip: IpAddr = url.host()?.trim_matches(['[', ']']).parse().ok()?;
    Some(ip.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_list_as_kubectl_does() {
        for (server, list, expected) in [
            ("https://127.0.0.2:6443", "", true),
            ("https://[::1]:6443", "", true),
            ("https://localhost", "", true),
            ("https://10.0.0.1:6443", "", false),
            ("https://10.0.0.1:6443", "*", true),
            ("https://10.0.0.1:6443", ",, 10.0.0.0/8 ,", true),
            ("https://10.0.0.1:6443", "10.0.0.1:6443", true),
            ("https://10.0.0.1:6443", "10.0.0.1:443,", false),
            ("https://[fd00::1]:6443", "[fd00::1]:6443", true),
            ("https://api.corp.example", "*.corp.example", true),
            ("https://api.corp.example", "not a host,corp.example", true),
            ("https://api.corp.example", "orp.example,", false),
        ] {
            assert_eq!(
                is_listed(&server.parse().unwrap(), list),
                expected,
                "{server} in {list:?}"
            );
        }
    }
}

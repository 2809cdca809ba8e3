//! Picks the proxy as curl does. ureq's own choice ignores the URL's scheme, and includes loopback.

use std::net::IpAddr;

use anyhow::{Context, Result};
use ureq::Proxy;

use super::url::Url;

pub fn for_url(url: &Url) -> Result<Option<Proxy>> {
    let exempt = |(_, list): (_, String)| {
        list.split([',', ' '])
            .any(|entry| covers(entry, &url.endpoint.host))
    };
    if url.endpoint.is_loopback() || first_set(&["no_proxy", "NO_PROXY"]).is_some_and(exempt) {
        return Ok(None);
    }
    // Never HTTP_PROXY: under CGI a request's own header sets it.
    let own: &[_] = if url.secure {
        &["https_proxy", "HTTPS_PROXY"]
    } else {
        &["http_proxy"]
    };
    let proxy = first_set(own).or_else(|| first_set(&["all_proxy", "ALL_PROXY"]));
    let parse = |(name, value): (_, String)| {
        Proxy::new(value.trim())
            .ok()
            .with_context(|| format!("{name} is not a proxy's URL"))
    };
    proxy.map(parse).transpose()
}

fn first_set(names: &[&'static str]) -> Option<(&'static str, String)> {
    names.iter().find_map(|&name| {
        Some((
            name,
            std::env::var(name).ok().filter(|value| !value.is_empty())?,
        ))
    })
}

/// Whether an entry of `no_proxy` is `*`, the host, a domain above it, or a network around it.
fn covers(entry: &str, host: &str) -> bool {
    let entry = entry.trim().trim_matches('.').to_ascii_lowercase();
    let Ok(address) = host.parse() else {
        let host = host.trim_end_matches('.');
        return entry == "*" || host == entry || host.ends_with(&format!(".{entry}"));
    };
    let (network, prefix) = entry.split_once('/').unwrap_or((&entry, "128"));
    let differing = match (network.trim_matches(['[', ']']).parse(), address) {
        (Ok(IpAddr::V4(network)), IpAddr::V4(address)) => {
            u128::from(network.to_bits() ^ address.to_bits()) << 96
        }
        (Ok(IpAddr::V6(network)), IpAddr::V6(address)) => network.to_bits() ^ address.to_bits(),
        _ => return entry == "*",
    };
    prefix
        .parse()
        .is_ok_and(|prefix: u32| differing.leading_zeros() >= prefix)
}

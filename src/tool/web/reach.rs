//! Where `web_fetch` may connect. Pure rules: nothing here touches the network.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::LazyLock,
};

use anyhow::{Result, bail, ensure};
use ipnet::IpNet;
use url::{Host, Url};

use crate::config::WebFetch;

/// IANA's special-purpose blocks, with multicast and the reserved rest of IPv4.
static SPECIAL: LazyLock<[IpNet; 20]> = LazyLock::new(|| {
    [
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "127.0.0.0/8",
        // Not IANA's: Azure answers its own machines here.
        "168.63.129.16/32",
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",
        "192.0.2.0/24",
        "192.88.99.0/24",
        "192.168.0.0/16",
        "198.18.0.0/15",
        "198.51.100.0/24",
        "203.0.113.0/24",
        "224.0.0.0/4",
        "240.0.0.0/4",
        "2001::/23",
        "2001:db8::/32",
        "2002::/16",
        "3fff::/20",
    ]
    .map(|block| block.parse().expect("a constant block"))
});

pub(super) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 leads to the IPv4 address in the last 32 bits.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public(Ipv4Addr::from(v6.to_bits() as u32).into()),
            [0x2000..=0x3fff, ..] => !is_special(v6.into()),
            _ => false,
        },
        v4 => !is_special(v4),
    }
}

fn is_special(address: IpAddr) -> bool {
    SPECIAL.iter().any(|block| block.contains(&address))
}

/// For the first URL and each redirect. A name's addresses are judged when it is resolved.
pub(super) fn check(url: &Url, rules: &WebFetch) -> Result<()> {
    let ("http" | "https", Some(host)) = (url.scheme(), url.host()) else {
        bail!("only http and https URLs can be fetched");
    };
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "a URL may not hold a user name or password"
    );
    ensure!(
        rules.allows_domain(&host.to_string()),
        "{host} is not in web_fetch.allowed_domains"
    );
    let address: IpAddr = match host {
        Host::Domain(_) => return Ok(()),
        Host::Ipv4(address) => address.into(),
        Host::Ipv6(address) => address.into(),
    };
    ensure!(
        rules.allow_private_addresses || is_public(address),
        not_public(&host.to_string())
    );
    Ok(())
}

pub(super) fn not_public(host: &str) -> String {
    format!("{host} is not a public address (web_fetch.allow_private_addresses)")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(host: &str) -> bool {
        let url = Url::parse(&format!("http://{host}/")).unwrap();
        check(&url, &WebFetch::default()).is_ok()
    }

    #[test]
    fn no_spelling_of_a_private_or_special_address_passes() {
        let refused = "0.0.0.0 0 127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 10.255.255.255 \
            172.16.0.1 172.31.255.255 192.168.1.1 169.254.1.1 100.64.0.1 100.127.255.255 192.0.0.8 \
            198.19.0.1 203.0.113.9 224.0.0.1 255.255.255.255 [::] [::1] [::127.0.0.1] \
            [::ffff:10.0.0.1] [::ffff:0:10.0.0.1] [64:ff9b::10.0.0.1] [64:ff9b:1::1] [fe80::1] \
            [fec0::1] [fc00::1] [fd12::1] [ff02::1] [2001::1] [2001:db8::1] [2002:a00:1::] [100::1]";
        for host in refused.split_whitespace() {
            assert!(!allowed(host), "{host}");
        }
    }

    #[test]
    fn public_addresses_next_to_special_blocks_pass() {
        let public = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 \
            223.255.255.255 [::ffff:11.0.0.1] [64:ff9b::11.0.0.1] [2001:200::1] [2a00::1] example.com";
        for host in public.split_whitespace() {
            assert!(allowed(host), "{host}");
        }
    }

    #[test]
    fn the_allow_list_covers_subdomains_and_no_lookalikes() {
        let rules = WebFetch {
            allowed_domains: Some(vec!["Example.com".into()]),
            ..WebFetch::default()
        };
        for (url, passes) in [
            ("https://example.com./a", true),
            ("https://docs.EXAMPLE.com", true),
            ("https://notexample.com", false),
            ("https://example.com.example.net", false),
            ("https://example.com@example.net", false),
            ("ftp://example.com", false),
        ] {
            assert_eq!(
                check(&url.parse().unwrap(), &rules).is_ok(),
                passes,
                "{url}"
            );
        }
    }
}

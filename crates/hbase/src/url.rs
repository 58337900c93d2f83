//! The address of a store.

use std::str::FromStr;

use bennu_kv::{Error, Result};

/// `hbase://HOST:PORT[,HOST:PORT...][/NAMESPACE]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    /// Masters or region servers.
    pub seeds: Vec<String>,
    pub namespace: String,
}

const SCHEME: &str = "hbase://";

impl FromStr for Url {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |problem: String| Error::Refused {
            reason: format!("{problem}; write {SCHEME}HOST:PORT[,HOST:PORT...][/NAMESPACE]"),
        };
        let (_, rest) = text
            .trim()
            .split_at_checked(SCHEME.len())
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(SCHEME))
            .ok_or_else(|| refuse(format!("the address does not begin with {SCHEME}")))?;
        let (seeds, namespace) = rest.split_once('/').unwrap_or((rest, ""));
        let seeds: Vec<String> = seeds.split(',').map(|seed| seed.trim().to_owned()).collect();
        for seed in &seeds {
            let parts = seed.rsplit_once(':');
            if !parts.is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok()) {
                return Err(refuse(format!("{seed:?} is not a host and a port")));
            }
        }
        let namespace = match namespace.trim_end_matches('/') {
            "" => "bennu",
            "hbase" => return Err(refuse("the namespace \"hbase\" is HBase's own".into())),
            name if name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') => name,
            name => {
                return Err(refuse(format!(
                    "a namespace has letters, digits and _, unlike {name:?}"
                )));
            }
        };
        Ok(Self { seeds, namespace: namespace.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_or_refused_with_the_cause() {
        let url: Url = "HBASE://a:1, [::1]:2/shop_2/".parse().unwrap();
        assert_eq!((url.seeds, &*url.namespace), (vec!["a:1".into(), "[::1]:2".into()], "shop_2"));
        assert_eq!("hbase://a:1/".parse::<Url>().unwrap().namespace, "bennu");
        for (text, cause) in [
            ("a:1", "does not begin"),
            ("hbase://", "not a host and a port"),
            ("hbase://a", "not a host and a port"),
            ("hbase://a:1,b:70000", "\"b:70000\""),
            ("hbase://a:1/my-shop", "letters, digits"),
            ("hbase://a:1/hbase", "HBase's own"),
        ] {
            let message = text.parse::<Url>().unwrap_err().to_string();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }
}

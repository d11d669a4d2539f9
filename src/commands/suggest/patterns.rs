//! Patterns that cover some names, and the next name like them.

use std::collections::BTreeSet;

/// With more pools than this, a pattern for each says less than one for all.
const MOST_PATTERNS: usize = 6;

/// What a name's first label has in common with its pool: `ip-` of `ip-10-0-1-5`,
/// `node` of `node12`.
fn stem(name: &str) -> &str {
    let label = name.split('.').next().unwrap_or_default();
    let Some((mut stem, _)) = label.rsplit_once('-') else {
        return label.trim_end_matches(|character: char| character.is_ascii_digit());
    };
    while let Some((shorter, last)) = stem.rsplit_once('-')
        && last.bytes().any(|byte| byte.is_ascii_digit())
    {
        stem = shorter;
    }
    &label[..=stem.len()]
}

/// Such as `worker-*`.
pub fn of_node(name: &str) -> String {
    format!("{}*", stem(name))
}

/// For the `names` of a grant. Those get certified, so `srv0` must not let in `srv-vault`.
pub fn of_address(name: &str) -> Option<String> {
    let stem = stem(name);
    let domain = name.find('.').map_or("", |dot| &name[dot..]);
    let rest = &name[stem.len()..name.len() - domain.len()];
    match rest.bytes().next()? {
        _ if stem.is_empty() && domain.is_empty() => None,
        b'0'..=b'9' if rest.bytes().all(|byte| !byte.is_ascii_alphabetic()) => {
            Some(format!("{stem}[0-9]*{domain}"))
        }
        _ => Some(format!("{stem}*{domain}")),
    }
}

/// For the `nodes` of the grants that these nodes need.
pub fn covering(nodes: &[impl ToString]) -> BTreeSet<String> {
    let patterns: BTreeSet<_> = nodes.iter().map(|it| of_node(&it.to_string())).collect();
    if patterns.len() > MOST_PATTERNS || patterns.contains("*") {
        return ["*".into()].into();
    }
    patterns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaves_out_what_differs_within_a_pool() {
        for (name, pattern) in [
            ("worker-12.example.org", "worker-*"),
            ("k8s-worker-1", "k8s-worker-*"),
            ("ip-10-0-1-5.ec2.internal", "ip-*"),
            ("prod-md-0-7d9f4-xkqzp", "prod-md-*"),
            ("node12", "node*"),
            ("10.0.0.1", "*"),
        ] {
            assert_eq!(of_node(name), pattern);
        }
    }

    #[test]
    fn a_granted_name_varies_no_more_than_the_evidence() {
        for (name, pattern) in [
            ("srv0", Some("srv[0-9]*")),
            (
                "ec2-3-4-5-6.compute.example",
                Some("ec2-[0-9]*.compute.example"),
            ),
            ("vm-x7k2p.cloud.example", Some("vm-*.cloud.example")),
            ("vault.bank.example", None),
            ("12", None),
        ] {
            assert_eq!(of_address(name).as_deref(), pattern);
        }
    }
}

//! Go's names for TLS versions, cipher suites and curves, with the numbers that they have on the wire.

/// What one name stands for. An empty name, which OpenShift passes for "unset", stands for nothing.
pub type WireId = Option<u16>;

const VERSIONS: &[(&str, u16)] = &[
    ("VersionTLS10", 0x0301),
    ("VersionTLS11", 0x0302),
    ("VersionTLS12", 0x0303),
    ("VersionTLS13", 0x0304),
];

const CIPHER_SUITES: &[(&str, u16)] = &[
    ("TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", 0xc02b),
    ("TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", 0xc02c),
    ("TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305", 0xcca9),
    ("TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256", 0xcca9),
    ("TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", 0xc02f),
    ("TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", 0xc030),
    ("TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", 0xcca8),
    ("TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256", 0xcca8),
    ("TLS_AES_128_GCM_SHA256", 0x1301),
    ("TLS_AES_256_GCM_SHA384", 0x1302),
    ("TLS_CHACHA20_POLY1305_SHA256", 0x1303),
    // rustls has none of the rest.
    ("TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA", 0xc009),
    ("TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256", 0xc023),
    ("TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA", 0xc00a),
    ("TLS_ECDHE_ECDSA_WITH_RC4_128_SHA", 0xc007),
    ("TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA", 0xc012),
    ("TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA", 0xc013),
    ("TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256", 0xc027),
    ("TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA", 0xc014),
    ("TLS_ECDHE_RSA_WITH_RC4_128_SHA", 0xc011),
    ("TLS_RSA_WITH_3DES_EDE_CBC_SHA", 0x000a),
    ("TLS_RSA_WITH_AES_128_CBC_SHA", 0x002f),
    ("TLS_RSA_WITH_AES_128_CBC_SHA256", 0x003c),
    ("TLS_RSA_WITH_AES_128_GCM_SHA256", 0x009c),
    ("TLS_RSA_WITH_AES_256_CBC_SHA", 0x0035),
    ("TLS_RSA_WITH_AES_256_GCM_SHA384", 0x009d),
    ("TLS_RSA_WITH_RC4_128_SHA", 0x0005),
];

/// The `secp` names are those of OpenShift's TLS profiles.
const CURVES: &[(&str, u16)] = &[
    ("X25519", 29),
    ("CurveP256", 23),
    ("secp256r1", 23),
    ("CurveP384", 24),
    ("secp384r1", 24),
    // ring has none of the rest.
    ("CurveP521", 25),
    ("secp521r1", 25),
    ("SecP256r1MLKEM768", 4587),
    ("X25519MLKEM768", 4588),
    ("SecP384r1MLKEM1024", 4589),
];

/// A name that Go does not have either.
#[derive(Debug, thiserror::Error)]
#[error("expected a name as Go spells it, such as {example}")]
pub struct UnknownName {
    example: &'static str,
}

pub fn version(name: &str) -> Result<WireId, UnknownName> {
    look_up(VERSIONS, name, "VersionTLS12")
}

pub fn cipher_suite(name: &str) -> Result<WireId, UnknownName> {
    look_up(
        CIPHER_SUITES,
        name,
        "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    )
}

pub fn curve(name: &str) -> Result<WireId, UnknownName> {
    name.trim()
        .parse()
        .map(Some)
        .or_else(|_| look_up(CURVES, name, "X25519 or CurveP256"))
}

fn look_up(
    table: &[(&str, u16)],
    name: &str,
    example: &'static str,
) -> Result<WireId, UnknownName> {
    let name = name.trim();
    if name.is_empty() {
        return Ok(None);
    }
    let (_, id) = table
        .iter()
        .find(|(known, _)| *known == name)
        .ok_or(UnknownName { example })?;
    Ok(Some(*id))
}

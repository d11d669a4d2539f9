//! Reads a certificate request so strictly that the signer cannot read it any other way.
//!
//! Go takes the first PEM block, the last CN and every extensionRequest, while x509-parser passes over what it cannot
//! read. So lists are walked item by item, and anything doubled or unknown is refused.

use std::{collections::HashSet, net::IpAddr};

use itertools::Itertools;
use ring::digest::{SHA256, digest};
use x509_parser::{
    asn1_rs::{Any, Class, FromDer, Oid, Tag},
    certification_request::X509CertificationRequest,
    extensions::{ParsedExtension, X509Extension},
    oid_registry::{OID_PKCS9_EXTENSION_REQUEST, OID_X509_EXT_SUBJECT_ALT_NAME},
    public_key::PublicKey,
    x509::{AttributeTypeAndValue, X509Name},
};

use crate::policy::{AddressType, Entry, MAX_ADDRESSES, NodeName};

pub const NODE_GROUP: &str = "system:nodes";
const SMALLEST_RSA_KEY: usize = 2048;

/// Why no kubelet would have made a request.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum BadRequest {
    #[error("the request is not exactly one CERTIFICATE REQUEST block of PEM")]
    Pem,
    #[error("the request is not well-formed PKCS#10")]
    Der,
    #[error("the request's signature is wrong, or of a kind that is not supported")]
    Signature,
    #[error("the RSA key has {0} bits, fewer than {SMALLEST_RSA_KEY}")]
    SmallKey(usize),
    #[error("the subject does not have exactly one CN")]
    CommonName,
    #[error("the CN \"{0}\" is not system:node: and a node's name")]
    NotANode(String),
    #[error("the subject's O is not exactly {NODE_GROUP}")]
    Organization,
    #[error("the request has an extension, or a list of them, twice")]
    Repeated,
    #[error("the request asks to be a CA")]
    Authority,
    #[error("the request has a SAN that is neither a DNS name nor an IP")]
    SanType,
    #[error("the request has more than the limit of {MAX_ADDRESSES} SANs")]
    TooManySans,
    #[error("the serving request has no SAN")]
    NoSan,
    #[error("the client request has a SAN")]
    ClientWithSan,
    #[error("the usages are not digital signature and {0}, with or without key encipherment")]
    Usages(&'static str),
    #[error("\"{common_name}\" is asked for by \"{user}\", and not by that node")]
    Requester { user: String, common_name: String },
}

/// What a signer would put into the certificate.
#[derive(Debug, PartialEq)]
pub struct Pkcs10 {
    /// The subject's only CN.
    pub common_name: String,
    /// `None` if there is no SAN extension.
    pub sans: Option<Vec<Entry>>,
    /// The SHA-256 digest of its SubjectPublicKeyInfo.
    pub key: Box<[u8]>,
}

impl Pkcs10 {
    /// Reads `spec.request`, and checks all that needs no other field.
    pub fn parse(text: &[u8]) -> Result<Self, BadRequest> {
        let block = pem::parse(text).map_err(|_| BadRequest::Pem)?;
        let openings = memchr::memmem::find_iter(text, "-----BEGIN").count();
        if openings != 1
            || block.tag() != "CERTIFICATE REQUEST"
            || block.headers().iter().next().is_some()
        {
            return Err(BadRequest::Pem);
        }
        let request: X509CertificationRequest = whole(block.contents())?;
        let info = &request.certification_request_info;
        if let Ok(PublicKey::RSA(key)) = info.subject_pki.parsed()
            && bit_length(key.modulus) < SMALLEST_RSA_KEY
        {
            return Err(BadRequest::SmallKey(bit_length(key.modulus)));
        }
        request
            .verify_signature()
            .map_err(|_| BadRequest::Signature)?;
        Ok(Self {
            common_name: common_name(&info.subject)?,
            sans: requested_sans(info.raw)?,
            key: digest(&SHA256, info.subject_pki.raw).as_ref().into(),
        })
    }
}

/// The node that a user name or a CN stands for.
pub fn node_of(user: &str) -> Option<NodeName> {
    user.strip_prefix("system:node:")?.parse().ok()
}

/// Also checks the organization, which decides the holder's groups.
pub fn common_name(subject: &X509Name<'_>) -> Result<String, BadRequest> {
    let mut attributes = 0;
    for set in items(subject.as_raw())? {
        attributes += items(set)?.len();
    }
    if attributes != subject.iter_attributes().count() {
        return Err(BadRequest::Der);
    }
    if only(subject.iter_organization()) != Some(NODE_GROUP) {
        return Err(BadRequest::Organization);
    }
    only(subject.iter_common_name())
        .map(String::from)
        .ok_or(BadRequest::CommonName)
}

fn only<'a>(attributes: impl Iterator<Item = &'a AttributeTypeAndValue<'a>>) -> Option<&'a str> {
    attributes.exactly_one().ok()?.as_str().ok()
}

fn requested_sans(info: &[u8]) -> Result<Option<Vec<Entry>>, BadRequest> {
    let [_version, _subject, _key, attributes] = items(info)?[..] else {
        return Err(BadRequest::Der);
    };
    let mut lists = Vec::new();
    for attribute in items(attributes)? {
        let [oid, values] = items(attribute)?[..] else {
            return Err(BadRequest::Der);
        };
        if whole::<Oid, _>(oid)? == OID_PKCS9_EXTENSION_REQUEST {
            lists.extend(items(values)?);
        }
    }
    let extensions = match lists[..] {
        [] => return Ok(None),
        [list] => items(list)?,
        _ => return Err(BadRequest::Repeated),
    };
    let mut seen = HashSet::new();
    let mut found = None;
    for extension in extensions {
        let extension: X509Extension = whole(extension)?;
        if !seen.insert(extension.oid.clone()) {
            return Err(BadRequest::Repeated);
        }
        if extension.oid == OID_X509_EXT_SUBJECT_ALT_NAME {
            found = Some(sans(extension.value)?);
            continue;
        }
        match extension.parsed_extension() {
            ParsedExtension::BasicConstraints(constraints) if constraints.ca => {
                return Err(BadRequest::Authority);
            }
            ParsedExtension::KeyUsage(usage) if usage.key_cert_sign() => {
                return Err(BadRequest::Authority);
            }
            ParsedExtension::ParseError { .. } => return Err(BadRequest::Der),
            _ => {}
        }
    }
    Ok(found)
}

/// Reads the value of a SAN extension.
pub fn sans(extension: &[u8]) -> Result<Vec<Entry>, BadRequest> {
    let names = items(extension)?;
    if names.len() > MAX_ADDRESSES {
        return Err(BadRequest::TooManySans);
    }
    let read = |name: &[u8]| {
        let Any { header, data } = whole(name)?;
        match (header.class(), header.is_primitive(), header.tag()) {
            (Class::ContextSpecific, true, Tag(2)) => Ok(Entry::read(
                AddressType::San,
                &String::from_utf8_lossy(data),
            )),
            (Class::ContextSpecific, true, Tag(7)) => {
                let ip = <[u8; 4]>::try_from(data)
                    .map(IpAddr::from)
                    .or(<[u8; 16]>::try_from(data).map(IpAddr::from));
                ip.map(Entry::ip_san).map_err(|_| BadRequest::Der)
            }
            _ => Err(BadRequest::SanType),
        }
    };
    names.into_iter().map(read).collect()
}

/// Reads one value that leaves no byte over.
fn whole<'a, T: FromDer<'a, E>, E>(der: &'a [u8]) -> Result<T, BadRequest> {
    match T::from_der(der) {
        Ok(([], value)) => Ok(value),
        _ => Err(BadRequest::Der),
    }
}

/// The encodings of the items in a SEQUENCE or a SET.
fn items(der: &[u8]) -> Result<Vec<&[u8]>, BadRequest> {
    let mut rest = whole::<Any, _>(der)?.data;
    let mut items = Vec::new();
    while !rest.is_empty() {
        let (after, _) = Any::from_der(rest).map_err(|_| BadRequest::Der)?;
        items.push(&rest[..rest.len() - after.len()]);
        rest = after;
    }
    Ok(items)
}

fn bit_length(number: &[u8]) -> usize {
    let first = number.iter().position(|byte| *byte != 0);
    first.map_or(0, |first| {
        8 * (number.len() - first) - number[first].leading_zeros() as usize
    })
}

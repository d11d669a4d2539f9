//! The kinds that the policy reads. An object may name its kind, or its list may, or nothing does,
//! as in Insights archives and support bundles.

use derive_more::Display;
use itertools::Itertools;
use serde_json::Value;

use crate::{k8s::inventory::table::Row, policy::MachineApi};

#[derive(Clone, Copy, Display, Eq, Hash, PartialEq)]
#[display("{name}")]
pub struct ObjectKind {
    pub group: &'static str,
    name: &'static str,
}

pub const NODE: ObjectKind = kind("", "Node");
pub const CSR: ObjectKind = kind("certificates.k8s.io", "CertificateSigningRequest");
const OPENSHIFT_MACHINE: ObjectKind = kind("machine.openshift.io", "Machine");
const CAPI_MACHINE: ObjectKind = kind("cluster.x-k8s.io", "Machine");
/// It may be one that the policy reads, but does not say.
pub const UNKNOWN: ObjectKind = kind("", "object");
/// A report that left out such an object would mislead.
pub const HOST_KINDS: [ObjectKind; 4] = [NODE, OPENSHIFT_MACHINE, CAPI_MACHINE, CSR];

/// Sets of fields of which only one kind has a whole one. They are JSON pointers, joined by a space.
type Marks = &'static [(ObjectKind, &'static [&'static str])];

const CLUSTER_WIDE: Marks = &[
    (
        NODE,
        &[
            "/status/nodeInfo",
            "/status/daemonEndpoints",
            "/status/addresses",
        ],
    ),
    (CSR, &["/spec/request"]),
    (kind("networking.k8s.io", "ServiceCIDR"), &["/spec/cidrs"]),
    (
        kind("config.openshift.io", "Network"),
        &["/status/serviceNetwork"],
    ),
    (
        kind("config.openshift.io", "Infrastructure"),
        &["/status/platformStatus", "/status/apiServerURL"],
    ),
    (kind("k8s.ovn.org", "EgressIP"), &["/spec/egressIPs"]),
    (
        kind("network.openshift.io", "HostSubnet"),
        &["/hostIP /subnet"],
    ),
];
const NAMESPACED: Marks = &[
    (
        OPENSHIFT_MACHINE,
        &[
            "/spec/providerSpec",
            "/status/providerStatus",
            "/metadata/labels/machine.openshift.io~1cluster-api-cluster /status/addresses",
        ],
    ),
    (
        CAPI_MACHINE,
        &[
            "/spec/clusterName /spec/bootstrap",
            "/spec/clusterName /spec/infrastructureRef",
            "/spec/clusterName /status/nodeRef",
            "/metadata/labels/cluster.x-k8s.io~1cluster-name /status/nodeRef",
        ],
    ),
    (kind("", "Service"), &["/spec/clusterIP"]),
    (kind("", "ConfigMap"), &["/data"]),
    (
        kind("discovery.k8s.io", "EndpointSlice"),
        &["/addressType /endpoints"],
    ),
];

const fn kind(group: &'static str, name: &'static str) -> ObjectKind {
    ObjectKind { group, name }
}

pub fn of_row(row: Row) -> ObjectKind {
    let resource = row.resource();
    kind(resource.group, resource.kind)
}

/// For an object that has a `kind`. `None` if that is of no interest: other groups have Nodes too.
pub fn declared(object: &Value, name: &str) -> Option<ObjectKind> {
    // No API has such a kind, so it is a slip, and must not hide a Node.
    if name.is_empty()
        || !name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '-')
    {
        return is_object(object).then_some(UNKNOWN);
    }
    match named(group_of(object), name)? {
        UNKNOWN => by_fields(object).or(Some(UNKNOWN)),
        kind => Some(kind),
    }
}

/// `None` if the list does not say what its items are, and `Some(None)` if they are of no interest.
pub fn in_list(list: &Value) -> Option<Option<ObjectKind>> {
    let name = list["kind"].as_str().filter(|name| *name != "List")?;
    let kind = named(
        group_of(list),
        name.strip_suffix("List").unwrap_or_default(),
    );
    (kind != Some(UNKNOWN)).then_some(kind)
}

/// For an object that has no `kind`. `None` for what is of no interest.
pub fn by_fields(object: &Value) -> Option<ObjectKind> {
    if is_csr_summary(object) {
        return Some(CSR);
    }
    if !is_object(object) {
        return None;
    }
    // `/api/v1/nodes/NAME`, or `/apis/GROUP/VERSION/namespaces/NAMESPACE/machines/NAME`.
    let link = object["metadata"]["selfLink"].as_str().unwrap_or_default();
    match link.split('/').collect_vec()[..] {
        ["", "api", .., plural, _] => return named(Some(""), plural.strip_suffix('s')?),
        ["", "apis", group, .., plural, _] => return named(Some(group), plural.strip_suffix('s')?),
        _ => {}
    }
    let namespace = namespace_of(object);
    let group = group_of(object);
    let has = |path: &str| object.pointer(path).is_some_and(|value| !value.is_null());
    let marks = if namespace.is_empty() {
        CLUSTER_WIDE
    } else {
        NAMESPACED
    };
    for (kind, sets) in marks {
        if group.is_none_or(|it| it == kind.group) && sets.iter().any(|it| it.split(' ').all(has)) {
            return Some(*kind);
        }
    }
    let is_machine = has("/status/nodeRef");
    match namespace {
        "" => Some(UNKNOWN),
        _ if is_machine && group.is_some() => named(group, "Machine"),
        "openshift-machine-api" if is_machine || has("/status/addresses") => {
            Some(OPENSHIFT_MACHINE)
        }
        _ => is_machine.then_some(CAPI_MACHINE),
    }
}

/// What an item with no mark would be, going by its list's `apiVersion`. Of a Node, little more
/// than a name may be left.
pub fn guess(object: &Value, list: &Value) -> Option<ObjectKind> {
    if !is_object(object) || object["metadata"]["selfLink"].is_string() {
        return None;
    }
    let group = group_of(object).or(group_of(list)).unwrap_or_default();
    let is_machine = MachineApi::of_group(group).is_some();
    HOST_KINDS
        .into_iter()
        .find(|kind| kind.group == group && is_machine != namespace_of(object).is_empty())
}

pub fn is_object(fields: &Value) -> bool {
    fields["metadata"]["name"].is_string()
}

/// An Insights archive keeps of a CSR only a summary under Go's field names, with the
/// names blanked.
pub fn is_csr_summary(fields: &Value) -> bool {
    fields["ObjectMeta"]["name"].is_string() && fields["Spec"]["Usages"].is_array()
}

/// [`UNKNOWN`] if several groups have a kind of that name, and none is given.
fn named(group: Option<&str>, name: &str) -> Option<ObjectKind> {
    let fits = |kind: &ObjectKind| {
        group.is_none_or(|it| it == kind.group) && name.eq_ignore_ascii_case(kind.name)
    };
    let mut fitting = Row::all().map(of_row).chain([CSR]).filter(fits);
    match fitting.all_equal_value() {
        Ok(kind) => Some(kind),
        Err(several) => several.and(Some(UNKNOWN)),
    }
}

/// The group in `apiVersion`, if there is one.
fn group_of(object: &Value) -> Option<&str> {
    let version = object["apiVersion"].as_str()?;
    Some(version.split_once('/').unwrap_or_default().0)
}

fn namespace_of(object: &Value) -> &str {
    object["metadata"]["namespace"].as_str().unwrap_or_default()
}

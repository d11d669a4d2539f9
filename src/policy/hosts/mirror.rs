//! OpenShift keeps a host's Machine in both APIs, under one name.

use super::{Host, host::conflict};
use crate::policy::{
    cluster::{Mention, Records},
    model::{Machine, MachineApi},
};

pub fn host_of<'a>(records: &Records<'a>, machine: &'a Machine) -> Host<'a> {
    let is_mutual = |other: &&Machine| mirror_of(records, other).is_some_and(|back| back.id == machine.id);
    let Some(other) = mirror_of(records, machine).filter(is_mutual) else { return Host { machine, mirror: None } };
    let (openshift, cluster_api) =
        if machine.id.api == MachineApi::OpenShift { (machine, other) } else { (other, machine) };
    match openshift.authority {
        Some(MachineApi::ClusterApi) => Host { machine: cluster_api, mirror: Some(openshift) },
        None if openshift.addresses.is_empty() => Host { machine: cluster_api, mirror: Some(openshift) },
        _ => Host { machine: openshift, mirror: Some(cluster_api) },
    }
}

/// The one namesake in the other API that can be the same host.
fn mirror_of<'a>(records: &Records<'a>, machine: &Machine) -> Option<&'a Machine> {
    let mut fitting = records.machines(Mention::Called(&machine.id.name));
    fitting.retain(|other| other.id.api != machine.id.api);
    fitting.retain(|other| !conflict(other.provider_id.as_deref(), machine.provider_id.as_deref()));
    if fitting.len() > 1 {
        fitting.retain(|other| other.provider_id.is_some() && other.provider_id == machine.provider_id);
    }
    fitting.pop().filter(|_| fitting.is_empty())
}

//! The settings that name the pools' subnets: `networks.primary` and `approveIn`.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    net::IpAddr,
};

use ipnet::IpNet;
use itertools::Itertools;

use super::{
    order, subnets,
    suggestion::{APPROVE_IN, PRIMARY, Suggestion},
    survey::{HostList, Survey},
    yaml::texts,
};
use crate::commands::terminal::first_few;

/// Two hosts are strays if some subnet has more than this many that are named like them.
const SMALL_POOL: usize = 6;

/// Tells a pool with a subnet of its own from a few strays.
struct Pools<'s> {
    survey: &'s Survey<'s>,
    secondary_subnets: BTreeSet<IpNet>,
    /// The patterns of names that have a large pool somewhere.
    large: HashSet<&'s String>,
    /// How many hosts of each pattern have a Machine, and how many have none.
    counts: HashMap<(&'s String, bool), usize>,
}

impl<'s> Pools<'s> {
    fn count(survey: &'s Survey<'s>, draft: &Suggestion) -> Self {
        let large = survey
            .by_subnet()
            .into_values()
            .flat_map(|hosts| hosts.into_iter().counts_by(|it| &it.name_pattern))
            .filter(|(_, size)| *size > SMALL_POOL);
        let hosts = survey.hosts.iter();
        Self {
            survey,
            secondary_subnets: draft.secondary_subnets.clone(),
            large: large.map(|(pattern, _)| pattern).collect(),
            counts: hosts.counts_by(|it| (&it.name_pattern, it.has_machine_ips())),
        }
    }

    /// For the hosts whose primary IP is in `subnet`, or some of them.
    fn is_pool(&self, subnet: IpNet, hosts: &HostList<'_>) -> bool {
        match hosts[..] {
            _ if self.is_control_plane(hosts) => true,
            [] | [_] => hosts.len() == self.survey.hosts.len(),
            [one, _] => {
                !self.secondary_subnets.contains(&subnet) && !self.large.contains(&one.name_pattern)
            }
            _ => true,
        }
    }

    /// Whether it is usual for nodes that are named like these to have no Machine.
    fn usually_lack_machines(&self, hosts: &HostList<'_>) -> bool {
        let count = |has_machine| -> usize {
            let keys = hosts.iter().map(|it| (&it.name_pattern, has_machine));
            keys.unique().filter_map(|key| self.counts.get(&key)).sum()
        };
        count(false) >= count(true) || self.is_control_plane(hosts)
    }

    fn is_control_plane(&self, hosts: &HostList<'_>) -> bool {
        let size = self.survey.control_plane.len();
        size > 0 && hosts.iter().filter(|it| it.is_control_plane).count() == size
    }
}

/// A kubelet with no `--node-ip` reports the IP of its default route, which may be the public one.
pub fn suspect_public_ips(survey: &Survey<'_>, draft: &mut Suggestion) {
    let mut private = 0;
    let mut public = Vec::new();
    for host in &survey.hosts {
        match host.primary_ipv4() {
            Some(IpAddr::V4(ip)) if ip.is_private() => private += 1,
            // Overlay networks use the range of carrier-grade NAT.
            Some(IpAddr::V4(ip)) if matches!(ip.octets(), [100, 64..128, ..]) => {}
            Some(ip) if !host.has_machine_ips() => public.push((host, ip)),
            _ => {}
        }
    }
    if public.is_empty() || public.len() > private {
        return;
    }
    draft.leave_open(format!(
        "the primary IP of {} is public, while {private} nodes have a private one; set their \
         --node-ip, unless `nodevet check` shows that they are right",
        first_few(public.iter().map(|(host, _)| host))
    ));
    for (host, ip) in public {
        let how = format!("its primary IP {ip} is public, unlike that of most nodes");
        draft.suspects.insert(host.name.clone(), how);
    }
}

/// Where hosts have a choice of first IP, this is what most choose.
pub fn primary(survey: &Survey<'_>, draft: &mut Suggestion) {
    let is_order_open = order::vote(survey, draft);
    let pools = Pools::count(survey, draft);
    let is_pool_without_machines = |(subnet, mut hosts): (_, HostList<'_>)| {
        hosts.retain(|host| !host.has_machine_ips());
        pools.is_pool(subnet, &hosts) && pools.usually_lack_machines(&hosts)
    };
    if is_order_open
        || !draft.vips.is_empty()
        || survey.view().facts().machine_networks.is_empty()
            && survey.by_subnet().into_iter().any(is_pool_without_machines)
    {
        add_primary(survey, &pools, draft);
    }
    keep_first(survey, draft);
}

fn add_primary(survey: &Survey<'_>, pools: &Pools<'_>, draft: &mut Suggestion) {
    let ips = survey.hosts.iter().flat_map(|host| host.internal_ips());
    let mut in_use = ips.into_group_map_by(|ip| survey.subnets.of(*ip));
    let mut strays = Vec::new();
    for (subnet, hosts) in survey.by_subnet() {
        if draft.secondary_subnets.contains(&subnet) {
            continue;
        }
        if pools.is_pool(subnet, &hosts) {
            let mut evidence = format!(
                "{} of {} nodes have their primary IP here",
                hosts.len(),
                survey.hosts.len()
            );
            let vips = first_few(subnets::inside(&draft.vips, subnet));
            if !vips.is_empty() {
                evidence += &format!(". This is {subnet} without the VIP {vips}");
            }
            let ips = in_use.remove(&subnet).unwrap_or_default();
            let networks = survey.subnets.to_apply(subnet, ips, PRIMARY, draft);
            let networks = subnets::without(networks, &draft.vips);
            let trusts = "nothing more: a node must list its IP in this network first";
            draft.add(PRIMARY, texts(networks), evidence, trusts);
        } else if hosts.len() > 1 && hosts.iter().all(|host| !host.has_machine_ips()) {
            strays.push(format!(
                "{} differ from their peers; if they are right, add {subnet} to {PRIMARY} and \
                 approveIn",
                first_few(hosts)
            ));
        }
    }
    if draft.has(PRIMARY) {
        draft.undecided.extend(strays);
    }
}

/// No network tells two interfaces in one subnet apart.
fn keep_first(survey: &Survey<'_>, draft: &mut Suggestion) {
    let twins = survey.hosts.iter().filter(|host| {
        let listed = host.machine_internal_ips().map(|ip| survey.subnets.of(ip));
        let is_own = |subnet| {
            host.primary_ips
                .iter()
                .any(|ip| survey.subnets.of(*ip) == subnet)
        };
        !host.is_control_plane && host.provided_ips.is_empty() && listed.duplicates().any(is_own)
    });
    let twins = twins.count();
    if twins > 1 && !survey.config.networks.keep_first {
        let evidence = format!(
            "{twins} of {} Machines list several IPs in their node's own subnet",
            survey.hosts.len()
        );
        let trusts = "that the IP which a Node lists first today is the right one";
        draft.add("networks.keepFirst", true.into(), evidence, trusts);
    }
}

/// Taking the word of a node that has a Machine would give away what the Machine protects.
pub fn ask_for_missing_machines(survey: &Survey<'_>, draft: &mut Suggestion) {
    let mut hosts = survey.hosts.iter().collect_vec();
    hosts.retain(|host| {
        let notes = survey.snapshot.notes.get(&host.name);
        host.machine.is_none() && notes.is_some_and(|it| it.names_machine)
    });
    if !hosts.is_empty() {
        draft.leave_open(format!(
            "the annotations of {} name Machines that are missing here; add the Machines to the \
             dump, or give --management-cluster-kubeconfig, and ask again",
            first_few(&hosts)
        ));
    }
    for host in hosts {
        let how = "its annotations name a Machine that is missing here";
        draft.suspects.insert(host.name.clone(), how.into());
    }
}

/// Adds the subnets of the pools that have no Machines.
pub fn approve_in(survey: &Survey<'_>, draft: &mut Suggestion) {
    let unconfirmed: HashSet<_> = survey.unconfirmed().flat_map(|(_, it)| it.ip()).collect();
    let without_machine = survey.hosts.iter().filter(|it| !it.has_machine_ips());
    let without_machine = without_machine.count();
    let pools = Pools::count(survey, draft);
    let mut strays = Vec::new();
    for (subnet, mut hosts) in survey.by_subnet() {
        hosts.retain(|host| !host.has_machine_ips());
        let ips = hosts.iter().flat_map(|host| host.primary_ips.clone());
        if !ips
            .clone()
            .any(|ip| subnet.contains(&ip) && unconfirmed.contains(&ip))
        {
            continue;
        }
        let how = if !pools.usually_lack_machines(&hosts) {
            "it has no Machine, while most nodes that are named like it have one".into()
        } else if !pools.is_pool(subnet, &hosts) {
            format!("it has no Machine, and too few such nodes are in {subnet} to be a pool")
        } else {
            let networks = survey.subnets.to_apply(subnet, ips, APPROVE_IN, draft);
            let evidence = format!(
                "{} of the {without_machine} nodes with no Machine have their primary IP here",
                hosts.len()
            );
            let trusts = "what these nodes report: each gets a certificate for any IP here that no \
                          other node has";
            draft.add(APPROVE_IN, texts(networks), evidence, trusts);
            continue;
        };
        if hosts.len() > 1 {
            draft.leave_open(format!(
                "{} differ from their peers; if they are right, add {subnet} to {APPROVE_IN}",
                first_few(&hosts)
            ));
        }
        for host in hosts {
            draft.suspects.insert(host.name.clone(), how.clone());
            strays.push(host);
        }
    }
    let has_source = without_machine < survey.hosts.len()
        || draft.has(APPROVE_IN)
        || !survey.config.trusted_writers.is_empty();
    if !has_source && !strays.is_empty() {
        draft.leave_open(format!(
            "no two nodes share a subnet ({}); set {APPROVE_IN} to yours",
            first_few(strays)
        ));
    }
}

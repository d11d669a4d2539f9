//! `networks.primary` and `keepFirst`: where hosts have a choice of first IP, what most of them choose.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde_json::json;

use super::{
    draft::{Draft, texts},
    host::Host,
    subnets,
    survey::Survey,
};
use crate::{
    cli::{origin::SettingsError, terminal::some},
    policy::{Config, Node, NodeName, Reason, View},
};

/// For two subnets, the hosts that are on both and lead with the first.
type Choices<'s, 'a> = BTreeMap<(IpNet, IpNet), Vec<&'s Host<'a>>>;

pub fn choose(survey: &mut Survey<'_>, draft: &mut Draft) -> Result<(), SettingsError> {
    let (config, choices) = (draft.config()?, choices(survey));
    let (mut barred, mut odd) = (BTreeSet::new(), Vec::new());
    for (&(first, second), these) in &choices {
        let those = choices.get(&(second, first)).map_or(&[][..], Vec::as_slice);
        let (ours, all) = (these.len(), these.len() + those.len());
        if prevails(these, those) {
            // One host's second NIC says nothing against a subnet in which others live.
            barred.extend((ours > 1 || !those.is_empty()).then_some(second));
            let how = format!("it leads with {second}, while {ours} of the {all} nodes on both lead with {first}");
            odd.extend(those.iter().map(|host| (&host.node.name, how.clone())));
        } else if !prevails(those, these) && first < second {
            barred.extend([first, second]);
            let [these, those] = [&these[..], those].map(|hosts| some(hosts.iter().map(|host| host.name())));
            draft.undecided.push(format!(
                "the evidence is split: of {all} nodes on both, {ours} lead with {first} ({these}) and {} with {second} \
                 ({those}); set networks.primary to the one on which the API server reaches them",
                all - ours
            ));
        }
    }
    let is_needed = !survey.vips.is_empty() || is_unguarded(survey, &choices, &config);
    let (leading, hosts) = (leading(survey), survey.hosts.len());
    for (subnet, leaders) in leading.iter().filter(|(subnet, _)| is_needed && !barred.contains(subnet)) {
        if is_pool(survey, leaders) {
            let vips: Vec<_> = survey.vips.iter().copied().filter(|vip| subnet.contains(vip)).collect();
            let network = if vips.is_empty() {
                "this network".into()
            } else {
                format!("{subnet}, given here without the VIP {}", some(&vips))
            };
            let holes: Vec<_> = vips.iter().map(|vip| IpNet::from(*vip)).chain(barred.iter().copied()).collect();
            let evidence = format!("{} of {hosts} nodes lead with {network}", leaders.len());
            draft.add(
                "networks.primary",
                texts(subnets::without(*subnet, &holes)),
                evidence,
                "nothing more: a node that has an IP here must list it first",
            );
        }
    }
    keep_first(survey, draft, &config);
    survey.suspect(odd);
    survey.set_aside(&draft.config()?, &[Reason::NotPrimary]);
    Ok(())
}

/// The hosts that lead in each subnet.
pub fn leading<'s, 'a>(survey: &'s Survey<'a>) -> BTreeMap<IpNet, Vec<&'s Host<'a>>> {
    let mut leading: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for host in &survey.hosts {
        host.leads.iter().for_each(|lead| leading.entry(survey.subnets.of(*lead)).or_default().push(host));
    }
    leading
}

/// Whether hosts that share a subnet are a pool, and not strays.
pub fn is_pool(survey: &Survey<'_>, hosts: &[&Host<'_>]) -> bool {
    let control_plane = survey.snapshot.clues.control_plane.len();
    match hosts {
        _ if control_plane > 0 && hosts.iter().filter(|host| host.is_control_plane).count() == control_plane => true,
        [] | [_] => hosts.len() == survey.hosts.len(),
        [one, _] => survey.hosts.iter().filter(|host| host.pool == one.pool).count() < 20,
        _ => true,
    }
}

fn choices<'s, 'a>(survey: &'s Survey<'a>) -> Choices<'s, 'a> {
    let mut choices = Choices::new();
    for (host, lead) in survey.hosts.iter().flat_map(|host| host.leads.iter().map(move |lead| (host, *lead))) {
        let others = host.internal_ips().into_iter().filter(|ip| ip.is_ipv4() == lead.is_ipv4());
        let (own, others) = (survey.subnets.of(lead), others.map(|ip| survey.subnets.of(ip)).collect::<BTreeSet<_>>());
        others
            .into_iter()
            .filter(|other| *other != own)
            .for_each(|other| choices.entry((own, other)).or_default().push(host));
    }
    choices
}

/// By more than two to one, and not over a whole pool of another name.
fn prevails(these: &[&Host<'_>], those: &[&Host<'_>]) -> bool {
    let pools: BTreeSet<_> = these.iter().map(|host| &host.pool).collect();
    let is_another_pool =
        those.len() > 2 && those.iter().all(|host| host.pool == those[0].pool && !pools.contains(&host.pool));
    these.len() > 2 * those.len() && !is_another_pool
}

/// Whether some host could put a wrong IP first with nothing to object, or its `--node-ip` is at odds with its peers.
fn is_unguarded(survey: &Survey<'_>, choices: &Choices<'_, '_>, config: &Config) -> bool {
    let primary = |node: &Node| View::new(&survey.snapshot.cluster, config).primary(node);
    let is_contested = choices.keys().any(|(first, second)| choices.contains_key(&(*second, *first)));
    let lacks_machine = survey.hosts.iter().filter(|host| host.machine.is_none()).collect::<Vec<_>>();
    let is_on_its_word = is_pool(survey, &lacks_machine) && primary(&Node::named(NodeName::unknown())).is_empty();
    is_contested || is_on_its_word || choices.values().flatten().any(|host| primary(host.node).is_empty())
}

/// No network tells two interfaces in one subnet apart.
fn keep_first(survey: &Survey<'_>, draft: &mut Draft, config: &Config) {
    let has_twins = |host: &&Host<'_>| {
        let beside =
            |lead: &_| host.machine_ips().filter(|ip| survey.subnets.of(*ip) == survey.subnets.of(*lead)).count();
        !host.is_control_plane && host.node.provided_ips.is_empty() && host.leads.iter().any(|lead| beside(lead) > 1)
    };
    let twins = survey.hosts.iter().filter(has_twins).count();
    if twins > 1 && !config.networks.keep_first {
        let evidence =
            format!("{twins} of {} Machines list several IPs in their node's own subnet", survey.hosts.len());
        draft.add(
            "networks.keepFirst",
            json!(true),
            evidence,
            "that the IP which a Node lists first today is the right one",
        );
    }
}

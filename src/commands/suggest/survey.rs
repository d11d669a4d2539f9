//! The hosts that count as evidence, and what the policy says of them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    net::IpAddr,
};

use derive_more::{Deref, Display};
use ipnet::IpNet;
use itertools::Itertools;

use super::{patterns, subnets::Subnets, suggestion::Suggestion};
use crate::{
    commands::{
        error::CommandError,
        snapshot::{Snapshot, next_certificate},
        terminal::first_few,
    },
    policy::{
        self, Address, AddressType, Config, Entry, Machine, Node, Reason, Related, Verdict, View,
    },
};

/// A Node with its Machine.
#[derive(Deref, Display)]
#[display("{}", node.name)]
pub struct SurveyedHost<'a> {
    #[deref]
    pub node: &'a Node,
    pub machine: Option<&'a Machine>,
    /// Such as `worker-*`.
    pub name_pattern: String,
    /// The first IP of each family, or the one that belongs there if the policy knows that.
    pub primary_ips: Vec<IpAddr>,
    /// Its entries that break no rule, but that no certificate would be approved for.
    /// Until [`Survey::confirm`] has asked, these are all its entries.
    pub unconfirmed: Vec<&'a Entry>,
    /// Why the webhook refuses its stored addresses.
    reasons: Vec<Reason>,
}

impl<'a> SurveyedHost<'a> {
    fn new(node: &'a Node, machine: Option<&'a Machine>, verdict: &Verdict) -> Self {
        let mut ips = Vec::from_iter(node.addresses.iter().filter_map(Entry::internal_ip));
        if ips.is_empty() {
            ips.extend(node.ips());
        }
        for violation in &verdict.violations {
            if let Some(Related::FirstIp(better)) = violation.related {
                ips.insert(0, better);
            }
        }
        let usable = ips.into_iter().filter(|ip| policy::is_usable(*ip));
        Self {
            node,
            machine,
            name_pattern: patterns::of_node(&node.name),
            primary_ips: usable.unique_by(IpAddr::is_ipv4).collect(),
            unconfirmed: node.addresses.iter().collect(),
            reasons: verdict.violations.iter().map(|it| it.reason).collect(),
        }
    }

    /// What its Machine lists.
    pub fn listed(&self) -> impl Iterator<Item = &(AddressType, Address)> {
        self.machine.iter().flat_map(|it| &it.addresses)
    }

    /// A Machine that lists no IP confirms none.
    pub fn has_machine_ips(&self) -> bool {
        self.listed().any(|(_, it)| it.ip().is_some())
    }

    pub fn machine_internal_ips(&self) -> impl Iterator<Item = IpAddr> {
        self.listed()
            .filter(|(kind, _)| *kind == AddressType::InternalIP)
            .filter_map(|(_, it)| it.ip())
    }

    /// Those that could come first: the Node's and the Machine's.
    pub fn internal_ips(&self) -> BTreeSet<IpAddr> {
        let stored = self.addresses.iter().filter_map(Entry::internal_ip);
        let all = stored.chain(self.machine_internal_ips());
        all.filter(|ip| policy::is_usable(*ip)).collect()
    }

    pub fn primary_ipv4(&self) -> Option<IpAddr> {
        self.primary_ips.iter().copied().find(IpAddr::is_ipv4)
    }
}

pub type HostList<'s> = Vec<&'s SurveyedHost<'s>>;

pub struct Survey<'a> {
    pub snapshot: &'a Snapshot,
    /// What the steps before this one have worked out.
    pub config: Config,
    pub hosts: Vec<SurveyedHost<'a>>,
    /// The names of all such Nodes, healthy or not.
    pub control_plane: Vec<&'a str>,
    pub subnets: Subnets,
}

impl<'a> Survey<'a> {
    pub fn new(snapshot: &'a Snapshot, config: Config) -> Self {
        let cluster = &snapshot.cluster;
        // A node may not be Ready because of its addresses. In a dump with no
        // conditions, all count.
        let is_any_ready = cluster.nodes().any(|node| node.is_ready);
        let mut hosts = Vec::new();
        for node in cluster.nodes().filter(|it| it.is_ready || !is_any_ready) {
            let verdict = snapshot.view(&config).audit(node);
            let machine = verdict.matched.machine().and_then(|id| cluster.machine(id));
            let is_ambiguous = verdict.matched.step.is_some() && machine.is_none();
            let is_redacted = snapshot.redacted.under(&verdict) > 0;
            if !is_ambiguous && !is_redacted && !config.exempts_node(&node.name) {
                hosts.push(SurveyedHost::new(node, machine, &verdict));
            }
        }
        let ips = hosts
            .iter()
            .filter_map(|host| Some((host.primary_ipv4()?, host.internal_ips())));
        let control_plane = cluster.nodes().filter(|node| node.is_control_plane);
        Self {
            snapshot,
            config,
            subnets: Subnets::guess(&cluster.facts().machine_networks, ips),
            hosts,
            control_plane: control_plane.map(|node| node.name.as_str()).collect(),
        }
    }

    /// Runs a step, and takes up its settings and its suspects. Returns whether it added a setting.
    pub fn run(
        &mut self,
        step: impl Fn(&Survey<'_>, &mut Suggestion),
        draft: &mut Suggestion,
    ) -> Result<bool, CommandError> {
        let before = draft.settings.len();
        step(self, draft);
        self.hosts
            .retain(|host| !draft.suspects.contains_key(&host.name));
        let has_added = draft.settings.len() > before;
        if has_added {
            self.config = draft.parse()?;
        }
        Ok(has_added)
    }

    pub fn view(&self) -> View<'_> {
        self.snapshot.view(&self.config)
    }

    pub fn next_certificate(&self, node: &Node) -> Option<Verdict> {
        next_certificate(&self.view(), node)
    }

    /// Asks again why the webhook refuses each host.
    pub fn audit(&mut self) {
        for host in &mut self.hosts {
            let verdict = self.snapshot.view(&self.config).audit(host);
            host.reasons = verdict.violations.iter().map(|it| it.reason).collect();
        }
    }

    /// Stops learning from the hosts that the webhook refuses for one of these reasons.
    pub fn drop_refused(&mut self, reasons: &[Reason]) {
        self.hosts
            .retain(|host| !host.reasons.iter().any(|it| reasons.contains(it)));
    }

    /// Asks which entries are still unconfirmed. Settings only ever add sources.
    pub fn confirm(&mut self) {
        for host in &mut self.hosts {
            if !host.unconfirmed.is_empty() {
                let verdict = next_certificate(&self.snapshot.view(&self.config), host);
                let lacking = verdict.iter().flat_map(without_source);
                let mut lacking: HashSet<_> = lacking.map(|entry| &entry.value).collect();
                host.unconfirmed.retain(|it| lacking.remove(&it.value));
            }
        }
    }

    pub fn unconfirmed(&self) -> impl Iterator<Item = (&SurveyedHost<'a>, &'a Entry)> {
        self.hosts
            .iter()
            .flat_map(|host| host.unconfirmed.iter().map(move |entry| (host, *entry)))
    }

    /// The hosts for each of the keys that they have, in the order of the keys.
    pub fn group_by<'s, K: Ord, I: IntoIterator<Item = K>>(
        &'s self,
        keys: impl Fn(&'s SurveyedHost<'s>) -> I,
    ) -> BTreeMap<K, HostList<'s>> {
        let mut groups = BTreeMap::<K, Vec<_>>::new();
        for host in &self.hosts {
            for key in BTreeSet::from_iter(keys(host)) {
                groups.entry(key).or_default().push(host);
            }
        }
        groups
    }

    /// The hosts that have a primary IP in each subnet.
    pub fn by_subnet(&self) -> BTreeMap<IpNet, HostList<'_>> {
        self.group_by(|host| host.primary_ips.iter().map(|ip| self.subnets.of(*ip)))
    }

    pub fn peers(&self) -> Peers<'_> {
        let sizes = self.hosts.iter().counts_by(|host| self.peer_group(host));
        Peers {
            survey: self,
            sizes,
        }
    }

    /// Similar nodes have names of one pattern, and one home subnet. The Machine says which
    /// subnet that is, because the primary IP may be what is wrong.
    fn peer_group<'s>(&self, host: &'s SurveyedHost<'_>) -> (&'s str, Option<IpNet>) {
        let own = host.primary_ips.first().map(|ip| self.subnets.of(*ip));
        let home = host
            .listed()
            .filter_map(|(_, it)| Some(self.subnets.of(it.ip()?)))
            .find_or_first(|listed| own == Some(*listed));
        (&host.name_pattern, home.or(own))
    }
}

/// The SANs of a serving verdict that lack nothing but a source.
pub fn without_source(verdict: &Verdict) -> impl Iterator<Item = &Entry> {
    verdict
        .violations
        .iter()
        .filter(|violation| violation.reason == Reason::NotOnMachine)
        .flat_map(|violation| &violation.entry)
        .chain(verdict.unchecked())
}

/// How many hosts there are in each group of similar nodes.
pub struct Peers<'s> {
    survey: &'s Survey<'s>,
    sizes: HashMap<(&'s str, Option<IpNet>), usize>,
}

/// How widely a trait is held among the nodes that are similar to those that have it.
#[derive(Display)]
#[display("{} of {peers} similar nodes", holders.len())]
pub struct Support<'s> {
    holders: HostList<'s>,
    peers: usize,
    /// By more than half.
    pub is_common: bool,
    /// By a quarter or more.
    pub is_notable: bool,
}

impl Peers<'_> {
    pub fn support<'s>(&self, holders: &HostList<'s>) -> Support<'s> {
        let groups = holders.iter().map(|host| self.survey.peer_group(host));
        let peers = groups.unique().filter_map(|it| self.sizes.get(&it)).sum();
        let holders = Vec::from_iter(holders.iter().copied().unique_by(|host| &host.name));
        // One host is no evidence, unless it is the only one.
        let is_evidence = holders.len() > 1 || self.survey.snapshot.cluster.nodes().len() == 1;
        Support {
            is_common: is_evidence && 2 * holders.len() > peers,
            is_notable: is_evidence && 4 * holders.len() >= peers,
            holders,
            peers,
        }
    }
}

impl Support<'_> {
    /// For a trait that is not common. It is left to a person, unless it is rare.
    pub fn leave_open(&self, draft: &mut Suggestion, what: String, key: &str) {
        if self.is_notable {
            draft.leave_open(format!(
                "the evidence is split: {self} {what} ({}); if they are right, add it to {key}",
                first_few(&self.holders)
            ));
        }
    }
}

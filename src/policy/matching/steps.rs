//! Finds a Node's Machine, and a Machine's Nodes. The first step that finds a candidate decides.

use super::{
    candidates::{Candidates, Step},
    host::{Host, bound_to, hosts, prefer},
    identity::{identities_of, is_given_to_another},
};
use crate::policy::{
    cluster::{Hits, IndexKey, OwnCluster, Phase, View},
    model::{Address, DnsName, Node, NodeName, short_name},
};

pub fn find<'a>(view: &'a View<'a>, node: &Node) -> Candidates<'a> {
    Search { view, node }.all_steps()
}

/// The only Cluster API cluster in view may be a management cluster's one workload cluster. A running Node that shares
/// nothing but its name with a Machine there is then not that Machine's host.
pub fn find_unless_namesake<'a>(view: &'a View<'a>, node: &Node) -> Candidates<'a> {
    let search = Search { view, node };
    let found = search.all_steps();
    let is_namesake = found.has_provider_conflict
        && node.is_ready
        && found
            .hosts
            .iter()
            .all(|host| host.is_cluster_api() && !host.lists_an_ip_of(node))
        && !matches!(view.own_cluster(), OwnCluster::Known(_))
        && search.by_provider().items.is_empty();
    if is_namesake {
        Candidates::default()
    } else {
        found
    }
}

/// The search for one Node's Machine.
#[derive(Clone, Copy)]
struct Search<'a, 'n> {
    view: &'a View<'a>,
    node: &'n Node,
}

impl<'a> Search<'a, '_> {
    fn all_steps(self) -> Candidates<'a> {
        self.first_three_steps().unwrap_or_else(|| {
            let mut found = self.by_addresses();
            found.retain(|host| nodes_of(*host, &self.node.name).is_empty());
            Candidates::at(Step::Addresses, found).unwrap_or_default()
        })
    }

    fn first_three_steps(self) -> Option<Candidates<'a>> {
        self.by_node_ref()
            .or_else(|| Candidates::among(Step::ProviderId, self.by_provider()))
            .or_else(|| self.by_name())
    }

    /// A nodeRef holds only a name, and hosts get replaced under their names.
    fn by_node_ref(self) -> Option<Candidates<'a>> {
        let node = self.node;
        let mut bound = bound_to(self.view, &node.name);
        // The Machine controllers bind by a providerID or an IP, which any kubelet can copy from a joining host.
        bound.retain(|host| !is_given_to_another(*host, &node.name));
        let is_provider_agreed = bound.iter().any(|host| host.has_provider_of(node));
        // A draining node keeps its Machine, even once its successor's is bound.
        prefer(&mut bound, |host| {
            host.has_provider_of(node) && host.lists_an_ip_of(node)
        });
        prefer(&mut bound, |host| !host.is_deleting());
        prefer(&mut bound, |host| host.has_provider_of(node));
        prefer(&mut bound, |host| !host.has_other_provider_than(node));
        drop_duplicates(&mut bound, node);
        let has_provider_conflict =
            !is_provider_agreed && bound.iter().all(|host| host.has_other_provider_than(node));
        let found = Candidates {
            has_provider_conflict,
            ..Candidates::at(Step::NodeRef, bound)?
        };
        self.successor(&found.hosts).or(Some(found))
    }

    /// The unbound Machine that has replaced the `bound` ones. A kubelet chooses its providerID and its IPs, but its
    /// credential fixes its name, so the name must match too.
    fn successor(self, bound: &[Host<'a>]) -> Option<Candidates<'a>> {
        let node = self.node;
        if bound
            .iter()
            .any(|old| !old.is_deleting() && !old.has_other_provider_than(node))
        {
            return None;
        }
        let are_deleted = bound.iter().all(|old| old.is_deleting());
        // A Machine that lists nothing, as in a MachinePool, has only its providerID to go by.
        let mut found = self.by_provider().items;
        found.retain(|new| {
            new.has_name(&node.name) || are_deleted && new.machine.addresses.is_empty()
        });
        if !found.is_empty() || !are_deleted {
            return Candidates::at(Step::ProviderId, found);
        }
        let shared_with_old = bound.iter().map(|old| old.ips_shared_with(node)).max()?;
        found = self.by_name()?.hosts;
        found.retain(|new| {
            let fits_better = new.ips_shared_with(node) > shared_with_old
                || new.lists_an_ip_of(node) && !identities_of(*new).is_empty();
            fits_better && !new.has_other_provider_than(node)
        });
        Candidates::at(Step::Name, found)
    }

    fn by_provider(self) -> Hits<Host<'a>> {
        let node = self.node;
        // Any kubelet can copy a providerID, so it loses to another Node's name.
        let mut found = self
            .unbound(node.provider().map(IndexKey::Provider))
            .filter(|host| {
                host.has_provider_of(node)
                    && (host.has_name(&node.name) || !is_named_by_a_node(*host))
            });
        prefer(&mut found.items, |host| host.has_name(&node.name));
        drop_duplicates(&mut found.items, node);
        found
    }

    fn by_name(self) -> Option<Candidates<'a>> {
        let own = self.node.name.as_str();
        // A name that is an IP has no short form.
        own.parse::<DnsName>().ok()?;
        let named = |name: &str| {
            self.unbound([
                IndexKey::Name(name, Phase::Inactive),
                IndexKey::ObjectName(name),
            ])
        };
        let exact = named(own).filter(|host| host.aliases().any(|name| name == own));
        Candidates::among(Step::Name, exact).or_else(|| {
            let alike = if self.view.config.is_short_or_in_domains(own) {
                self.unbound([IndexKey::ShortName(short_name(own), Phase::Inactive)])
            } else {
                named(short_name(own))
            };
            Candidates::among(Step::Name, alike.filter(|host| host.has_name(own)))
        })
    }

    fn by_addresses(self) -> Vec<Host<'a>> {
        let node = self.node;
        for ip in node.ips() {
            let found = self.unbound([IndexKey::Ip(ip, Phase::Inactive)]);
            // An IP that many hosts have tells none of them from another.
            let is_common = found.has_many
                || !found.items.is_empty()
                    && self
                        .view
                        .all_nodes(|phase| IndexKey::Ip(ip, phase))
                        .has_many;
            if !is_common {
                return found
                    .filter(|host| host.ips_shared_with(node) == node.ips().count())
                    .items;
            }
        }
        Vec::new()
    }

    /// The hosts with one of the keys that the Node could still be bound to.
    fn unbound<'k>(self, keys: impl IntoIterator<Item = IndexKey<'k>>) -> Hits<Host<'a>> {
        hosts(self.view, keys).filter(|host| {
            // Cluster API binds by providerID alone.
            let cannot_bind = host.is_cluster_api() && host.has_other_provider_than(self.node);
            host.is_unbound() && !cannot_bind && !is_given_to_another(*host, &self.node.name)
        })
    }
}

/// A restore from a backup leaves copies of a Machine. Where they say the same, there is nothing to guess.
fn drop_duplicates(hosts: &mut Vec<Host<'_>>, node: &Node) {
    hosts.dedup_by(|one, other| {
        one.has_provider_of(node)
            && other.has_provider_of(node)
            && one.addresses() == other.addresses()
    });
}

/// The stored Nodes, other than `except`, for which `host` is a candidate.
pub fn nodes_of<'a>(host: Host<'a>, except: &NodeName) -> Vec<&'a Node> {
    let view = host.view;
    let mut nodes = Vec::new();
    if let Some(name) = host.node() {
        nodes.extend(view.node(name));
    } else {
        nodes = nodes_named_like(host);
        if let Some(provider) = host.provider() {
            nodes.extend(view.nodes(IndexKey::Provider(provider)).items);
        }
        for ip in host.addresses().into_iter().filter_map(Address::ip) {
            nodes.extend(view.all_nodes(|phase| IndexKey::Ip(ip, phase)).items);
        }
    }
    nodes = all_but(except, nodes);
    nodes.retain(|node| {
        let search = Search { view, node };
        let found = search.first_three_steps();
        found
            .map_or_else(|| search.by_addresses(), |found| found.hosts)
            .contains(&host)
    });
    nodes
}

/// Each of the other Nodes once, by name.
pub fn all_but<'a>(except: &NodeName, mut nodes: Vec<&'a Node>) -> Vec<&'a Node> {
    nodes.retain(|node| node.name != *except);
    nodes.sort_by_key(|node| &node.name);
    nodes.dedup_by_key(|node| &node.name);
    nodes
}

fn nodes_named_like(host: Host<'_>) -> Vec<&Node> {
    let mut nodes = Vec::new();
    for name in host.aliases() {
        let alike = host
            .view
            .all_nodes(|phase| IndexKey::ShortName(short_name(name), phase));
        if alike.has_many {
            nodes.extend(host.view.node(name));
            nodes.extend(host.view.node(short_name(name)));
        }
        nodes.extend(alike.items);
    }
    nodes
}

/// Whether a Node that no other Machine is bound to has the host's name.
fn is_named_by_a_node(host: Host<'_>) -> bool {
    nodes_named_like(host).iter().any(|node| {
        host.has_name(&node.name)
            && !host.has_other_provider_than(node)
            && bound_to(host.view, &node.name).is_empty()
    })
}

/// The Node that an unbound host already runs as, in the moment before its nodeRef is set.
pub fn joined_as<'a>(host: Host<'a>, except: &NodeName) -> Option<&'a Node> {
    let view = host.view;
    nodes_of(host, except).into_iter().find(|node| {
        // A like name alone may be a dead Node's, or another host's.
        let has_other_ips =
            host.has_ips() && node.ips().next().is_some() && !host.lists_an_ip_of(node);
        host.has_provider_of(node)
            || node.is_ready
                && !has_other_ips
                && !host.has_other_provider_than(node)
                && Search { view, node }.first_three_steps().is_some()
    })
}

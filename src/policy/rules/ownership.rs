//! `Taken`: compares a node's claim to an address with those of other hosts.
//!
//! The webhook leans towards admitting, because a denial freezes a Node at an address that may now be another host's.
//! The approver leans towards waiting, because a certificate cannot be taken back.

use super::{forbidden::fix_for, machine};
use crate::policy::{
    claims::{self, Claim, Holder, HostState, MatchedNode, Rival, claim_to},
    model::{Address, Position, Reason, domain, short_name},
    verdict::{ConfigChange, Related, Violation},
};

/// A node that wants an address, and the other hosts that have a claim to it.
pub struct Contest<'e, 'a> {
    node: &'e MatchedNode<'a>,
    address: &'e Address,
    position: Position,
    rivals: Vec<Rival<'a>>,
    /// Those that have it with no claim. They delay nobody.
    squatters: Vec<Rival<'a>>,
}

/// What a write does to the address.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    /// The Node has it in this position already.
    Keeps,
    /// The same write gives up the Node's primary IP.
    Moves,
    Adds,
}

impl<'e, 'a> Contest<'e, 'a> {
    pub fn new(node: &'e MatchedNode<'a>, address: &'e Address, position: Position) -> Self {
        let is_shared = node.grants.of(address).is_shared && !node.candidates.has_provider_conflict;
        let others = if is_shared {
            Vec::new()
        } else {
            claims::rivals(node, address)
        };
        let (rivals, squatters) = others.into_iter().partition(|it| it.claim > Claim::None);
        let mut contest = Self {
            node,
            address,
            position,
            rivals,
            squatters,
        };
        if position != Position::First && contest.is_common() {
            contest.rivals.clear();
        }
        contest
    }

    /// For an address that nothing gives the node. Whoever else has it is the likelier cause.
    pub fn not_its_own(&self) -> Violation {
        match self.rivals.first() {
            Some(rival) => self.taken(rival),
            None => machine::not_listed(self.node, self.address),
        }
    }

    /// An error is a denial. Otherwise there may be a warning.
    pub fn at_webhook(&self, change: Change) -> Result<Option<Violation>, Violation> {
        let claim = claim_to(self.node, self.address, true);
        let mut live = self
            .rivals
            .iter()
            .filter(|rival| rival.state == HostState::Up);
        if let Some(rival) = live.clone().find(|rival| self.denies(claim, rival, change)) {
            return Err(self.taken(rival));
        }
        Ok(
            match live
                .find(|rival| rival.claim > claim || rival.is_stored && self.is_primary_for(rival))
            {
                Some(rival) => Some(self.taken(rival)),
                None => self.squatters.iter().find_map(duplicate),
            },
        )
    }

    fn denies(&self, claim: Claim, rival: &Rival<'_>, change: Change) -> bool {
        if change == Change::Keeps && claim > Claim::None {
            return false;
        }
        // No node may make a bridge's IP its first.
        if self.is_common() && claim <= rival.claim {
            return true;
        }
        if claim == Claim::Confirmed
            || self.node.trusted.contains(self.address)
            || !self.is_primary_for(rival)
        {
            return false;
        }
        let is_tie = rival.claim == claim;
        if rival.claim < claim
            || is_tie && self.address.ip().is_some() && !rival.position.is_primary()
        {
            return false;
        }
        // A move breaks a tie, which lets two nodes swap their IPs.
        let is_one_range = rival.is_granted && self.node.grants.of(self.address).is_granted;
        if change == Change::Moves && !self.is_name_of(rival) && (is_tie || is_one_range) {
            return false;
        }
        // Hosts that join can swap too: each gets the lease that the other's Machine still lists.
        let is_joining_swap =
            self.position.is_primary() && self.node.host.is_some() && !rival.is_stored;
        !(is_joining_swap && is_one_range)
    }

    /// `is_stored` is whether the node's own Node has the address.
    pub fn at_approver(&self, is_stored: bool) -> Result<(), Violation> {
        let mut claim = claim_to(self.node, self.address, is_stored);
        // A grant covers a SAN that the Node does not store yet.
        if !is_stored {
            claim = claim.max(Claim::Claimed);
        }
        let rival = self.rivals.iter().find(|rival| match self.address {
            Address::Ip(_) => self.blocks_ip(claim, rival),
            Address::Name(name) => self.blocks_name(claim, rival, name),
        });
        rival.map_or(Ok(()), |rival| Err(self.taken(rival)))
    }

    fn blocks_ip(&self, claim: Claim, rival: &Rival<'_>) -> bool {
        let is_its_primary = rival.position.is_primary() && rival.claim != Claim::Listed;
        if rival.state == HostState::Gone {
            return is_its_primary && !self.position.is_primary();
        }
        is_its_primary
            || rival.claim > claim
            || rival.claim == Claim::Claimed && claim == Claim::Claimed
    }

    /// A Node keeps its names for as long as it exists, Ready or not.
    fn blocks_name(&self, claim: Claim, rival: &Rival<'_>, name: &str) -> bool {
        // A tie goes to the node that is called so. Below confirmed claims, it also goes to the one with that short name.
        let closeness = |node: &str| {
            (
                node == name,
                claim < Claim::Confirmed && short_name(node) == short_name(name),
            )
        };
        let theirs = match rival.holder {
            Holder::Node(node) => closeness(node),
            Holder::Machine(_) if rival.state == HostState::Gone => return false,
            Holder::Machine(_) | Holder::Many => (false, false),
        };
        self.is_name_of(rival) || (rival.claim, theirs) >= (claim, closeness(self.node.name))
    }

    fn is_name_of(&self, rival: &Rival<'_>) -> bool {
        matches!(rival.holder, Holder::Node(node) if self.address.is_name_of(node))
    }

    /// Whether either host is reached at the address. That goes for every name.
    fn is_primary_for(&self, rival: &Rival<'_>) -> bool {
        self.address.name().is_some() || self.position.is_primary() || rival.position.is_primary()
    }

    /// Whether it is a bridge IP, a NAT IP or a short name that two or more other hosts have, and that is nobody's own.
    fn is_common(&self) -> bool {
        let rivals = || self.rivals.iter();
        if self.address.name().and_then(domain).is_some()
            || rivals().any(|rival| rival.position == Position::First || self.is_name_of(rival))
        {
            return false;
        }
        // A host that is gone may be the former owner of a primary IP.
        let storing = rivals().filter(|rival| {
            rival.is_stored && (rival.state != HostState::Gone || !rival.position.is_primary())
        });
        storing.count() >= 2 || rivals().any(|rival| rival.holder == Holder::Many)
    }

    fn taken(&self, rival: &Rival<'_>) -> Violation {
        let fix = fix_for(self.address);
        let mut violation = match rival.holder {
            Holder::Many => Violation::new(Reason::Taken, "is on many other hosts", fix),
            Holder::Machine(id) => {
                let fix = format!("{fix}, or delete that Machine if it is stale");
                Violation::new(Reason::Taken, format!("belongs to Machine {id}"), fix)
                    .related_to(Related::Machine(id.clone()))
            }
            Holder::Node(name) => {
                let mut problem = if self.is_name_of(rival) {
                    "is another Node's name".into()
                } else if rival.position.is_primary() {
                    format!("is the primary IP of Node {name}")
                } else {
                    format!("belongs to Node {name}")
                };
                if rival.state == HostState::Down {
                    problem += ", which may only be rebooting";
                }
                let fix = format!("{fix}, or delete that Node if it is stale");
                Violation::new(Reason::Taken, problem, fix).related_to(Related::Node(name.clone()))
            }
        };
        // Only for an IP: to share a name would let this node pose as the name's owner.
        if self.address.ip().is_some() && !self.node.candidates.has_provider_conflict {
            violation = violation.allowed_by(ConfigChange::SharedGrant);
        }
        violation
    }
}

/// The warning that a running Node has the address as its primary IP too.
fn duplicate(squatter: &Rival<'_>) -> Option<Violation> {
    match squatter.holder {
        Holder::Node(name) if squatter.state == HostState::Up && squatter.position.is_primary() => {
            let problem =
                format!("is also the primary IP of Node {name}, which has no claim to it");
            Some(Violation::new(
                Reason::Taken,
                problem,
                "correct that kubelet's --node-ip, unless it is about to move",
            ))
        }
        _ => None,
    }
}

//! What the nodes are waiting for: the CSRs that are pending, and the writes that are refused.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{
    line::{Component, StatusLine},
    server::COVERAGE,
};
use crate::{
    commands::{
        connect::Workload,
        denials::{self, Denial, Denials},
        foreign,
        snapshot::{OVERDUE_SECONDS, Snapshot, unused_primary},
        terminal::{age, count, first_few},
    },
    k8s::{denial::WriteAction, node_lease},
    policy::{Config, Gate, Node, Reason, config::ApproverMode},
};

pub const CSRS: Component = Component("CSRs");
const WRITES: Component = Component("writes");
/// So many nodes that need `recover` point to a cluster that was switched off.
const MANY_EXPIRED: usize = 3;

/// `flags` are those that a further command needs to reach the same cluster.
pub async fn lines(workload: &Workload, mut snapshot: Snapshot, flags: &str) -> Vec<StatusLine> {
    let config = &workload.loaded.config;
    let mut lines = Vec::new();
    if let Some(problem) = unused_primary(&snapshot.cluster, config) {
        lines.push(COVERAGE.bad(problem, "correct that setting"));
    }

    match Denials::read(&workload.connection, &snapshot.cluster).await {
        Ok(denials) if denials.iter().next().is_none() => {
            lines.push(WRITES.ok("none is being denied or repaired"));
        }
        Ok(denials) => {
            for (first, nodes) in denials::grouped(denials.iter()) {
                lines.push(refused_writes(first, &nodes, flags));
            }
        }
        Err(error) => lines.push(WRITES.warning(
            format!("not checked: {error}"),
            "to see denied writes, get the right to list Events in default",
        )),
    }

    let wrong = foreign::wrong_approvals(&snapshot, config);
    if let Some(worst) = wrong.first() {
        let detail = format!(
            "{} that nodevet would refuse, such as {}: {}",
            count(wrong.len(), "approved CSR"),
            worst.name,
            worst.message
        );
        let advice = format!("{}; nodevet audit{flags} lists them", foreign::ADVICE);
        lines.push(
            Component("approvals")
                .bad(detail, advice)
                .only_warning_if(!worst.is_unsafe),
        );
    }

    // A Node stays Ready for a while after its kubelet has stopped, and that would hide its
    // client CSR.
    let client_csrs = snapshot
        .csrs
        .values()
        .filter(|csr| csr.gate == Gate::Client);
    for name in client_csrs.map(|csr| &csr.node).unique() {
        if let Some(node) = snapshot.cluster.node(name)
            && node.is_ready
            && !node_lease::is_running(&workload.connection, name)
                .await
                .unwrap_or(false)
        {
            let stopped = Node {
                is_ready: false,
                ..node.clone()
            };
            snapshot.cluster.set_node(name.clone(), Some(stopped));
        }
    }
    lines.extend(waiting_csrs(&snapshot, config, flags));
    lines
}

fn refused_writes(first: &Denial, nodes: &str, flags: &str) -> StatusLine {
    let Denial {
        action,
        reason,
        message,
        node,
        ..
    } = first;
    let unregistered = if first.exists {
        ""
    } else {
        ", and not registered"
    };
    let line = WRITES.bad(
        format!("{action} for {reason}{unregistered}: {nodes}"),
        format!("{message}; more with: nodevet explain {node}{flags}"),
    );
    line.only_warning_if(*action == WriteAction::Repaired)
}

fn waiting_csrs(snapshot: &Snapshot, config: &Config, flags: &str) -> Vec<StatusLine> {
    let mut waiting: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut expired = 0;
    for csr in snapshot.awaited_csrs(config) {
        let reason = csr.verdict(&snapshot.view(config)).reason();
        expired += usize::from(needs_recovery(reason));
        if reason.is_some() || snapshot.waited(csr) > OVERDUE_SECONDS {
            waiting.entry(reason).or_default().push(csr);
        }
    }
    if waiting.is_empty() {
        return vec![CSRS.ok("none waiting")];
    }
    let is_active = config.approver == ApproverMode::Active;
    let mut lines = Vec::new();
    for (reason, csrs) in waiting {
        let longest = csrs.iter().map(|csr| snapshot.waited(csr)).max();
        let detail = format!(
            "{} waiting {}, for up to {}: {}",
            csrs.len(),
            reason.map_or("that break no rule".into(), |it| format!("for {it}")),
            age(longest.unwrap_or_default()),
            first_few(csrs.iter().map(|csr| &csr.node)),
        );
        let name = &csrs[0].meta.name;
        let node = &csrs[0].node;
        let advice = match (reason, csrs[0].gate) {
            _ if needs_recovery(reason) && expired >= MANY_EXPIRED => {
                format!("if the cluster was off for long: nodevet recover --all --wait{flags}")
            }
            _ if needs_recovery(reason) => format!(
                "if that host was reinstalled, was off for long or booted slowly: \
                 nodevet recover {node}{flags}"
            ),
            (Some(Reason::NoMachine), Gate::Client) => format!(
                "nodevet explain csr/{name}{flags}; for a new host that has no Machine: \
                 nodevet recover {node} --new{flags}"
            ),
            (Some(_), _) => format!("nodevet explain csr/{name}{flags}"),
            _ if !is_active => {
                "set config.approver=active, unless another approver handles them".into()
            }
            (_, Gate::Serving) if config.nodes_without_machine.resolve => {
                format!("DNS may disagree, which the Event says: kubectl describe csr {name}")
            }
            _ => format!(
                "fix any bad line above; the Event may say more: kubectl describe csr {name}"
            ),
        };
        lines.push(CSRS.bad(detail, advice).only_warning_if(!is_active));
    }
    lines
}

fn needs_recovery(reason: Option<Reason>) -> bool {
    matches!(
        reason,
        Some(Reason::NodeExists | Reason::MachineBound | Reason::OutsideWindow)
    )
}

//! `--wait`: stands in for the approver, whose own pod may need these very nodes.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use super::{
    leases::{self, NodeLeases},
    node::{APPROVAL_REASON, NodeRecovery, WaitOutcome},
    refusal::RecoverRefusal,
};
use crate::{
    commands::{
        connect::Workload,
        error::CommandError,
        snapshot::Snapshot,
        terminal::{count, tell},
    },
    k8s::csr::{Csr, write_approval},
    policy::{Config, Evidence, Gate, Need, Verdict},
    text,
};

const POLL: Duration = Duration::from_secs(1);
/// A kubelet that wants a serving certificate asks within seconds of registering.
const TIME_TO_ASK: Duration = Duration::from_secs(20);

/// One look at the cluster.
struct Poll<'a> {
    workload: &'a Workload,
    person: &'a str,
    snapshot: Snapshot,
    leases: NodeLeases,
}

/// Adds the nodes that have their client certificate, and wait only for an approver.
pub fn add_half_recovered(nodes: &mut Vec<NodeRecovery<'_>>, snapshot: &Snapshot, config: &Config) {
    for csr in snapshot.awaited_csrs(config) {
        let is_listed = nodes.iter().any(|node| node.name == csr.node);
        if csr.gate == Gate::Serving && !is_listed && judge(csr, snapshot, config).is_ok() {
            nodes.push(NodeRecovery::new(
                &csr.node,
                Vec::new(),
                snapshot,
                config,
                false,
            ));
        }
    }
}

pub async fn until_back(
    nodes: &mut [NodeRecovery<'_>],
    workload: &Workload,
    person: &str,
    timeout: Duration,
) -> Result<(), CommandError> {
    let began = Instant::now();
    let mut waiting = Vec::new();
    for node in nodes {
        let has_identity = match node.refusal {
            Some(RecoverRefusal::Superseded) => true,
            Some(RecoverRefusal::NoRequest) => node.addresses.is_some(),
            _ => node.approved,
        };
        if has_identity {
            node.wait = Some(WaitOutcome::default());
            waiting.push(node);
        }
    }
    if waiting.is_empty() {
        return Ok(());
    }
    let nodes = count(waiting.len(), "node");
    tell(format_args!(
        "Waiting up to {} for {nodes}.",
        text::duration(timeout)
    ));

    let mut last_error = String::new();
    loop {
        let asked = Instant::now();
        match Poll::take(workload, person).await {
            Ok(poll) => poll.advance(&mut waiting).await?,
            // A control plane that is coming back restarts its API servers.
            Err(error) if error.to_string() != last_error => {
                last_error = error.to_string();
                tell(format_args!("Still trying: {error}"));
            }
            Err(_) => {}
        }
        waiting.retain(|node| !node.wait.as_ref().is_some_and(|wait| wait.back));
        let left = timeout.saturating_sub(began.elapsed());
        if waiting.is_empty() || left.is_zero() {
            return Ok(());
        }
        // A large cluster is listed less often.
        tokio::time::sleep(POLL.max(2 * asked.elapsed()).min(left)).await;
    }
}

impl<'a> Poll<'a> {
    async fn take(workload: &'a Workload, person: &'a str) -> Result<Self, CommandError> {
        let mut snapshot = Snapshot::default();
        // CSRs first, so that no Node is older than the request that was made from it.
        workload.add_csrs(&mut snapshot).await?;
        (snapshot.cluster, _) = workload.sources.list().await?;
        Ok(Self {
            workload,
            person,
            snapshot,
            leases: leases::read(&workload.connection, None).await?,
        })
    }

    async fn advance(&self, nodes: &mut [&mut NodeRecovery<'_>]) -> Result<(), CommandError> {
        let awaited = self
            .snapshot
            .awaited_csrs(&self.workload.loaded.config)
            .into_iter();
        let serving = awaited.filter(|csr| csr.gate == Gate::Serving);
        let serving: HashMap<_, _> = serving.map(|csr| (&csr.node, csr)).collect();
        for node in nodes {
            let name = &node.name;
            let is_alive = self
                .leases
                .get(name.as_str())
                .is_some_and(|lease| lease.is_fresh);
            let wait = node.wait.get_or_insert_default();
            let approved = self.snapshot.last_approved(name, Gate::Serving);
            // Only a kubelet that has its new identity can ask after the client CSR.
            let has_asked_since = node
                .chosen
                .is_some_and(|csr| approved > Some(csr.meta.order()));
            let has_certificate =
                wait.serving_csr.is_some() || node.chosen.is_none() && approved.is_some();

            let detail = if let Some(csr) = serving.get(name) {
                self.approve_serving(csr, wait).await?
            } else if has_asked_since || has_certificate && is_alive {
                wait.back = true;
                "its serving CSR is approved".into()
            } else if is_alive {
                let since = wait.alive_since.get_or_insert_with(Instant::now);
                wait.back = since.elapsed() > TIME_TO_ASK;
                "its kubelet runs, and has asked for no serving certificate".into()
            } else {
                "its kubelet has not renewed its Lease".into()
            };
            if detail != wait.detail {
                tell(format_args!("{name}: {detail}"));
                wait.detail = detail;
            }
        }
        Ok(())
    }

    /// Returns what became of it.
    async fn approve_serving(
        &self,
        csr: &Csr,
        wait: &mut WaitOutcome,
    ) -> Result<String, CommandError> {
        let name = text::excerpt(&csr.meta.name);
        let verdict = match judge(csr, &self.snapshot, &self.workload.loaded.config) {
            Ok(verdict) => verdict,
            Err(problem) => return Ok(format!("its serving CSR {name} stays pending: {problem}")),
        };
        let message = format!(
            "Approved with nodevet recover --wait, run by {}, by the policy for {verdict}; \
             key: {}; lifetime: {}",
            self.person,
            csr.key_fingerprint().unwrap_or_default(),
            csr.lifetime_text()
        );
        match write_approval(&self.workload.connection, csr, APPROVAL_REASON, &message).await {
            Ok(()) => {
                wait.serving_csr = Some(name.clone());
                Ok(format!("approved its serving CSR {name}"))
            }
            Err(error) if matches!(error.code(), Some(401 | 403)) => Err(CommandError::Call(
                format!("approve the serving CSR {name}"),
                error,
            )),
            Err(error) => Ok(format!(
                "its serving CSR {name} is not approved yet: {error}"
            )),
        }
    }
}

/// The verdict, if the server would approve the CSR on what a snapshot holds.
fn judge(csr: &Csr, snapshot: &Snapshot, config: &Config) -> Result<Verdict, String> {
    let (verdict, need) = csr.decide(&snapshot.view(config), &Evidence::default());
    if let Some(violation) = verdict.violations.first() {
        return Err(violation.to_string());
    }
    if let Some(Need::Dns(_)) = need {
        return Err("only the server does the lookups of nodesWithoutMachine.resolve".into());
    }
    Ok(verdict)
}

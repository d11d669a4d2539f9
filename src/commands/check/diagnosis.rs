//! Tells from a call's outcome what is wrong with a node.

use std::{collections::HashMap, net::SocketAddr};

use itertools::Itertools;
use serde::Serialize;

use super::call::{CallOutcome, DEADLINE, ServingCertificate};
use crate::{
    commands::{
        snapshot::{OVERDUE_SECONDS, Snapshot},
        terminal::age,
    },
    k8s::csr::Csr,
    policy::{Config, Entry, Gate, Node, NodeName},
    text,
};

const DAY: i64 = 86_400;
/// The file to which a kubelet writes the certificate that it signs itself.
const SELF_SIGNED_FILE: &str = "/kubelet.crt";
/// How the API server says that it has nothing to dial.
const NO_ADDRESS: [&str; 3] = ["no preferred addresses", "address not allowed", "lookup "];

const BOOTSTRAP: &str = "install nodevet or another approver, then set serverTLSBootstrap: true \
                         in the kubelet's config and restart it (docs/recipes.md has the order)";
const APPROVE: &str = "approve its serving CSR: install nodevet, or if it is installed, see why \
                       the CSR waits with `nodevet explain NODE`";
const RESTART: &str = "it has no pending CSR: check that kube-controller-manager signs approved \
                       ones, and read the kubelet's log";

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd, Serialize, strum::Display)]
pub enum CheckResult {
    Ok,
    Unreachable,
    WrongKubelet,
    NoAddress,
    NoCertificate,
    CertificateRejected,
    SelfSigned,
    Expiring,
    Unknown,
}

/// Every string in it is printable.
#[derive(Serialize)]
pub struct NodeCheck {
    pub name: String,
    pub result: CheckResult,
    /// Where the API server calls it, as far as that can be told.
    pub address: Option<String>,
    pub detail: String,
    pub advice: Option<String>,
    /// For `WrongKubelet`, the node whose kubelet answers.
    #[serde(skip)]
    pub answered_by: Option<String>,
}

/// A result, its detail, and the advice.
type Diagnosis = (CheckResult, String, Option<&'static str>);

/// What a diagnosis needs besides the node's own outcome.
pub struct Diagnostician<'a> {
    snapshot: &'a Snapshot,
    /// Each node's serving CSR that it is still waiting for.
    waiting: HashMap<&'a NodeName, &'a Csr>,
    /// The node that lists each address. `None` if several do.
    holders: HashMap<String, Option<&'a NodeName>>,
    /// In seconds. No kubelet tells it, but it is at least what a typical certificate has left.
    lifetime: i64,
}

impl<'a> Diagnostician<'a> {
    pub fn new(snapshot: &'a Snapshot, config: &Config, calls: &[(&Node, CallOutcome)]) -> Self {
        let mut holders = HashMap::new();
        for node in snapshot.cluster.nodes() {
            for address in node.addresses.iter().map(Entry::text) {
                let holder = holders.entry(address).or_insert(Some(&node.name));
                holder.take_if(|name| **name != node.name);
            }
        }
        let mut ttls = Vec::new();
        for call in calls {
            if let CallOutcome::Answered(_, ServingCertificate::Requested(Some(ttl))) = call.1 {
                ttls.push(ttl);
            }
        }
        // The median, so that a kubelet which lies moves no other's result.
        ttls.sort();
        let median = ttls.get(ttls.len() / 2).copied().unwrap_or_default();
        Self {
            snapshot,
            waiting: snapshot
                .awaited_csrs(config)
                .into_iter()
                .filter(|csr| csr.gate == Gate::Serving)
                .map(|csr| (&csr.node, csr))
                .collect(),
            holders,
            lifetime: median.clamp(DAY, 365 * DAY),
        }
    }

    /// The advice on a wrong address is left to the caller, because it rests on all results.
    pub fn diagnose(&self, node: &Node, outcome: &CallOutcome) -> NodeCheck {
        let ip = node.first_internal_ip().or(node.ips().next());
        let mut address = ip
            .map(|ip| ip.to_string())
            .or(node.addresses.first().map(Entry::text));
        let mut answered_by = None;
        let (result, detail, advice) = match outcome {
            CallOutcome::Answered(other, _) if other != node.name.as_str() => {
                answered_by = Some(other.clone());
                (
                    CheckResult::WrongKubelet,
                    format!("the kubelet of {other} answers"),
                    None,
                )
            }
            CallOutcome::Answered(_, certificate) => self.judge_certificate(node, certificate),
            CallOutcome::TimedOut => {
                let detail = format!("no answer within {}", text::duration(DEADLINE));
                (CheckResult::Unreachable, detail, None)
            }
            CallOutcome::Unusable(code, problem) => unusable(*code, problem),
            CallOutcome::Failed(_, message) if NO_ADDRESS.iter().any(|it| message.contains(it)) => {
                address = None;
                (CheckResult::NoAddress, message.clone(), None)
            }
            CallOutcome::Failed(code, message) => {
                address = dialled_in(message).or(address);
                answered_by = self.certified_other(node, message).map(NodeName::to_string);
                match &answered_by {
                    Some(other) => {
                        let detail =
                            format!("the certificate of {other} is served there: {message}");
                        (CheckResult::WrongKubelet, detail, None)
                    }
                    None => self.judge_failure(node, *code, message),
                }
            }
        };
        NodeCheck {
            name: node.name.to_string(),
            result,
            address,
            detail,
            advice: advice.map(String::from),
            answered_by,
        }
    }

    fn judge_certificate(&self, node: &Node, certificate: &ServingCertificate) -> Diagnosis {
        use ServingCertificate::{Awaited, Local, Requested};
        let waiting = self.waiting.get(&node.name);
        // A kubelet asks for the next one with 30 to 10 % of the lifetime left.
        let (fix, due) = match waiting {
            Some(_) => (APPROVE, self.lifetime / 3),
            None => (RESTART, self.lifetime / 10),
        };
        let left = |ttl: i64| match ttl {
            ..=0 => format!("its certificate expired {} ago", age(ttl.saturating_neg())),
            _ => format!("its certificate expires in {}", age(ttl)),
        };
        match (certificate, waiting) {
            (Local(Some(file)), _) if !file.ends_with(SELF_SIGNED_FILE) => (
                CheckResult::SelfSigned,
                format!("it does not ask the cluster for a certificate, and serves {file}"),
                Some(
                    "if the cluster's CA signs that file, as under k3s and RKE2, nothing is \
                     wrong; otherwise set serverTLSBootstrap: true (docs/recipes.md has the order)",
                ),
            ),
            (Local(_), _) => (
                CheckResult::SelfSigned,
                "it does not ask the cluster for a certificate".into(),
                Some(BOOTSTRAP),
            ),
            (Awaited, _) => (
                CheckResult::NoCertificate,
                "it has no certificate from the cluster yet".into(),
                Some(fix),
            ),
            (Requested(Some(ttl)), _) if *ttl < due => {
                (CheckResult::Expiring, left(*ttl), Some(fix))
            }
            (_, Some(csr)) if self.snapshot.waited(csr) > OVERDUE_SECONDS => {
                let name = text::excerpt(&csr.meta.name);
                let detail = format!("it serves an older certificate, and waits for CSR {name}");
                (CheckResult::NoCertificate, detail, Some(APPROVE))
            }
            (Requested(ttl), _) => (CheckResult::Ok, ttl.map_or("it answers".into(), left), None),
        }
    }

    /// Go's error text is all that the API server passes on.
    fn judge_failure(&self, node: &Node, code: u16, message: &str) -> Diagnosis {
        let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
        let is_waiting = self.waiting.contains_key(&node.name);
        let is_tls_alert = says(&["remote error: tls: "]);
        if says(&["x509: "]) {
            let advice = if is_waiting {
                APPROVE
            } else if says(&["unknown authority", "any IP SANs"]) {
                BOOTSTRAP
            } else {
                "have the kubelet ask again: check serverTLSBootstrap: true, remove \
                 /var/lib/kubelet/pki/kubelet-server-current.pem, and restart it"
            };
            (
                CheckResult::CertificateRejected,
                message.into(),
                Some(advice),
            )
        } else if says(&["tls: internal error", "tls: unrecognized name"])
            || is_tls_alert && !says(&["certificate"]) && is_waiting
        {
            (
                CheckResult::NoCertificate,
                format!("it has no certificate to serve yet: {message}"),
                Some(if is_waiting { APPROVE } else { RESTART }),
            )
        } else if is_tls_alert && says(&["certificate"]) {
            unusable(401, message)
        } else if code >= 500 && says(&["dial", "timeout", "reset by peer", "EOF", "No agent"]) {
            (CheckResult::Unreachable, message.into(), None)
        } else {
            unusable(code, message)
        }
    }

    /// The one other node that has what a rejected certificate is valid for.
    fn certified_other(&self, node: &Node, message: &str) -> Option<&'a NodeName> {
        let (_, rest) = message.split_once("certificate is valid for ")?;
        let (valid, _) = rest.split_once(", not ")?;
        let holders = valid
            .split(", ")
            .filter_map(|address| *self.holders.get(address)?);
        holders
            .dedup()
            .exactly_one()
            .ok()
            .filter(|holder| **holder != node.name)
    }
}

fn unusable(code: u16, problem: &str) -> Diagnosis {
    let advice = match code {
        401 => {
            "the kubelet does not accept the API server's --kubelet-client-certificate: check \
                 the kubelet's authentication.x509.clientCAFile"
        }
        403 => {
            "bind the user of the API server's --kubelet-client-certificate to the \
                 ClusterRole system:kubelet-api-admin"
        }
        _ => {
            "try `kubectl get --raw /api/v1/nodes/NODE/proxy/metrics`, and read the \
                 kubelet's log"
        }
    };
    (CheckResult::Unknown, problem.into(), Some(advice))
}

/// From `dial tcp 10.0.0.5:10250: connect: connection refused`, or a proxy's `while dialing`.
fn dialled_in(message: &str) -> Option<String> {
    let direct = message.split_once("dial tcp ");
    let (_, rest) = message.split_once("while dialing ").or(direct)?;
    let word = rest.split(' ').next()?;
    let socket: SocketAddr = word.trim_end_matches([':', ',']).parse().ok()?;
    Some(socket.ip().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cluster tests see only the wording of calls that go through a proxy.
    #[test]
    fn reads_the_errors_of_an_api_server_that_dials_directly() {
        let snapshot = Snapshot::default();
        let diagnostician = Diagnostician::new(&snapshot, &Config::default(), &[]);
        let node = Node::named("w".parse().unwrap());
        let refused = "dial tcp 10.0.0.5:10250: connect: connection refused";
        let no_route = "dial tcp [fd00::5]:10250: connect: no route to host";
        let no_name = "lookup w on 10.0.0.2:53: no such host";
        for (code, message, result, address) in [
            (503, refused, "Unreachable", Some("10.0.0.5")),
            (503, no_route, "Unreachable", Some("fd00::5")),
            (503, "net/http: TLS handshake timeout", "Unreachable", None),
            (400, no_name, "NoAddress", None),
            (503, "remote error: tls: bad certificate", "Unknown", None),
        ] {
            let check = diagnostician.diagnose(&node, &CallOutcome::Failed(code, message.into()));
            assert_eq!(check.result.to_string(), result, "{message}");
            assert_eq!(check.address.as_deref(), address, "{message}");
        }
    }
}

//! `nodevet explain`: one decision, with everything that led to it.

mod notes;
mod steps;
mod text;

use serde::Serialize;

use self::steps::Attempt;
use super::{decision::Decision, snapshot::Snapshot, target::Target};
use crate::policy::{Config, Entry, MachineId, Node, Reason, Verdict, View};

#[derive(Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    decision: Decision,
    steps: Vec<Attempt>,
    /// The Machine that was found, or all that fit equally well.
    candidates: Vec<Candidate>,
    /// Where the first InternalIP belongs.
    primary: Option<String>,
    addresses: Vec<Ruling>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Candidate {
    name: String,
    api: &'static str,
    /// Only what is usable.
    addresses: Vec<String>,
}

/// An address with either who vouches for it or the rule that it breaks.
#[derive(Serialize)]
struct Ruling {
    r#type: String,
    address: String,
    voucher: Option<String>,
    reason: Option<Reason>,
    #[serde(skip)]
    label: String,
}

impl Explanation {
    /// `None` if there is no such object.
    pub fn of(target: &Target, snapshot: &Snapshot, config: &Config) -> Option<Self> {
        let view = View::new(&snapshot.cluster, config);
        let (verdict, decision, primary) = match target {
            Target::Node(name) => {
                let node = view.node(name)?;
                let verdict = view.audit(node);
                let decision = Decision::on_node(&verdict, &view);
                (verdict, decision, Some(view.primary(node)).filter(|networks| !networks.is_empty()))
            }
            Target::Csr(name) => {
                let csr = snapshot.csrs.get(name)?;
                let verdict =
                    if csr.is_covered(config) { csr.judge(&view) } else { Verdict::new(csr.gate, csr.node.clone()) };
                let decision = Decision::on_csr(csr, &verdict, &view);
                (verdict, decision, None)
            }
        };
        let node = view.node(verdict.node.as_str());
        Some(Self {
            steps: steps::attempts(&verdict, node),
            candidates: verdict.matched.candidates.iter().map(|id| Candidate::new(id, snapshot)).collect(),
            primary: primary.map(|networks| networks.to_string()),
            addresses: rulings(&verdict, node),
            notes: notes::on(&decision, &verdict, config),
            decision,
        })
    }
}

impl Candidate {
    fn new(id: &MachineId, snapshot: &Snapshot) -> Self {
        let listed = snapshot.cluster.machine(id).into_iter().flat_map(|machine| &machine.addresses);
        let addresses = listed.map(|(kind, address)| format!("{kind} {address}")).collect();
        Self { name: id.to_string(), api: id.api.group(), addresses }
    }
}

/// In the Node's own order, which is what `NotPrimary` is about.
fn rulings(verdict: &Verdict, node: Option<&Node>) -> Vec<Ruling> {
    let vouched = verdict.vouched.iter().map(|(entry, voucher)| (entry, Some(voucher.to_string()), None));
    let refused = verdict.violations.iter().filter_map(|it| Some((it.entry.as_ref()?, None, Some(it.reason()))));
    let mut entries: Vec<_> = vouched.chain(refused).collect();
    entries.sort_by_cached_key(|(entry, ..)| node?.addresses.iter().position(|stored| stored == *entry));
    let ruling = |(entry, voucher, reason): (&Entry, _, _)| Ruling {
        r#type: entry.kind.to_string(),
        address: entry.text(),
        voucher,
        reason,
        label: entry.to_string(),
    };
    entries.into_iter().map(ruling).collect()
}

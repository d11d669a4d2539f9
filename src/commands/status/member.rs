//! What `status --fleet` looks at inside a workload cluster: its webhook, the published data, its
//! kubelets and its nodes.

use jiff::SignedDuration;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kube::{Api, api::ListParams};

use super::{
    line::{Component, Severity, StatusLine},
    nodes,
    server::Replicas,
    webhook::{RegisteredWebhooks, WEBHOOK},
};
use crate::{
    commands::{
        connect::{Installation, Installations, KubectlFlags, Workload},
        error::CommandError,
        snapshot::Snapshot,
        terminal::age,
    },
    k8s::{
        client::{Key, within},
        published,
    },
};

pub const DATA: Component = Component("data");
pub const KUBELETS: Component = Component("kubelets");
/// kube-controller-manager deletes an approved CSR after an hour.
const CSR_LIFE: SignedDuration = SignedDuration::from_hours(1);

pub struct MemberChecks<'a> {
    pub workload: Workload,
    pub cluster: &'a Key,
    /// The namespace that the fleet publishes to.
    pub publish_to: Option<String>,
}

impl MemberChecks<'_> {
    pub async fn lines(self) -> Result<Vec<StatusLine>, CommandError> {
        let flags = format!(" --workload-cluster {}", self.cluster);
        let snapshot = self.workload.snapshot().await?;
        let webhook = self.webhook().await;
        let mut lines = webhook.unwrap_or_else(|error| vec![WEBHOOK.unknown(error)]);
        lines.extend(self.kubelets(&snapshot, &flags).await);
        lines.extend(nodes::lines(&self.workload, snapshot, &flags).await);
        Ok(lines)
    }

    async fn webhook(&self) -> Result<Vec<StatusLine>, CommandError> {
        // The caller's --namespace and --release are about the management cluster.
        let anywhere = KubectlFlags::default();
        let is_webhook = |it: &Installation| it.is_local() && it.flags.serves_webhook();
        let webhooks =
            Installations::find(&self.workload.connection, &anywhere, is_webhook).await?;
        let Some(installation) = webhooks.found.first() else {
            let detail = "no webhook: Node writes are not checked";
            return Ok(vec![match &self.publish_to {
                Some(namespace) => WEBHOOK.warning(
                    detail,
                    format!(
                        "install the chart in that cluster's namespace {namespace}, with \
                         machines.fromFleet=true"
                    ),
                ),
                None => WEBHOOK.ok(detail),
            }]);
        };
        let mut lines = vec![self.probe(installation).await];
        let machines = &installation.flags.machines;
        if let Some(from_fleet) = machines.scope().from_fleet {
            lines.push(self.data(&from_fleet.namespace).await);
        } else if machines.management_kubeconfig().is_none() {
            lines.push(DATA.warning(
                "the webhook sees no Machines, so it checks no write against them",
                "set fleet.publishTo in the fleet, and machines.fromFleet=true in that cluster",
            ));
        }
        Ok(lines)
    }

    async fn probe(&self, installation: &Installation) -> StatusLine {
        let replicas = Replicas::read(installation).await;
        let webhooks = match RegisteredWebhooks::read(installation).await {
            Ok(webhooks) => webhooks,
            Err(line) => return line,
        };
        if installation.flags.machines.scope().from_fleet.is_none() {
            let own = installation.config().await.unwrap_or_default();
            return webhooks.probe(&replicas, &own.config).await;
        }
        let line = webhooks
            .probe(&replicas, &self.workload.loaded.config)
            .await;
        // The data may be whole, and still be more than an older release can read.
        let mut sources = replicas
            .reports
            .into_iter()
            .flat_map(|report| report.sources);
        match sources.find(|source| source.vital && source.state == "stale") {
            Some(stale) if line.state == Severity::Ok => WEBHOOK.bad(
                format!(
                    "the webhook cannot read the {}: {}",
                    stale.name,
                    stale.error.unwrap_or_default()
                ),
                "run nodevet status in that cluster",
            ),
            _ => line,
        }
    }

    /// `namespace` is where the webhook looks for it.
    async fn data(&self, namespace: &str) -> StatusLine {
        if self.publish_to.as_deref() != Some(namespace) {
            return DATA.bad(
                format!(
                    "the webhook reads the namespace {namespace}, and the fleet does not publish \
                     there"
                ),
                format!("set fleet.publishTo={namespace}"),
            );
        }
        match published::read(&self.workload.connection, namespace).await {
            Ok(data) if data.publication.cluster != *self.cluster => DATA.bad(
                format!(
                    "the published Machines are those of Cluster {}",
                    data.publication.cluster
                ),
                "two Clusters lead to this API server: correct the kubeconfig Secret of one",
            ),
            Ok(data) => DATA.ok(format!("data {} old", age(data.age.as_secs() as i64))),
            Err(error) => DATA.bad(
                format!("the published Machines cannot be read: {error}"),
                "see Fix published data in docs/fleet.md",
            ),
        }
    }

    /// Says so if no kubelet asks for a serving certificate. Only a young Node's CSR is sure to be
    /// still there.
    async fn kubelets(&self, snapshot: &Snapshot, flags: &str) -> Option<StatusLine> {
        let newest = snapshot
            .cluster
            .nodes()
            .filter_map(|node| node.created)
            .max()?;
        let api = Api::<CertificateSigningRequest>::all(self.workload.connection.client());
        let serving = ListParams::default().fields("spec.signerName=kubernetes.io/kubelet-serving");
        Some(match within(api.list(&serving.limit(1))).await {
            Ok(list) if !list.items.is_empty() => return None,
            Ok(_) if snapshot.now().duration_since(newest) < CSR_LIFE => KUBELETS.warning(
                "no kubelet asks for a serving certificate",
                "set serverTLSBootstrap: true in the kubelets' config; docs/recipes.md has the patch",
            ),
            Ok(_) => KUBELETS.ok(format!(
                "no kubelet has asked for a serving certificate in the last hour; see nodevet \
                 check{flags}"
            )),
            Err(error) => KUBELETS.unknown(error),
        })
    }
}

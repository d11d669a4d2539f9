//! Finds the webhooks that will keep the kubelets out, because they fail closed and are down.
//!
//! After a shutdown that is a deadlock: the webhook's pod needs a kubelet, which needs the webhook.

use serde_json::{Value, json};

use crate::{
    commands::api_server::{DryRun, UntypedObject},
    k8s::client::{ApiSource, Connection},
    text,
};

const KINDS: [&str; 2] = [
    "mutatingwebhookconfigurations",
    "validatingwebhookconfigurations",
];
/// What a kubelet writes before it can run a pod, as an admission rule may spell it.
const RESOURCES: [&str; 6] = [
    "nodes",
    "nodes/status",
    "nodes/*",
    "certificatesigningrequests",
    "*",
    "*/*",
];

struct ClosedWebhook {
    /// Its configuration, as kubectl takes it.
    object: String,
    position: usize,
    name: String,
    /// Its Service or its URL's host. Webhooks with the same one are down together.
    backend: String,
}

/// None if the caller may not list webhook configurations.
pub async fn warnings(connection: &Connection) -> Vec<String> {
    let mut webhooks = Vec::new();
    for plural in KINDS {
        let source = ApiSource::v1(connection, "admissionregistration.k8s.io", plural);
        let add = |configuration: UntypedObject| webhooks.extend(closed_in(&configuration, plural));
        _ = source.list("v1", add).await;
    }
    if webhooks.is_empty() {
        return Vec::new();
    }
    // A webhook that works answers, and the API server names the first that does not.
    let answer = DryRun::send(connection).await.ok();
    let message = answer.as_ref().map_or("", |answer| &answer.message);
    let is_named =
        |it: &&ClosedWebhook| message.contains(&format!("calling webhook \"{}\"", it.name));
    let problem = if let Some(failing) = webhooks.iter().find(is_named) {
        let backend = failing.backend.clone();
        let problem = format!(
            "the webhook {} is down and has failurePolicy: Fail",
            failing.name
        );
        webhooks.retain(|webhook| webhook.backend == backend);
        format!("{problem}, so the kubelets cannot register")
    } else if answer.is_none() || message.contains("cannot create resource") {
        "a webhook with failurePolicy: Fail blocks the kubelets if its pods are down".into()
    } else {
        return Vec::new();
    };
    let commands: String = webhooks.iter().map(ClosedWebhook::lift).collect();
    vec![format!(
        "{problem}. Lift the block, and set it back once the webhook runs:{commands}"
    )]
}

fn closed_in(configuration: &UntypedObject, plural: &str) -> Vec<ClosedWebhook> {
    let mut closed = Vec::new();
    for (position, webhook) in items(&configuration.fields["webhooks"]).enumerate() {
        let mut resources = items(&webhook["rules"]).flat_map(|rule| items(&rule["resources"]));
        let is_in_the_way = resources.any(|resource| RESOURCES.iter().any(|it| resource == it));
        if !is_in_the_way || webhook["failurePolicy"] == "Ignore" {
            continue;
        }
        let service = &webhook["clientConfig"]["service"];
        let url = webhook["clientConfig"]["url"].as_str().unwrap_or_default();
        let host = url.split('/').nth(2).unwrap_or_default();
        closed.push(ClosedWebhook {
            object: format!("{plural}/{}", configuration.meta.name),
            position,
            name: text::excerpt(webhook["name"].as_str().unwrap_or_default()),
            backend: format!("{host} {} {}", service["namespace"], service["name"]),
        });
    }
    closed
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl ClosedWebhook {
    /// The API server allows only DNS characters in a configuration's name, so it needs no quotes.
    fn lift(&self) -> String {
        let path = format!("/webhooks/{}/failurePolicy", self.position);
        let patch = json!([{"op": "replace", "path": path, "value": "Ignore"}]);
        format!(
            "\n  kubectl patch {} --type=json -p '{patch}'",
            text::excerpt(&self.object)
        )
    }
}

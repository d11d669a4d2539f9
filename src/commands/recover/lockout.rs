//! Finds the webhooks that will keep the kubelets out, because they fail closed and are down.
//!
//! After a shutdown that is a deadlock: the webhook's pod needs a kubelet, which needs the webhook.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{
    commands::api_server::{DryRun, UntypedObject},
    k8s::client::{ApiSource, Connection},
    text,
};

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
    name: String,
    /// Its Service or its URL's host. Webhooks with the same one are down together.
    backend: String,
    /// The command that makes it fail open.
    patch: String,
}

/// Also `None` if the caller may not list webhook configurations.
pub async fn warning(connection: &Connection) -> Option<String> {
    let mut webhooks = Vec::new();
    for plural in [
        "mutatingwebhookconfigurations",
        "validatingwebhookconfigurations",
    ] {
        let source = ApiSource::v1(connection, "admissionregistration.k8s.io", plural);
        _ = source
            .list("v1", |it| webhooks.extend(closed_in(it, plural)))
            .await;
    }
    if webhooks.is_empty() {
        return None;
    }
    // A webhook that works answers, and the API server names the first that does not.
    let message = DryRun::send(connection).await.ok().map(|it| it.message);
    let says = |words: &str| message.as_ref().is_some_and(|it| it.contains(words));
    let down = webhooks
        .iter()
        .find(|it| says(&format!("calling webhook \"{}\"", it.name)));
    let problem = match down {
        Some(ClosedWebhook { name, .. }) => &format!(
            "the webhook {name} is down and has failurePolicy: Fail, so the kubelets cannot register"
        ),
        None if message.is_none() || says("cannot create resource") => {
            "a webhook with failurePolicy: Fail blocks the kubelets if its pods are down"
        }
        None => return None,
    };
    let commands = webhooks
        .iter()
        .filter(|it| down.is_none_or(|down| down.backend == it.backend))
        .map(|it| &it.patch)
        .join("\n  ");
    Some(format!(
        "{problem}. Lift the block, and set it back once the webhook runs:\n  {commands}"
    ))
}

fn closed_in(configuration: UntypedObject, plural: &str) -> Vec<ClosedWebhook> {
    // The API server allows only DNS characters in a configuration's name, so it needs no quotes.
    let object = text::excerpt(&format!("{plural}/{}", configuration.meta.name));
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
        let path = format!("/webhooks/{position}/failurePolicy");
        let patch = json!([{"op": "replace", "path": path, "value": "Ignore"}]);
        closed.push(ClosedWebhook {
            name: text::excerpt(webhook["name"].as_str().unwrap_or_default()),
            backend: format!("{host} {} {}", service["namespace"], service["name"]),
            patch: format!("kubectl patch {object} --type=json -p '{patch}'"),
        });
    }
    closed
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

//! Keeps the `machine-approver` ClusterOperator, which OpenShift's installs and upgrades wait for.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, PostParams},
};
use serde_json::{Value, json};
use tokio::{sync::watch, time::timeout};
use tracing::{debug, info, warn};

use crate::{
    controller::leader::becomes,
    k8s::client::{ApiError, ApiSource, Connection, get_named, within},
    limits::Backoff,
};

const GROUP: &str = "config.openshift.io";
const NAME: &str = "machine-approver";
const NAMESPACE: &str = "openshift-cluster-machine-approver";
/// How often to look again when nothing has changed, in case rights have.
const SLOW_POLL: Duration = Duration::from_secs(300);

/// Reports `release_version` as available for as long as this replica leads. It never returns.
pub async fn report_status(
    connection: Connection,
    release_version: String,
    mut is_leader: watch::Receiver<bool>,
) {
    loop {
        becomes(&mut is_leader, true).await;
        tokio::select! {
            () = keep(&connection, &release_version) => {}
            () = becomes(&mut is_leader, false) => {}
        }
    }
}

async fn keep(connection: &Connection, version: &str) {
    let mut signal = ApiSource::v1(connection, GROUP, "clusteroperators")
        .named(None, NAME)
        .signal();
    let mut backoff = Backoff::default();
    let mut has_warned = false;
    let mut wait = SLOW_POLL;
    loop {
        let _ = timeout(wait, signal.changed()).await;
        wait = SLOW_POLL;
        let Err(error) = write(connection, version).await else {
            backoff.reset();
            has_warned = false;
            continue;
        };
        match error.code() {
            Some(404 | 409) => debug!("did not write the ClusterOperator {NAME}: {error}"),
            _ if std::mem::replace(&mut has_warned, true) => {}
            Some(403) => info!("doing without the ClusterOperator {NAME}: {error}"),
            _ => warn!("cannot write the ClusterOperator {NAME}, and will keep trying: {error}"),
        }
        if !matches!(error.code(), Some(403 | 404)) {
            wait = backoff.delay();
        }
    }
}

async fn write(connection: &Connection, version: &str) -> Result<(), ApiError> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1", "ClusterOperator"));
    let api = Api::all_with(connection.client(), &resource);
    let params = PostParams::default();
    let mut operator: DynamicObject = match get_named(&api, NAME).await? {
        Some(operator) => operator,
        None => {
            within(api.create(
                &params,
                &DynamicObject::new(NAME, &resource).data(json!({"spec": {}})),
            ))
            .await?
        }
    };
    let stored = operator.data.get("status").unwrap_or(&Value::Null);
    let wanted = available(stored, version, connection.now());
    if wanted != *stored {
        operator.data = json!({"spec": operator.data.get("spec"), "status": wanted});
        within(api.replace_status(NAME, &params, &operator)).await?;
        info!("reported the ClusterOperator {NAME} as available at {version}");
    }
    Ok(())
}

/// The `stored` status, made to say what cluster-machine-approver's does. Others' fields and conditions stay.
fn available(stored: &Value, version: &str, now: Timestamp) -> Value {
    let mut conditions = stored["conditions"].as_array().cloned().unwrap_or_default();
    for (kind, is) in [
        ("Available", "True"),
        ("Degraded", "False"),
        ("Progressing", "False"),
        ("Upgradeable", "True"),
    ] {
        let mut wanted = json!({"type": kind, "status": is, "reason": "AsExpected", "lastTransitionTime": Time(now)});
        if kind == "Available" {
            // Word for word, or the two would overwrite each other while they run side by side.
            wanted["message"] =
                format!("Cluster Machine Approver is available at {version}").into();
        }
        match conditions
            .iter_mut()
            .find(|condition| condition["type"] == kind)
        {
            Some(condition) => {
                if condition["status"] == is && condition["lastTransitionTime"].is_string() {
                    wanted["lastTransitionTime"] = condition["lastTransitionTime"].clone();
                }
                *condition = wanted;
            }
            None => conditions.push(wanted),
        }
    }
    let related = json!([
        {"group": "", "resource": "namespaces", "name": NAMESPACE},
        {"group": "certificates.k8s.io", "resource": "certificatesigningrequests", "name": ""},
    ]);
    let mut status = stored.as_object().cloned().unwrap_or_default();
    status.insert("conditions".into(), conditions.into());
    status.insert(
        "versions".into(),
        json!([{"name": "operator", "version": version}]),
    );
    status.insert("relatedObjects".into(), related);
    status.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const EARLIER: Timestamp = Timestamp::constant(1_800_000_000, 0);
    const LATER: Timestamp = Timestamp::constant(1_800_000_060, 0);

    #[test]
    fn a_status_that_is_right_is_left_alone() {
        let status = available(&Value::Null, "4.20.1", EARLIER);
        assert_eq!(available(&status, "4.20.1", LATER), status);
    }

    #[test]
    fn only_a_condition_that_flips_gets_a_new_time() {
        let mut stored = available(&Value::Null, "4.20.1", EARLIER);
        stored["conditions"][1]["status"] = "True".into();
        let status = available(&stored, "4.20.2", LATER);
        assert_eq!(
            status["conditions"][0]["lastTransitionTime"],
            json!(Time(EARLIER))
        );
        assert_eq!(
            status["conditions"][1]["lastTransitionTime"],
            json!(Time(LATER))
        );
        assert_eq!(status["versions"][0]["version"], "4.20.2");
    }

    #[test]
    fn keeps_what_others_wrote() {
        let theirs = json!({"type": "EvaluationConditionsDetected", "status": "False"});
        let status = available(
            &json!({"conditions": [theirs], "extension": null}),
            "4.20.1",
            LATER,
        );
        assert_eq!(
            (&status["conditions"][0], status.get("extension")),
            (&theirs, Some(&Value::Null))
        );
    }
}

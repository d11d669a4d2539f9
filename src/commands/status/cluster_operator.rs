//! OpenShift's `machine-approver` ClusterOperator, which installs and upgrades wait for.

use serde_json::Value;

use super::{line::StatusLine, observed::Observed};
use crate::{
    commands::api_server::UntypedObject,
    k8s::client::{ApiError, ApiSource},
};

const LINE: &str = "operator";
const NAME: &str = "machine-approver";
const GET_A_LEADER: &str = "only the leader reports it: fix any bad line above, and check that \
                            nodevet may update clusteroperators/status";

/// `None` unless this installation keeps it, on a cluster that has the API.
pub async fn line(observed: &Observed<'_>) -> Option<StatusLine> {
    if !observed.installation.flags.keeps_cluster_operator {
        return None;
    }
    let operator = match read(observed).await {
        Ok(served) => served?,
        Err(error) => return Some(StatusLine::unknown(LINE, error)),
    };
    let wanted = observed.installation.variable("RELEASE_VERSION");
    Some(judge(&operator["status"], wanted))
}

/// `None` without the API, and null without the object.
async fn read(observed: &Observed<'_>) -> Result<Option<Value>, ApiError> {
    let source = ApiSource::discovered(
        observed.connection,
        "config.openshift.io",
        "clusteroperators",
    );
    let Some(version) = source.version().await? else {
        return Ok(None);
    };
    let operator: Option<UntypedObject> = source.get(&version, NAME).await?;
    Ok(Some(operator.map(|it| it.fields).unwrap_or_default()))
}

fn judge(status: &Value, wanted: Option<&str>) -> StatusLine {
    let find = |list: &str, key: &str, name: &str| {
        let mut items = status[list].as_array().into_iter().flatten();
        items.find(|item| item[key] == name).unwrap_or(&Value::Null)
    };
    let is = |condition: &str| find("conditions", "type", condition)["status"] == "True";
    let version = find("versions", "name", "operator")["version"].as_str();
    let subject = format!("ClusterOperator {NAME}");
    match version {
        Some(_) if is("Degraded") => {
            StatusLine::bad(LINE, format!("{subject} is degraded"), GET_A_LEADER)
        }
        Some("unknown") => StatusLine::bad(
            LINE,
            format!("{subject} is at version \"unknown\", which blocks upgrades"),
            "set statusController.releaseVersion to the cluster's version",
        ),
        Some(version) if is("Available") => match wanted {
            Some(wanted) if !wanted.is_empty() && wanted != version => {
                let detail = format!("{subject} is at {version}, and not at {wanted}");
                StatusLine::bad(LINE, detail, GET_A_LEADER)
            }
            _ => StatusLine::ok(LINE, format!("{subject} is available at {version}")),
        },
        _ => StatusLine::bad(LINE, format!("{subject} is not available"), GET_A_LEADER),
    }
}

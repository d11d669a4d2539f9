//! OpenShift's `machine-approver` ClusterOperator, which installs and upgrades wait for.

use serde_json::Value;

use super::line::{Component, StatusLine};
use crate::{
    commands::{api_server::UntypedObject, connect::Installation},
    k8s::client::{ApiError, ApiSource},
};

pub const OPERATOR: Component = Component("operator");

/// `None` unless this installation keeps it, on a cluster that has the API.
pub async fn line(installation: &Installation) -> Result<Option<StatusLine>, ApiError> {
    if installation.flags.disable_status_controller {
        return Ok(None);
    }
    let source = ApiSource::discovered(
        &installation.connection,
        "config.openshift.io",
        "clusteroperators",
    );
    let Some(version) = source.version().await? else {
        return Ok(None);
    };
    let operator: Option<UntypedObject> = source.get(&version, "machine-approver").await?;
    let operator = operator.map(|it| it.fields).unwrap_or_default();
    let mut variables = installation.container.env.iter().flatten();
    let wanted = variables.find(|it| it.name == "RELEASE_VERSION");
    Ok(Some(judge(
        &operator["status"],
        wanted.and_then(|it| it.value.as_deref()),
    )))
}

fn judge(status: &Value, wanted: Option<&str>) -> StatusLine {
    const SUBJECT: &str = "ClusterOperator machine-approver";
    let find = |list: &str, key: &str, name: &str| {
        let mut items = status[list].as_array().into_iter().flatten();
        items.find(|item| item[key] == name).unwrap_or(&Value::Null)
    };
    let is = |condition| find("conditions", "type", condition)["status"] == "True";
    let problem = match find("versions", "name", "operator")["version"].as_str() {
        Some(_) if is("Degraded") => "is degraded",
        Some("unknown") => {
            return OPERATOR.bad(
                format!("{SUBJECT} is at version \"unknown\", which blocks upgrades"),
                "set statusController.releaseVersion to the cluster's version",
            );
        }
        Some(version) if is("Available") => match wanted {
            Some(wanted) if !wanted.is_empty() && wanted != version => {
                &format!("is at {version}, and not at {wanted}")
            }
            _ => return OPERATOR.ok(format!("{SUBJECT} is available at {version}")),
        },
        _ => "is not available",
    };
    OPERATOR.bad(
        format!("{SUBJECT} {problem}"),
        "only the leader reports it: fix any bad line above, and check that nodevet may update \
         clusteroperators/status",
    )
}

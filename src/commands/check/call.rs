//! Has the API server call one kubelet, as `kubectl logs` would. Whatever comes back is untrusted.

use std::{io, time::Duration};

use futures::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, TryStreamExt};
use http::StatusCode;
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::{
    k8s::client::{ApiError, Connection, within},
    text,
};

/// For all calls to one kubelet. The API server itself would wait for 30 s or more.
pub const DEADLINE: Duration = Duration::from_secs(8);
/// What is wanted comes within the first 200 KiB or so.
const MOST_METRICS: u64 = 4 << 20;
/// Of `/configz` and of an error.
const MOST_TEXT: u64 = 64 << 10;
/// The rest of a longer line is passed over.
const LONGEST_LINE: u64 = 512;

const NODE_NAME: &str = "kubelet_node_name{";
const SERVING_TTL: &str = "kubelet_certificate_manager_server_ttl_seconds ";

/// Every string in it is printable.
pub enum CallOutcome {
    /// A kubelet, with its node's name.
    Answered(String, ServingCertificate),
    /// A Status with this code and message, as the API server sends for a call that it cannot make.
    Failed(u16, String),
    /// Nothing came within [`DEADLINE`].
    TimedOut,
    /// Something answered, but not as a kubelet that works. The code is 0 if there is none.
    Unusable(u16, String),
}

pub enum ServingCertificate {
    /// The kubelet asks the cluster for it. It may say how many seconds are left.
    Requested(Option<i64>),
    /// The kubelet asks the cluster, and has none yet.
    Awaited,
    /// The kubelet does not ask. It may name the file that it serves.
    Local(Option<String>),
}

pub async fn call(connection: &Connection, node: &str) -> CallOutcome {
    let deadline = Instant::now() + DEADLINE;
    let get = |path| get(connection, format!("/api/v1/nodes/{node}/proxy/{path}"));
    let (head, body) = match timeout_at(deadline, get("metrics")).await {
        Ok(Ok(response)) => response.into_parts(),
        Ok(Err(error)) => return CallOutcome::Unusable(0, ApiError::from(error).to_string()),
        Err(_) => return CallOutcome::TimedOut,
    };
    let code = head.status.as_u16();
    if !head.status.is_success() {
        let text = timeout_at(deadline, read_text(body)).await;
        return failure(code, &text.unwrap_or_default());
    }

    let mut samples = Samples::default();
    let mut metrics = reader(body).take(MOST_METRICS);
    let end = timeout_at(deadline, samples.find_in(&mut metrics)).await;
    let Some(name) = samples.node else {
        let problem = match end {
            Err(_) => format!("its answer did not end within {}", text::duration(DEADLINE)),
            Ok(Err(_)) => "its answer broke off".into(),
            _ if metrics.limit() == 0 => {
                format!("its answer is longer than {} KiB", MOST_METRICS >> 10)
            }
            _ => "its metrics do not say which node it is".into(),
        };
        return CallOutcome::Unusable(code, problem);
    };
    let certificate = match samples.ttl {
        Some(ttl) if ttl.is_finite() => ServingCertificate::Requested(Some(ttl as i64)),
        Some(_) => ServingCertificate::Awaited,
        None => {
            let read = async {
                let text = read_text(get("configz").await.ok()?.into_body()).await;
                serde_json::from_str::<Value>(&text).ok()
            };
            let configz = timeout_at(deadline, read).await.ok().flatten();
            let settings = &configz.unwrap_or_default()["kubeletconfig"];
            if settings["serverTLSBootstrap"] == true {
                ServingCertificate::Requested(None)
            } else {
                ServingCertificate::Local(settings["tlsCertFile"].as_str().map(text::excerpt))
            }
        }
    };
    CallOutcome::Answered(name, certificate)
}

/// Whether the caller may call every kubelet. It asks about a name that no Node can have, so that
/// no kubelet can forge the answer.
pub async fn may_call_all(connection: &Connection) -> Result<bool, ApiError> {
    let call = get(
        connection,
        "/api/v1/nodes/NO_SUCH_NODE/proxy/metrics".into(),
    );
    Ok(within(call).await?.status() != StatusCode::FORBIDDEN)
}

/// The answer as it is, whatever its status.
async fn get(connection: &Connection, path: String) -> kube::Result<http::Response<Body>> {
    let request = http::Request::get(path).body(Body::empty());
    connection
        .client()
        .send(request.map_err(kube::Error::HttpError)?)
        .await
}

fn failure(code: u16, text: &str) -> CallOutcome {
    let shown = |text: &str| text::clip(&text::printable(text.trim()), 400);
    let status: Value = serde_json::from_str(text).unwrap_or_default();
    match status["message"].as_str() {
        Some(message) if status["kind"] == "Status" => {
            let cause = message.trim_start_matches("error trying to reach service: ");
            CallOutcome::Failed(code, shown(cause))
        }
        _ => CallOutcome::Unusable(code, format!("it answers HTTP {code}: {}", shown(text))),
    }
}

fn reader(body: Body) -> impl AsyncBufRead + Unpin {
    body.into_data_stream()
        .map_err(io::Error::other)
        .into_async_read()
}

/// As much of the beginning as arrives.
async fn read_text(body: Body) -> String {
    let mut text = Vec::new();
    _ = reader(body).take(MOST_TEXT).read_to_end(&mut text).await;
    String::from_utf8_lossy(&text).into()
}

/// The two that matter among a kubelet's metrics.
#[derive(Default)]
struct Samples {
    node: Option<String>,
    ttl: Option<f64>,
}

impl Samples {
    /// Holds no more than one short line at a time.
    async fn find_in(&mut self, mut metrics: impl AsyncBufRead + Unpin) -> io::Result<()> {
        let mut piece = Vec::new();
        let mut begins_line = true;
        while (&mut metrics)
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut piece)
            .await?
            > 0
        {
            if begins_line && self.are_complete_with(&String::from_utf8_lossy(&piece)) {
                break;
            }
            begins_line = piece.ends_with(b"\n");
            piece.clear();
        }
        Ok(())
    }

    fn are_complete_with(&mut self, line: &str) -> bool {
        if let Some(value) = line.strip_prefix(SERVING_TTL) {
            self.ttl = value.trim().parse().ok();
        } else if line.starts_with(NODE_NAME)
            && let Some((_, rest)) = line.split_once("node=\"")
            && let Some((name, _)) = rest.split_once('"')
        {
            self.node = Some(text::excerpt(name));
        }
        // Metrics are sorted by name, so the rest need not pass through the API server.
        self.node.is_some() && (self.ttl.is_some() || line > "kubelet_o")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn finds_the_same_samples_wherever_the_text_is_cut() {
        let long = "x".repeat(2 * LONGEST_LINE as usize);
        let text = format!("# HELP {long}\n{SERVING_TTL}3.1e+07\n{NODE_NAME}node=\"w-1\"}} 1\n");
        for size in 1..=text.len() {
            let pieces = text.as_bytes().chunks(size).map(Ok);
            let pieces = pieces.chain([Err(io::Error::other("it read too far"))]);
            let metrics = futures::stream::iter(pieces).into_async_read();
            let mut samples = Samples::default();
            samples.find_in(metrics).await.unwrap();
            assert_eq!(samples.node.as_deref(), Some("w-1"));
            assert_eq!(samples.ttl, Some(3.1e7));
        }
    }
}

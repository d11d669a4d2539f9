//! A workload cluster's kubeconfig, which its tenant can write.

use k8s_openapi::ByteString;
use kube::{Config, config::Kubeconfig};

use super::{
    ClusterError, Member, Selection,
    access::{check_size, data_of},
};
use crate::{
    k8s::{
        client::{self, ApiError, Connection, Key},
        inventory::Sources,
    },
    text,
};

/// A way to a member's API server, and the sources of that cluster alone.
pub async fn connect(
    management: &Connection,
    member: &Member,
    selection: &Selection,
) -> Result<(Connection, Sources), ClusterError> {
    let text = read(management, &member.key)
        .await
        .map_err(|error| unreadable(&member.key, &error))??;
    let workload = connect_with(&text).await?;
    let sources =
        Sources::new(&workload, management, &selection.machines).of_member(&member.key, false);
    Ok((workload, sources))
}

/// A way to the server of a kubeconfig that is somebody else's input.
pub async fn connect_with(kubeconfig: &str) -> Result<Connection, ClusterError> {
    Connection::fixed(vet(kubeconfig).await?).map_err(unusable)
}

/// The outer error means that nothing was learnt.
pub async fn read(
    management: &Connection,
    cluster: &Key,
) -> Result<Result<String, ClusterError>, ApiError> {
    let name = format!("{}-kubeconfig", cluster.name);
    let lacking = |what: &str| {
        ClusterError::NoKubeconfig(format!("the Secret {} {what}", text::excerpt(&name)))
    };
    let data = data_of::<ByteString>(management, "secrets", &cluster.namespace, &name).await?;
    Ok(match data.map(|mut data| data.remove("value")) {
        Some(Some(bytes)) => String::from_utf8(bytes.0).map_err(|_| refused("it is not text")),
        Some(None) => Err(lacking("has no key `value`")),
        None => Err(lacking("does not exist")),
    })
}

pub fn unreadable(cluster: &Key, error: &ApiError) -> ClusterError {
    ClusterError::NoKubeconfig(format!(
        "cannot read the Secret {}-kubeconfig: {error}",
        text::excerpt(&cluster.name)
    ))
}

/// The client's settings, unless the kubeconfig asks for what a tenant may not.
pub async fn vet(yaml: &str) -> Result<Config, ClusterError> {
    check_size(yaml).map_err(ClusterError::KubeconfigRefused)?;
    // The parser's message could quote a key.
    let kubeconfig = Kubeconfig::from_yaml(yaml)
        .map_err(|_| refused("it does not have a kubeconfig's fields"))?;
    // Every entry counts, and not only those of the current context.
    let users = || {
        kubeconfig
            .auth_infos
            .iter()
            .flat_map(|named| &named.auth_info)
    };
    if users().any(|user| user.exec.is_some()) {
        return Err(refused("it runs a program (exec)"));
    }
    if users().any(|user| user.auth_provider.is_some()) {
        return Err(refused("it uses an auth-provider"));
    }
    if client::files_named_in(&kubeconfig).next().is_some() {
        return Err(refused(
            "it names a local file; put the content in a -data field, or in token",
        ));
    }
    let config = client::client_config(kubeconfig, &Default::default()).await;
    let config = config.map_err(unusable)?;
    if config.cluster_url.scheme_str() != Some("https") {
        return Err(refused("its server is not an https:// one"));
    }
    let is_special = |url| client::host_ip(url).is_some_and(|ip| !client::is_dialable(ip));
    if is_special(&config.cluster_url) || config.proxy_url.as_ref().is_some_and(is_special) {
        return Err(refused(
            "its server or proxy has a link-local or other special address",
        ));
    }
    Ok(config)
}

fn refused(why: &str) -> ClusterError {
    ClusterError::KubeconfigRefused(why.into())
}

pub fn unusable(error: impl ToString) -> ClusterError {
    refused(&text::excerpt(&error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kubeconfig(cluster: &str, user: &str) -> String {
        format!(
            "current-context: c\ncontexts: [{{name: c, context: {{cluster: c, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {{{cluster}}}}}]\nusers: [{{name: u, user: {{{user}}}}}]"
        )
    }

    /// Vetting opens no connection.
    #[tokio::test]
    async fn refuses_what_a_tenant_may_not_ask_and_quotes_no_secret() {
        let server = "server: 'https://127.0.0.1:1'";
        assert!(vet(&kubeconfig(server, "token: hunter2")).await.is_ok());
        let bomb = format!(
            "a: &a {}\nb: [{}]",
            "hunter2".repeat(10_000),
            "*a,".repeat(10_000)
        );
        for (yaml, expected) in [
            (
                kubeconfig(server, "exec: {command: 'true'}"),
                "runs a program",
            ),
            (
                kubeconfig(server, "auth-provider: {name: oidc}"),
                "auth-provider",
            ),
            (kubeconfig(server, "tokenFile: token"), "local file"),
            (kubeconfig(server, "client-certificate: a"), "local file"),
            (kubeconfig(server, "client-key: a"), "local file"),
            (
                kubeconfig(&format!("{server}, certificate-authority: a"), ""),
                "local file",
            ),
            (kubeconfig("server: 'http://127.0.0.1:1'", ""), "https"),
            (kubeconfig("server: 'https://[fe80::1]'", ""), "link-local"),
            (kubeconfig(server, "token: [hunter2]"), "fields"),
            (kubeconfig(server, "token: 'hunter2"), "not YAML"),
            (bomb, "aliases"),
            ("hunter2".repeat(100_000), "256 KiB"),
        ] {
            let message = vet(&yaml).await.unwrap_err().to_string();
            assert!(
                message.contains(expected) && !message.contains("hunter2"),
                "{expected}: {message}"
            );
        }
    }
}

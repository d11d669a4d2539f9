//! Who can talk to a cluster: impersonated components, ServiceAccounts, bootstrap tokens and their kubeconfigs.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{
    actor::Actor,
    cluster::Cluster,
    pki::{Identity, random_hex},
    wait::until,
};

/// The account with which an OpenShift host asks for its first client certificate.
pub const BOOTSTRAPPER: &str =
    "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper";
/// The account with which a cloud controller writes Node addresses.
pub const CLOUD_CONTROLLER: &str = "system:serviceaccount:kube-system:node-controller";

const RBAC: &str = "rbac.authorization.k8s.io";

/// How a client proves who it is.
#[derive(Clone, Debug)]
pub enum Credential {
    None,
    Token(String),
    TokenFile(PathBuf),
    Certificate(Identity),
}

impl Credential {
    pub(super) fn kubeconfig_user(&self) -> Value {
        match self {
            Self::None => json!({}),
            Self::Token(token) => json!({"token": token}),
            Self::TokenFile(path) => json!({"tokenFile": path}),
            Self::Certificate(identity) => {
                json!({"client-certificate-data": base64(&identity.certificate), "client-key-data": base64(&identity.key)})
            }
        }
    }
}

/// Text as Kubernetes writes bytes in JSON.
pub fn base64(text: &str) -> Value {
    json!(ByteString(text.into()))
}

/// The text of a kubeconfig with one context, named `test`.
pub fn kubeconfig(url: &str, ca_pem: &str, credential: &Credential) -> String {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority-data": base64(ca_pem)}}],
        "users": [{"name": "test", "user": credential.kubeconfig_user()}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    });
    format!("{config:#}\n")
}

impl Cluster {
    /// The kubelet of `node`, under the Node authorizer and NodeRestriction.
    pub fn kubelet(&self, node: &str) -> Result<Actor> {
        self.admin()
            .impersonate(&format!("system:node:{node}"), &["system:nodes"])
    }

    /// [`CLOUD_CONTROLLER`].
    pub fn cloud_controller(&self) -> Result<Actor> {
        self.admin().impersonate(CLOUD_CONTROLLER, &[])
    }

    /// [`BOOTSTRAPPER`], with a ServiceAccount's three groups.
    pub fn bootstrapper(&self) -> Result<Actor> {
        self.admin().impersonate(BOOTSTRAPPER, &[])
    }

    /// Whoever holds `credential`.
    pub fn actor(&self, credential: &Credential) -> Result<Actor> {
        Actor::new(&self.url(), &self.authority().pem(), credential)
    }

    /// Writes a new kubeconfig file for `credential`.
    pub fn kubeconfig_for(&self, credential: &Credential) -> Result<PathBuf> {
        self.kubeconfig_through(&self.url(), credential)
    }

    /// Writes a new kubeconfig file that reaches this cluster at another URL.
    pub fn kubeconfig_through(&self, url: &str, credential: &Credential) -> Result<PathBuf> {
        let path = self.folder().join(format!("{}.kubeconfig", random_hex(8)?));
        fs::write(&path, kubeconfig(url, &self.authority().pem(), credential))?;
        Ok(path)
    }

    /// Creates a namespace unless it exists.
    pub async fn namespace(&self, name: &str) -> Result<()> {
        self.admin()
            .put(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
            .await
            .map(drop)
    }

    /// A new token for a ServiceAccount, which is created, with its namespace, unless it exists.
    pub async fn service_account_token(&self, namespace: &str, name: &str) -> Result<String> {
        let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        if !self
            .admin()
            .fetch(&format!("{accounts}/{name}"))
            .await?
            .is_success()
        {
            self.namespace(namespace).await?;
            self.admin()
                .post(&accounts, &json!({"metadata": {"name": name}}))
                .await?
                .ok()?;
        }
        let request = json!({"spec": {"expirationSeconds": 86_400}});
        let issued = self
            .admin()
            .post(&format!("{accounts}/{name}/token"), &request)
            .await?
            .ok()?;
        Ok(issued["status"]["token"]
            .as_str()
            .context("no token was issued")?
            .to_owned())
    }

    /// A kubeconfig file with a new token for a ServiceAccount.
    pub async fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> Result<PathBuf> {
        self.kubeconfig_for(&Credential::Token(
            self.service_account_token(namespace, name).await?,
        ))
    }

    /// A bootstrap token as kubeadm makes them: user `system:bootstrap:ID`, in `system:bootstrappers`.
    pub async fn bootstrap_token(&self) -> Result<String> {
        let id = random_hex(6)?;
        let secret = random_hex(16)?;
        let object = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "bootstrap.kubernetes.io/token",
            "metadata": {"namespace": "kube-system", "name": format!("bootstrap-token-{id}")},
            "stringData": {
                "token-id": id,
                "token-secret": secret,
                "usage-bootstrap-authentication": "true",
                "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
            },
        });
        self.admin().put(&object).await?;
        let token = format!("{id}.{secret}");
        let holder = self.actor(&Credential::Token(token.clone()))?;
        until("the bootstrap token to work", async || {
            Ok(holder.fetch("/api").await?.is_success())
        })
        .await?;
        Ok(token)
    }

    /// Gives `user` these RBAC rules, in one namespace or everywhere, and waits until the first is in force.
    pub async fn grant(&self, user: &str, namespace: Option<&str>, rules: Value) -> Result<()> {
        let kind = if namespace.is_some() {
            "Role"
        } else {
            "ClusterRole"
        };
        let api_version = format!("{RBAC}/v1");
        let name = format!("test-{}", random_hex(8)?);
        let mut metadata = json!({"name": name});
        if let Some(namespace) = namespace {
            self.namespace(namespace).await?;
            metadata["namespace"] = namespace.into();
        }
        self.admin()
            .put(&json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}))
            .await?;
        let binding = json!({
            "apiVersion": api_version,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
            "subjects": [{"apiGroup": RBAC, "kind": "User", "name": user}],
        });
        self.admin().put(&binding).await?;
        let rule = &rules[0];
        let attributes = json!({
            "namespace": namespace,
            "group": rule["apiGroups"][0],
            "resource": rule["resources"][0],
            "name": rule["resourceNames"][0],
            "verb": rule["verbs"][0],
        });
        self.authorized(user, attributes).await
    }

    /// Lets [`BOOTSTRAPPER`] and bootstrap tokens create CSRs.
    pub(super) async fn allow_bootstrapping(&self) -> Result<()> {
        let binding = json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": "ClusterRoleBinding",
            "metadata": {"name": "node-bootstrappers"},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "system:node-bootstrapper"},
            "subjects": [
                {"apiGroup": RBAC, "kind": "User", "name": BOOTSTRAPPER},
                {"apiGroup": RBAC, "kind": "Group", "name": "system:bootstrappers"},
            ],
        });
        self.admin().put(&binding).await?;
        let attributes = json!({"group": "certificates.k8s.io", "resource": "certificatesigningrequests", "verb": "create"});
        self.authorized(BOOTSTRAPPER, attributes).await
    }

    async fn authorized(&self, user: &str, attributes: Value) -> Result<()> {
        let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
        until(&format!("{user} to be allowed {attributes}"), async || {
            let answer = self
                .admin()
                .post(
                    "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                    &review,
                )
                .await?;
            Ok(answer.ok()?["status"]["allowed"] == true)
        })
        .await
    }
}

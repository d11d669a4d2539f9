//! A set of objects on an API server, and single reads of it.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, ListMeta};
use kube::{
    api::{GetParams, ListParams},
    core::Request,
};
use serde::Deserialize;
use tracing::warn;

use super::{
    ApiError, Connection, found,
    object::{Lenient, Object},
    within,
};
use crate::text;

/// A page of Nodes is then under 2 MiB.
const PAGE: u32 = 100;

/// A resource of the API.
#[derive(Clone, Debug)]
pub struct Kind {
    /// Empty for the core group.
    pub group: &'static str,
    /// `None` for whichever the server prefers.
    pub version: Option<String>,
    /// The resource's name in URLs.
    pub plural: &'static str,
}

impl Kind {
    /// A resource that every server has in `v1`.
    pub fn v1(group: &'static str, plural: &'static str) -> Self {
        Self { group, version: Some("v1".into()), plural }
    }

    /// A resource that a server may lack, in the version that it prefers.
    pub fn discovered(group: &'static str, plural: &'static str) -> Self {
        Self { group, version: None, plural }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.plural, if self.group.is_empty() { "" } else { "." }, self.group)
    }
}

/// All objects of a kind, or some of them.
#[derive(Clone)]
pub struct Source {
    pub(super) connection: Connection,
    pub(super) kind: Kind,
    pub(super) namespace: Option<String>,
    pub(super) name: Option<String>,
    pub(super) labels: Option<String>,
    pub(super) is_vital: bool,
}

#[derive(Deserialize)]
#[serde(bound = "T: Object")]
struct Page<T> {
    metadata: ListMeta,
    items: Option<Vec<Lenient<T>>>,
}

impl Source {
    /// All objects of a kind.
    pub fn new(connection: &Connection, kind: Kind) -> Self {
        Self { connection: connection.clone(), kind, namespace: None, name: None, labels: None, is_vital: false }
    }

    /// One object. RBAC narrowed to that name is enough to list and watch it.
    pub fn named(connection: &Connection, kind: Kind, namespace: Option<&str>, name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::new(connection, kind).selecting(namespace, None) }
    }

    /// Narrows it to a namespace and a label selector.
    pub fn selecting(self, namespace: Option<&str>, labels: Option<&str>) -> Self {
        Self { namespace: namespace.map(String::from), labels: labels.map(String::from), ..self }
    }

    /// Marks it as one that nodevet cannot do without, so that a refusal is retried soon.
    pub fn vital(self) -> Self {
        Self { is_vital: true, ..self }
    }

    /// The collection's URL path in one version.
    pub fn path(&self, version: &str) -> String {
        let Kind { group, plural, .. } = &self.kind;
        let root = if group.is_empty() { "/api".to_owned() } else { format!("/apis/{group}") };
        match &self.namespace {
            Some(namespace) => format!("{root}/{version}/namespaces/{namespace}/{plural}"),
            None => format!("{root}/{version}/{plural}"),
        }
    }

    /// The version to use, or `None` if the server lacks the resource.
    pub async fn version(&self) -> Result<Option<String>, ApiError> {
        if self.kind.version.is_some() {
            return Ok(self.kind.version.clone());
        }
        let client = self.connection.client();
        let request = built(Request::new("/apis").get(self.kind.group, &GetParams::default()))?;
        let Some(group) = found(within(client.request::<APIGroup>(request)).await)? else { return Ok(None) };
        for served in group.preferred_version.into_iter().chain(group.versions) {
            let listed = found(within(client.list_api_group_resources(&served.group_version)).await)?;
            if listed.is_some_and(|listed| listed.resources.iter().any(|resource| resource.name == self.kind.plural)) {
                return Ok(Some(served.version));
            }
        }
        Ok(None)
    }

    /// Hands over every object, a page at a time, and returns the list's resourceVersion.
    pub async fn list<T: Object>(&self, version: &str, mut each: impl FnMut(T)) -> Result<String, ApiError> {
        let mut params =
            ListParams { label_selector: self.labels.clone(), field_selector: self.fields(), ..ListParams::default() }
                .limit(PAGE);
        // One buffer for all pages: kube's `request` would hold three copies of each.
        let mut body = Vec::new();
        loop {
            let request = built(Request::new(self.path(version)).list(&params))?;
            body.clear();
            within(async {
                let stream = self.connection.client().request_stream(request).await?;
                futures::io::copy_buf(stream, &mut body).await.map_err(kube::Error::ReadEvents)
            })
            .await?;
            let page: Page<T> = serde_json::from_slice(&body).map_err(kube::Error::SerdeError)?;
            page.items.into_iter().flatten().filter_map(|item| self.understood(item)).for_each(&mut each);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// One object as it is stored now.
    pub async fn get<T: Object>(&self, version: &str, name: &str) -> Result<Option<T>, ApiError> {
        let request = built(Request::new(self.path(version)).get(name, &GetParams::default()))?;
        let object: Option<Lenient<T>> = found(within(self.connection.client().request(request)).await)?;
        Ok(object.and_then(|object| self.understood(object)))
    }

    /// Like [`Source::list`], but for one named object it needs only the right to `get`.
    pub async fn read<T: Object>(&self, version: &str, each: impl FnMut(T)) -> Result<(), ApiError> {
        match &self.name {
            Some(name) => self.get(version, name).await?.into_iter().for_each(each),
            None => drop(self.list(version, each).await?),
        }
        Ok(())
    }

    pub(super) fn fields(&self) -> Option<String> {
        self.name.as_ref().map(|name| format!("metadata.name={name}"))
    }

    pub(super) fn understood<T>(&self, object: Lenient<T>) -> Option<T> {
        let complain = |(meta, cause): (super::Meta, String)| {
            warn!("ignoring {} {}, which cannot be read: {}", self.kind, meta.key(), text::excerpt(&cause));
        };
        object.0.map_err(|unreadable| complain(*unreadable)).ok()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)?;
        self.name.iter().try_for_each(|name| write!(f, "/{name}"))
    }
}

pub(super) fn built<T>(request: Result<T, kube::core::request::Error>) -> Result<T, ApiError> {
    Ok(request.map_err(kube::Error::BuildRequest)?)
}

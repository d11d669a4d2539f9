//! A set of objects on an API server, and single reads of it.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::{
    api::{GetParams, ListParams},
    core::Request,
};
use serde::Deserialize;
use tokio::time::timeout;
use tracing::warn;

use super::{
    ApiError, Connection, TIMEOUT,
    error::found,
    items::ItemStream,
    object::{Bare, Decode, Decoded, Object, meta_of, whole},
    within,
};
use crate::text;

/// The API server holds a page whole.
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
        Self {
            group,
            version: Some("v1".into()),
            plural,
        }
    }

    /// A resource that a server may lack, in the version that it prefers.
    pub fn discovered(group: &'static str, plural: &'static str) -> Self {
        Self {
            group,
            version: None,
            plural,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}{}",
            self.plural,
            if self.group.is_empty() { "" } else { "." },
            self.group
        )
    }
}

/// All objects of a kind, or some of them.
#[derive(Clone)]
pub struct ApiSource {
    pub(super) connection: Connection,
    pub(super) kind: Kind,
    pub(super) namespace: Option<String>,
    pub(super) name: Option<String>,
    pub(super) labels: Option<String>,
    pub(super) is_vital: bool,
    /// Whether it has an entry in its connection's states.
    pub(super) is_listed: bool,
    pub(super) keeps: fn(&str) -> bool,
}

#[derive(Deserialize)]
struct ListPage {
    #[serde(default)]
    kind: String,
    #[serde(default)]
    metadata: ListMeta,
}

impl ApiSource {
    /// All objects of a kind.
    pub fn new(connection: &Connection, kind: Kind) -> Self {
        Self {
            connection: connection.clone(),
            kind,
            namespace: None,
            name: None,
            labels: None,
            is_vital: false,
            is_listed: true,
            keeps: |_| true,
        }
    }

    /// All objects of a resource that every server has in `v1`. The core group is empty.
    pub fn v1(connection: &Connection, group: &'static str, plural: &'static str) -> Self {
        Self::new(connection, Kind::v1(group, plural))
    }

    /// All objects of a resource that a server may lack, in the version that it prefers.
    pub fn discovered(connection: &Connection, group: &'static str, plural: &'static str) -> Self {
        Self::new(connection, Kind::discovered(group, plural))
    }

    /// Narrows it to one object. RBAC narrowed to that name is enough to list and watch it.
    pub fn named(self, namespace: Option<&str>, name: &str) -> Self {
        Self {
            name: Some(name.into()),
            ..self.selecting(namespace, None)
        }
    }

    /// Narrows it to a namespace and a label selector.
    pub fn selecting(self, namespace: Option<&str>, labels: Option<&str>) -> Self {
        Self {
            namespace: namespace.map(String::from),
            labels: labels.map(String::from),
            ..self
        }
    }

    /// Marks it as one that nodevet cannot do without, so that a refusal is retried soon.
    pub fn vital(self) -> Self {
        Self {
            is_vital: true,
            ..self
        }
    }

    /// Keeps it out of its connection's states.
    pub(crate) fn unlisted(self) -> Self {
        Self {
            is_listed: false,
            ..self
        }
    }

    /// Passes over the objects whose names fail `keeps`, which no selector can express.
    pub(crate) fn keeping(self, keeps: fn(&str) -> bool) -> Self {
        Self { keeps, ..self }
    }

    /// The collection's URL path in one version.
    pub fn path(&self, version: &str) -> String {
        let Kind { group, plural, .. } = &self.kind;
        let root = if group.is_empty() {
            "/api".to_owned()
        } else {
            format!("/apis/{group}")
        };
        match &self.namespace {
            Some(namespace) => format!("{root}/{version}/namespaces/{namespace}/{plural}"),
            None => format!("{root}/{version}/{plural}"),
        }
    }

    /// Hands over every object, one at a time, and returns the list's resourceVersion.
    pub async fn list<T: Object>(
        &self,
        version: &str,
        mut each: impl FnMut(T),
    ) -> Result<String, ApiError> {
        let each = |object: Decoded<T>| {
            each(object.value);
            Ok(())
        };
        self.list_as(version, &whole, each).await
    }

    /// One object as it is stored now.
    pub async fn get<T: Object>(&self, version: &str, name: &str) -> Result<Option<T>, ApiError> {
        Ok(self
            .get_as(version, name, &whole)
            .await?
            .map(|object| object.value))
    }

    /// Like [`ApiSource::list`], but for one named object it needs only the right to `get`.
    pub async fn read<T: Object>(
        &self,
        version: &str,
        each: impl FnMut(T),
    ) -> Result<(), ApiError> {
        self.read_as(version, &whole, each).await
    }

    pub(crate) async fn read_as<T>(
        &self,
        version: &str,
        decode: Decode<'_, T>,
        mut each: impl FnMut(T),
    ) -> Result<(), ApiError> {
        let mut each = |object: Decoded<T>| {
            each(object.value);
            Ok(())
        };
        match &self.name {
            Some(name) => self
                .get_as(version, name, decode)
                .await?
                .map_or(Ok(()), &mut each),
            None => self.list_as(version, decode, each).await.map(drop),
        }
    }

    pub(crate) async fn get_as<T>(
        &self,
        version: &str,
        name: &str,
        decode: Decode<'_, T>,
    ) -> Result<Option<Decoded<T>>, ApiError> {
        let request = built(Request::new(self.path(version)).get(name, &GetParams::default()))?;
        let Some(json) = found(
            name,
            within(self.connection.client().request_text(request)).await,
        )?
        else {
            return Ok(None);
        };
        if meta_of(&json).name != name {
            return Err(ApiError::Malformed("that object"));
        }
        Ok(self.understood(&json, decode))
    }

    pub(super) async fn list_as<T>(
        &self,
        version: &str,
        decode: Decode<'_, T>,
        mut each: impl FnMut(Decoded<T>) -> Result<(), ApiError>,
    ) -> Result<String, ApiError> {
        let mut token = None;
        let mut left = self.connection.options().max_list;
        let mut spend = |items: u32| {
            left = left
                .checked_sub(items)
                .ok_or_else(|| ApiError::OverLimit("the list does not end".into()))?;
            Ok::<_, ApiError>(())
        };
        loop {
            let request = {
                let label_selector = self.labels.clone();
                let field_selector = self.fields();
                let params = ListParams {
                    label_selector,
                    field_selector,
                    continue_token: token,
                    ..Default::default()
                };
                built(Request::new(self.path(version)).list(&params.limit(PAGE)))?
            };
            spend(PAGE)?;
            let mut items = Box::pin(ItemStream::of_list(&self.connection, request)).await?;
            while let Some(json) = timeout(TIMEOUT, items.next())
                .await
                .map_err(|_| ApiError::Timeout)??
            {
                spend(1)?;
                if let Some(object) = self.understood(&json, decode) {
                    each(object)?;
                }
            }
            let page = match serde_json::from_slice::<ListPage>(items.envelope()) {
                // Any other JSON would pass for a list with no items.
                Ok(page) if page.kind.ends_with("List") => page,
                _ => return Err(ApiError::Malformed("a whole list")),
            };
            token = page.metadata.continue_.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// The server's newest resourceVersion, from a list that finds one object at most.
    pub(super) async fn revision(&self, version: &str) -> Result<String, ApiError> {
        let one = Self {
            name: self.name.clone().or_else(|| Some("nodevet".into())),
            ..self.clone()
        };
        one.list_as(version, &whole::<Bare>, |_| Ok(())).await
    }

    pub(super) fn fields(&self) -> Option<String> {
        self.name
            .as_ref()
            .map(|name| format!("metadata.name={name}"))
    }

    /// An object that cannot be read affects no other.
    pub(super) fn understood<T>(&self, json: &str, decode: Decode<'_, T>) -> Option<Decoded<T>> {
        match decode(json) {
            Ok(object) => (self.keeps)(&object.key.name).then_some(object),
            Err(error) => {
                if self.connection.may_warn() {
                    let key = meta_of(json).key();
                    let cause = text::excerpt(&error.to_string());
                    warn!(
                        "ignoring {} {key}, which cannot be read: {cause}",
                        self.kind
                    );
                }
                None
            }
        }
    }
}

impl fmt::Display for ApiSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)?;
        if let Some(name) = &self.name {
            write!(f, "/{name}")?;
        }
        Ok(())
    }
}

pub(super) fn built<T>(request: Result<T, kube::core::request::Error>) -> Result<T, ApiError> {
    Ok(request.map_err(kube::Error::BuildRequest)?)
}

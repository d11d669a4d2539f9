//! A set of objects on an API server, and the calls that read it.

use std::fmt;

use kube::{
    api::{ListParams, WatchParams},
    core::{ListMeta, Request},
};
use serde::Deserialize;
use tokio::time::timeout;
use tracing::warn;

use super::{ApiError, Connection, Meta, Object, TIMEOUT, error::found, items::ItemStream, within};
use crate::text;

/// The API server holds a page whole.
const PAGE: u32 = 100;

/// All objects of a resource, or some of them.
#[derive(Clone)]
pub struct ApiSource {
    pub connection: Connection,
    /// Empty for the core group.
    pub group: &'static str,
    /// The resource's name in URLs.
    pub plural: &'static str,
    /// `None` for whichever the server prefers.
    pub version: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// A label selector.
    pub labels: Option<String>,
    /// Whether nodevet cannot do without it, so that a refusal is retried soon.
    pub is_vital: bool,
    /// Whether its watch has an entry in its connection's states.
    pub is_reported: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ListPage {
    kind: String,
    metadata: ListMeta,
}

impl ApiSource {
    /// All objects of a resource that a server may lack, in the version that it prefers.
    pub fn discovered(connection: &Connection, group: &'static str, plural: &'static str) -> Self {
        Self {
            connection: connection.clone(),
            group,
            plural,
            version: None,
            namespace: None,
            name: None,
            labels: None,
            is_vital: false,
            is_reported: true,
        }
    }

    /// All objects of a resource that every server has in `v1`.
    pub fn v1(connection: &Connection, group: &'static str, plural: &'static str) -> Self {
        Self {
            version: Some("v1".into()),
            ..Self::discovered(connection, group, plural)
        }
    }

    /// Narrows it to one object. RBAC narrowed to that name is enough to list and watch it.
    pub fn named(mut self, namespace: Option<&str>, name: &str) -> Self {
        self.name = Some(name.into());
        self.selecting(namespace, None)
    }

    /// Narrows it to a namespace and a label selector.
    pub fn selecting(mut self, namespace: Option<&str>, labels: Option<&str>) -> Self {
        self.namespace = namespace.map(String::from);
        self.labels = labels.map(String::from);
        self
    }

    pub fn vital(mut self) -> Self {
        self.is_vital = true;
        self
    }

    pub fn unreported(mut self) -> Self {
        self.is_reported = false;
        self
    }

    /// Such as `nodes` or `machines.cluster.x-k8s.io`.
    pub fn resource(&self) -> String {
        match self.group {
            "" => self.plural.into(),
            group => format!("{}.{group}", self.plural),
        }
    }

    /// Builds the calls on the collection in one version.
    pub fn request(&self, version: &str) -> Request {
        let mut path = match self.group {
            "" => format!("/api/{version}/"),
            group => format!("/apis/{group}/{version}/"),
        };
        if let Some(namespace) = &self.namespace {
            path += &format!("namespaces/{namespace}/");
        }
        Request::new(path + self.plural)
    }

    /// One object as it is stored now.
    pub async fn get<T: Object>(&self, version: &str, name: &str) -> Result<Option<T>, ApiError> {
        let json = self.get_json(version, name).await?;
        Ok(json.and_then(|json| self.parse(&json)))
    }

    pub(super) async fn get_json(
        &self,
        version: &str,
        name: &str,
    ) -> Result<Option<String>, ApiError> {
        let request = self.request(version).get(name, &Default::default())?;
        match found(
            name,
            within(self.connection.client().request_text(request)).await,
        )? {
            Some(json) if Meta::of(&json).name != name => Err(ApiError::Malformed("that object")),
            json => Ok(json),
        }
    }

    /// Hands over every object, one at a time, and returns the list's resourceVersion.
    pub async fn list<T: Object>(
        &self,
        version: &str,
        mut each: impl FnMut(T),
    ) -> Result<String, ApiError> {
        let each = |json: &str| {
            if let Some(object) = self.parse(json) {
                each(object);
            }
            Ok(())
        };
        self.list_json(version, each).await
    }

    pub(super) async fn list_json(
        &self,
        version: &str,
        mut each: impl FnMut(&str) -> Result<(), ApiError>,
    ) -> Result<String, ApiError> {
        let mut left = self.connection.options().max_list;
        let mut spend = |items| {
            left = left
                .checked_sub(items)
                .ok_or_else(|| ApiError::OverLimit("the list does not end".into()))?;
            Ok::<_, ApiError>(())
        };
        let mut params = ListParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields(),
            limit: Some(PAGE),
            ..Default::default()
        };
        loop {
            spend(PAGE)?;
            let request = self.request(version).list(&params)?;
            let items = ItemStream::open(&self.connection, request, Some(Default::default()));
            let mut items = Box::pin(items).await?;
            while let Some(json) = timeout(TIMEOUT, items.next()).await?? {
                spend(1)?;
                each(&json)?;
            }
            let page: ListPage = serde_json::from_slice(items.envelope()).unwrap_or_default();
            // Any other JSON would pass for a list with no items.
            if !page.kind.ends_with("List") {
                return Err(ApiError::Malformed("a whole list"));
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// The server's newest resourceVersion, from a list that finds one object at most.
    pub(super) async fn revision(&self, version: &str) -> Result<String, ApiError> {
        let mut one = self.clone();
        one.name.get_or_insert("nodevet".into());
        one.list_json(version, |_| Ok(())).await
    }

    /// The events after `position`. The server ends them after `seconds`.
    pub(super) async fn events(
        &self,
        version: &str,
        position: &str,
        seconds: u32,
    ) -> Result<ItemStream, ApiError> {
        let params = WatchParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields(),
            timeout: Some(seconds),
            ..Default::default()
        };
        let request = self.request(version).watch(&params, position)?;
        ItemStream::open(&self.connection, request, None).await
    }

    fn fields(&self) -> Option<String> {
        Some(format!("metadata.name={}", self.name.as_ref()?))
    }

    /// An object that cannot be read affects no other.
    pub(super) fn parse<T: Object>(&self, json: &str) -> Option<T> {
        let parsed = serde_json::from_str(json);
        let limiter = self.connection.options().warnings.as_ref();
        if let Err(error) = &parsed
            && limiter.is_none_or(|limiter| limiter.check().is_ok())
        {
            let key = Meta::of(json).key();
            let cause = text::excerpt(&error.to_string());
            warn!(
                "ignoring {} {key}, which cannot be read: {cause}",
                self.resource()
            );
        }
        parsed.ok().filter(T::is_wanted)
    }
}

impl fmt::Display for ApiSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{}/{name}", self.resource()),
            None => f.write_str(&self.resource()),
        }
    }
}

//! Whether a server has a resource, and in which version.

use itertools::Itertools;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::core::Request;

use super::{ApiError, ApiSource, Object, within};
use crate::text;

impl ApiSource {
    /// The version to use, or `None` if the server lacks the resource.
    pub async fn version(&self) -> Result<Option<String>, ApiError> {
        if self.version.is_some() {
            return Ok(self.version.clone());
        }
        self.first_served(&self.group_versions().await?).await
    }

    /// Hands over its objects once, and returns whether the server has that API. For one named object it needs only the
    /// right to `get`.
    pub async fn read<T: Object>(&self, each: impl FnMut(T)) -> Result<bool, ApiError> {
        let Some(version) = self.version().await? else {
            return Ok(false);
        };
        let result = match &self.name {
            Some(name) => self
                .get(&version, name)
                .await
                .map(|found| found.into_iter().for_each(each)),
            None => self.list(&version, each).await.map(drop),
        };
        match result {
            Err(error) if error.code() == Some(404) => {
                self.confirm_absent(&version).await.map(|()| false)
            }
            other => other.map(|()| true),
        }
    }

    /// After a 404: succeeds only if that means that there are no such objects, and not that they cannot be read.
    pub async fn confirm_absent(&self, version: &str) -> Result<(), ApiError> {
        // Every API server has these, so something in front of it has answered.
        if self.group.is_empty() || self.is_vital && self.group.ends_with(".k8s.io") {
            return Err(ApiError::NotServed(self.resource()));
        }
        let versions = self.group_versions().await?;
        match self.first_served(&versions).await? {
            None if versions.is_empty() || versions.iter().any(|served| served == version) => {
                Ok(())
            }
            Some(served) if served == version => {
                Err(ApiError::NotServed(format!("{} yet", self.resource())))
            }
            served => {
                let served = text::excerpt(&served.unwrap_or_else(|| text::list(&versions)));
                Err(ApiError::NotServed(format!(
                    "{}/{version}: name {served}, or no version",
                    self.group
                )))
            }
        }
    }

    /// The preferred version first. Empty if the server lacks the group.
    async fn group_versions(&self) -> Result<Vec<String>, ApiError> {
        let name = self.group;
        let client = self.connection.client();
        let request = Request::new("/apis").get(name, &Default::default())?;
        let group = match within(client.request::<APIGroup>(request)).await {
            Ok(group) if group.name == name => group,
            Ok(_) => return Err(ApiError::Malformed("an API group")),
            // The API server's 404 for a group looks like any proxy's, so its list of groups must agree.
            Err(error) if error.code() == Some(404) => {
                let groups = within(client.list_api_groups()).await?.groups;
                if groups.is_empty() {
                    return Err(ApiError::Malformed("a list of API groups"));
                }
                if groups.iter().any(|group| group.name == name) {
                    return Err(error);
                }
                return Ok(Vec::new());
            }
            Err(error) => return Err(error),
        };
        let versions = group.preferred_version.into_iter().chain(group.versions);
        Ok(versions.map(|served| served.version).dedup().collect())
    }

    async fn first_served(&self, versions: &[String]) -> Result<Option<String>, ApiError> {
        let client = self.connection.client();
        for version in versions {
            let path = format!("{}/{version}", self.group);
            let listed = within(client.list_api_group_resources(&path)).await?;
            if listed.group_version != path {
                return Err(ApiError::Malformed("a list of API resources"));
            }
            if listed
                .resources
                .iter()
                .any(|resource| resource.name == self.plural)
            {
                return Ok(Some(version.clone()));
            }
        }
        Ok(None)
    }
}

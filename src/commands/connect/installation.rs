//! Finds nodevet's Deployments, and reads from one how the server runs.

use std::{collections::BTreeMap, path::Path};

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Container, Secret, Volume},
};
use kube::{Api, ResourceExt, api::ListParams};

use super::{KubectlFlags, LoadedConfig};
use crate::{
    commands::{error::CommandError, progress, terminal::first_few},
    k8s::{
        client::{ApiError, Connection, get_named, within},
        flags::non_empty,
        fleet,
        server_flags::{APPROVER_NAMESPACE, ServerFlags},
    },
    text,
};

const NAME_LABEL: &str = "app.kubernetes.io/name";
const RELEASE_LABEL: &str = "app.kubernetes.io/instance";

#[derive(derive_more::Display)]
#[display("{}", text::excerpt(&format!("Deployment {namespace}/{name}")))]
pub struct Installation {
    /// To the cluster that has the Deployment.
    pub connection: Connection,
    pub namespace: String,
    pub name: String,
    pub deployment: Deployment,
    pub container: Container,
    pub flags: ServerFlags,
    volumes: Vec<Volume>,
}

/// A key of a ConfigMap or a Secret, in the installation's namespace.
struct MountedFile {
    object: String,
    key: String,
    is_optional: bool,
}

/// The installations that fit `--namespace` and `--release`.
pub struct Installations {
    pub found: Vec<Installation>,
    /// Why there may be more.
    pub forbidden: Option<ApiError>,
}

impl Installations {
    pub async fn find(
        connection: &Connection,
        flags: &KubectlFlags,
        is_wanted: fn(&Installation) -> bool,
    ) -> Result<Self, CommandError> {
        progress::doing("looking for the installation");
        let all = ListParams::default();
        let labelled = all.clone().labels(&format!("{NAME_LABEL}=nodevet"));
        let inside = |namespace| {
            (
                Api::<Deployment>::namespaced(connection.client(), namespace),
                &all,
            )
        };
        let lists = match &flags.namespace {
            Some(namespace) => vec![inside(namespace)],
            // The usual namespaces are for a caller who may not look everywhere, and for a drop-in
            // replacement, which has no label.
            None => vec![
                (Api::all(connection.client()), &labelled),
                inside("nodevet"),
                inside(APPROVER_NAMESPACE),
            ],
        };
        let mut deployments = BTreeMap::new();
        let mut forbidden = None;
        for (api, params) in lists {
            match within(api.list(params)).await {
                Ok(list) => {
                    deployments.extend(
                        list.into_iter()
                            .map(|it| ((it.namespace(), it.name_any()), it)),
                    );
                }
                Err(error) if error.code() == Some(403) => forbidden = forbidden.or(Some(error)),
                Err(error) => return Err(CommandError::call("look for the installation")(error)),
            }
        }
        let mut found: Vec<_> = deployments
            .into_values()
            .filter_map(|deployment| Installation::new(connection, deployment))
            .filter(is_wanted)
            .collect();
        if let Some(release) = &flags.release {
            found.retain(|it| {
                it.name == *release || it.deployment.labels().get(RELEASE_LABEL) == Some(release)
            });
        }
        Ok(Self { found, forbidden })
    }

    pub fn only(&self) -> Result<Option<&Installation>, CommandError> {
        if self.found.len() > 1 {
            return Err(CommandError::SeveralInstallations(first_few(&self.found)));
        }
        Ok(self.found.first())
    }

    /// The config to judge by if none was found.
    pub fn default_config(&self, flags: &KubectlFlags) -> Result<LoadedConfig, CommandError> {
        if flags.release.is_some() {
            return Err(CommandError::NoSuchInstallation);
        }
        Ok(LoadedConfig::defaults(match self.forbidden {
            Some(_) => {
                "you may not list Deployments to find the installation, so give its --namespace \
                 or --config"
            }
            None => "nodevet is not installed here",
        }))
    }
}

impl Installation {
    /// `None` if the Deployment is not nodevet's.
    fn new(connection: &Connection, deployment: Deployment) -> Option<Self> {
        let pod = deployment.spec.clone()?.template.spec?;
        let has_our_image = |container: &&Container| {
            let image = container
                .image
                .as_deref()
                .and_then(|it| it.rsplit('/').next());
            image.is_some_and(|image| image.starts_with("nodevet"))
        };
        let by_name = pod.containers.iter().find(|it| it.name == "nodevet");
        let container = match by_name.or(pod.containers.iter().find(has_our_image)) {
            Some(container) => container,
            None if deployment.labels().get(NAME_LABEL)? == "nodevet" => pod.containers.first()?,
            None => return None,
        };
        let arguments = container.command.iter().chain(&container.args).flatten();
        Some(Self {
            connection: connection.clone(),
            namespace: deployment.namespace()?,
            name: deployment.name_any(),
            deployment,
            flags: ServerFlags::of_container(arguments)?,
            container: container.clone(),
            volumes: pod.volumes.unwrap_or_default(),
        })
    }

    pub fn is_fleet(&self) -> bool {
        self.flags.selection().is_some()
    }

    /// Whether it serves the cluster that it runs in.
    pub fn is_local(&self) -> bool {
        !self.is_fleet() && self.flags.machines.workload_kubeconfig().is_none()
    }

    pub async fn config(&self) -> Result<LoadedConfig, CommandError> {
        let (yaml, origin) = self.config_text().await?;
        self.parse_config(&yaml, origin)
    }

    pub fn parse_config(&self, yaml: &str, origin: String) -> Result<LoadedConfig, CommandError> {
        Ok(LoadedConfig {
            machines: self.flags.machines.scope(),
            ..LoadedConfig::parse(yaml, origin)?
        })
    }

    /// The text of the config that it is given, and where that is from.
    pub async fn config_text(&self) -> Result<(String, String), CommandError> {
        let failed = |cause: &dyn ToString| CommandError::InstalledConfig {
            installation: self.to_string(),
            cause: cause.to_string(),
        };
        let defaults = (
            String::new(),
            format!("the default config, which {self} runs with"),
        );
        let Some(path) = non_empty(&self.flags.config) else {
            return Ok(defaults);
        };
        let file = self
            .mounted(&path)
            .ok_or(failed(&"it comes from no ConfigMap"))?;
        let api = Api::<ConfigMap>::namespaced(self.connection.client(), &self.namespace);
        let map = get_named(&api, &file.object)
            .await
            .map_err(|error| failed(&error))?;
        let name = text::excerpt(&format!("ConfigMap {}/{}", self.namespace, file.object));
        match map.and_then(|map| map.data?.remove(&file.key)) {
            Some(yaml) => Ok((yaml, format!("the installed config, in {name}"))),
            None if file.is_optional => Ok(defaults),
            None => Err(failed(&format!(
                "{name} is gone, or has no {}",
                text::excerpt(&file.key)
            ))),
        }
    }

    /// The cluster of the kubeconfig that it has at `path`.
    ///
    /// Whoever wrote the Secret must not get to run a program here, so it is vetted as a tenant's.
    pub async fn connect_with(&self, path: &str) -> Result<Connection, CommandError> {
        let failed = |cause: &dyn ToString| CommandError::ManagementKubeconfig {
            installation: self.to_string(),
            cause: cause.to_string(),
        };
        let file = self
            .mounted(path)
            .ok_or(failed(&"its kubeconfig comes from no Secret"))?;
        let api = Api::<Secret>::namespaced(self.connection.client(), &self.namespace);
        let secret = within(api.get(&file.object))
            .await
            .map_err(|error| failed(&error))?;
        let bytes = secret.data.and_then(|mut data| data.remove(&file.key));
        fleet::connect_with(&String::from_utf8_lossy(&bytes.unwrap_or_default().0))
            .await
            .map_err(|error| failed(&error))
    }

    /// Where a file in the container comes from.
    fn mounted(&self, path: &str) -> Option<MountedFile> {
        let path = Path::new(path);
        let mounts = self.container.volume_mounts.iter().flatten();
        let mount = mounts
            .filter(|mount| path.starts_with(&mount.mount_path))
            .max_by_key(|mount| mount.mount_path.len())?;
        let inner = match &mount.sub_path {
            Some(sub_path) => sub_path,
            None => path.strip_prefix(&mount.mount_path).ok()?.to_str()?,
        };
        let volume = self.volumes.iter().find(|it| it.name == mount.name)?;
        let (object, items, optional) = match (&volume.config_map, &volume.secret) {
            (Some(source), _) => (source.name.clone(), &source.items, source.optional),
            (_, Some(source)) => (source.secret_name.clone()?, &source.items, source.optional),
            _ => return None,
        };
        let item = items.iter().flatten().find(|item| item.path == inner);
        Some(MountedFile {
            object,
            key: item.map_or(inner, |item| &item.key).into(),
            is_optional: optional == Some(true),
        })
    }
}

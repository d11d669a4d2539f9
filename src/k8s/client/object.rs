//! What all objects have in common.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

/// `metadata` without `managedFields`, which is often half of an object.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    /// Empty in a bookmark.
    pub name: String,
    /// Empty for a cluster-wide object.
    pub namespace: String,
    /// Tells an object from an earlier one of the same name.
    pub uid: String,
    /// Opaque, and changed by every write.
    pub resource_version: String,
    /// By the API server's clock.
    pub creation_timestamp: Option<Timestamp>,
    /// Set while finalizers hold the object.
    pub deletion_timestamp: Option<Timestamp>,
    /// Left as JSON, since few are ever read.
    annotations: Option<Box<RawValue>>,
    // An update that left these out would erase them.
    labels: Option<Box<RawValue>>,
    generate_name: Option<String>,
    finalizers: Option<Box<RawValue>>,
    owner_references: Option<Box<RawValue>>,
}

/// Tells an object from the others of its kind.
#[derive(Clone, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Key {
    /// Empty for a cluster-wide object.
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { namespace, name } = self;
        let separator = if namespace.is_empty() { "" } else { "/" };
        f.write_str(&crate::text::excerpt(&format!(
            "{namespace}{separator}{name}"
        )))
    }
}

/// An object's creation time, which has whole seconds, and then its resourceVersion.
pub type CreationOrder = (Option<Timestamp>, Option<u64>);

impl Meta {
    pub fn order(&self) -> CreationOrder {
        (self.creation_timestamp, self.resource_version.parse().ok())
    }

    /// That of any object, even one that cannot be read otherwise.
    pub fn of(json: &str) -> Self {
        serde_json::from_str::<Bare>(json)
            .unwrap_or_default()
            .metadata
    }

    /// Namespace and name.
    pub fn key(&self) -> Key {
        Key {
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }

    /// Without the fields that can be large.
    pub fn bare(&self) -> Self {
        Self {
            name: self.name.clone(),
            uid: self.uid.clone(),
            resource_version: self.resource_version.clone(),
            creation_timestamp: self.creation_timestamp,
            ..Self::default()
        }
    }

    pub fn has_labels(&self) -> bool {
        self.labels.is_some()
    }

    /// A struct takes only the labels that it names.
    pub fn labels<T: DeserializeOwned + Default>(&self) -> T {
        parse(&self.labels).unwrap_or_default()
    }

    /// A struct takes only the annotations that it names.
    pub fn annotations<T: DeserializeOwned>(&self) -> Option<T> {
        parse(&self.annotations)
    }
}

fn parse<T: DeserializeOwned>(json: &Option<Box<RawValue>>) -> Option<T> {
    serde_json::from_str(json.as_ref()?.get()).ok()
}

/// The part of an object that somebody needs.
pub trait Object: DeserializeOwned + Send + 'static {
    /// Its `metadata`.
    fn meta(&self) -> &Meta;

    /// About how many bytes its watcher keeps of it, given the length of its JSON.
    fn weight(&self, length: usize) -> usize {
        length
    }

    /// False for one that lists and watches should pass over, where no selector can express that.
    fn is_wanted(&self) -> bool {
        true
    }
}

/// An object of which only the metadata matters.
#[derive(Default, Deserialize)]
pub struct Bare {
    metadata: Meta,
}

impl Object for Bare {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

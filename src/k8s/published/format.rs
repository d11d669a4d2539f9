//! How a cluster's data is spread over ConfigMaps, and how a reader knows that it has all of it.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use itertools::{Itertools, chain};
use k8s_openapi::api::core::v1::ConfigMap;

use serde::{Deserialize, Serialize};

use super::{
    PublishedError,
    part::{Part, PoolMember, PublishedMachine},
};
use crate::{
    config_file::{ParsedConfig, digest},
    k8s::client::{ApiSource, Connection, Key, Meta, Object},
    policy::Machine,
    text,
};

/// Raise it for any change that an older reader would misread.
const FORMAT: u64 = 1;
/// The ConfigMap that is written last.
const INDEX: &str = "nodevet-published-index";
const CONFIG: &str = "nodevet-published-config";
/// Followed by the part's number.
const PART: &str = "nodevet-published-machines-";
const LABEL: &str = "nodevet.internal/published";
/// The only key of each ConfigMap.
const KEY: &str = "data";
/// On average. A part has up to twice as many until it is split.
const ENTRIES_PER_PART: usize = 25;
const MAX_PARTS: usize = 4096;

#[derive(Deserialize, Serialize)]
struct IndexData {
    format: u64,
    namespace: String,
    cluster: String,
    parts: usize,
    digest: String,
}

/// The text of one ConfigMap.
#[derive(Clone, Default, PartialEq)]
pub struct DataMap {
    pub digest: String,
    text: Arc<str>,
}

/// The ConfigMaps that are stored, by name.
pub type DataMaps = HashMap<String, DataMap>;

/// A ConfigMap with the label.
#[derive(Deserialize)]
pub struct ConfigMapObject {
    metadata: Meta,
    data: Option<BTreeMap<String, String>>,
}

impl Object for ConfigMapObject {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    /// That of the digest, which is all that a fleet keeps.
    fn weight(&self, _: usize) -> usize {
        32
    }

    /// Others with the same label are passed over, and so take no memory.
    fn is_wanted(&self) -> bool {
        let name = &self.metadata.name;
        name == INDEX || name == CONFIG || part_number(name).is_some()
    }
}

impl ConfigMapObject {
    /// Its name and text.
    pub fn entry(self) -> (String, DataMap) {
        let text = self.data.and_then(|mut data| data.remove(KEY));
        (self.metadata.name, DataMap::new(&text.unwrap_or_default()))
    }
}

/// What some parts hold.
#[derive(Default)]
pub struct PartContents {
    pub machines: Vec<Machine>,
    pub pool_members: Vec<PoolMember>,
}

/// ConfigMaps that belong together.
#[derive(Default)]
pub struct Publication {
    /// The Cluster in the management cluster.
    pub cluster: Key,
    pub config: DataMap,
    parts: Vec<DataMap>,
}

/// The ConfigMaps in `namespace`.
pub fn source(workload: &Connection, namespace: &str) -> ApiSource {
    ApiSource::v1(workload, "", "configmaps")
        .selecting(Some(namespace), Some(LABEL))
        .vital()
}

/// Turns a cluster's data into ConfigMaps. It keeps only their digests, and encodes only the parts that have changed.
pub struct Encoder {
    cluster: Key,
    config: DataMap,
    /// Each with its digest.
    parts: Vec<(Entries, String)>,
}

#[derive(Default, PartialEq)]
struct Entries {
    machines: Vec<Arc<Machine>>,
    pool_members: Vec<PoolMember>,
}

impl Entries {
    fn encode(&self) -> DataMap {
        let machines = self
            .machines
            .iter()
            .map(|machine| PublishedMachine::of(machine))
            .collect();
        DataMap::of_json(&Part {
            machines,
            pool_members: self.pool_members.clone(),
        })
    }
}

impl Encoder {
    /// An encoder for the data of this Cluster.
    pub fn new(cluster: Key) -> Self {
        Self {
            cluster,
            config: DataMap::new(""),
            parts: Vec::new(),
        }
    }

    /// Takes the data as it is now. Returns each ConfigMap's name and digest, in the order in which to write them.
    pub fn update<'a>(
        &mut self,
        config: &str,
        machines: impl ExactSizeIterator<Item = &'a Arc<Machine>>,
        pool_members: Vec<PoolMember>,
    ) -> Vec<(String, String)> {
        let count = (machines.len() + pool_members.len())
            .div_ceil(ENTRIES_PER_PART)
            .clamp(1, MAX_PARTS);
        let mut parts: Vec<_> = (0..count).map(|_| Entries::default()).collect();
        for machine in machines {
            parts[part_of(&machine.id.name, count)]
                .machines
                .push(machine.clone());
        }
        for member in pool_members {
            parts[part_of(&member.provider_id, count)]
                .pool_members
                .push(member);
        }
        let mut before = std::mem::take(&mut self.parts).into_iter();
        for entries in parts {
            let digest = match before.next() {
                Some((old, digest)) if old == entries => digest,
                _ => entries.encode().digest,
            };
            self.parts.push((entries, digest));
        }
        if *self.config.text != *config {
            self.config = DataMap::new(config);
        }

        let parts = self
            .parts
            .iter()
            .enumerate()
            .map(|(number, (_, digest))| (part_name(number), digest.clone()));
        parts
            .chain([
                (CONFIG.into(), self.config.digest.clone()),
                (INDEX.into(), self.index().digest),
            ])
            .collect()
    }

    /// One of those that [`Encoder::update`] has named.
    pub fn map(&self, name: &str) -> DataMap {
        match part_number(name).and_then(|number| self.parts.get(number)) {
            Some((entries, _)) => entries.encode(),
            None if name == CONFIG => self.config.clone(),
            None => self.index(),
        }
    }

    fn index(&self) -> DataMap {
        DataMap::of_json(&IndexData {
            format: FORMAT,
            namespace: self.cluster.namespace.clone(),
            cluster: self.cluster.name.clone(),
            parts: self.parts.len(),
            digest: digest_of_all(
                &self.cluster,
                &self.config,
                self.parts.iter().map(|(_, digest)| digest),
            ),
        })
    }
}

fn digest_of_all<'a>(
    cluster: &'a Key,
    config: &'a DataMap,
    parts: impl Iterator<Item = &'a String>,
) -> String {
    let first = [&cluster.namespace, &cluster.name, &config.digest];
    digest(&chain(first, parts).join("\n"))
}

fn part_number(name: &str) -> Option<usize> {
    let number = name.strip_prefix(PART)?.parse().ok()?;
    (number < MAX_PARTS && name == part_name(number)).then_some(number)
}

fn part_name(number: usize) -> String {
    format!("{PART}{number}")
}

/// Linear hashing: one more part takes entries from a single other, so no change rewrites them all.
fn part_of(name: &str, count: usize) -> usize {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(name) as usize;
    let slots = count.next_power_of_two();
    let slot = hash % slots;
    if slot < count { slot } else { slot - slots / 2 }
}

impl DataMap {
    fn new(text: &str) -> Self {
        Self {
            text: text.into(),
            digest: digest(text),
        }
    }

    fn of_json(value: &impl Serialize) -> Self {
        Self::new(&serde_json::to_string(value).unwrap_or_default())
    }

    pub fn config_map(&self, name: &str) -> ConfigMap {
        let mut map = ConfigMap::default();
        map.metadata.name = Some(name.into());
        map.metadata.labels = Some([(LABEL.into(), "true".into())].into());
        map.data = Some([(KEY.into(), self.text.to_string())].into());
        map
    }
}

impl Publication {
    /// Fails unless the ConfigMaps are exactly those that the index was written for.
    pub fn verify(maps: &DataMaps) -> Result<Self, PublishedError> {
        let index = maps.get(INDEX).ok_or(PublishedError::Missing)?;
        let index: serde_json::Value =
            serde_json::from_str(&index.text).map_err(|_| PublishedError::Inconsistent)?;
        if let Some(format) = index["format"].as_u64()
            && format != FORMAT
        {
            return Err(PublishedError::UnknownFormat(format, FORMAT));
        }
        let index = IndexData::deserialize(index).map_err(|_| PublishedError::Inconsistent)?;
        let get = |name: &str| maps.get(name).cloned().ok_or(PublishedError::Inconsistent);
        let publication = Self {
            cluster: Key {
                namespace: index.namespace,
                name: index.cluster,
            },
            config: get(CONFIG)?,
            parts: (0..index.parts)
                .map(|number| get(&part_name(number)))
                .collect::<Result<_, _>>()?,
        };
        let parts = publication.parts.iter().map(|part| &part.digest);
        if digest_of_all(&publication.cluster, &publication.config, parts) != index.digest {
            return Err(PublishedError::Inconsistent);
        }
        Ok(publication)
    }

    /// The config that the fleet applies to this cluster.
    pub fn config(&self) -> Result<ParsedConfig, PublishedError> {
        ParsedConfig::new(self.config.text.to_string())
            .map_err(|error| PublishedError::Invalid("config", error.to_string()))
    }

    pub fn contents(&self) -> Result<PartContents, PublishedError> {
        self.contents_not_in(&Self::default())
    }

    /// Reads only the parts that differ from those of `other`.
    pub fn contents_not_in(&self, other: &Self) -> Result<PartContents, PublishedError> {
        let mut contents = PartContents::default();
        for (number, map) in self.parts.iter().enumerate() {
            if self.cluster == other.cluster && other.parts.get(number) == Some(map) {
                continue;
            }
            let part: Part = serde_json::from_str(&map.text).map_err(|error| {
                PublishedError::Invalid("Machines", text::excerpt(&error.to_string()))
            })?;
            let machines = part.machines.into_iter().map(|it| it.record(&self.cluster));
            contents.machines.extend(machines);
            contents.pool_members.extend(part.pool_members);
        }
        Ok(contents)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{k8s::inventory::objects::MachineObject, policy::MachineApi};

    fn machine(number: usize) -> Machine {
        let object = json!({
            "metadata": {
                "namespace": "shop", "name": format!("m{number}"), "uid": "u",
                "labels": {"cluster.x-k8s.io/cluster-name": "prod", "cluster.x-k8s.io/control-plane": ""},
                "creationTimestamp": "2026-01-01T00:00:00Z", "deletionTimestamp": "2026-01-02T00:00:00Z",
            },
            "spec": {"providerID": "x://1"},
            "status": {
                "nodeRef": {"name": if number == 0 { "not a name" } else { "w0" }},
                "addresses": [{"type": "InternalIP", "address": "10.0.0.1/24 fd00::1"}, {"type": "Hostname", "address": "W0"}],
            },
        });
        MachineObject::deserialize(object)
            .unwrap()
            .record(MachineApi::ClusterApi)
    }

    fn encoder() -> Encoder {
        Encoder::new(Key {
            namespace: "shop".into(),
            name: "prod".into(),
        })
    }

    fn maps(encoder: &mut Encoder, machines: &[Arc<Machine>]) -> DataMaps {
        let mut maps = DataMaps::default();
        for (name, digest) in encoder.update("mode: warn", machines.iter(), Vec::new()) {
            let map = encoder.map(&name);
            assert_eq!(map.digest, digest);
            maps.insert(name, map);
        }
        maps
    }

    #[test]
    fn the_reader_gets_the_records_that_the_fleet_has() {
        let mut machines: Vec<_> = (0..60).map(machine).collect();
        let shared = Vec::from_iter(machines.iter().cloned().map(Arc::new));
        let publication = Publication::verify(&maps(&mut encoder(), &shared)).unwrap();
        let mut read = publication.contents().unwrap().machines;
        machines.sort();
        read.sort();
        assert_eq!(read, machines);
    }

    #[test]
    fn one_more_machine_rewrites_a_few_small_maps_at_any_size() {
        let machines: Vec<_> = (0..5001).map(machine).map(Arc::new).collect();
        let mut encoder = encoder();
        for size in [0, 24, 25, 50, 100, 3200, 4999, 5000] {
            let before = maps(&mut encoder, &machines[..size]);
            let after = maps(&mut encoder, &machines[..=size]);
            let changed = after
                .iter()
                .filter(|(name, it)| before.get(*name).is_none_or(|old| old.digest != it.digest));
            let lengths: Vec<_> = changed.map(|(_, it)| it.text.len()).collect();
            assert!(
                lengths.len() <= 4 && lengths.iter().sum::<usize>() < 48 << 10,
                "{size}: {lengths:?}"
            );
        }
    }
}

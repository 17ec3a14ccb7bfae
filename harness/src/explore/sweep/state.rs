//! A cluster's objects in a form that can be compared from one run to another. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde_json::{Value, json};

use super::history::Stored;
use crate::{
    model::{Json, Naming, ObjectKey, Resource, content, helm},
    transcript::Masks,
};

const BUILT_IN_FINALIZERS: [&str; 5] = [
    "kubernetes.io/",
    "batch.kubernetes.io/",
    "service.kubernetes.io/",
    "orphan",
    "foregroundDeletion",
];

/// The objects of some kinds, at one revision.
#[derive(Default)]
pub(super) struct State {
    /// The revision at which the sweep's steps began.
    pub start: i64,
    pub revision: i64,
    pub kinds: BTreeSet<Stored>,
    /// Those that exist, and those that have been deleted since the start.
    pub lives: Vec<Life>,
    pub at_start: Vec<Life>,
}

#[derive(Clone)]
pub(super) struct Life {
    pub key: ObjectKey,
    /// As it is, or last was.
    pub object: Value,
    /// 0 if that was before the start.
    pub born: i64,
    pub died: Option<i64>,
}

/// What makes an object of one run the same as one of another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity {
    pub key: ObjectKey,
    /// These two only for an object with a random name.
    owner: Option<String>,
    labels: Vec<String>,
}

/// The objects that have one identity. Any of them can stand for another.
#[derive(Default)]
pub(super) struct Group {
    /// How many exist.
    pub count: usize,
    /// By path, the values of all that exist, as JSON and in order.
    pub fields: BTreeMap<String, Vec<String>>,
    /// The finalizers that keep one from going.
    pub stuck_on: BTreeSet<String>,
    /// Whether one has been written since the start.
    pub is_touched: bool,
    /// When each was born and when it died.
    spans: Vec<(i64, Option<i64>)>,
}

pub(super) type Groups = BTreeMap<Identity, Group>;

/// How objects are told apart, as the runs without a fault have shown it.
pub(super) struct Matching<'a> {
    pub naming: &'a Naming,
    /// The labels that every run had, as `key=value`.
    pub labels: &'a BTreeSet<String>,
    pub masks: &'a Masks,
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.key)?;
        match &self.owner {
            Some(owner) => write!(f, " of {owner}"),
            None if self.labels.is_empty() => Ok(()),
            None => write!(f, " with {}", self.labels.join(",")),
        }
    }
}

impl State {
    /// The revisions at which such an object was deleted, where one of the same name exists again.
    pub fn undone_deletions(&self, object: &ObjectKey, naming: &Naming) -> Vec<i64> {
        let exists = |key: &ObjectKey| {
            self.lives
                .iter()
                .any(|it| it.died.is_none() && it.key == *key)
        };
        let lives = self
            .lives
            .iter()
            .filter(|life| life.died.is_some() && naming.key(&life.key) == *object);
        lives
            .filter(|life| exists(&life.key))
            .filter_map(|life| life.died)
            .collect()
    }
}

impl Life {
    pub fn labels(&self) -> impl Iterator<Item = String> {
        let labels = self.object["metadata"]["labels"]
            .as_object()
            .into_iter()
            .flatten();
        labels.map(|(key, value)| format!("{key}={}", value.text()))
    }

    pub fn was_written_after(&self, revision: i64) -> bool {
        let last = self
            .died
            .or_else(|| self.object.resource_version().parse().ok());
        last.is_some_and(|last| last > revision)
    }

    /// Those of the control plane are left out, since the cluster may not run their controllers.
    pub fn stuck_on(&self) -> impl Iterator<Item = &str> {
        let is_going = self.died.is_none() && self.object.is_being_deleted();
        let finalizers = self.object["metadata"]["finalizers"]
            .items()
            .iter()
            .map(Json::text);
        finalizers.filter(move |name| {
            is_going
                && !BUILT_IN_FINALIZERS
                    .iter()
                    .any(|start| name.starts_with(start))
        })
    }
}

impl Group {
    /// How many deletions after `since` left fewer than `kept`. To delete a surplus loses nothing.
    pub fn losses(&self, since: i64, kept: usize) -> usize {
        let left_at = |time: i64| {
            let spans = self.spans.iter();
            spans
                .filter(|(born, died)| *born <= time && died.is_none_or(|died| died > time))
                .count()
        };
        let deaths = self.spans.iter().filter_map(|(_, died)| *died);
        deaths
            .filter(|&died| died > since && left_at(died) < kept)
            .count()
    }
}

/// A second try makes a revision of its own, so only the latest record of a release counts.
fn with_releases(lives: &[Life]) -> Vec<Life> {
    let (mut records, mut lives): (Vec<_>, Vec<_>) = lives
        .iter()
        .cloned()
        .partition(|life| helm::is_record(&life.object));
    let label = |life: &Life, key: &str| life.object["metadata"]["labels"][key].text().to_owned();
    records.sort_by_key(|life| {
        (
            life.died.is_none(),
            label(life, "version").parse::<u64>().ok(),
        )
    });
    let latest = records
        .into_iter()
        .map(|life| ((life.key.namespace.clone(), label(&life, "name")), life));
    for ((namespace, name), life) in BTreeMap::from_iter(latest) {
        let release = helm::release_in(&life.object).unwrap_or_default();
        let object = json!({
            "metadata": {"resourceVersion": life.object.resource_version()},
            "status": label(&life, "status"),
            "chart": release["chart"]["metadata"]["version"],
        });
        let key = ObjectKey {
            group: String::new(),
            resource: "Helm release".to_owned(),
            namespace,
            name,
        };
        lives.push(Life {
            key,
            object,
            ..life
        });
    }
    lives
}

impl Matching<'_> {
    pub fn groups(&self, lives: &[Life], start: i64) -> Groups {
        let lives = with_releases(lives);
        let stand_ins = self.stand_ins(&lives);
        let mut groups = Groups::new();
        for life in &lives {
            let group = groups.entry(self.identity(life)).or_default();
            group.is_touched |= life.was_written_after(start);
            // Helm deletes a hook whenever it runs it again.
            if life.object["metadata"]["annotations"]
                .get("helm.sh/hook")
                .is_none()
            {
                group.spans.push((life.born, life.died));
            }
            if life.died.is_some() {
                continue;
            }
            group.count += 1;
            group.stuck_on.extend(life.stuck_on().map(str::to_owned));
            for (path, value) in self.fields(&life.object, &stand_ins) {
                let values = group.fields.entry(path).or_default();
                values.insert(values.partition_point(|other| *other < value), value);
            }
        }
        groups
    }

    fn identity(&self, life: &Life) -> Identity {
        let key = self.naming.key(&life.key);
        if key.name == life.key.name {
            return Identity {
                key,
                owner: None,
                labels: Vec::new(),
            };
        }
        let owner = life.object["metadata"]["ownerReferences"]
            .items()
            .first()
            .map(|owner| {
                let key = ObjectKey {
                    resource: Resource::guess(owner.api_version(), owner.kind()).plural,
                    name: owner["name"].text().to_owned(),
                    ..ObjectKey::default()
                };
                format!("{} {}", owner.kind(), self.naming.key(&key).name)
            });
        let labels = life
            .labels()
            .filter(|label| self.labels.contains(label))
            .collect();
        Identity { key, owner, labels }
    }

    /// The texts that are this run's own, longest first, each with what stands for it in any run.
    fn stand_ins(&self, lives: &[Life]) -> Vec<(String, String)> {
        let mut all = Vec::new();
        for life in lives {
            all.push((life.key.name.clone(), self.naming.key(&life.key).name));
            // Any uid is as good as another, unless its object is gone.
            if life.died.is_some() && !life.object.uid().is_empty() {
                all.push((
                    life.object.uid().to_owned(),
                    "(the uid of a deleted object)".to_owned(),
                ));
            }
        }
        all.retain(|(text, stand_in)| text != stand_in);
        all.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        all
    }

    fn fields(&self, object: &Value, stand_ins: &[(String, String)]) -> Vec<(String, String)> {
        let replaced = |text: String| {
            stand_ins
                .iter()
                .fold(text, |text, (own, stand_in)| text.replace(own, stand_in))
        };
        let generation = &object["metadata"]["generation"];
        let content = content::without_bookkeeping(&self.masks.with_fields_masked(object));
        let mut fields = Vec::new();
        for (path, mut value) in content::fields(&content) {
            let is_empty = value.is_null() || value == json!([]) || value == json!({});
            if path == ".metadata.generation" || (is_empty && !path.starts_with(".spec")) {
                continue;
            }
            // Recovering may take more writes, and those may come in another order.
            if path.ends_with(".observedGeneration") && generation.is_number() {
                value = if value == *generation {
                    "current"
                } else {
                    "behind"
                }
                .into();
            } else if let Value::Array(items) = &mut value
                && (path == ".metadata.finalizers" || path.starts_with(".status"))
            {
                items.sort_by_cached_key(|item| replaced(item.to_string()));
            }
            fields.push((replaced(path), replaced(value.to_string())));
        }
        fields
    }
}

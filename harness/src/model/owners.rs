//! Who owns which fields: `managedFields`, as readable paths.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::model::{FieldPath, Json, Segment};

/// The manager of the statuses of simulated workloads.
pub(crate) const SIMULATOR: &str = "skewer-simulated";

/// The managers that write at moments of their own, and differ from one back end or minor to the
/// next.
pub(crate) const CONTROL_PLANE: [&str; 7] = [
    SIMULATOR,
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "kubeadm",
    "api-priority-and-fairness-config-producer-v1",
];

/// One entry of `managedFields`.
#[derive(Debug, PartialEq)]
pub(crate) struct Owner<'a> {
    pub manager: &'a str,
    operation: &'a str,
    api_version: &'a str,
    subresource: &'a str,
    paths: Vec<FieldPath>,
}

pub(crate) fn of(object: &Value) -> Vec<Owner<'_>> {
    let mut owners: Vec<_> = object["metadata"]["managedFields"]
        .items()
        .iter()
        .map(Owner::parse)
        .collect();
    // The server orders them by time, which varies from run to run.
    owners.sort_by_key(Owner::label);
    owners
}

/// The managers that own `path`, something inside it, or an atomic value that it is inside of.
pub(crate) fn managers_of<'a>(object: &'a Value, path: &FieldPath) -> BTreeSet<&'a str> {
    let Some(target) = path.get(object) else {
        return BTreeSet::new();
    };
    let owners = of(object);
    let direct = managers_with(&owners, |owned| leads_through(object, owned, target));
    if !direct.is_empty() {
        return direct;
    }
    // A value is atomic if nobody owns a part of it.
    let is_atomic = |whole: &FieldPath| {
        let mut all_paths = owners.iter().flat_map(|owner| &owner.paths);
        !all_paths.any(|other| other.is_inside(whole))
    };
    managers_with(&owners, |owned| {
        is_atomic(owned)
            && owned
                .get(object)
                .is_some_and(|whole| leads_through(object, path, whole))
    })
}

/// The managers that own at least one path for which `is_match` holds.
fn managers_with<'a>(
    owners: &[Owner<'a>],
    is_match: impl Fn(&FieldPath) -> bool,
) -> BTreeSet<&'a str> {
    owners
        .iter()
        .filter(|owner| owner.paths.iter().any(&is_match))
        .map(|owner| owner.manager)
        .collect()
}

/// Whether `path` or one of its ancestors selects `part`, which is a reference into `object`.
///
/// It compares addresses and not paths, so `[0]` finds the item that the server names by its keys.
fn leads_through(object: &Value, path: &FieldPath, part: &Value) -> bool {
    let parent_of = |path: &FieldPath| path.split_last().map(|(parent, _)| parent);
    std::iter::successors(Some(path.clone()), parent_of)
        .filter_map(|ancestor| ancestor.get(object))
        .any(|value| std::ptr::eq(value, part))
}

/// The owners that a write dropped although their fields are still there, now with no owner at all.
/// An applier that leaves a field out gives it up on purpose, so `appliers` are not counted.
pub(crate) fn erased<'a>(before: &'a Value, after: &Value, appliers: &[&str]) -> Vec<Owner<'a>> {
    let remaining = of(after);
    let is_dropped = |owner: &Owner<'_>| {
        !appliers.contains(&owner.manager)
            && !remaining.iter().any(|other| other.manager == owner.manager)
    };
    let is_orphaned =
        |path: &FieldPath| path.get(after).is_some() && managers_of(after, path).is_empty();
    let owners = of(before).into_iter();
    owners
        .filter(|owner| is_dropped(owner) && owner.leaves().any(is_orphaned))
        .collect()
}

impl<'a> Owner<'a> {
    fn parse(entry: &'a Value) -> Self {
        let mut paths = Vec::new();
        collect(&entry["fieldsV1"], &FieldPath::default(), &mut paths);
        Self {
            manager: entry["manager"].text(),
            operation: entry["operation"].text(),
            api_version: entry["apiVersion"].text(),
            subresource: entry["subresource"].text(),
            paths,
        }
    }

    pub fn is_control_plane(&self) -> bool {
        CONTROL_PLANE.contains(&self.manager)
    }

    pub fn label(&self) -> String {
        let mut details = vec![self.operation, self.api_version, self.subresource];
        details.retain(|detail| !detail.is_empty());
        format!("{} ({})", self.manager, details.join(", "))
    }

    /// Its paths, without those that contain others. `collect` puts such a path just before the
    /// ones inside it.
    pub fn leaves(&self) -> impl Iterator<Item = &FieldPath> {
        let holds_next = |index: usize| {
            self.paths
                .get(index + 1)
                .is_some_and(|next| next.is_inside(&self.paths[index]))
        };
        self.paths
            .iter()
            .enumerate()
            .filter(move |(index, _)| !holds_next(*index))
            .map(|(_, path)| path)
    }
}

/// Adds the paths that a `fieldsV1` tree owns below `path`.
fn collect(fields: &Value, path: &FieldPath, paths: &mut Vec<FieldPath>) {
    let Some(fields) = fields.as_object() else {
        return;
    };
    if (fields.is_empty() || fields.contains_key(".")) && !path.segments().is_empty() {
        paths.push(path.clone());
    }
    for (key, inner) in fields {
        let segment = match key.split_once(':') {
            Some(("f", name)) => Some(Segment::Field(name.to_owned())),
            Some(("i", index)) => index.parse().ok().map(Segment::Index),
            Some(("v", value)) => serde_json::from_str(value).ok().map(Segment::Member),
            Some(("k", keys)) => serde_json::from_str::<BTreeMap<_, _>>(keys)
                .ok()
                .map(|keys| Segment::Keys(keys.into_iter().collect())),
            _ => None,
        };
        if let Some(segment) = segment {
            collect(inner, &path.join(segment), paths);
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn object() -> Value {
        let entry = |manager, fields| {
            json!({
                "manager": manager,
                "operation": "Apply",
                "apiVersion": "v1",
                "fieldsV1": {"f:spec": fields},
            })
        };
        let env = json!({"k:{\"name\":\"MODE\"}": {".": {}, "f:name": {}, "f:value": {}}});
        json!({
            "metadata": {"managedFields": [
                entry("b", json!({"f:env": env, "f:size": {}})),
                entry("a", json!({"f:size": {}, "f:selector": {}})),
            ]},
            "spec": {
                "env": [{"name": "MODE", "value": "x", "extra": 1}],
                "size": 1,
                "selector": {"app": "shop"},
                "free": 1,
            },
        })
    }

    #[rstest]
    #[case(".spec.size", &["a", "b"])]
    #[case(".spec.env[name=\"MODE\"].value", &["b"])]
    #[case(".spec.env[0]", &["b"])]
    #[case(".spec.env[0].extra", &[])]
    #[case(".spec.selector.app", &["a"])]
    #[case(".spec.free", &[])]
    fn paths_have_these_managers(#[case] path: &str, #[case] expected: &[&str]) {
        assert_eq!(
            Vec::from_iter(managers_of(&object(), &path.parse().unwrap())),
            expected
        );
    }

    #[test]
    fn losing_an_owner_is_erasure_only_if_its_fields_remain() {
        let mut after = object();
        after["metadata"] = json!({});
        let before = object();
        let labels = Vec::from_iter(erased(&before, &after, &["a"]).iter().map(Owner::label));
        assert_eq!(labels, ["b (Apply, v1)"]);
        after["spec"] = json!({"free": 1});
        assert!(erased(&object(), &after, &[]).is_empty());
    }
}

//! Who owns which fields: `managedFields`, as readable paths.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::model::{FieldPath, Json, Segment};

/// One entry of `managedFields`.
#[derive(Debug)]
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
    // The server orders them by the clock.
    owners.sort_by_key(Owner::label);
    owners
}

/// The managers that own `path`, something inside it, or an atomic value that it is inside of.
pub(crate) fn managers_of<'a>(object: &'a Value, path: &FieldPath) -> BTreeSet<&'a str> {
    let Some(target) = path.get(object) else {
        return BTreeSet::new();
    };
    // Paths are compared by what they select, so `[0]` finds the item that the server names by its keys.
    let is_within = |inner: &FieldPath, outer: &Value| {
        std::iter::successors(Some(inner.clone()), |path| {
            path.split_last().map(|(parent, _)| parent)
        })
        .any(|path| {
            path.get(object)
                .is_some_and(|value| std::ptr::eq(value, outer))
        })
    };
    let owners = of(object);
    let managers = |owns: &dyn Fn(&Owner<'_>, &FieldPath) -> bool| -> BTreeSet<&str> {
        owners
            .iter()
            .filter(|owner| owner.paths.iter().any(|owned| owns(owner, owned)))
            .map(|owner| owner.manager)
            .collect()
    };
    let direct = managers(&|_, owned| is_within(owned, target));
    if !direct.is_empty() {
        return direct;
    }
    let is_divided = |whole: &FieldPath| {
        owners
            .iter()
            .flat_map(|owner| &owner.paths)
            .any(|other| other.is_inside(whole))
    };
    managers(&|_, owned| {
        !is_divided(owned)
            && owned
                .get(object)
                .is_some_and(|whole| is_within(path, whole))
    })
}

/// The owners that a write dropped although their fields are still there, now with no owner at all.
/// An applier that leaves a field out gives it up on purpose, so `appliers` are not counted.
pub(crate) fn erased(before: &Value, after: &Value, appliers: &[&str]) -> Vec<String> {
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
        .map(|owner| owner.label())
        .collect()
}

impl<'a> Owner<'a> {
    fn parse(entry: &'a Value) -> Self {
        let mut paths = Vec::new();
        collect(&entry["fieldsV1"], &FieldPath::default(), &mut paths);
        let [manager, operation, api_version, subresource] =
            ["manager", "operation", "apiVersion", "subresource"].map(|key| entry[key].text());
        Self {
            manager,
            operation,
            api_version,
            subresource,
            paths,
        }
    }

    pub fn label(&self) -> String {
        let parts = [self.operation, self.api_version, self.subresource];
        format!(
            "{} ({})",
            self.manager,
            parts
                .into_iter()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join(", ")
        )
    }

    /// Its paths without those that only hold others. `collect` puts a holder just before its contents.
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
        let entry = |manager, fields| json!({"manager": manager, "operation": "Apply", "apiVersion": "v1", "fieldsV1": {"f:spec": fields}});
        json!({
            "metadata": {"managedFields": [
                entry("b", json!({"f:env": {"k:{\"name\":\"MODE\"}": {".": {}, "f:name": {}, "f:value": {}}}, "f:size": {}})),
                entry("a", json!({"f:size": {}, "f:selector": {}})),
            ]},
            "spec": {"env": [{"name": "MODE", "value": "x", "extra": 1}], "size": 1, "selector": {"app": "shop"}, "free": 1},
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
        assert_eq!(erased(&object(), &after, &["a"]), ["b (Apply, v1)"]);
        after["spec"] = json!({"free": 1});
        assert!(erased(&object(), &after, &[]).is_empty());
    }
}

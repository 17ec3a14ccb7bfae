//! What one client's writes to an object add up to, whatever others did to it in between.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    ApiVerb, Call, FieldPath, Json, JsonMap,
    diff::{ByItem, LeafChanges, compare, leaves},
    owners::{self, Owner},
};

/// They move on with every write, so they would count its retries.
const COUNTERS: [&str; 3] = ["resourceVersion", "generation", "managedFields"];

/// The object as it would have been before and after, had no one else written to it.
#[derive(Clone, Debug, Default)]
pub(crate) struct NetChange {
    before: Option<Value>,
    after: Option<Value>,
    is_begun: bool,
    /// The client's field managers, and their entries as of its last write.
    managers: BTreeSet<String>,
    managed_fields: Vec<Value>,
}

/// What a single write did.
#[derive(Debug, PartialEq)]
pub(crate) enum Delta {
    Created,
    Deleted,
    /// With their paths.
    Fields(Vec<String>),
}

impl NetChange {
    /// Adds a write, from the object just before it and just after. `None` if it changed nothing.
    pub fn add(
        &mut self,
        call: &Call,
        before: Option<Value>,
        after: Option<Value>,
    ) -> Option<Delta> {
        let after = after.filter(|object| !is_released(object));
        self.managers.insert(call.manager.clone());
        if let Some(after) = &after {
            self.managed_fields = after["metadata"]["managedFields"].items().to_vec();
            let managers = &self.managers;
            self.managed_fields
                .retain(|entry| managers.contains(entry["manager"].text()));
        }

        let (before, after) = comparable(call, before, after);
        let delta = match (&before, &after) {
            (None, None) => return None,
            (None, Some(_)) => Delta::Created,
            (Some(_), None) => Delta::Deleted,
            (Some(old), Some(new)) if old == new => return None,
            (Some(old), Some(new)) => Delta::Fields(changed_paths(old, new)),
        };
        // If someone else has made or deleted the object meanwhile, the earlier writes are void.
        if !self.is_begun || self.after.as_ref().map(Json::uid) != before.as_ref().map(Json::uid) {
            self.is_begun = true;
            self.before = before;
            self.after = after;
        } else if let (Some(old), Some(new)) = (&before, &after) {
            self.add_fields(old, new);
        } else {
            self.after = after;
        }
        Some(delta)
    }

    fn add_fields(&mut self, old: &Value, new: &Value) {
        let Some(after) = &mut self.after else { return };
        for difference in compare(old, new, ByItem::Never) {
            let path = &difference.path;
            // Someone else may have set the field since the first write.
            if let Some(before) = &mut self.before
                && before.uid() == after.uid()
                && path.get(before) == path.get(after)
            {
                put(before, path, difference.left);
            }
            put(after, path, difference.right);
        }
    }

    /// The object before and after, in a form that does not turn on the order of the writes.
    /// `None` if they cancel out.
    pub fn into_states(self) -> Option<(Option<Value>, Option<Value>)> {
        let before = self.before.map(in_fixed_order);
        let mut after = self.after.map(in_fixed_order);
        if before == after {
            return None;
        }
        if let (None, Some(created)) = (&before, &mut after) {
            created["metadata"]["managedFields"] = self.managed_fields.into();
        }
        Some((before, after))
    }
}

/// The write that takes the last finalizer away is answered with the object, which it deletes.
fn is_released(object: &Value) -> bool {
    let metadata = &object["metadata"];
    object.is_being_deleted()
        && metadata["finalizers"].items().is_empty()
        && metadata["deletionGracePeriodSeconds"].as_u64().unwrap_or(0) == 0
        && object.kind() != "Namespace"
}

/// Both states without the counters, and without what the control plane, which passes no proxy,
/// may have written between the two.
fn comparable(
    call: &Call,
    mut before: Option<Value>,
    mut after: Option<Value>,
) -> (Option<Value>, Option<Value>) {
    if let (Some(old), Some(new)) = (&before, &mut after) {
        for path in paths_of_control_plane(call, old, new) {
            put(new, &path, path.get(old));
        }
    }
    for object in before.iter_mut().chain(&mut after) {
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            let is_empty = |value: &Value| value.as_object().is_some_and(JsonMap::is_empty);
            metadata.retain(|key, value| !COUNTERS.contains(&key.as_str()) && !is_empty(value));
        }
    }
    (before, after)
}

fn paths_of_control_plane(call: &Call, old: &Value, new: &Value) -> Vec<FieldPath> {
    let is_theirs = |owner: &Owner<'_>| owner.is_control_plane() && owner.manager != call.manager;
    let theirs: Vec<Owner<'_>> = owners::of(new).into_iter().filter(is_theirs).collect();
    let status = FieldPath::default().field("status");
    let mut paths = Vec::new();
    for path in theirs.iter().flat_map(Owner::leaves) {
        if !path.is_inside(&status) {
            if path.get(old) != path.get(new) {
                paths.push(path.clone());
            }
        } else if call.subresource.is_none()
            && call.verb != ApiVerb::Delete
            && !paths.contains(&status)
        {
            paths.push(status.clone());
        }
    }
    paths
}

fn put(object: &mut Value, path: &FieldPath, value: Option<&Value>) {
    match value {
        Some(value) => {
            if let Some(place) = path.make(object) {
                *place = value.clone();
            }
        }
        None => drop(path.remove(object)),
    }
}

fn changed_paths(old: &Value, new: &Value) -> Vec<String> {
    let changes = LeafChanges::between(&leaves(old), &leaves(new));
    let mut paths: Vec<String> = changes.changed.into_iter().map(|leaf| leaf.path).collect();
    paths.extend(changes.added.keys().chain(changes.removed.keys()).cloned());
    paths.extend(changes.reordered);
    paths
}

/// Several threads add conditions and finalizers in any order, which means nothing.
fn in_fixed_order(mut object: Value) -> Value {
    object.sort_all_objects();
    if let Some(Value::Array(conditions)) = object.pointer_mut("/status/conditions") {
        conditions.sort_by(|a, b| a["type"].text().cmp(b["type"].text()));
    }
    if let Some(Value::Array(finalizers)) = object.pointer_mut("/metadata/finalizers") {
        finalizers.sort_by(|a, b| a.text().cmp(b.text()));
    }
    object
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Delta, NetChange};
    use crate::model::{
        Call,
        diff::{LeafChanges, leaves},
    };

    fn call() -> Call {
        let request = http::Request::patch("/api/v1/namespaces/a/pods/b?fieldManager=ours");
        Call::parse(&request.body(()).unwrap().into_parts().0, &[]).unwrap()
    }

    fn object(data: Value) -> Value {
        json!({"metadata": {"uid": "1"}, "data": data})
    }

    fn net(writes: &[(Option<Value>, Option<Value>)]) -> Option<(Option<Value>, Option<Value>)> {
        let mut net = NetChange::default();
        for (before, after) in writes {
            net.add(&call(), before.clone(), after.clone());
        }
        net.into_states()
    }

    #[test]
    fn the_sum_is_the_same_in_whatever_order_anyone_wrote() {
        // Whether it is ours, the key, and its new value.
        let mut edits = [
            (true, "a", 1),
            (true, "b", 2),
            (true, "a", 1),
            (false, "c", 3),
            (false, "d", 4),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            random.shuffle(&mut edits);
            let mut current = object(json!({"a": 0, "c": 0}));
            let mut writes = Vec::new();
            for (is_ours, key, value) in edits {
                let before = current.clone();
                current["data"][key] = value.into();
                if is_ours {
                    writes.push((Some(before), Some(current.clone())));
                }
            }
            let (before, after) = net(&writes).unwrap();
            let changes = LeafChanges::between(&leaves(&before.unwrap()), &leaves(&after.unwrap()));
            assert_eq!(Value::from(changes.added), json!({".data.b": 2}));
            assert_eq!(
                Vec::from_iter(changes.changed.iter().map(|it| &*it.path)),
                [".data.a"]
            );
            assert!(changes.removed.is_empty());
        }
    }

    #[test]
    fn removing_what_another_added_in_between_shows() {
        let state = |data| Some(object(data));
        let writes = [
            (state(json!({"a": 0})), state(json!({"a": 1}))),
            (state(json!({"a": 1, "theirs": 1})), state(json!({"a": 1}))),
        ];
        let expected = (state(json!({"a": 0, "theirs": 1})), state(json!({"a": 1})));
        assert_eq!(net(&writes), Some(expected));
    }

    #[test]
    fn writes_that_cancel_out_are_no_change() {
        let [one, two] = [1, 2].map(|value| Some(object(json!({"a": value}))));
        assert_eq!(net(&[(one.clone(), two.clone()), (two, one.clone())]), None);
        assert_eq!(net(&[(None, one.clone()), (one, None)]), None);
    }

    #[test]
    fn taking_the_last_finalizer_away_deletes() {
        let with = |finalizers| {
            Some(json!({"metadata": {"deletionTimestamp": "now", "finalizers": finalizers}}))
        };
        let delta = NetChange::default().add(&call(), with(json!(["ours"])), with(json!([])));
        assert_eq!(delta, Some(Delta::Deleted));
    }

    #[test]
    fn a_status_that_the_control_plane_wrote_meanwhile_is_not_ours() {
        let entry = json!({"manager": "kube-controller-manager", "fieldsV1": {"f:status": {"f:ready": {}}}});
        let before = json!({"metadata": {"resourceVersion": "1"}, "status": {}});
        let after = json!({"metadata": {"resourceVersion": "2", "managedFields": [entry]}, "status": {"ready": 1}});
        assert_eq!(
            NetChange::default().add(&call(), Some(before), Some(after)),
            None
        );
    }
}

//! What one client's writes to an object add up to, whatever others did to it in between.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    ApiVerb, Call, FieldPath, Json, JsonMap, Segment,
    diff::{ByItem, Difference, LeafChanges, compare, leaves},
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
    /// By manager, what it had applied before its first apply and after its last.
    applied: BTreeMap<String, [Option<Value>; 2]>,
    /// The entries of the other managers that its writes erased.
    erased: Vec<Value>,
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
            self.managed_fields = entries_of(after).to_vec();
            let managers = &self.managers;
            self.managed_fields
                .retain(|entry| managers.contains(entry["manager"].text()));
        }

        let changes_owners = match (&before, &after) {
            (Some(old), Some(new)) => self.add_ownership(call, old, new),
            _ => false,
        };

        let (before, after) = comparable(call, before, after);
        let delta = match (&before, &after) {
            (None, None) => return None,
            (None, Some(_)) => Delta::Created,
            (Some(_), None) => Delta::Deleted,
            (Some(old), Some(new)) if old == new && changes_owners => {
                Delta::Fields(vec![".metadata.managedFields".to_owned()])
            }
            (Some(old), Some(new)) if old == new => return None,
            (Some(old), Some(new)) => Delta::Fields(changed_paths(old, new)),
        };
        // If someone else has made or deleted the object meanwhile, the earlier writes are void.
        let is_same = self.after.as_ref().map(Json::uid) == before.as_ref().map(Json::uid);
        let was_let_go =
            before.is_none() && self.after.as_ref().is_some_and(Json::is_being_deleted);
        if !self.is_begun || !(is_same || was_let_go) {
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

    /// Says whether the write changed what its manager applies, or erased another's entry. What an
    /// update comes to own turns on who else has written, so that is left out.
    fn add_ownership(&mut self, call: &Call, old: &Value, new: &Value) -> bool {
        let erased = owners::erased(old, new, &[&call.manager]);
        let is_erased = |entry: &&Value| erased.iter().any(|it| entry["manager"] == it.manager);
        self.erased
            .extend(entries_of(old).iter().filter(is_erased).cloned());

        let [was, is] = [old, new].map(|object| {
            let is_applied = |entry: &&Value| {
                entry["manager"] == call.manager.as_str()
                    && entry["operation"] == "Apply"
                    && entry["subresource"].as_str() == call.subresource.as_deref()
            };
            let mut entry = entries_of(object).iter().find(is_applied)?.clone();
            entry.as_object_mut()?.shift_remove("time");
            Some(entry)
        });
        let applies_other_fields = call.verb == ApiVerb::Apply && was != is;
        if applies_other_fields {
            let key = format!("{} {:?}", call.manager, call.subresource);
            self.applied.entry(key).or_insert([was, None])[1] = is;
        }
        applies_other_fields || !erased.is_empty()
    }

    fn add_fields(&mut self, old: &Value, new: &Value) {
        let Some(after) = &mut self.after else { return };
        for path in &changed_places(old, new) {
            // Someone else may have set the field since the first write.
            if let Some(before) = &mut self.before
                && before.uid() == after.uid()
                && path.get(before) == path.get(after)
            {
                put(before, path, path.get(old));
            }
            put(after, path, path.get(new));
        }
    }

    /// The object before and after, in a form that does not turn on the order of the writes.
    /// `None` if they cancel out.
    pub fn into_states(self) -> Option<(Option<Value>, Option<Value>)> {
        let mut before = self.before.map(in_fixed_order);
        let mut after = self.after.map(in_fixed_order);
        match (&mut before, &mut after) {
            (Some(old), Some(new)) if old.uid() == new.uid() => {
                let applied =
                    |side: usize| self.applied.values().filter_map(move |it| it[side].clone());
                let [was, is] = if self.erased.is_empty() {
                    [0, 1].map(|side| Vec::from_iter(applied(side)))
                } else {
                    [self.erased, self.managed_fields]
                };
                if was != is {
                    old["metadata"]["managedFields"] = was.into();
                    new["metadata"]["managedFields"] = is.into();
                }
            }
            (None, Some(created)) => {
                created["metadata"]["managedFields"] = self.managed_fields.into()
            }
            _ => {}
        }
        (before != after).then_some((before, after))
    }
}

fn entries_of(object: &Value) -> &[Value] {
    object["metadata"]["managedFields"].items()
}

/// The write that takes the last finalizer away is answered with the object, which it deletes.
fn is_released(object: &Value) -> bool {
    object.is_being_deleted() && !object.outlives_deletion()
}

/// Both states without the counters, and without what the control plane, which passes no proxy,
/// may have written between the two.
fn comparable(
    call: &Call,
    mut before: Option<Value>,
    mut after: Option<Value>,
) -> (Option<Value>, Option<Value>) {
    if let Some(new) = &mut after {
        let old = before.as_ref().unwrap_or(&Value::Null);
        for path in paths_of_control_plane(call, old, new) {
            put(new, &path, path.get(old));
        }
        // Or the zeros in a new object's status would show only if no controller had been quicker.
        let status = FieldPath::default().field("status");
        let all = owners::of(new);
        let is_own = |owner: &Owner<'_>| {
            owner.manager == call.manager && owner.leaves().any(|it| it.is_inside(&status))
        };
        if before.is_none() && !all.is_empty() && !all.iter().any(is_own) {
            status.remove(new);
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
    let Some(value) = value else {
        path.remove(object);
        return;
    };
    if let Some((list, Segment::Keys(_) | Segment::Member(_))) = path.split_last()
        && path.get(object).is_none()
    {
        if let Some(list) = list.make(object) {
            *list = list.items().iter().chain([value]).cloned().collect();
        }
    } else if let Some(place) = path.make(object) {
        *place = value.clone();
    }
}

fn changed_paths(old: &Value, new: &Value) -> Vec<String> {
    let changes = LeafChanges::between(&leaves(old), &leaves(new));
    let mut paths: Vec<String> = changes.changed.into_iter().map(|leaf| leaf.path).collect();
    paths.extend(changes.added.keys().chain(changes.removed.keys()).cloned());
    paths.extend(changes.reordered);
    paths
}

/// Lists whose items are added by several threads and programs, in an order that means nothing.
const SETS: [&str; 2] = ["/status/conditions", "/metadata/finalizers"];

fn key_in_set(item: &Value) -> &str {
    item.as_str().unwrap_or(item["type"].text())
}

/// The set at `path` by key, if it is a list whose keys are distinct.
fn items_by_key<'a>(object: &'a Value, path: &FieldPath) -> Option<BTreeMap<&'a str, &'a Value>> {
    let items = path
        .get(object)
        .map_or(Some(&[][..]), |set| Some(set.as_array()?))?;
    let by_key = BTreeMap::from_iter(items.iter().map(|item| (key_in_set(item), item)));
    (by_key.len() == items.len()).then_some(by_key)
}

/// Where the two differ. In a set that is item by item, so that the others' items stay out of it.
fn changed_places(old: &Value, new: &Value) -> Vec<FieldPath> {
    let mut places = Vec::new();
    for Difference { path, .. } in compare(old, new, ByItem::Never) {
        let is_set = SETS.contains(&path.to_string().replace('.', "/").as_str());
        let (true, Some(old), Some(new)) =
            (is_set, items_by_key(old, &path), items_by_key(new, &path))
        else {
            places.push(path);
            continue;
        };
        let only_new = new.iter().filter(|(key, _)| !old.contains_key(*key));
        for (key, &item) in old
            .iter()
            .chain(only_new)
            .filter(|(key, _)| old.get(*key) != new.get(*key))
        {
            places.push(path.join(match item {
                Value::Object(_) => Segment::Keys(vec![("type".to_owned(), (*key).into())]),
                _ => Segment::Member(item.clone()),
            }));
        }
    }
    places
}

fn in_fixed_order(mut object: Value) -> Value {
    object.sort_all_objects();
    for pointer in SETS {
        if let Some(Value::Array(items)) = object.pointer_mut(pointer) {
            items.sort_by(|a, b| key_in_set(a).cmp(key_in_set(b)));
        }
    }
    // The server drops the list with its last item.
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|key, value| key != "finalizers" || !value.items().is_empty());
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
    fn a_condition_that_another_added_in_between_is_not_ours() {
        let with = |conditions: &[(&str, u8)]| {
            let conditions = Vec::from_iter(
                conditions
                    .iter()
                    .map(|(name, n)| json!({"n": n, "type": name})),
            );
            Some(json!({"metadata": {"uid": "1"}, "status": {"conditions": conditions}}))
        };
        let writes = [
            (with(&[]), with(&[("a", 1)])),
            (with(&[("a", 1), ("b", 1)]), with(&[("a", 2), ("b", 1)])),
            (with(&[("a", 2), ("b", 1)]), with(&[("a", 2), ("b", 2)])),
        ];
        assert_eq!(net(&writes[..2]), Some((with(&[]), with(&[("a", 2)]))));
        assert_eq!(
            net(&writes),
            Some((with(&[("b", 1)]), with(&[("a", 2), ("b", 2)])))
        );
    }

    #[test]
    fn what_it_deleted_and_made_again_is_replaced_although_another_finished_the_deletion() {
        let [old, new] = ["1", "2"].map(|uid| Some(json!({"metadata": {"uid": uid}})));
        let marked =
            json!({"metadata": {"uid": "1", "deletionTimestamp": "now", "finalizers": ["theirs"]}});
        assert_eq!(
            net(&[(old.clone(), Some(marked)), (None, new.clone())]),
            Some((old, new))
        );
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

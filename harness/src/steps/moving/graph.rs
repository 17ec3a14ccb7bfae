//! The objects of a move: their order, their copies, and what the copies lack.

use std::collections::HashMap;

use serde_json::Value;

use crate::model::{Json, JsonMap, diff::leaves, escape};

/// The metadata that a copy has, besides its name.
const CARRIED: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];

/// Whether two objects say the same, leaving aside what the server keeps for itself.
pub(super) fn is_same(one: &Value, other: &Value) -> bool {
    let is_carried_alike = |key: &&str| one["metadata"][key] == other["metadata"][key];
    leaves_outside_metadata(one) == leaves_outside_metadata(other)
        && CARRIED.iter().all(is_carried_alike)
}

fn leaves_outside_metadata(object: &Value) -> JsonMap {
    let mut leaves = leaves(object);
    leaves.retain(|path, _| !path.starts_with(".metadata"));
    leaves
}

#[derive(Clone, Debug)]
pub(super) struct Item {
    /// The URL of its collection, at the version it was read at.
    pub collection: String,
    pub object: Value,
}

impl Item {
    pub fn path(&self) -> String {
        format!("{}/{}", self.collection, escape(self.object.name()))
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.object.kind(), self.object.name())
    }

    pub fn uid(&self) -> &str {
        self.object.uid()
    }

    fn owners(&self) -> impl Iterator<Item = &str> {
        self.object["metadata"]["ownerReferences"]
            .items()
            .iter()
            .map(|owner| owner["uid"].text())
    }

    fn has_owner_in(&self, items: &[Self]) -> bool {
        self.owners().any(|uid| has_uid(items, uid))
    }

    fn has_all_owners_in(&self, items: &[Self]) -> bool {
        self.owners().all(|uid| has_uid(items, uid))
    }

    /// The object for the target, whose owners have the uids in `new_uids`.
    pub fn copy(&self, new_uids: &HashMap<String, Value>) -> Value {
        let mut copy = self.object.clone();
        if let Some(metadata) = copy["metadata"].as_object_mut() {
            metadata.retain(|key, _| {
                CARRIED.contains(&key.as_str()) || key == "name" || key == "namespace"
            });
        }
        if let Some(Value::Array(owners)) = copy["metadata"].get_mut("ownerReferences") {
            for owner in owners {
                let old_uid = &owner["uid"];
                owner["uid"] = new_uids.get(old_uid.text()).unwrap_or(old_uid).clone();
            }
        }
        copy
    }

    /// The paths outside `metadata` whose values `arrived` does not have.
    pub fn lost_in(&self, arrived: &Value) -> Vec<String> {
        let kept = leaves(arrived);
        let mut lost = leaves_outside_metadata(&self.object);
        lost.retain(|path, value| kept.get(path) != Some(value));
        lost.keys().cloned().collect()
    }
}

fn has_uid(items: &[Item], uid: &str) -> bool {
    items.iter().any(|item| item.uid() == uid)
}

/// `roots`, and those of `others` that they own directly or indirectly, with owners first.
pub(super) fn in_owner_order(roots: Vec<Item>, mut others: Vec<Item>) -> Result<Vec<Item>, String> {
    let mut moving = roots;
    while let Some(index) = others.iter().position(|other| other.has_owner_in(&moving)) {
        moving.push(others.remove(index));
    }
    // The garbage collector would delete a copy whose owner is not there.
    if let Some(orphan) = moving.iter().find(|item| !item.has_all_owners_in(&moving)) {
        return Err(format!(
            "{} has an owner that is not part of the move",
            orphan.title()
        ));
    }
    moving.sort_by_key(Item::path);
    let mut ordered = Vec::new();
    while !moving.is_empty() {
        let ready: Vec<_> = moving
            .extract_if(.., |item| item.has_all_owners_in(&ordered))
            .collect();
        if ready.is_empty() {
            return Err(format!("the owners of {} form a cycle", moving[0].title()));
        }
        ordered.extend(ready);
    }
    Ok(ordered)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn item(name: &str, owners: &[&str]) -> Item {
        let owners: Vec<_> = owners.iter().map(|uid| json!({"uid": uid})).collect();
        Item {
            collection: String::new(),
            object: json!({
                "kind": "K",
                "metadata": {"name": name, "uid": name, "ownerReferences": owners},
            }),
        }
    }

    #[test]
    fn owners_come_first_and_strangers_stay() {
        let ordered = in_owner_order(
            vec![item("a", &["z"]), item("z", &[])],
            vec![item("c", &["b"]), item("b", &["a", "z"]), item("x", &[])],
        );
        assert_eq!(
            ordered.unwrap().iter().map(Item::uid).collect::<Vec<_>>(),
            ["z", "a", "b", "c"]
        );
    }

    #[test]
    fn cycles_and_missing_owners_are_refused() {
        assert!(
            in_owner_order(vec![item("a", &["b"]), item("b", &["a"])], Vec::new())
                .unwrap_err()
                .contains("cycle")
        );
        assert!(
            in_owner_order(vec![item("a", &["b"])], Vec::new())
                .unwrap_err()
                .contains("not part of the move")
        );
    }
}

//! The objects of a move: their order, their copies, and what the copies lack.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::model::{Json, diff::leaves};

/// The metadata that a copy has, besides its name.
const CARRIED: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];

/// Whether two objects say the same, leaving aside what the server keeps for itself.
pub(super) fn is_same(one: &Value, other: &Value) -> bool {
    let content = |object: &Value| {
        leaves(object)
            .into_iter()
            .filter(|(path, _)| !path.starts_with(".metadata"))
            .collect::<Value>()
    };
    content(one) == content(other)
        && CARRIED
            .iter()
            .all(|key| one["metadata"][key] == other["metadata"][key])
}

#[derive(Clone, Debug)]
pub(super) struct Item {
    /// The URL of its collection, at the version it was read at.
    pub collection: String,
    pub object: Value,
}

impl Item {
    pub fn path(&self) -> String {
        format!(
            "{}/{}",
            self.collection,
            crate::model::escape(self.object["metadata"]["name"].text())
        )
    }

    pub fn title(&self) -> String {
        format!(
            "{} {}",
            self.object["kind"].text(),
            self.object["metadata"]["name"].text()
        )
    }

    pub fn uid(&self) -> &str {
        self.object["metadata"]["uid"].text()
    }

    fn owners(&self) -> impl Iterator<Item = &str> {
        self.object["metadata"]["ownerReferences"]
            .items()
            .iter()
            .map(|owner| owner["uid"].text())
    }

    /// The object for the target, whose owners have the uids in `new_uids`.
    pub fn copy(&self, new_uids: &HashMap<String, Value>) -> Value {
        let mut copy = self.object.clone();
        if let Some(metadata) = copy["metadata"].as_object_mut() {
            metadata.retain(|key, _| {
                CARRIED.contains(&key.as_str()) || key == "name" || key == "namespace"
            });
        }
        for owner in copy["metadata"]
            .get_mut("ownerReferences")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            owner["uid"] = new_uids
                .get(owner["uid"].text())
                .unwrap_or(&owner["uid"])
                .clone();
        }
        copy
    }

    /// The paths outside `metadata` whose values `arrived` does not have.
    pub fn lost_in(&self, arrived: &Value) -> Vec<String> {
        let kept = leaves(arrived);
        let sent = leaves(&self.object)
            .into_iter()
            .filter(|(path, _)| !path.starts_with(".metadata"));
        sent.filter(|(path, value)| kept.get(path) != Some(value))
            .map(|(path, _)| path)
            .collect()
    }
}

/// `roots`, and those of `others` that they own however indirectly, with owners first.
pub(super) fn in_owner_order(
    mut roots: Vec<Item>,
    mut others: Vec<Item>,
) -> Result<Vec<Item>, String> {
    while let Some(index) = others.iter().position(|other| {
        other
            .owners()
            .any(|uid| roots.iter().any(|root| root.uid() == uid))
    }) {
        roots.push(others.remove(index));
    }
    let all: HashSet<String> = roots.iter().map(|item| item.uid().to_owned()).collect();
    // The garbage collector would delete a copy whose owner is not there.
    if let Some(orphan) = roots
        .iter()
        .find(|item| item.owners().any(|uid| !all.contains(uid)))
    {
        return Err(format!(
            "{} has an owner that is not part of the move",
            orphan.title()
        ));
    }
    roots.sort_by_key(Item::path);
    let mut ordered = Vec::<Item>::new();
    while !roots.is_empty() {
        let is_ready = |item: &mut Item| {
            item.owners()
                .all(|uid| ordered.iter().any(|earlier| earlier.uid() == uid))
        };
        let ready: Vec<_> = roots.extract_if(.., is_ready).collect();
        if ready.is_empty() {
            return Err(format!("the owners of {} form a cycle", roots[0].title()));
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
            object: json!({"kind": "K", "metadata": {"name": name, "uid": name, "ownerReferences": owners}}),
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

//! Field owners as a transcript shows them.

use std::collections::BTreeMap;

use super::Entry;
use crate::model::{FieldPath, owners::Owner};

pub(super) fn describe(owners: &[Owner<'_>]) -> Entry {
    owners
        .iter()
        .map(|owner| (owner.label(), paths_of(owner).into()))
        .collect()
}

/// An owner's paths, with siblings joined: `.spec.{port,size}`.
fn paths_of(owner: &Owner<'_>) -> Vec<String> {
    // By the start of a line, and whether the names of fields follow it.
    let mut lines = BTreeMap::<(String, bool), Vec<String>>::new();
    for (parent, last) in owner.leaves().filter_map(FieldPath::split_last) {
        let parent: String = parent.segments().iter().map(ToString::to_string).collect();
        let last = last.to_string();
        if let Some(name) = last.strip_prefix('.') {
            lines
                .entry((parent, true))
                .or_default()
                .push(name.to_owned());
        } else {
            lines.insert((parent + &last, false), Vec::new());
        }
    }
    let line = |((start, _), names): ((String, bool), Vec<String>)| match &names[..] {
        [] => start,
        [name] => format!("{start}.{name}"),
        _ => format!("{start}.{{{}}}", names.join(",")),
    };
    lines.into_iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::owners;

    #[test]
    fn owners_read_as_paths_in_one_order() {
        let entry = |manager, fields| {
            json!({
                "manager": manager,
                "operation": "Apply",
                "apiVersion": "v1",
                "fieldsV1": {"f:spec": fields},
            })
        };
        let mode = json!({"k:{\"name\":\"MODE\"}": {".": {}, "f:name": {}, "f:value": {}}});
        let object = json!({"metadata": {"managedFields": [
            entry("b", json!({"f:env": mode, "f:size": {}})),
            entry("a", json!({"f:size": {}, "f:selector": {}})),
        ]}});
        let expected = json!({
            "a (Apply, v1)": [".spec.{size,selector}"],
            "b (Apply, v1)": [".spec.size", ".spec.env[name=\"MODE\"].{name,value}"],
        });
        let described = Value::from(describe(&owners::of(&object)));
        assert_eq!(described.to_string(), expected.to_string());
    }
}

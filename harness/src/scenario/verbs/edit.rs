//! The `edits` in a webhook's rules.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Keys, exactly_one_of};
use crate::{
    model::FieldPath,
    scenario::{decode::Pattern, source::Problem, yaml::Node},
};

/// One change to an object. A path that leads nowhere is passed over, except by `set` and `append`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Edit {
    /// Move this field to the path in `to`.
    #[serde(rename = "move")]
    pub move_from: Option<FieldPath>,
    /// Give this field the `value`.
    pub set: Option<FieldPath>,
    /// Add the `value` to this list.
    pub append: Option<FieldPath>,
    /// Remove this field.
    pub drop: Option<FieldPath>,
    /// Rewrite this field: `replace` a regular expression `with` text, and then make it a `type`.
    pub transform: Option<FieldPath>,
    /// For `move`.
    pub to: Option<FieldPath>,
    /// For `set` and `append`.
    #[serde(default)]
    pub value: Value,
    /// For `transform`.
    pub replace: Option<Pattern>,
    /// For `transform`; `$1` is the first group.
    #[serde(default)]
    pub with: String,
    /// For `transform`.
    #[serde(rename = "type")]
    pub scalar: Option<Scalar>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scalar {
    String,
    Number,
    Boolean,
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::String => "string",
            Self::Number => "number",
            Self::Boolean => "boolean",
        })
    }
}

impl Edit {
    pub(super) fn keys(&self) -> Keys {
        // `value: null` sets a null, so it is written wherever a value belongs.
        let takes_value = self.set.is_some() || self.append.is_some();
        Keys::new()
            .text("move", &self.move_from)
            .text("set", &self.set)
            .text("append", &self.append)
            .text("drop", &self.drop)
            .text("transform", &self.transform)
            .text("to", &self.to)
            .optional("value", takes_value.then(|| self.value.clone()))
            .optional("replace", self.replace.as_ref().map(|it| it.0.as_str()))
            .unless_default("with", &*self.with)
            .text("type", &self.scalar)
    }
}

/// Checks that each edit in a webhook's `rules` has the keys of exactly one kind of edit.
pub(super) fn check_edits(webhook: &Node) -> Result<(), Problem> {
    for rule in items_under(webhook, "rules") {
        items_under(rule, "edits").iter().try_for_each(check_edit)?;
    }
    Ok(())
}

fn items_under<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    node.get(key)
        .and_then(|list| list.items().ok())
        .unwrap_or_default()
}

fn check_edit(edit: &Node) -> Result<(), Problem> {
    const SHAPES: [&[&str]; 4] = [
        &["move", "to"],
        &["set", "value"],
        &["append", "value"],
        &["drop"],
    ];
    exactly_one_of(edit, &["move", "set", "append", "drop", "transform"])?;
    if let Some(keys) = SHAPES.iter().find(|keys| edit.get(keys[0]).is_some()) {
        edit.only_keys(keys)?;
        for key in *keys {
            edit.require(key)?;
        }
        return Ok(());
    }
    edit.only_keys(&["transform", "replace", "with", "type"])?;
    if edit.get("type").is_none() {
        edit.require("replace")?;
    }
    Ok(())
}

//! What to do about a finding, given its change and the Kubernetes that showed it.

use super::{Change, Kind};
use crate::{
    check::{rules::Rule, schema::UNIONS, violation::Violation},
    model::{Json, Minor},
};

/// From these on, the server lets a value through that a write leaves as it was.
const RATCHETS: Minor = Minor::new(30);
const RATCHETS_STATUS: Minor = Minor::new(33);

pub(in crate::check) fn remedy(
    violation: &Violation,
    change: Option<&Change>,
    minor: Minor,
) -> String {
    let fitting = match change {
        Some(change) if !violation.is_rollback => for_change(violation, change, minor),
        _ => None,
    };
    let mut remedy = fitting
        .unwrap_or(violation.rule.definition().remedy)
        .to_owned();

    let ratchets = if violation.is_in_status() {
        RATCHETS_STATUS
    } else {
        RATCHETS
    };
    let is_unchanged_value = matches!(violation.rule, Rule::ApplyRefused | Rule::WriteRefused);
    if is_unchanged_value && minor < ratchets && change.is_some_and(can_be_ratcheted) {
        remedy +=
            &format!("; from Kubernetes {ratchets}, a value that stays as it is gets through");
    }
    remedy
}

fn can_be_ratcheted(change: &Change) -> bool {
    match &change.kind {
        Kind::Keyword { key, .. } => *key != "type" && !UNIONS.contains(key),
        Kind::Rule { rule, .. } => !rule["rule"].text().contains("oldSelf"),
        _ => false,
    }
}

fn for_change(violation: &Violation, change: &Change, minor: Minor) -> Option<&'static str> {
    let says = |words: &str| violation.said.contains(words);
    Some(match (&change.kind, violation.rule) {
        (Kind::WebhookRemoved, Rule::InstallRefused) => {
            "keep the webhook, or have the upgrade patch `spec.conversion` to null first, since \
             apply does not remove the injector's caBundle"
        }
        (_, Rule::InstallRefused) if says("field is immutable") => {
            "keep it as it was, or release a new CRD beside this one"
        }
        (_, Rule::InstallRefused | Rule::TooNew) if says("cost") => {
            "bound what the rule reads with maxItems, maxProperties and maxLength"
        }
        (_, Rule::InstallRefused | Rule::TooNew | Rule::MoveRefused | Rule::OwnershipErased) => {
            return None;
        }
        (Kind::FieldRemoved, _) => "keep the field, marked as deprecated, until a new API version",
        (Kind::Closed, _) => {
            "keep taking these fields, or declare each one that users may have set"
        }
        (Kind::Required, _) => "leave it optional, or give it a default",
        (Kind::StatusRemoved, _) => "keep `subresources.status`",
        (Kind::StatusAdded, _) => "have whoever sets the status write to the subresource",
        (Kind::Topology, Rule::FieldStays) => return None,
        (Kind::Topology, _) if says("uplicate") => {
            "keep the list's type and keys, or have users remove duplicates before the upgrade"
        }
        (Kind::Topology, _) => "keep the list or map type, unless only one manager ever writes it",
        (Kind::Keyword { key: "type", .. }, _) => "keep the type, and add a field for the new one",
        (Kind::Keyword { key: "enum", .. }, _) => {
            "keep accepting the old values, marked as deprecated, until a new API version"
        }
        (
            Kind::Keyword {
                key: "nullable", ..
            },
            _,
        ) => "keep it nullable",
        (Kind::Rule { .. }, _) if says("no such key") => "guard the optional field with has()",
        (Kind::Rule { rule, .. }, Rule::EditRefused) if rule["rule"].text().contains("oldSelf") => {
            "allow the edit, or announce that it now takes a new object"
        }
        (Kind::Rule { .. } | Kind::Keyword { .. }, Rule::CreateRefused) => return None,
        (Kind::Rule { .. }, _) if minor >= RATCHETS => {
            "exempt objects that already break the rule, with `optionalOldSelf: true`, or add it \
             only to a new API version"
        }
        (Kind::Rule { .. } | Kind::Keyword { .. }, _) => {
            "accept what the old schema did, or have users correct their objects before the upgrade"
        }
        _ => return None,
    })
}

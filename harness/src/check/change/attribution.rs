//! Which change a violation comes from, by its field and the server's words.

use std::sync::LazyLock;

use regex::Regex;

use super::{Change, ChangeId, Kind, severity::weigh};
use crate::{
    check::{rules::Rule, schema::UNIONS, violation::Violation},
    model::Json,
    support::pattern,
};

/// Gives each violation its change, if one explains it, and the severity that follows from that.
pub(in crate::check) fn attribute(violations: &mut [Violation], changes: &[Change]) {
    for violation in violations.iter_mut() {
        violation.change = change_behind(violation, changes);
    }
    // It names no field, and comes from the same failed conversion as a refusal that does.
    let refusals = violations.iter().filter(|it| it.rule == Rule::MoveRefused);
    let refusals: Vec<_> = refusals
        .map(|it| (it.versions.clone(), it.change))
        .collect();
    for erased in violations
        .iter_mut()
        .filter(|it| it.rule == Rule::OwnershipErased)
    {
        let alike = refusals.iter().filter(|(it, _)| *it == erased.versions);
        erased.change = alike
            .filter_map(|(_, change)| *change)
            .next()
            .or(erased.change);
    }
    weigh(violations, changes);
}

fn change_behind(violation: &Violation, changes: &[Change]) -> Option<ChangeId> {
    let aimed = violation.aim.as_ref().map(|it| it.change);
    let of_crd = changes
        .iter()
        .enumerate()
        .filter(|(_, it)| it.crd == violation.crd);
    let fits = of_crd.filter_map(|(id, change)| Some((fit(violation, change)?, id)));
    // Of equals the aimed one is taken, and else the first.
    let best = fits.max_by_key(|&(fit, id)| (fit, Some(id) == aimed, std::cmp::Reverse(id)));
    match best {
        Some((Fit::Certain, id)) => Some(id),
        _ => aimed.or(best.map(|(_, id)| id)),
    }
}

/// Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Storage,
    Version,
    /// The change is around the field, at this depth.
    Around(usize),
    SameField,
    Certain,
}

fn fit(violation: &Violation, change: &Change) -> Option<Fit> {
    let is_to_its_version = change.versions.iter().any(|it| violation.versions.has(it));
    match violation.rule {
        Rule::InstallRefused | Rule::TooNew => fit_to_install(violation, change),
        Rule::CrdRemoved => (change.kind == Kind::CrdRemoved).then_some(Fit::Certain),
        Rule::StoredVersion if violation.is_rollback => {
            (is_to_its_version && change.kind == Kind::Conversion).then_some(Fit::Certain)
        }
        Rule::StoredVersion | Rule::StaleVersion | Rule::VersionUnserved => {
            (is_to_its_version && change.kind == Kind::VersionGone).then_some(Fit::Certain)
        }
        // It names no field. Within one version it comes of a stored value that no longer fits.
        Rule::OwnershipErased if is_to_its_version && !violation.versions.is_crossing() => {
            let is_retyped = matches!(change.kind, Kind::Keyword { key: "type", .. });
            is_retyped.then_some(Fit::Certain)
        }
        _ if change.path.is_some() && is_to_its_version => fit_to_field(violation, change),
        _ if change.path.is_some() => None,
        _ => fit_to_versions(violation, change, is_to_its_version),
    }
}

fn fit_to_versions(violation: &Violation, change: &Change, is_its_version: bool) -> Option<Fit> {
    let is_crossing = violation.versions.is_crossing();
    match change.kind {
        Kind::WebhookRemoved if is_crossing => Some(Fit::Version),
        Kind::Conversion | Kind::VersionGone if is_crossing && is_its_version => Some(Fit::Version),
        Kind::Conversion if is_crossing || violation.rule == Rule::DataLost => Some(Fit::Storage),
        _ => None,
    }
}

fn fit_to_field(violation: &Violation, change: &Change) -> Option<Fit> {
    let path = change.path.as_ref()?;
    let rest = path.rest_of(violation.field.as_deref().unwrap_or_default())?;
    let is_crossing = violation.versions.is_crossing();
    let can_harm = change.is_open() || is_crossing || violation.is_rollback;
    if change.is_open() && explains(change, violation, rest) {
        Some(Fit::Certain)
    } else if can_harm && rest.is_empty() && violation.field.is_some() {
        Some(Fit::SameField)
    } else if can_harm && reaches_inside(&change.kind) {
        Some(Fit::Around(path.0.len()))
    } else {
        None
    }
}

fn reaches_inside(kind: &Kind) -> bool {
    match kind {
        Kind::Keyword { key, .. } => *key == "type" || UNIONS.contains(key),
        Kind::FieldAdded | Kind::FieldRemoved | Kind::Default => true,
        Kind::Topology | Kind::Closed => true,
        _ => false,
    }
}

/// Whether the violation is what this change causes. `rest` leads from its field to the violation's.
fn explains(change: &Change, violation: &Violation, rest: &str) -> bool {
    let says = |words: &[&str]| words.iter().any(|it| violation.said.contains(it));
    let is_here = rest.is_empty();
    match &change.kind {
        Kind::Required => is_here && says(&["Required value"]),
        Kind::FieldRemoved => violation.rule == Rule::DataLost || says(&["not declared"]),
        Kind::Default => matches!(
            violation.rule,
            Rule::DefaultAppears | Rule::CreateChanges | Rule::ApplyChanges
        ),
        Kind::Topology => {
            let is_its_own = is_here || rest == "[*]";
            is_its_own
                && (violation.rule == Rule::FieldStays
                    || says(&["uplicate", "conflict", "associative list"]))
        }
        Kind::Keyword { key, .. } => is_here && says(words_of(key)),
        Kind::Rule { rule, .. } => {
            let words = [&rule["message"], &rule["rule"]].map(|it| it.text().trim());
            let is_its_field = is_here || rule["fieldPath"].is_string();
            is_its_field
                && words
                    .iter()
                    .any(|it| !it.is_empty() && violation.said.contains(it))
        }
        _ => false,
    }
}

/// What the server says of a value that breaks the keyword.
fn words_of(key: &str) -> &'static [&'static str] {
    match key {
        "maximum" => &["should be less than"],
        "minimum" => &["should be greater than"],
        "multipleOf" => &["should be a multiple of"],
        "maxLength" => &["Too long"],
        "maxItems" | "maxProperties" => &["Too many"],
        "minLength" | "minItems" | "minProperties" => {
            &["should be at least", "should have at least"]
        }
        "enum" => &["Unsupported value"],
        "pattern" => &["should match"],
        "type" | "format" | "nullable" => &["must be of type", ", got "],
        _ => &["must validate", "must not validate"],
    }
}

/// The server names a place in the CRD, as in `.spec.validation.openAPIV3Schema.properties[a].items`.
fn fit_to_install(violation: &Violation, change: &Change) -> Option<Fit> {
    static PART: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\.properties\[([^\]]*)\]|\.items|\.additionalProperties"));
    let blamed = violation.field.as_deref()?;
    let Some((_, inside)) = blamed.split_once("openAPIV3Schema") else {
        let keys = [
            "scope",
            "conversion",
            "names",
            "subresources",
            "Columns",
            "selectableFields",
        ];
        let at = change.at.to_string();
        let is_in_both = |key: &&str| blamed.contains(key) && at.contains(key);
        return (change.path.is_none() && keys.iter().any(is_in_both)).then_some(Fit::SameField);
    };
    let part =
        |found: regex::Captures<'_>| format!("[{}]", found.get(1).map_or("*", |it| it.as_str()));
    let field: String = PART.captures_iter(inside).map(part).collect();
    let path = change.path.as_ref()?;
    let is_about_a_rule = inside.contains("x-kubernetes-validations");
    match (path.rest_of(&field)?, &change.kind) {
        ("", Kind::Rule { .. }) if is_about_a_rule => Some(Fit::Certain),
        ("", _) => Some(Fit::SameField),
        _ if path.0.is_empty() => None,
        _ => Some(Fit::Around(path.0.len())),
    }
}

//! Which fields the server blames for a refusal.

use std::sync::LazyLock;

use regex::Regex;

use crate::{record::Outcome, support::pattern};

#[derive(Debug, PartialEq)]
pub(super) struct Blame {
    /// As the server writes it, with a dot in front.
    pub field: String,
    /// What the server says of that field.
    pub cause: String,
}

/// From the Status's causes, and from its message, since apply's own errors have no causes.
pub(super) fn blamed(outcome: &Outcome) -> Vec<Blame> {
    static IN_MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?m)(?:^|\s)(\.\S+): ([a-z ]*[a-z])|"([\w.\[\]]+)" (must (?:not )?validate)"#)
    });
    let mut pairs = Vec::new();
    for cause in outcome.causes() {
        if !matches!(cause.field.as_str(), "" | "<nil>") && !cause.reason.is_empty() {
            pairs.push([cause.field.as_str(), cause.reason.as_str()]);
        }
    }
    for found in IN_MESSAGE.captures_iter(outcome.message().unwrap_or_default()) {
        pairs.push(found.extract().1);
    }
    pairs.sort_unstable();
    pairs.dedup();
    let blame = |[field, cause]: [&str; 2]| Blame {
        field: format!(".{}", field.trim_start_matches('.')),
        cause: cause.to_owned(),
    };
    pairs.into_iter().map(blame).collect()
}

/// A path that stands for every item of its lists.
pub(super) fn for_every_item(path: &str) -> String {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[(?:[0-9]+|\w*=[^\]]*)\]"));
    ITEM.replace_all(path, "[*]").into_owned()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;
    use crate::record::Failure;

    #[rstest]
    #[case(".spec.a: field not declared in schema", json!([]), &[".spec.a = field not declared in schema"])]
    #[case("errors:\n  .a[name=\"x\"].b: expected string, got 1\n  .c: d", json!([]), &[".a[name=\"x\"].b = expected string", ".c = d"])]
    #[case("<nil>: Invalid value: \"\": \"spec.x\" must validate one", json!([{"field": "<nil>", "reason": "FieldValueInvalid"}]), &[".spec.x = must validate"])]
    #[case("X is invalid: spec.a: Required value", json!([{"field": "spec.a", "reason": "FieldValueRequired"}]), &[".spec.a = FieldValueRequired"])]
    #[case("refused", json!([{"field": "spec.map[a b]"}]), &[])]
    fn a_refusal_blames(#[case] message: &str, #[case] causes: Value, #[case] expected: &[&str]) {
        let status = json!({"message": message, "details": {"causes": causes}});
        let outcome = Outcome {
            failure: Some(Failure::of_status(&status)),
            ..Outcome::default()
        };
        let describe = |blame: Blame| format!("{} = {}", blame.field, blame.cause);
        let found: Vec<String> = blamed(&outcome).into_iter().map(describe).collect();
        assert_eq!(found, expected);
    }

    #[test]
    fn items_are_generalised_and_keys_are_not() {
        assert_eq!(
            for_every_item(r#".a[0].b[name="x"].c["d.e"]"#),
            r#".a[*].b[*].c["d.e"]"#
        );
    }
}

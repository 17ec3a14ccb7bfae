//! Which fields the server blames for a refusal.

use std::sync::LazyLock;

use regex::Regex;

use crate::{model::Json, record::Outcome, support::pattern};

/// How much of the start and of the end of a long message is kept.
const KEPT_BYTES: [usize; 2] = [100, 100];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Blame {
    /// As the server writes it, with a dot in front.
    pub field: String,
    /// What refusals of one kind have in common.
    pub cause: String,
    /// All that the server says of that field.
    pub said: String,
}

/// From the Status's causes, and from its message, since apply's own errors have no causes.
pub(super) fn blamed(outcome: &Outcome) -> Vec<Blame> {
    static IN_MESSAGE: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
        r"(?m)(?:^|\s)(?<field>\.\S+): (?<said>(?<cause>[a-z ]*[a-z]).*)",
        r#""(?<field>[\w.\[\]]+)" (?<said>(?<cause>must (?:not )?validate)[\w ()]*)"#,
        r"(?<said>(?<cause>must be of type) \w+ with format \w+) in (?<field>[\w.\[\]-]*[\w\]])",
    ]
    .map(pattern)
    });
    let mut blames = Vec::new();
    let mut add = |field: &str, cause: &str, said: &str| {
        blames.push(Blame {
            field: format!(".{}", field.trim_start_matches('.')),
            cause: cause.to_owned(),
            said: said.to_owned(),
        });
    };
    let status = outcome.failure.as_ref().and_then(|it| it.status.as_ref());
    for cause in status.map_or(&[][..], |it| it["details"]["causes"].items()) {
        let [field, reason, said] = ["field", "reason", "message"].map(|key| cause[key].text());
        if !matches!(field, "" | "<nil>") && !reason.is_empty() {
            add(field, reason, said);
        }
    }
    for regex in IN_MESSAGE.iter() {
        for found in regex.captures_iter(outcome.message().unwrap_or_default()) {
            add(&found["field"], &found["cause"], &found["said"]);
        }
    }
    blames.sort_unstable();
    blames.dedup();
    blames
}

/// A message on one line, without what says nothing, and without the middle of a long one, where
/// the server quotes the value.
pub(super) fn brief(message: &str) -> String {
    static FILLER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"Invalid value: "(?:object|array|string|integer|number|boolean|)": |\S+ in body "#,
        )
    });
    let line = Vec::from_iter(FILLER.replace_all(message, "").split_whitespace()).join(" ");
    let [start, end] = KEPT_BYTES;
    if line.len() <= start + end {
        return line;
    }
    let start = &line[..line.floor_char_boundary(start)];
    let end = &line[line.ceil_char_boundary(line.len() - end)..];
    let start = start.rsplit_once(' ').map_or(start, |(words, _)| words);
    format!(
        "{start} … {}",
        end.split_once(' ').map_or(end, |(_, words)| words)
    )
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
    #[case("[<nil>: Checked value must be of type integer with format int32 in spec.a[0], b]", json!([]), &[".spec.a[0] = must be of type"])]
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
    fn a_brief_message_keeps_the_value_and_the_fault() {
        assert_eq!(
            brief("Invalid value: 7: spec.a in body should be\n less"),
            "Invalid value: 7: should be less"
        );
        assert_eq!(
            brief(r#"Invalid value: "object": failed rule: x"#),
            "failed rule: x"
        );
        let long = brief(&format!("Invalid value: {}: too long", "é".repeat(9000)));
        assert_eq!(long, "Invalid value: … too long");
    }

    #[test]
    fn items_are_generalised_and_keys_are_not() {
        assert_eq!(
            for_every_item(r#".a[0].b[name="x"].c["d.e"]"#),
            r#".a[*].b[*].c["d.e"]"#
        );
    }
}

//! Normalises text whose order, repetition or padding varies from run to run.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use crate::support::pattern;

pub(super) fn normalise(text: &str) -> String {
    let mut lines: Vec<String> = text
        .trim_end()
        .lines()
        .map(|line| sort_field_errors(line.trim_end()))
        .collect();
    // Clients print a warning once for each request that drew it.
    let mut seen = HashSet::new();
    lines.retain(|line| !is_warning(line) || seen.insert(line.clone()));
    for run in lines.chunk_by_mut(|a, b| is_field_error(a) && is_field_error(b)) {
        run.sort();
    }
    // Helm pads its tables to the widest value, and timestamps vary in width.
    static PADDED_TAB: LazyLock<Regex> = LazyLock::new(|| pattern(" *\t"));
    PADDED_TAB
        .replace_all(lines.join("\n").trim_end(), "  ")
        .into_owned()
}

fn is_warning(line: &str) -> bool {
    let prefixes = ["Warning: ", "W] ", "E] ", "I] "];
    prefixes.iter().any(|prefix| line.starts_with(prefix)) || line.contains("level=WARN")
}

/// kubectl prints validation errors as bullets, and server-side apply as indented paths.
fn is_field_error(line: &str) -> bool {
    line.starts_with("* ") || (line.starts_with("  .") && line.contains(": "))
}

/// Sorts the list in `… is invalid: [a: Required value, b: Invalid value: …]`, which comes in the
/// random order of a Go map.
fn sort_field_errors(line: &str) -> String {
    static NEXT_ERROR: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            ", [^ ,]+: (?:Not found|Required value|Duplicate value|Invalid value|\
             Unsupported value|Forbidden|Too long|Too many|Too short|Internal error)",
        )
    });
    let Some((head, rest)) = line.split_once("is invalid: [") else {
        return line.to_owned();
    };
    let Some((list, tail)) = rest.rsplit_once(']') else {
        return line.to_owned();
    };
    if list.contains("is invalid: [") {
        return line.to_owned();
    }
    let mut errors = Vec::new();
    let mut start = 0;
    for next in NEXT_ERROR.find_iter(list) {
        errors.push(&list[start..next.start()]);
        start = next.start() + ", ".len();
    }
    errors.push(&list[start..]);
    errors.sort_unstable();
    format!("{head}is invalid: [{}]{tail}", errors.join(", "))
}

/// Masks the AGE column of kubectl's tables, and their padding, which follows the widest value.
pub(super) fn mask_ages(text: &str) -> String {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:[A-Z][-A-Z() ]*   )?(AGE|LAST SEEN)(?:   |$)"));
    static AGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[0-9]+[smhd])+"));
    static PADDING: LazyLock<Regex> = LazyLock::new(|| pattern("  +"));
    // Where the ages start in the current table. A table goes on until an empty line.
    let mut age_column = None;
    let mut masked = Vec::new();
    for line in text.lines() {
        if line.is_empty() {
            age_column = None;
        } else if let Some(heading) = HEADER.captures(line).and_then(|found| found.get(1)) {
            age_column = Some(heading.start());
        }
        let Some(column) = age_column else {
            masked.push(line.to_owned());
            continue;
        };
        let (left, right) = line.split_at_checked(column).unwrap_or((line, ""));
        let row = format!("{left}{}", AGE.replace(right, "<age>"));
        masked.push(PADDING.replace_all(&row, "  ").into_owned());
    }
    masked.join("\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn warnings_count_once_but_errors_each_time() {
        assert_eq!(
            normalise("Warning: old\nError: x\nWarning: old\nError: x\n"),
            "Warning: old\nError: x\nError: x"
        );
    }

    #[test]
    fn ages_are_masked_only_in_their_column() {
        assert_eq!(
            mask_ages("NAME   TTL   AGE\ndemo   30s   2m5s\n"),
            "NAME  TTL  AGE\ndemo  30s  <age>"
        );
    }

    const ERRORS: [&str; 3] = [
        "spec.a[0]: Required value",
        r#"spec.flow: Unsupported value: "medium": supported values: "low", "high""#,
        r#"status.size: Invalid value: []int{1, 2}: too big"#,
    ];

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn validation_errors_come_in_one_order(errors in Just(ERRORS).prop_shuffle()) {
            let message =
                |errors: &[&str]| format!("Valve \"demo\" is invalid: [{}]", errors.join(", "));
            prop_assert_eq!(normalise(&message(&errors)), message(&ERRORS));
            let bullets = |errors: &[&str]| format!("is invalid:\n* {}", errors.join("\n* "));
            prop_assert_eq!(normalise(&bullets(&errors)), bullets(&ERRORS));
        }
    }
}

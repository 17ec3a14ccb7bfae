//! Normalises text whose order, repetition or padding varies from run to run.

use std::{collections::HashSet, sync::LazyLock};

use regex::{Captures, Regex};

use crate::support::pattern;

pub(super) fn normalise(text: &str) -> String {
    let mut lines: Vec<String> = text
        .trim_end()
        .lines()
        .map(|line| sort_field_errors(line.trim_end()))
        .collect();
    lines.retain(|line| !is_about_timing(line));
    // Clients print a warning once for each request that drew it.
    let mut seen = HashSet::new();
    lines.retain(|line| !is_warning(line) || seen.insert(line.clone()));
    for run in lines.chunk_by_mut(|a, b| is_field_error(a) && is_field_error(b)) {
        run.sort();
    }
    // A table is sorted by name, so rows with generated names come in any order.
    for run in lines
        .chunk_by_mut(|a, b| generated_start(a).is_some_and(|it| generated_start(b) == Some(it)))
    {
        run.sort();
    }
    // Helm pads its tables to the widest value, and timestamps vary in width.
    static PADDED_TAB: LazyLock<Regex> = LazyLock::new(|| pattern(" *\t"));
    PADDED_TAB
        .replace_all(lines.join("\n").trim_end(), "  ")
        .into_owned()
}

/// What a line has before a generated name in one of its first two columns.
fn generated_start(line: &str) -> Option<&str> {
    let (start, _) = line.split_once("<generated>")?;
    (start.split_whitespace().count() <= 2).then_some(start)
}

fn is_warning(line: &str) -> bool {
    let prefixes = ["Warning: ", "W] ", "E] ", "I] "];
    prefixes.iter().any(|prefix| line.starts_with(prefix)) || line.contains("level=WARN")
}

/// client-go logs these by chance: when it ends a watch that it has only just opened, as Helm does
/// for a hook that is over at once, and when its own rate limit has made it wait.
fn is_about_timing(line: &str) -> bool {
    static TIMING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"^[EWI]\] .*(?:(?:Failed to watch|watch ended with error|when reading response body).*context canceled|Waited .*client-side throttling)"#,
        )
    });
    TIMING.is_match(line)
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

/// Masks the ages in kubectl's tables, and their padding, which follows the widest value.
pub(super) fn mask_ages(text: &str) -> String {
    // The second kind is the Events of `kubectl describe`.
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:(?:[A-Z][-A-Z() ]*   )?(?:AGE|LAST SEEN)(?:   |$)|  Type +Reason +Age +From +Message$)",
        )
    });
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            "(?:^|  )(AGE|Age|LAST SEEN|FIRST SEEN|LAST SCHEDULE)(?-u:\\b)|COMPLETIONS +(DURATION)",
        )
    });
    static AGE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:(?:[0-9]+[smhdy])+|<invalid>)(?:( \(x[0-9]+ over )(?:[0-9]+[smhdy])+\))?")
    });
    static PADDING: LazyLock<Regex> = LazyLock::new(|| pattern("  +"));
    // Where the ages start in the current table. A table goes on until an empty line.
    let mut columns = Vec::new();
    let mut masked = Vec::new();
    for line in text.lines() {
        if line.is_empty() {
            columns.clear();
        } else if HEADER.is_match(line) {
            let headings = HEADING
                .captures_iter(line)
                .filter_map(|found| found.get(1).or(found.get(2)));
            columns = headings.map(|heading| heading.start()).collect();
        }
        if columns.is_empty() {
            masked.push(line.to_owned());
            continue;
        }
        let mask = |found: &Captures<'_>| match found.get(1) {
            Some(count) => format!("<age>{}<age>)", count.as_str()),
            None => "<age>".to_owned(),
        };
        let mut row = line.to_owned();
        for &column in columns.iter().rev() {
            // Columns are counted in characters.
            let offset = row
                .char_indices()
                .nth(column)
                .map_or(row.len(), |(offset, _)| offset);
            row = format!("{}{}", &row[..offset], AGE.replace(&row[offset..], mask));
        }
        masked.push(PADDING.replace_all(&row, "  ").into_owned());
    }
    masked.join("\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn client_go_logs_about_timing_are_dropped_and_other_failures_are_not() {
        let cancelled = r#"E] "Failed to watch" err="Get \"https://<address>/apis/batch/v1/jobs?watch=true\": context canceled" logger="UnhandledError""#;
        let throttled = r#"I] "Waited before sending request" delay="1.1s" reason="client-side throttling, not priority and fairness""#;
        let refused = r#"E] "Failed to watch" err="jobs.batch is forbidden""#;
        assert_eq!(
            normalise(&[cancelled, refused, throttled].join("\n")),
            refused
        );
    }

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

    #[test]
    fn every_column_of_ages_is_masked() {
        let jobs = "NAME   COMPLETIONS   DURATION   AGE\nnaïve  0/1           3s         4s";
        assert!(mask_ages(jobs).ends_with("naïve  0/1  <age>  <age>"));
        let own_column = "NAME   DURATION   AGE\ncert   2160h      4s";
        assert!(mask_ages(own_column).ends_with("cert  2160h  <age>"));
        let events = "  Type    Reason  Age               From  Message\n  \
                      Normal  Synced  5s (x2 over 7s)   a     took 5s";
        assert!(mask_ages(events).ends_with("Synced  <age> (x2 over <age>)  a  took 5s"));
    }

    #[test]
    fn only_rows_with_generated_names_are_sorted() {
        let table = "z  1\nn-<generated>  2\nn-<generated>  1\na  1";
        assert_eq!(
            normalise(table),
            "z  1\nn-<generated>  1\nn-<generated>  2\na  1"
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

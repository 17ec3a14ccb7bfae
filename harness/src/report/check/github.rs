//! The report for a pull request: a Markdown summary, and annotations on the changed lines.

use std::path::{Path, PathBuf};

use super::{Cause, Counts, Shown, verdicts};
use crate::{check::Report, export::markdown::plain};

pub(crate) fn summary(report: &Report, shown: Shown) -> String {
    let mut text = format!("## skewer check\n\n{}\n", Counts::of(report));
    for line in [verdicts(report), shown.folded(report)]
        .into_iter()
        .flatten()
    {
        text += &format!("\n{line}\n");
    }
    for cause in Cause::all(report, shown) {
        text += &format!(
            "\n### {}: {}\n\n",
            cause.worst().severity.word(),
            plain(&title(&cause))
        );
        for (label, value) in cause.rows() {
            text += &format!("- **{label}** {}\n", plain(&value));
        }
    }
    let not_checked = report.not_checked.iter();
    text += &details(
        "Not checked",
        not_checked.map(|it| format!("{}: {}: {}", it.crd, it.what, it.reason)),
    );
    let ignored = report.findings.iter().filter_map(|it| {
        let reason = it.ignored_because.as_ref()?;
        Some(format!("{}: {}: {reason}", it.crd, it.rule.definition().id))
    });
    text += &details("Ignored", ignored);
    let changes = report.changes.iter().filter(|_| shown.changes).map(|it| {
        let reason = it.verdict.reason().map(|it| format!(": {it}"));
        format!(
            "{}: {it}: {}{}",
            it.crd,
            it.verdict.word(),
            reason.unwrap_or_default()
        )
    });
    text + &details("Changes", changes) + "\n"
}

fn details(heading: &str, lines: impl Iterator<Item = String>) -> String {
    let items: String = lines.map(|line| format!("- {}\n", plain(&line))).collect();
    if items.is_empty() {
        return items;
    }
    format!("\n<details><summary>{heading}</summary>\n\n{items}\n</details>\n")
}

fn title(cause: &Cause<'_>) -> String {
    let rules = cause
        .by_rule()
        .into_iter()
        .map(|it| it.rule.definition().id);
    format!(
        "{} ({})",
        cause.worst().title(),
        Vec::from_iter(rules).join(", ")
    )
}

/// A workflow command for each cause. GitHub wants files named from the top of its `workspace`.
pub(crate) fn annotations(report: &Report, shown: Shown, workspace: Option<&Path>) -> Vec<String> {
    let annotation = |cause: &Cause<'_>| {
        let worst = cause.worst();
        let mut properties = format!("title={}", property(&title(cause)));
        if let Some(place) = &worst.place
            && let Some(file) = in_workspace(&place.file, workspace)
        {
            properties += &format!(
                ",file={},line={}",
                property(&file.to_string_lossy()),
                place.line
            );
        }
        let rows = cause.rows().into_iter().filter(|(label, _)| *label != "at");
        let rows: Vec<String> = rows
            .map(|(label, value)| format!("{label}: {value}"))
            .collect();
        let level = if worst.fails() { "error" } else { "notice" };
        format!("::{level} {properties}::{}", data(&rows.join("\n")))
    };
    Cause::all(report, shown).iter().map(annotation).collect()
}

/// `None` for what is no file there, such as standard input or a file of another commit.
fn in_workspace(file: &Path, workspace: Option<&Path>) -> Option<PathBuf> {
    let top = workspace.unwrap_or(Path::new(".")).canonicalize().ok()?;
    Some(file.canonicalize().ok()?.strip_prefix(top).ok()?.to_owned())
}

/// GitHub decodes only these, so this is not the percent-encoding of URLs.
fn data(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

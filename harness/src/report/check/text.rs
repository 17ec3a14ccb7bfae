//! The report for the terminal.

use console::style;

use super::{Cause, Counts, Shown, verdicts};
use crate::{
    check::{Change, NotChecked, Report},
    support::shortened,
};

const MAX_REASON_BYTES: usize = 600;

pub(crate) fn text(report: &Report, shown: Shown) -> String {
    let mut paragraphs = Vec::new();
    if shown.changes {
        paragraphs.push(report.changes.iter().map(change_line).collect());
    }
    paragraphs.extend(Cause::all(report, shown).iter().map(block));
    for finding in &report.findings {
        if let Some(reason) = &finding.ignored_because {
            let head = style(format!("ignored[{}]", finding.rule.definition().id)).dim();
            paragraphs.push(format!("{head} {}: {reason}\n", finding.crd));
        }
    }
    paragraphs.dedup();
    paragraphs.push(report.not_checked.iter().map(not_checked_line).collect());
    paragraphs.retain(|it: &String| !it.is_empty());

    let lines = [
        shown.folded(report),
        verdicts(report),
        Some(Counts::of(report).to_string()),
    ];
    paragraphs.push(Vec::from_iter(lines.into_iter().flatten()).join("\n"));
    paragraphs.join("\n")
}

fn block(cause: &Cause<'_>) -> String {
    let mut text = String::new();
    for finding in cause.by_rule() {
        let id = finding.rule.definition().id;
        let head = style(format!("{}[{id}]", finding.severity.word())).bold();
        let head = if finding.fails() {
            head.red()
        } else {
            head.cyan()
        };
        text += &format!("{head}: {}\n", style(finding.title()).bold());
    }
    text + &cause.details()
}

fn not_checked_line(NotChecked { crd, what, reason }: &NotChecked) -> String {
    let head = style("not checked").yellow().bold();
    let line = format!("{crd}: {what}: {}", shortened(reason, MAX_REASON_BYTES));
    format!("{head} {}\n", line.replace(char::is_control, " "))
}

fn change_line(change: &Change) -> String {
    let mut line = [std::slice::from_ref(&change.crd), &change.versions]
        .concat()
        .join(" ");
    line += &format!(": {change}");
    if let Some(place) = &change.place {
        line += &format!(" ({place})");
    }
    if let Some(reason) = change.verdict.reason() {
        line += &format!(": {reason}");
    }
    format!(
        "{:>11}  {}\n",
        style(change.verdict.word()).bold(),
        line.replace(char::is_control, " ")
    )
}

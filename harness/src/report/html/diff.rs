//! The difference between two transcripts.

use maud::{Markup, html};
use similar::{DiffOp, DiffTag, TextDiff};

use super::values::bounded;

const CONTEXT_LINES: usize = 3;
const MAX_LINES: usize = 1000;

/// A text, and what to call it.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

pub(super) fn diff(old: Side<'_>, new: Side<'_>) -> Markup {
    let old_lines: Vec<&str> = old.text.split('\n').collect();
    let new_lines: Vec<&str> = new.text.split('\n').collect();
    let mut lines = Vec::new();
    for hunk in TextDiff::from_slices(&old_lines, &new_lines).grouped_ops(CONTEXT_LINES) {
        let first_change = hunk.iter().find(|op| op.tag() != DiffTag::Equal);
        let start = first_change.map_or(0, |op| op.new_range().start);
        let step = step_around(&new_lines, start).unwrap_or_default();
        lines.push(html! { div.hunk { (bounded(step)) } });
        for op in &hunk {
            lines.extend(lines_of(op, &old_lines, &new_lines));
        }
    }
    html! {
        div.diff {
            div.sides { del { "− " (old.name) } " " ins { "+ " (new.name) } }
            @for line in lines.iter().take(MAX_LINES) { (line) }
            @if lines.len() > MAX_LINES {
                div.hunk { "and " (lines.len() - MAX_LINES) " more lines" }
            }
        }
    }
}

/// What the step does that has begun by this line.
fn step_around<'a>(lines: &[&'a str], index: usize) -> Option<&'a str> {
    lines.iter().take(index + 1).rev().find_map(|line| {
        let line = line.trim_start_matches([' ', '-']);
        line.strip_prefix("do: ").or(line.strip_prefix("step: "))
    })
}

fn lines_of(op: &DiffOp, old: &[&str], new: &[&str]) -> Vec<Markup> {
    let old = &old[op.old_range()];
    let new = &new[op.new_range()];
    if op.tag() == DiffTag::Equal {
        let unchanged = |line: &&str| html! { div { i { " " } span { (bounded(line)) } } };
        return new.iter().map(unchanged).collect();
    }
    let is_paired = old.len() == new.len();
    let words = |lines: &[&str], others: &[&str], index: usize| {
        if is_paired {
            with_difference_marked(&bounded(lines[index]), &bounded(others[index]))
        } else {
            html! { (bounded(lines[index])) }
        }
    };
    let removed =
        (0..old.len()).map(|it| html! { del { i { "−" } span { (words(old, new, it)) } } });
    let added = (0..new.len()).map(|it| html! { ins { i { "+" } span { (words(new, old, it)) } } });
    removed.chain(added).collect()
}

/// Marks what lies between the words that both lines begin and end with.
fn with_difference_marked(line: &str, other: &str) -> Markup {
    let words: Vec<&str> = line.split_inclusive(' ').collect();
    let others: Vec<&str> = other.split_inclusive(' ').collect();
    let start = words
        .iter()
        .zip(&others)
        .take_while(|(a, b)| a == b)
        .count();
    let from_the_end = words[start..]
        .iter()
        .rev()
        .zip(others[start..].iter().rev());
    let end = words.len() - from_the_end.take_while(|(a, b)| a == b).count();
    let differing = words[start..end].concat();
    let (marked, spaces) = differing.split_at(differing.trim_end().len());
    html! {
        (words[..start].concat())
        @if !marked.is_empty() { mark { (marked) } }
        (spaces)
        (words[end..].concat())
    }
}

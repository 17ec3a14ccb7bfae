//! What every page has around its content.

use std::{
    fmt::Display,
    time::{Duration, SystemTime},
};

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::mark::Mark;

const STYLE: &str = include_str!("style.css");
/// If markup ever got in, it could still run nothing and fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; \
                      base-uri 'none'; form-action 'none'";

pub(super) struct Page {
    /// Such as `run`.
    pub command: &'static str,
    pub verdict: Mark,
    pub totals: Vec<Mark>,
    /// `None` if there are no results.
    pub elapsed: Option<Duration>,
    pub content: Markup,
}

impl Page {
    pub fn text(&self) -> String {
        let Self {
            command, verdict, ..
        } = self;
        let now = humantime::format_rfc3339_seconds(SystemTime::now());
        let body = html! {
            header #top {
                p.command { b { "skewer" } " " (command) }
                h1.(verdict.tone.class()) {
                    span.sign aria-hidden="true" { (verdict.tone.sign()) }
                    (verdict.words)
                }
                p.totals { @for total in &self.totals { (total) " " } }
                p.about {
                    @if let Some(elapsed) = self.elapsed { (seconds(elapsed)) " · " }
                    (now) " · skewer " (env!("CARGO_PKG_VERSION"))
                }
            }
            main { (self.content) }
        };
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta http-equiv="x-dns-prefetch-control" content="off";
                    meta name="referrer" content="no-referrer";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    // Or a browser would ask the page's server for one.
                    link rel="icon" href="data:,";
                    title { "skewer " (command) ": " (verdict.words) }
                    style { (PreEscaped(STYLE)) }
                }
                body { (PreEscaped(with_controls_spelt_out(&body.into_string()))) }
            }
        };
        page.into_string() + "\n"
    }
}

/// A browser drops some of these characters, and lets others reorder the text around them.
fn with_controls_spelt_out(markup: &str) -> String {
    let mut spelt = String::with_capacity(markup.len());
    for character in markup.chars() {
        let sets_direction = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if sets_direction || (character.is_control() && !matches!(character, '\n' | '\t')) {
            spelt.extend(character.escape_unicode());
        } else {
            spelt.push(character);
        }
    }
    spelt
}

/// For an exit code that the results do not explain.
pub(super) fn failed_chore() -> Markup {
    html! {
        p.notice.broken { "Another report or the clean-up failed. Standard error has the cause." }
    }
}

pub(super) fn seconds(duration: Duration) -> String {
    format!("{:.1} s", duration.as_secs_f64())
}

pub(super) fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(items.into_iter().map(|it| it.to_string())).join(", ")
}

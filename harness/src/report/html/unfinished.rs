//! The page of a command that has no results.

use maud::html;

use super::{mark::Tone, masked::without_tokens, page::Page, values::headed};
use crate::scenario::Problem;

pub(crate) enum Unfinished<'a> {
    UnderWay,
    Interrupted,
    BadInput(&'a [Problem]),
    Environment(&'a str),
}

impl Unfinished<'_> {
    pub fn text(&self, command: &'static str) -> String {
        let (verdict, content) = match self {
            Self::UnderWay => (
                Tone::Absent.mark("No results yet"),
                html! { p { "The command is still under way, or it was killed." } },
            ),
            Self::Interrupted => (
                Tone::Broken.mark("Interrupted"),
                html! { p { "The command was interrupted before it had any results." } },
            ),
            Self::BadInput(problems) => (
                Tone::Broken.mark("Nothing ran"),
                html! { @for it in *problems { (headed(&without_tokens(&it.render(false)))) } },
            ),
            Self::Environment(error) => (
                Tone::Broken.mark("The environment failed"),
                html! { pre { (without_tokens(error)) } },
            ),
        };
        let page = Page {
            command,
            content: html! { section.card { div.notice.(verdict.tone.class()) { (content) } } },
            verdict,
            totals: Vec::new(),
            elapsed: None,
        };
        page.text()
    }
}

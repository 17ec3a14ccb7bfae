//! How a result looks: a colour, and for those who do not see it a sign and a word.

use maud::{Markup, Render, html};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Tone {
    Failed,
    Broken,
    /// Only a part of it was checked.
    Partial,
    /// It is neither a pass nor a failure.
    Noted,
    /// Nothing is known.
    Absent,
    /// It was checked, and it held. Nothing else is green.
    Held,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Broken => "broken",
            Self::Partial => "partial",
            Self::Noted => "noted",
            Self::Absent => "absent",
            Self::Held => "held",
        }
    }

    pub fn sign(self) -> &'static str {
        match self {
            Self::Failed => "✕",
            Self::Broken => "!",
            Self::Partial => "◐",
            Self::Noted => "●",
            Self::Absent => "○",
            Self::Held => "✓",
        }
    }

    pub fn mark(self, words: impl Into<String>) -> Mark {
        Mark {
            tone: self,
            words: words.into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Mark {
    pub tone: Tone,
    pub words: String,
}

impl Render for Mark {
    fn render(&self) -> Markup {
        html! {
            span.mark.(self.tone.class()) {
                span.sign aria-hidden="true" { (self.tone.sign()) }
                (self.words)
            }
        }
    }
}

//! A first pass over a file that builds nothing, so that one past the limits costs no memory.

use std::collections::{HashMap, HashSet};

use serde_saphyr::granit_parser::Event;

use super::events::{DASH_STAND_IN, Events, possible_lone_dashes, without_dashes};
use crate::scenario::source::{MAX_FILE_BYTES, Problem, Span};

/// What a file may hold once its aliases are expanded.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub depth: usize,
    pub values: usize,
    pub aliased_values: usize,
    pub anchors: usize,
    pub text_bytes: usize,
}

pub(super) const LIMITS: Limits = Limits {
    depth: 200,
    values: 20_000_000,
    aliased_values: 1_000_000,
    anchors: 1_000_000,
    text_bytes: 2 * MAX_FILE_BYTES as usize,
};

/// What building the tree needs to know in advance.
#[derive(Default)]
pub(super) struct Survey {
    /// The offsets of the dashes that are values of their own in flow collections.
    pub lone_dashes: Vec<usize>,
    /// The anchors that an alias refers to. Only their values need a copy.
    pub used_anchors: HashSet<usize>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    text_bytes: usize,
    depth: usize,
}

/// A list or a map whose end is yet to come.
struct Open {
    anchor: usize,
    /// The file's size before it.
    before: Size,
}

#[derive(Default)]
struct Counter {
    /// Its depth is the greatest that was reached within the innermost open collection.
    total: Size,
    aliased_values: usize,
    anchors: usize,
    open: Vec<Open>,
    anchored: HashMap<usize, Size>,
}

pub(super) fn survey(text: &str, limits: &Limits) -> Result<Survey, Problem> {
    let parsable = without_dashes(text, possible_lone_dashes(text));
    let mut events = Events::of(&parsable);
    let mut survey = Survey::default();
    let mut counter = Counter::default();
    let bytes = text.as_bytes();
    while let Some((event, span)) = events.next()? {
        match event {
            Event::Scalar {
                anchor_id,
                ref value,
                ..
            } => {
                counter.scalar(anchor_id, value.len());
                if span.end == span.start + 1
                    && bytes[span.start as usize] == b'-'
                    && value == DASH_STAND_IN
                {
                    survey.lone_dashes.push(span.start as usize);
                }
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                counter.start(anchor_id);
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => counter.end(),
            Event::Alias { anchor_id, .. } => {
                counter.alias(anchor_id, span)?;
                survey.used_anchors.insert(anchor_id);
            }
            _ => {}
        }
        if let Some(excess) = counter.excess(limits) {
            return Err(Problem::at(span, excess));
        }
    }
    Ok(survey)
}

impl Counter {
    fn scalar(&mut self, anchor: usize, text_bytes: usize) {
        self.total.values += 1;
        self.total.text_bytes += text_bytes;
        if anchor != 0 {
            let size = Size {
                values: 1,
                text_bytes,
                depth: 0,
            };
            self.define(anchor, size);
        }
    }

    fn start(&mut self, anchor: usize) {
        self.open.push(Open {
            anchor,
            before: self.total,
        });
        self.total.values += 1;
        self.total.depth = self.open.len();
    }

    fn end(&mut self) {
        let Some(Open { anchor, before }) = self.open.pop() else {
            return;
        };
        if anchor != 0 {
            let size = Size {
                values: self.total.values - before.values,
                text_bytes: self.total.text_bytes - before.text_bytes,
                depth: self.total.depth - self.open.len(),
            };
            self.define(anchor, size);
        }
        self.total.depth = self.total.depth.max(before.depth);
    }

    fn define(&mut self, anchor: usize, size: Size) {
        self.anchors += 1;
        self.anchored.insert(anchor, size);
    }

    fn alias(&mut self, anchor: usize, span: Span) -> Result<(), Problem> {
        let Some(size) = self.anchored.get(&anchor) else {
            return Err(Problem::at(
                span,
                "this alias is inside the value that it stands for",
            ));
        };
        self.aliased_values += size.values;
        self.total.values += size.values;
        self.total.text_bytes += size.text_bytes;
        self.total.depth = self.total.depth.max(self.open.len() + size.depth);
        Ok(())
    }

    fn excess(&self, limits: &Limits) -> Option<String> {
        let most = if self.total.depth > limits.depth {
            format!("nest {} levels deep", limits.depth)
        } else if self.aliased_values > limits.aliased_values {
            format!("hold {} values through aliases", limits.aliased_values)
        } else if self.total.values > limits.values {
            format!("hold {} values", limits.values)
        } else if self.anchors > limits.anchors {
            format!("have {} anchors", limits.anchors)
        } else if self.total.text_bytes > limits.text_bytes {
            format!("hold {} bytes of text, aliases included", limits.text_bytes)
        } else {
            return None;
        };
        Some(format!("this is past the limit: a file may {most}"))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const SMALL: Limits = Limits {
        depth: 3,
        values: 12,
        aliased_values: 4,
        anchors: 2,
        text_bytes: 16,
    };

    #[rstest]
    #[case::depth("[[[1]]]", "[[[[1]]]]", "3 levels deep")]
    #[case::depth_through_an_alias("[&a [[]], [], *a]", "[&a [[], 1], [*a]]", "3 levels deep")]
    #[case::depth_of_a_later_anchor("[[[]], &a [], [*a]]", "[[[]], &a [], [[*a]]]", "3 levels")]
    #[case::values(
        "[1,1,1,1,1,1,1,1,1,1,1]",
        "[1,1,1,1,1,1,1,1,1,1,1,1]",
        "hold 12 values"
    )]
    #[case::values_of_all_documents(
        "[1,1,1,1,1]\n--- [1,1,1,1,1]",
        "[1,1,1,1,1]\n--- [1,1,1,1,1]\n---",
        "hold 12 values"
    )]
    #[case::aliases("[&a [1], *a, *a]", "[&a [1], *a, *a, *a]", "4 values through aliases")]
    #[case::anchors("[&a 1, &b []]", "[&a 1, &b [], &c 1]", "2 anchors")]
    #[case::text("[&a 12345678, *a]", "[&a [123456789], *a]", "16 bytes of text")]
    fn each_limit_is_exact(#[case] within: &str, #[case] past: &str, #[case] cause: &str) {
        assert!(survey(within, &SMALL).is_ok());
        let problem = survey(past, &SMALL).err().unwrap();
        assert!(problem.message().contains(cause), "{problem}");
    }

    #[test]
    fn an_anchor_of_an_earlier_document_does_not_hide_a_cycle() {
        let problem = survey("&a 1\n--- &a [*a]", &LIMITS).err().unwrap();
        assert!(problem.message().contains("inside the value"), "{problem}");
    }
}

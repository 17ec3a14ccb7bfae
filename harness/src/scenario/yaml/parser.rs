//! From text to the tree.

use std::{collections::HashMap, sync::Arc};

use serde_saphyr::granit_parser::{self, Event};

use super::{
    Duplicates, Kind, Node,
    events::{DASH_STAND_IN, Events, without_dashes},
    map::{self, Key},
    scalar::{self, Tag},
    survey::{LIMITS, Survey, survey},
};
use crate::scenario::source::{Problem, Source, Span};

const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

/// The documents of a file, without the empty ones.
pub(crate) fn parse(source: &Arc<Source>, duplicates: Duplicates) -> Result<Vec<Node>, Problem> {
    documents(source, duplicates).map_err(|problem| problem.within(source))
}

/// The only document of a file of skewer's own.
pub(crate) fn parse_one(source: &Arc<Source>) -> Result<Node, Problem> {
    let mut documents = parse(source, Duplicates::Refuse)?.into_iter();
    match (documents.next(), documents.next()) {
        (Some(only), None) => Ok(only),
        (None, _) => Err(Problem::at(Span::default(), "the file is empty").within(source)),
        (_, Some(second)) => Err(second
            .problem("expected one YAML document, but a second starts here")
            .within(source)),
    }
}

fn documents(source: &Source, duplicates: Duplicates) -> Result<Vec<Node>, Problem> {
    let text = &source.text;
    let survey = survey(text, &LIMITS)?;
    let parsable = without_dashes(text, survey.lone_dashes.iter().copied());
    let mut events = Events::of(&parsable);
    let mut builder = Builder {
        source,
        survey: &survey,
        duplicates,
        open: Vec::new(),
        anchored: HashMap::new(),
        documents: Vec::new(),
    };
    while let Some((event, span)) = events.next()? {
        builder.take(event, span)?;
    }
    Ok(builder.documents)
}

struct Builder<'a> {
    source: &'a Source,
    survey: &'a Survey,
    duplicates: Duplicates,
    /// Outermost first.
    open: Vec<Open>,
    anchored: HashMap<usize, Node>,
    documents: Vec<Node>,
}

/// A list or a map whose end is yet to come.
struct Open {
    contents: Contents,
    anchor: usize,
    span: Span,
}

enum Contents {
    List(Vec<Node>),
    Map {
        entries: Vec<(Key, Node)>,
        /// The key whose value comes next.
        key: Option<Key>,
    },
}

impl Builder<'_> {
    fn take(&mut self, event: Event<'_>, span: Span) -> Result<(), Problem> {
        let (contents, anchor) = match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let node = self.scalar(&value, style.is_plain(), tag.as_deref(), span)?;
                return node.map_or(Ok(()), |node| self.add(node, anchor_id));
            }
            Event::Alias { anchor_id, .. } => {
                let node = self.anchored.get(&anchor_id).cloned();
                return self.add(node.ok_or_else(|| Problem::at(span, "unknown anchor"))?, 0);
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return self.close(),
            Event::SequenceStart { anchor_id, .. } => (Contents::List(Vec::new()), anchor_id),
            Event::MappingStart { anchor_id, .. } => (
                Contents::Map {
                    entries: Vec::new(),
                    key: None,
                },
                anchor_id,
            ),
            _ => return Ok(()),
        };
        self.open.push(Open {
            contents,
            anchor,
            span,
        });
        Ok(())
    }

    /// `None` for a merge key, which is noted in its map.
    fn scalar(
        &mut self,
        text: &str,
        is_plain: bool,
        tag: Option<&granit_parser::Tag>,
        span: Span,
    ) -> Result<Option<Node>, Problem> {
        let standard = tag.and_then(|tag| tag.suffix_in_namespace(STANDARD_TAGS));
        let tag = match &standard {
            Some(name) => Tag::Standard(name),
            None if is_plain && tag.is_none() => Tag::None,
            None => Tag::Text,
        };
        if text == "<<"
            && matches!(tag, Tag::None | Tag::Standard("merge"))
            && let Some(open) = self.open.last_mut()
            && let Contents::Map {
                key: key @ None, ..
            } = &mut open.contents
        {
            *key = Some(Key::Merge);
            return Ok(None);
        }
        let is_dash = text == DASH_STAND_IN && self.source.slice(span) == "-";
        let kind = scalar::resolve(if is_dash { "-" } else { text }, tag);
        let kind = kind.map_err(|cause| Problem::at(span, cause))?;
        Ok(Some(Node { kind, span }))
    }

    fn close(&mut self) -> Result<(), Problem> {
        let Some(Open {
            contents,
            anchor,
            mut span,
        }) = self.open.pop()
        else {
            return Ok(());
        };
        let kind = match contents {
            Contents::List(items) => Kind::List(items),
            Contents::Map { entries, .. } => {
                let entries = map::entries(entries, self.duplicates)?;
                // A block map has no token of its own to point at.
                span = entries.first().map_or(span, |(key, _)| key.span);
                Kind::Map(entries)
            }
        };
        self.add(Node { kind, span }, anchor)
    }

    /// Puts a finished value into the collection around it.
    fn add(&mut self, node: Node, anchor: usize) -> Result<(), Problem> {
        if anchor != 0 && self.survey.used_anchors.contains(&anchor) {
            self.anchored.insert(anchor, node.clone());
        }
        match self.open.last_mut().map(|open| &mut open.contents) {
            None if matches!(node.kind, Kind::Null) => {}
            None => self.documents.push(node),
            Some(Contents::List(items)) => items.push(node),
            Some(Contents::Map { entries, key }) => match key.take() {
                Some(key) => entries.push((key, node)),
                None if node.text().is_some() => *key = Some(Key::Own(node)),
                None => return Err(node.mismatch("a key")),
            },
        }
        Ok(())
    }
}

//! From text to the tree, within limits on its depth and size.

use std::{fmt, sync::Arc};

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};

use serde_saphyr::{DuplicateKeyPolicy, Location, Spanned};

use super::{Kind, Node};
use crate::scenario::source::{MAX_FILE_BYTES, Problem, Source, Span};

pub(super) const MAX_DEPTH: usize = 200;
const MAX_NODES: usize = 20_000_000;
const MAX_ALIASED_NODES: usize = 1_000_000;
/// The parser recurses, with large frames in a debug build; this much stack holds `MAX_DEPTH`.
const PARSER_STACK_BYTES: usize = 256 << 20;

/// What to do with two equal keys in a map. kubectl lets the last one win, but in skewer's own
/// files that would lose a step.
#[derive(Clone, Copy)]
pub(crate) enum Duplicates {
    Refuse,
    LastWins,
}

/// The documents of a file, without the empty ones.
pub(crate) fn parse(source: &Arc<Source>, duplicates: Duplicates) -> Result<Vec<Node>, Problem> {
    let parsed = std::thread::scope(|scope| {
        let parser = std::thread::Builder::new()
            .stack_size(PARSER_STACK_BYTES)
            .spawn_scoped(scope, || parse_on_this_thread(source, duplicates))
            .ok()?;
        parser.join().ok()
    });
    let Some(parsed) = parsed else {
        let path = source.path.display();
        return Err(Problem::new(format!("the YAML parser failed on {path}")));
    };
    parsed.map_err(|problem| problem.within(source))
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

fn parse_on_this_thread(source: &Source, duplicates: Duplicates) -> Result<Vec<Node>, Problem> {
    let options = parser_options(duplicates);
    let mut documents: Vec<Node> = serde_saphyr::from_multiple_with_options(&source.text, options)
        .map_err(|error| explain(&error, source))?;
    documents.retain(|document| !matches!(document.kind, Kind::Null));
    for document in &mut documents {
        document.restore_spellings(source)?;
    }
    Ok(documents)
}

fn parser_options(duplicates: Duplicates) -> serde_saphyr::Options {
    let mut budget = serde_saphyr::Budget::default();
    budget.max_depth = MAX_DEPTH;
    budget.max_nodes = MAX_NODES;
    budget.max_events = 2 * MAX_NODES;
    budget.max_documents = MAX_NODES;
    budget.max_total_scalar_bytes = 2 * MAX_FILE_BYTES as usize;
    budget.max_aliases = MAX_ALIASED_NODES;
    budget.max_anchors = MAX_ALIASED_NODES;
    budget.max_merge_keys = MAX_ALIASED_NODES;
    budget.enforce_alias_anchor_ratio = false;
    let mut options = serde_saphyr::Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = MAX_ALIASED_NODES;
    options.legacy_octal_numbers = true;
    options.emit_comments = false;
    options.with_snippet = false;
    options.duplicate_keys = match duplicates {
        Duplicates::Refuse => DuplicateKeyPolicy::Error,
        Duplicates::LastWins => DuplicateKeyPolicy::LastWins,
    };
    options
}

/// The span of the character at `location`, which counts characters and not bytes.
fn error_span(location: Location, source: &Source) -> Span {
    let characters = location.span().offset() as usize;
    let start = match source.text.char_indices().nth(characters) {
        Some((offset, _)) => offset as u32,
        None => source.text.len() as u32,
    };
    Span {
        start,
        end: start + 1,
    }
}

fn explain(error: &serde_saphyr::Error, source: &Source) -> Problem {
    let span = error
        .location()
        .map_or(Span::default(), |location| error_span(location, source));
    let text = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let cause = text.split(" at line ").next().unwrap_or(&text);
    let problem = Problem::at(span, cause);
    if error.budget_breach().is_some() || cause.contains("limit") || cause.contains("too large") {
        return problem.help(format!(
            "a file may nest {MAX_DEPTH} levels deep and hold {MAX_NODES} values, \
             {MAX_ALIASED_NODES} of them through aliases"
        ));
    }
    problem
}

impl Node {
    /// Gives each number and boolean its spelling in `source`, which the parser does not keep.
    fn restore_spellings(&mut self, source: &Source) -> Result<(), Problem> {
        match &mut self.kind {
            Kind::Literal { spelling, .. } => source.slice(self.span).clone_into(spelling),
            Kind::List(items) => items
                .iter_mut()
                .try_for_each(|item| item.restore_spellings(source))?,
            Kind::Map(entries) => {
                for (key, value) in entries {
                    key.restore_key(source)?;
                    value.restore_spellings(source)?;
                }
            }
            Kind::Null | Kind::Text(_) => {}
        }
        Ok(())
    }

    /// The parser leaves `yes`, `on` and the like as text when they are keys. kubectl reads them as
    /// booleans.
    fn restore_key(&mut self, source: &Source) -> Result<(), Problem> {
        if self.text().is_none() {
            return Err(self.mismatch("a key"));
        }
        match source.slice(self.span) {
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => {
                self.kind = Kind::literal(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
                self.kind = Kind::literal(false)
            }
            _ => {}
        }
        self.restore_spellings(source)
    }
}

fn span_of(location: Location) -> Span {
    let span = location.span();
    let start = span.byte_offset().unwrap_or(0) as u32;
    Span {
        start,
        end: start + span.byte_len().unwrap_or(0) as u32,
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned {
            value: kind,
            defined,
            ..
        } = Spanned::<Kind>::deserialize(deserializer)?;
        let span = match &kind {
            // A block map has no token of its own to point at.
            Kind::Map(entries) => entries
                .first()
                .map_or(span_of(defined), |(key, _)| key.span),
            _ => span_of(defined),
        };
        Ok(Self { kind, span })
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(KindVisitor)
    }
}

struct KindVisitor;

impl<'de> de::Visitor<'de> for KindVisitor {
    type Value = Kind;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Kind, E> {
        Ok(Kind::Null)
    }

    fn visit_none<E>(self) -> Result<Kind, E> {
        Ok(Kind::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Kind, E> {
        Ok(Kind::literal(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Kind, E> {
        Ok(Kind::literal(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Kind, E> {
        Ok(Kind::literal(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Kind, E> {
        // Go writes 2.0 as 2, so kubectl sends an integer.
        let is_whole = value.fract() == 0.0 && value.abs() < 2f64.powi(63);
        Ok(if is_whole {
            Kind::literal(value as i64)
        } else {
            Kind::literal(value)
        })
    }

    fn visit_str<E>(self, text: &str) -> Result<Kind, E> {
        Ok(Kind::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Kind, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element()? {
            items.push(item);
        }
        Ok(Kind::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Kind, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = access.next_entry()? {
            entries.push(entry);
        }
        Ok(Kind::Map(entries))
    }
}

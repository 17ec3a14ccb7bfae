//! `${skewer.NAME}` and `${skewer.NAME.FIELD}`: captured values and fixtures' addresses.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    source::{Problem, Span},
    yaml::{Kind, Node},
};

const OPENING: &str = "${skewer.";

/// What references stand for, by `NAME` or `NAME.FIELD`.
pub(crate) type Variables = BTreeMap<String, Value>;

/// Escapes everything in `text` that looks like a reference, so that it stays plain text.
pub(crate) fn escape_references(text: &str) -> String {
    text.replace(OPENING, &format!("${OPENING}"))
}

#[derive(Debug, PartialEq)]
enum Piece<'a> {
    Text(&'a str),
    Reference(&'a str),
}

fn pieces(mut text: &str) -> Result<Vec<Piece<'_>>, Problem> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = text.split_once(OPENING) {
        if let Some(before) = before.strip_suffix('$') {
            pieces.extend([Piece::Text(before), Piece::Text(OPENING)]);
            text = after;
            continue;
        }
        let unclosed = || {
            Problem::new("`${skewer.` has no closing `}`")
                .help("write `$${skewer.` for the text itself")
        };
        let (name, rest) = after.split_once('}').ok_or_else(unclosed)?;
        pieces.extend([Piece::Text(before), Piece::Reference(name)]);
        text = rest;
    }
    pieces.push(Piece::Text(text));
    pieces.retain(|piece| *piece != Piece::Text(""));
    Ok(pieces)
}

fn fill_text(text: &str, variables: &Variables) -> Result<Value, Problem> {
    let look_up = |name: &str| {
        variables.get(name).ok_or_else(|| {
            Problem::new(format!(
                "`{name}` has no value: the step that sets it did not"
            ))
        })
    };
    let pieces = pieces(text)?;
    if let [Piece::Reference(name)] = pieces[..] {
        return look_up(name).cloned();
    }
    let mut filled = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => filled += text,
            Piece::Reference(name) => match look_up(name)? {
                Value::String(text) => filled += text,
                other => filled += &other.to_string(),
            },
        }
    }
    Ok(filled.into())
}

impl Node {
    /// Whether [`Node::fill`] would change anything.
    pub fn is_template(&self) -> bool {
        self.texts().iter().any(|(text, _)| text.contains(OPENING))
    }

    pub fn references(&self) -> Result<Vec<(&str, Span)>, Problem> {
        let mut references = Vec::new();
        for (text, span) in self.texts() {
            for piece in pieces(text).map_err(|problem| problem.or_at(span))? {
                if let Piece::Reference(name) = piece {
                    references.push((name, span));
                }
            }
        }
        Ok(references)
    }

    /// A copy with every reference replaced. What is inserted is data: it is not read again.
    pub fn fill(&self, variables: &Variables) -> Result<Self, Problem> {
        let kind = match &self.kind {
            Kind::Text(text) if text.contains(OPENING) => {
                let value =
                    fill_text(text, variables).map_err(|problem| problem.or_at(self.span))?;
                return Ok(Self::from_json(&value, self.span));
            }
            Kind::List(items) => Kind::List(
                items
                    .iter()
                    .map(|item| item.fill(variables))
                    .collect::<Result<_, _>>()?,
            ),
            Kind::Map(entries) => {
                let mut filled = Vec::new();
                for (key, value) in entries {
                    filled.push((key.fill(variables)?, value.fill(variables)?));
                }
                Kind::Map(filled)
            }
            other => other.clone(),
        };
        Ok(Self {
            kind,
            span: self.span,
        })
    }

    /// Every text in the node, keys included, in the order of the file.
    fn texts(&self) -> Vec<(&str, Span)> {
        let mut texts = Vec::new();
        let mut pending = vec![self];
        while let Some(node) = pending.pop() {
            match &node.kind {
                Kind::Text(text) => texts.push((text.as_str(), node.span)),
                Kind::List(items) => pending.extend(items.iter().rev()),
                Kind::Map(entries) => {
                    pending.extend(entries.iter().rev().flat_map(|(key, value)| [value, key]))
                }
                Kind::Null | Kind::Literal { .. } => {}
            }
        }
        texts
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("${skewer.hook.port}", json!(443))]
    #[case("host:${skewer.hook.port}", json!("host:443"))]
    #[case("${HOME} ${skewer} $$", json!("${HOME} ${skewer} $$"))]
    #[case("$${skewer.hook.port}", json!("${skewer.hook.port}"))]
    #[case("<${skewer.tricky}>", json!("<${skewer.hook.port}>"))]
    fn references_are_filled(#[case] text: &str, #[case] expected: Value) {
        let variables = [
            ("hook.port".into(), json!(443)),
            ("tricky".into(), json!("${skewer.hook.port}")),
        ]
        .into();
        assert_eq!(fill_text(text, &variables).unwrap(), expected);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_text_can_be_escaped(text in r"(\$|\{|\}|skewer\.|\$\{skewer\.|a){0,8}") {
            let escaped = text.replace(OPENING, "$${skewer.");
            prop_assert_eq!(fill_text(&escaped, &Variables::new()).unwrap(), json!(text));
        }
    }
}

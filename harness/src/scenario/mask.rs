//! The `mask` of a scenario or a project: what its user knows to be noise.

use regex::Regex;
use serde_json::{Value, json};

use super::{decode::Pattern, source::Problem, yaml::Node};
use crate::model::PathPattern;

#[derive(Clone, Debug)]
pub(crate) enum Mask {
    /// Without a kind, it is for every object.
    Field {
        kind: Option<String>,
        path: PathPattern,
    },
    /// Its first group, or all of it if it has none.
    Text(Regex),
}

impl Mask {
    /// Those under the `mask` of a file.
    pub(super) fn all_in(root: &Node) -> Result<Vec<Self>, Problem> {
        let Some(list) = root.get("mask") else {
            return Ok(Vec::new());
        };
        list.items()?.iter().map(Self::parse).collect()
    }

    fn parse(node: &Node) -> Result<Self, Problem> {
        node.only_keys(&["path", "kind", "text"])?;
        match (node.get("path"), node.get("text")) {
            (Some(path), None) => {
                let parsed = path.decode::<String>()?.parse::<PathPattern>();
                Ok(Self::Field {
                    kind: node.optional("kind")?,
                    path: parsed.map_err(|error| path.problem(error.to_string()))?,
                })
            }
            (None, Some(text)) if node.get("kind").is_none() => {
                let Pattern(regex) = text.decode()?;
                if regex.is_match("") {
                    let problem = text.problem("this matches the empty text, and so everywhere");
                    return Err(problem.help("use `+` in place of `*`"));
                }
                Ok(Self::Text(regex))
            }
            _ => {
                Err(node.problem("a mask has a `path`, with or without a `kind`, or else a `text`"))
            }
        }
    }

    pub(super) fn schema() -> Value {
        let text = |description: &str| json!({"type": "string", "description": description});
        let properties = json!({
            "path": text("A field, in which `.*` is any key and `[*]` any item."),
            "kind": text("With `path`: only in objects of this kind."),
            "text": text("A regular expression. Its first group is masked, or else all of it."),
        });
        json!({
            "type": "array",
            "description": "What differs from run to run, and is not to be recorded.",
            "items": {"type": "object", "properties": properties, "additionalProperties": false},
        })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use crate::testing::scenario;

    #[rstest]
    #[case("{kind: Secret}", "a mask has a `path`")]
    #[case("{path: .a, text: a}", "a mask has a `path`")]
    #[case("{kind: Secret, text: a}", "a mask has a `path`")]
    #[case("{path: data.a}", "is not a path")]
    #[case("{path: .}", "is not a path")]
    #[case("{text: 'a*'}", "matches the empty text")]
    #[case("{text: '('}", "unclosed group")]
    #[case("{paht: .a}", "unknown key `paht`")]
    fn a_bad_mask_is_refused_at_its_line(#[case] mask: &str, #[case] message: &str) {
        let problem = scenario(&format!("steps: [restart: {{}}]\nmask: [{mask}]")).unwrap_err();
        assert!(problem.message().contains(message), "{problem}");
        assert_eq!(problem.position().unwrap().1, 4);
    }
}

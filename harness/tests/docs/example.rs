//! The manual's YAML blocks, and what each of them is.

use std::{fmt, fs, path::Path};

use serde_yaml::Value;

use crate::page::{Block, Page, repository};

/// A line that stands for what an excerpt leaves out.
const GAP: &str = "# …";
const HEADER: &str = "apiVersion: skewer/v1\nkind: Scenario\n";
/// A scenario needs a step, and an example of its other keys has none.
pub const ANY_STEP: &str = "- get: {apiVersion: v1, kind: Namespace, name: default}\n";

pub struct Example {
    page: String,
    line: usize,
    pub heading: String,
    pub kind: Kind,
    pub text: String,
}

#[derive(PartialEq)]
pub enum Kind {
    Scenario {
        is_run: bool,
    },
    ProjectFile,
    IgnoreFile,
    Workflow,
    /// A part of this file.
    Excerpt(String),
    /// A part of the transcript of the last scenario that is replayed before it.
    Transcript,
}

impl Example {
    pub fn all() -> Vec<Self> {
        Page::all().iter().flat_map(Self::of).collect()
    }

    pub fn of(page: &Page) -> Vec<Self> {
        let mut examples = Vec::new();
        for block in &page.blocks {
            // `yaml,no_run` would otherwise be another language, and go untested.
            if block.language.starts_with("yaml") || block.language.starts_with("yml") {
                let example = Self::new(page, block);
                examples.push(example.unwrap_or_else(|problem| {
                    panic!(
                        "{}:{}: {problem}; see CONTRIBUTING.md",
                        page.path, block.line
                    )
                }));
            }
        }
        examples
    }

    fn new(page: &Page, block: &Block) -> Result<Self, String> {
        let text = block.text.clone();
        let marks = Vec::from_iter(block.marks.iter().map(String::as_str));
        let has_gap = text.lines().any(|line| line.trim() == GAP);
        let kind = match marks[..] {
            ["no_run"] => Kind::Scenario { is_run: false },
            ["transcript"] => Kind::Transcript,
            ["excerpt"] => excerpt_of_last_link(page, block)?,
            [] if has_gap => excerpt_of_last_link(page, block)?,
            [] => kind_by_content(&text)?,
            _ => return Err(format!("unknown marks {marks:?}")),
        };
        let above = page.headings().take_while(|(line, _)| *line < block.line);
        Ok(Self {
            page: page.path.clone(),
            line: block.line,
            heading: above.last().map_or("", |(_, it)| it).to_owned(),
            kind,
            text,
        })
    }

    /// Such as `faults-line-12`, so that a failure says where the example is.
    pub fn name(&self) -> String {
        let page = Path::new(&self.page).file_stem().unwrap().display();
        format!("{page}-line-{}", self.line).to_lowercase()
    }

    /// With what the example leaves out of a whole scenario.
    pub fn as_scenario(&self) -> String {
        let text = &self.text;
        match self.parsed() {
            Value::Sequence(_) => scenario_of(text),
            map if map["kind"] == "Scenario" => text.clone(),
            map if map.get("kind").is_some() => {
                let manifest = serde_json::to_string(&map).unwrap();
                scenario_of(&format!("- apply: {{manifest: {manifest}}}\n"))
            }
            map if map.get("steps").is_some() => format!("{HEADER}{text}"),
            _ => format!("{HEADER}{text}steps:\n{ANY_STEP}"),
        }
    }

    pub fn steps(&self) -> Vec<Value> {
        let parsed = self.parsed();
        let steps = parsed.get("steps").unwrap_or(&parsed);
        steps.as_sequence().cloned().unwrap_or_default()
    }

    fn parsed(&self) -> Value {
        serde_yaml::from_str(&self.text).unwrap_or_else(|error| panic!("{self}: {error}"))
    }

    pub fn check_excerpt(&self, file: &str) -> Result<(), String> {
        match fs::read_to_string(repository().join(file)) {
            Ok(whole) if self.occurs_in(&whole) => Ok(()),
            Ok(_) => Err(format!("this is not a part of {file}")),
            Err(error) => Err(format!("cannot read {file}: {error}")),
        }
    }

    /// Whether the parts between its gaps are there, in order, at any indentation.
    pub fn occurs_in(&self, whole: &str) -> bool {
        let own = Vec::from_iter(self.text.lines().map(str::trim));
        let whole = Vec::from_iter(whole.lines().map(str::trim));
        let mut rest = &whole[..];
        for part in own.split(|line| *line == GAP).filter(|it| !it.is_empty()) {
            let Some(start) = rest.windows(part.len()).position(|it| it == part) else {
                return false;
            };
            rest = &rest[start + part.len()..];
        }
        true
    }
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.page, self.line)
    }
}

pub fn scenario_of(steps: &str) -> String {
    format!("{HEADER}steps:\n{steps}")
}

fn excerpt_of_last_link(page: &Page, block: &Block) -> Result<Kind, String> {
    let link = page.links().into_iter().rfind(|it| it.line < block.line);
    let link = link.ok_or("no link before this excerpt says where it is from")?;
    Ok(Kind::Excerpt(link.file))
}

/// Whatever is not recognised counts as a scenario, and so fails unless it is one.
fn kind_by_content(text: &str) -> Result<Kind, String> {
    let value: Value = serde_yaml::from_str(text).map_err(|error| error.to_string())?;
    Ok(match value["kind"].as_str() {
        Some("Project") => Kind::ProjectFile,
        Some("Ignore") => Kind::IgnoreFile,
        _ if !crate::commands::workflow_steps(&value).is_empty() => Kind::Workflow,
        _ => Kind::Scenario { is_run: true },
    })
}

//! `include`: a step that stands for the steps in another file.
//!
//! Each inclusion has a range of offsets of its own, past those of the scenario's file. So a
//! [`Span`] says which file it is in, and a step that is included twice is two steps.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    manifest::Files,
    source::{Problem, Source, Span},
    yaml::{self, Kind, Node},
};
use crate::support::Locked;

pub(super) const KEY: &str = "include";
/// What an `include` hands down to the steps that lack it, as a block would.
const INHERITED: [&str; 6] = ["cluster", "server", "as", "timeout", "settle", "record"];
const FIRST_OFFSET: u32 = 1 << 30;
/// Files that each include the next one twice would otherwise never end.
const MAX_INCLUSIONS: usize = 1000;

#[derive(Clone, Debug)]
pub(super) struct Inclusion {
    source: Arc<Source>,
    offset: u32,
    /// That of its file, from the scenario's folder.
    folder: PathBuf,
    /// The `include` that brought it in.
    step: Span,
}

impl Inclusion {
    fn local(&self, span: Span) -> Span {
        Span {
            start: span.start - self.offset,
            end: span.end.saturating_sub(self.offset),
        }
    }
}

/// The steps, with each `include` replaced by those that it stands for.
pub(super) fn expand(steps: &Node, files: &Files) -> Result<Vec<Node>, Problem> {
    if steps.items()?.is_empty() {
        return Err(steps.problem("expected at least one step"));
    }
    let mut expanded = Vec::new();
    for step in steps.items()? {
        let Some(path) = step.get(KEY) else {
            expanded.push(step.clone());
            continue;
        };
        step.only_keys(&[&[KEY, "name"], &INHERITED[..]].concat())?;
        let document = files
            .include(path)
            .map_err(|problem| problem.or_at(path.span))?;
        let list = match document.kind {
            Kind::Map(_) => document.require("steps")?,
            _ => &document,
        };
        for (index, mut inner) in expand(list, files)?.into_iter().enumerate() {
            hand_down(step, &mut inner, index == 0);
            expanded.push(inner);
        }
    }
    Ok(expanded)
}

fn hand_down(include: &Node, step: &mut Node, is_first: bool) {
    for (key, value) in include.entries().unwrap_or_default() {
        let name = key.text().unwrap_or_default();
        let is_handed_down = INHERITED.contains(&name) || (is_first && name == "name");
        if is_handed_down
            && step.get(name).is_none()
            && let Kind::Map(entries) = &mut step.kind
        {
            entries.push((key.clone(), value.clone()));
        }
    }
}

fn shift(node: &mut Node, offset: u32) {
    node.span.start += offset;
    node.span.end += offset;
    match &mut node.kind {
        Kind::List(items) => {
            for item in items {
                shift(item, offset);
            }
        }
        Kind::Map(entries) => {
            for (key, value) in entries {
                shift(key, offset);
                shift(value, offset);
            }
        }
        Kind::Null | Kind::Text(_) | Kind::Literal { .. } => {}
    }
}

impl Files {
    /// The document in the file that `path` names.
    fn include(&self, path: &Node) -> Result<Node, Problem> {
        let written: String = path.decode()?;
        let relative = self.folder_at(path.span).join(&written);
        let source = Source::read(&self.locate(&relative)?)?;
        let real = |source: &Source| source.path.canonicalize().ok();
        let first = self.inclusion_at(path.span);
        let mut around = std::iter::successors(first, |it| self.inclusion_at(it.step));
        if around.any(|it| real(&it.source) == real(&source)) {
            return Err(Problem::new(format!("`{written}` includes itself")));
        }
        let mut document = yaml::parse_one(&source)?;

        let mut all = self.inclusions.locked();
        let after = |it: &Inclusion| it.offset + it.source.text.len() as u32 + 1;
        let offset = all.last().map_or(FIRST_OFFSET, after);
        if all.len() >= MAX_INCLUSIONS || offset >= 2 * FIRST_OFFSET {
            return Err(Problem::new(format!(
                "a scenario may include {MAX_INCLUSIONS} files, of 1 GiB in all"
            )));
        }
        shift(&mut document, offset);
        let mut folder = relative.parent().map(Path::to_owned).unwrap_or_default();
        if folder == Path::new(".") {
            folder.clear();
        }
        all.push(Inclusion {
            source,
            offset,
            folder,
            step: path.span,
        });
        Ok(document)
    }

    fn inclusion_at(&self, span: Span) -> Option<Inclusion> {
        self.inclusions
            .locked()
            .iter()
            .rfind(|it| it.offset <= span.start)
            .cloned()
    }

    /// Where the paths written at `span` start, from the scenario's folder.
    pub fn folder_at(&self, span: Span) -> PathBuf {
        self.inclusion_at(span)
            .map(|it| it.folder)
            .unwrap_or_default()
    }

    /// The included file that `span` is in, if it is in one, and the span within that.
    pub(super) fn included_at(&self, span: Span) -> Option<(Arc<Source>, Span)> {
        self.inclusion_at(span)
            .map(|it| (it.source.clone(), it.local(span)))
    }

    pub(super) fn included(&self) -> Vec<Arc<Source>> {
        self.inclusions
            .locked()
            .iter()
            .map(|it| it.source.clone())
            .collect()
    }

    /// Says which file the problem is in, unless that is known: an included one, or else `own`.
    pub(super) fn place(&self, problem: Problem, own: &Arc<Source>) -> Problem {
        match problem.span().and_then(|span| self.included_at(span)) {
            Some((source, span)) => problem.moved_to(span).within(&source),
            None => problem.within(own),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use rstest::rstest;
    use serde_json::{Value, json};

    use crate::scenario::{Problem, Scenario};

    fn load(steps: &str, files: &[(&str, &str)]) -> Result<Scenario, Problem> {
        let folder = tempfile::tempdir().unwrap();
        let own = format!("apiVersion: skewer/v1\nkind: Scenario\nsteps: {steps}");
        for (name, text) in [("scenario.yaml", &*own)].iter().chain(files) {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Scenario::load(folder.path())
    }

    #[test]
    fn the_steps_inherit_what_they_lack_and_only_the_first_the_name() {
        let files = [
            (
                "a.yaml",
                "[restart: {}, {restart: {}, as: kim}, include: b.yaml]",
            ),
            ("b.yaml", "steps: [heal: {}]"),
        ];
        let scenario = load("[{include: a.yaml, name: Set up, as: jo}]", &files).unwrap();
        let expected = json!([
            {"name": "Set up", "restart": {}, "as": "jo"},
            {"restart": {}, "as": "kim"},
            {"heal": {}, "as": "jo"},
        ]);
        assert_eq!(Value::from_iter(&scenario.steps), expected);
    }

    #[test]
    fn paths_start_at_the_included_file() {
        let files = [
            (
                "shared/a.yaml",
                "[get: {file: object.yaml}, helm: {args: [install, a, chart]}]",
            ),
            (
                "shared/object.yaml",
                "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
            ),
        ];
        let scenario = load("[include: shared/a.yaml, restart: {}]", &files).unwrap();
        let folders = scenario
            .steps
            .iter()
            .map(|step| scenario.files.folder_at(step.span));
        assert_eq!(
            Vec::from_iter(folders),
            ["shared", "shared", ""].map(std::path::PathBuf::from)
        );
        assert_eq!(scenario.sources().len(), 3);
    }

    #[test]
    fn a_step_that_is_included_twice_is_two_steps_on_one_line() {
        let scenario = load(
            "[include: a.yaml, include: a.yaml]",
            &[("a.yaml", "\n- restart: {}")],
        )
        .unwrap();
        let [first, second] = [0, 1].map(|index| scenario.steps[index].span);
        assert_ne!(first, second);
        assert_eq!([first, second].map(|span| scenario.line_of(span)), [2, 2]);
    }

    #[rstest]
    #[case::typo("- restart: {}\n- restrat: {}", "a.yaml", 2, "unknown key `restrat`")]
    #[case::not_yaml("- restart: {}\n- [}", "a.yaml", 2, "")]
    #[case::no_steps("[]", "a.yaml", 1, "at least one step")]
    #[case::a_manifest("kind: ConfigMap", "a.yaml", 1, "`steps` is missing")]
    #[case::missing("\n- include: c.yaml", "a.yaml", 2, "unknown file `c.yaml`")]
    #[case::circle("- include: b.yaml", "b.yaml", 1, "`./a.yaml` includes itself")]
    #[case::circle_in_a_block(
        "- repeat: {times: 1, steps: [include: a.yaml]}",
        "a.yaml",
        1,
        "includes itself"
    )]
    #[case::expect(
        "- {include: b.yaml, expect: any}",
        "a.yaml",
        1,
        "unknown key `expect`"
    )]
    fn a_problem_names_the_included_file(
        #[case] text: &str,
        #[case] file: &str,
        #[case] line: usize,
        #[case] message: &str,
    ) {
        let files = [("a.yaml", text), ("b.yaml", "- include: ./a.yaml")];
        let problem = load("[include: a.yaml]", &files).unwrap_err();
        let (path, found) = problem.position().unwrap();
        assert!(
            path.ends_with(file) && found == line && problem.message().contains(message),
            "{problem}"
        );
    }
}

//! The manual is true: its examples run, and its commands, messages and links exist.
//!
//! CONTRIBUTING.md says how to mark an example.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

#[path = "docs/commands.rs"]
mod commands;
#[path = "docs/example.rs"]
mod example;
#[path = "docs/page.rs"]
mod page;
#[path = "docs/project.rs"]
mod project;

use std::fs;

use regex::Regex;
use serde_json::Value;
use walkdir::WalkDir;

use self::{
    example::{Example, Kind},
    page::{Page, TROUBLESHOOTING, repository},
    project::Project,
};

#[track_caller]
fn assert_none(problems: &[String]) {
    assert!(problems.is_empty(), "\n{}\n", problems.join("\n"));
}

#[test]
fn the_scenarios_replay_and_give_the_transcripts_shown() {
    let examples = Example::all();
    let project = Project::new();
    let mut files = Vec::new();
    for example in &examples {
        if let Kind::Scenario { is_run: true } = example.kind {
            files.push(project.add_scenario(example));
        }
    }
    // One run, so that the examples share warm clusters.
    let mut run = project.skewer(&["run", "--update", "--json"]);
    let report: Value = serde_json::from_str(&project::succeed(run.args(&files))).unwrap();
    let results = report["results"].as_array().unwrap();
    assert_eq!(results.len(), files.len());

    let mut problems = Vec::new();
    let mut transcript = String::new();
    for example in &examples {
        match example.kind {
            Kind::Scenario { is_run: true } => {
                let result = results.iter().find(|it| it["scenario"] == example.name());
                let result = result.unwrap();
                // A scenario that was skipped does not fail the run.
                assert_eq!(result["status"], "updated", "{example}: {result}");
                transcript = project.read(result["snapshot"].as_str().unwrap());
            }
            Kind::Transcript if !example.occurs_in(&transcript) => {
                problems.push(format!("{example} is not a part of:\n{transcript}"));
            }
            _ => {}
        }
    }
    assert_none(&problems);
}

#[test]
fn the_examples_that_are_not_replayed_are_valid() {
    let mut problems = Vec::new();
    for example in Example::all() {
        let checked = match &example.kind {
            Kind::Scenario { is_run: true } | Kind::Transcript => continue,
            Kind::Scenario { is_run: false } => Project::new().validate_scenario(&example),
            Kind::ProjectFile => Project::new().validate_project_file(&example),
            Kind::IgnoreFile => Project::new().validate_ignore_file(&example),
            Kind::Workflow => commands::check_workflow(&example.text),
            Kind::Excerpt(file) => example.check_excerpt(file),
        };
        if let Err(problem) = checked {
            problems.push(format!("{example}: {problem}"));
        }
    }
    assert_none(&problems);
}

#[test]
fn each_verb_has_an_example_with_an_expectation() {
    let schema = project::succeed(&mut Project::new().skewer(&["schema"]));
    let schema: Value = serde_json::from_str(&schema).unwrap();
    let choices = schema["definitions"]["Step"]["oneOf"].as_array().unwrap();
    assert!(!choices.is_empty());

    let examples = Example::of(&Page::read("docs/verbs.md"));
    let mut problems = Vec::new();
    for choice in choices {
        let verb = choice["required"][0].as_str().unwrap();
        let shows_it = |example: &Example| {
            example.heading == verb
                && example.kind == Kind::Scenario { is_run: true }
                && example.steps().iter().any(|step| step.get(verb).is_some())
                && example.text.contains("expect:")
        };
        if !examples.iter().any(shows_it) {
            problems.push(format!(
                "docs/verbs.md needs a heading {verb}, and an example with `expect`"
            ));
        }
    }
    assert_none(&problems);
}

#[test]
fn the_commands_and_their_flags_exist() {
    let mut problems = Vec::new();
    for page in Page::all() {
        for (line, script) in page.scripts() {
            if let Err(problem) = commands::check_script(&script) {
                problems.push(format!("{}:{line}: {problem}", page.path));
            }
        }
        // It is generated from the scenarios, whose flags are other programs'.
        if page.path == "docs/catalogue.md" {
            continue;
        }
        for (line, code) in page.code() {
            let first_word = code.split(' ').next().unwrap();
            if first_word.starts_with("--")
                && first_word.contains(char::is_alphabetic)
                && let Err(problem) = commands::check_flag(first_word)
            {
                problems.push(format!("{}:{line}: {problem}", page.path));
            }
        }
    }
    assert_none(&problems);
}

#[test]
fn relative_links_and_their_anchors_resolve() {
    let mut problems = Vec::new();
    for page in Page::all() {
        for link in page.links() {
            let is_found = match &link.anchor {
                _ if !repository().join(&link.file).exists() => false,
                Some(anchor) => Page::read(&link.file).anchors().contains(anchor),
                None => true,
            };
            if !is_found {
                problems.push(format!("{}:{}: no {link}", page.path, link.line));
            }
        }
    }
    assert_none(&problems);
}

/// The code in the first column of the page's tables, where `…` stands for a value.
#[test]
fn the_messages_under_troubleshooting_are_in_the_source() {
    let mut source = String::new();
    for entry in WalkDir::new(repository().join("harness/src")) {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs") {
            let text = fs::read_to_string(path).unwrap();
            source += text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        }
    }
    let source = Regex::new(r"\\\n *").unwrap().replace_all(&source, "");

    let page = Page::read(TROUBLESHOOTING);
    let messages = page.code_in_first_column();
    assert!(!messages.is_empty());
    let mut problems = Vec::new();
    for (line, message) in messages {
        for part in message.split('…').map(str::trim) {
            if !source.contains(part) {
                problems.push(format!("{}:{line}: skewer never says {part}", page.path));
            }
        }
    }
    assert_none(&problems);
}

//! The catalogue, and the report that goes with an exported script.

use super::{
    Script,
    markdown::{block, plain, prose, target},
};
use crate::{model::Minor, scenario::Scenario};

const CATALOGUE_HEAD: &str = "# Catalogue\n\n\
    <!-- Written by `skewer catalogue` from the scenarios. Edit those. -->\n\n\
    Search this page for the words of your error. \
    Each entry is a scenario that `skewer run` replays.\n";

/// A list of what the scenario says about its failure.
fn facts(scenario: &Scenario) -> String {
    let story = &scenario.story;
    let mut list = String::new();
    for (label, text) in [
        ("Symptom", &story.symptom),
        ("Cause", &story.description),
        ("Affects", &story.affects),
        ("Workaround", &story.workaround),
    ] {
        if let Some(text) = text {
            list += &fact(label, &prose(text));
        }
    }
    if let Some(source) = &scenario.report {
        let is_url = source.starts_with("https://") && !source.contains(' ');
        let text = if is_url {
            format!("<{}>", target(source))
        } else {
            prose(source)
        };
        list += &fact("Source", &text);
    }
    list
}

fn fact(label: &str, markdown: &str) -> String {
    format!("- **{label}:** {markdown}\n")
}

fn bullets<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    lines
        .into_iter()
        .map(|line| format!("- {}\n", prose(line)))
        .collect()
}

fn folded(summary: &str, body: &str) -> String {
    format!("\n<details><summary>{summary}</summary>\n\n{body}\n</details>\n")
}

pub(crate) fn catalogue(scenarios: &[Scenario], link_base: &str) -> String {
    let mut page = CATALOGUE_HEAD.to_owned();
    for scenario in scenarios {
        let name = plain(scenario.name());
        let link = target(&format!("{link_base}{}", scenario.path().display()));
        page += &format!("\n## {}\n\n", prose(&scenario.title));
        page += &facts(scenario);
        page += &fact("Scenario", &format!("[{name}]({link})"));
    }
    page
}

/// `recorded` is a minor and the transcript that was recorded on it.
pub(crate) fn report(
    scenario: &Scenario,
    script: &Script,
    recorded: Option<(Option<Minor>, &str)>,
) -> String {
    let mut text = format!(
        "# {}\n\n{}\n## To reproduce\n\n",
        prose(&scenario.title),
        facts(scenario)
    );
    text += &format!(
        "It changes the cluster, so use one that you can throw away.\n\n{}",
        block("sh", &script.usage)
    );
    if !script.setup.is_empty() {
        text += "\nIt needs:\n\n";
        text += &bullets(&script.setup);
    }
    if !script.left_out.is_empty() {
        text += "\nThe script leaves out these steps, so those after them may end otherwise:\n\n";
        text += &bullets(&script.left_out);
    }
    text += &folded("repro.sh", &block("sh", &script.text));
    if let Some((minor, transcript)) = recorded {
        let summary = match minor {
            Some(minor) => format!("What happened on Kubernetes {minor}"),
            None => "What happened".to_owned(),
        };
        text += &folded(&summary, &block("yaml", transcript));
    }
    text
}

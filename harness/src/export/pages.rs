//! The catalogue, and the report that goes with an exported script.

use super::{
    Script,
    markdown::{block, plain, prose, target},
};
use crate::{model::Minor, scenario::Scenario};

fn facts(scenario: &Scenario) -> String {
    let story = &scenario.story;
    let told = [
        ("Symptom", &story.symptom),
        ("Cause", &story.description),
        ("Affects", &story.affects),
        ("Workaround", &story.workaround),
    ];
    let told = told
        .into_iter()
        .filter_map(|(label, text)| Some((label, prose(text.as_ref()?))));
    let source = scenario.report.as_ref().map(|source| {
        match source.starts_with("https://") && !source.contains(' ') {
            true => ("Source", format!("<{}>", target(source))),
            false => ("Source", prose(source)),
        }
    });
    told.chain(source)
        .map(|(label, text)| format!("- **{label}:** {text}\n"))
        .collect()
}

pub(crate) fn catalogue(scenarios: &[Scenario], link_base: &str) -> String {
    let entry = |scenario: &Scenario| {
        let link = target(&format!("{link_base}{}", scenario.path().display()));
        format!(
            "\n## {}\n\n{}- **Scenario:** [{}]({link})\n",
            prose(&scenario.title),
            facts(scenario),
            plain(scenario.name())
        )
    };
    let head = "# Catalogue\n\n<!-- Written by `skewer catalogue` from the scenarios. Edit those. -->\n\n\
        Search this page for the words of your error. Each entry is a scenario that `skewer run` replays.\n";
    head.to_owned() + &scenarios.iter().map(entry).collect::<String>()
}

/// `recorded` is a transcript and the minor that it is of.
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
        text.extend(
            script
                .setup
                .iter()
                .map(|line| format!("- {}\n", prose(line))),
        );
    }
    if !script.left_out.is_empty() {
        text += "\nThe script leaves out these steps, so those after them may end otherwise:\n\n";
        text.extend(
            script
                .left_out
                .iter()
                .map(|line| format!("- {}\n", prose(line))),
        );
    }
    let folded = |summary: &str, body: String| {
        format!("\n<details><summary>{summary}</summary>\n\n{body}\n</details>\n")
    };
    text += &folded("repro.sh", block("sh", &script.text));
    if let Some((minor, transcript)) = recorded {
        let on = minor
            .map(|minor| format!(" on Kubernetes {minor}"))
            .unwrap_or_default();
        text += &folded(&format!("What happened{on}"), block("yaml", transcript));
    }
    text
}

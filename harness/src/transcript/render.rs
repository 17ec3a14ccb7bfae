//! A run as a transcript.

use serde_json::{Value, json};
use similar::TextDiff;

use super::{
    Entry, Masks, brief, digest::cover, entry::Show, mask::Kept, outcome, race, store::sealed,
    sweep,
};
use crate::{
    model::Json,
    record::{Judged, NamedRecords, RunRecord, StepBody, StepRecord},
    scenario::{FORMAT, Recording, Scenario},
};

/// serde_yaml is frozen, so these bytes will not drift with a dependency.
fn yaml(value: &Value) -> String {
    serde_yaml::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
}

pub(crate) fn render(scenario: &Scenario, run: &RunRecord) -> String {
    render_with(scenario, run, Masks::of(scenario))
}

/// As the first release of format v1 would have, where that recorded nothing wrong.
pub(crate) fn render_without_digests(scenario: &Scenario, run: &RunRecord) -> String {
    render_with(scenario, run, Masks::of(scenario).without_digests())
}

fn render_with(scenario: &Scenario, run: &RunRecord, masks: Masks) -> String {
    let mut header = json!({"format": FORMAT, "title": scenario.title});
    if let Some(report) = &scenario.report {
        header["source"] = json!(report);
    }
    let entries = entries(&run.steps, &masks.hiding(&run.secrets));
    sealed(&format!(
        "{}steps:\n\n{}",
        yaml(&header),
        steps_text(&entries)
    ))
}

/// The steps of the transcript, before they become text.
pub(crate) fn entries_of_run(scenario: &Scenario, run: &RunRecord) -> Vec<Entry> {
    entries(&run.steps, &Masks::of(scenario).hiding(&run.secrets))
}

pub(crate) fn steps_text(entries: &[Entry]) -> String {
    let steps: Vec<String> = entries.iter().map(|entry| yaml(&json!([entry]))).collect();
    steps.join("\n")
}

/// Which way each step with `oneOf` went. It is no part of the transcript.
pub(crate) fn draws(scenario: &Scenario, run: &RunRecord) -> Vec<String> {
    let masks = Masks::of(scenario).hiding(&run.secrets);
    let mut draws = Vec::new();
    for step in run.steps.iter().flat_map(StepRecord::flatten) {
        for Judged { outcome, draw } in step.outcomes() {
            if let Some(draw) = draw {
                let asked = masks.knowing(&step.noise).text(&outcome.asked);
                let drawn = masks.without_secrets(&draw.alternatives[draw.index].to_string());
                draws.push(format!("{asked}: {drawn}"));
            }
        }
    }
    draws
}

/// The first lines in which two lists of entries differ, as a diff.
pub(crate) fn differing_lines(first: &[Entry], second: &[Entry]) -> String {
    const MAX_LINES: usize = 40;
    let [first, second] = [first, second].map(|entries| yaml(&entries.into()));
    let diff = TextDiff::from_lines(&first, &second)
        .unified_diff()
        .context_radius(3)
        .to_string();
    Vec::from_iter(diff.lines().take(MAX_LINES)).join("\n")
}

/// Two lists of steps did the same, noise aside, exactly if these are equal.
pub(crate) fn entries(steps: &[StepRecord], masks: &Masks) -> Vec<Entry> {
    steps.iter().flat_map(|step| of_step(step, masks)).collect()
}

fn of_step(step: &StepRecord, masks: &Masks) -> Vec<Entry> {
    let is_left_out = step.recording == Some(Recording::None);
    let masks = &match step.recording {
        Some(Recording::Summary) => masks.recording(step.recording).keeping(Kept::AllButSecrets),
        _ => masks.recording(step.recording).keeping(Kept::All),
    };
    let mut entry = heading(step);
    match &step.body {
        StepBody::Outcomes(_) | StepBody::Race(_) | StepBody::Sweep(_) if is_left_out => {
            return Vec::new();
        }
        // A step inside may ask for more than its block does.
        _ if is_left_out
            && step
                .flatten()
                .iter()
                .all(|it| it.recording == step.recording) =>
        {
            return Vec::new();
        }
        StepBody::Outcomes(outcomes) => return of_outcomes(step, outcomes, masks),
        StepBody::Repeat { times, rounds } => {
            entry.show("do", format!("repeat {times} times"));
            entry.show("rounds", of_rounds(rounds, masks));
        }
        StepBody::Branch(arms) => {
            let of_arm = |arm: &NamedRecords| (arm.name.clone(), entries(&arm.steps, masks));
            entry.show("do", "try each of these from the state so far");
            entry.show("arms", arms.iter().map(of_arm).collect::<Value>());
        }
        StepBody::Sweep(record) => entry.extend(sweep::entry(record, masks)),
        StepBody::Race(record) => {
            entry.extend(race::entry(record, masks));
            if step.recording == Some(Recording::Summary)
                && let Some(outcomes) = entry.shift_remove("outcomes")
            {
                entry.show("outcomes", outcomes.items().len());
                cover(&mut entry, masks, || outcomes);
            }
        }
    }
    vec![entry]
}

/// The keys that open a step's entry.
fn heading(step: &StepRecord) -> Entry {
    let mut entry = Entry::new();
    let servers = (!step.servers.is_empty()).then(|| step.servers.join(", "));
    for (key, value) in [
        ("step", &step.name),
        ("cluster", &step.cluster),
        ("server", &servers),
        ("as", &step.user),
    ] {
        if let Some(value) = value {
            entry.show(key, value.as_str());
        }
    }
    entry
}

/// An entry for each outcome. Only the first has the step's name.
fn of_outcomes(step: &StepRecord, outcomes: &[Judged], masks: &Masks) -> Vec<Entry> {
    let masks = masks.knowing(&step.noise);
    let mut heading = masks.values_of(&heading(step));
    let mut entries = Vec::new();
    for Judged { outcome, draw } in outcomes {
        let mut entry = heading.clone();
        heading.shift_remove("step");
        if let Some(draw) = draw {
            entry.show("do", masks.text(&outcome.asked));
            let allowed = json!({"oneOf": draw.alternatives});
            entry.show("nondeterministic", masks.value(&allowed));
        } else {
            entry.extend(outcome::ending(outcome, &masks));
            entry.extend(outcome::details(outcome, step.asks_about_change, &masks));
            if step.recording == Some(Recording::Summary) {
                entry = brief::summary(entry, outcome, &masks);
            }
        }
        entries.push(entry);
    }
    entries
}

/// Rounds that read the same are written once.
fn of_rounds(rounds: &[Vec<StepRecord>], masks: &Masks) -> Vec<Value> {
    let rounds: Vec<Vec<Entry>> = rounds.iter().map(|steps| entries(steps, masks)).collect();
    let mut written = Vec::new();
    let mut first = 1;
    for alike in rounds.chunk_by(|a, b| a == b) {
        let last = first + alike.len() - 1;
        let round = if first == last {
            json!(first)
        } else {
            json!(format!("{first} to {last}"))
        };
        written.push(json!({"round": round, "steps": alike[0]}));
        first = last + 1;
    }
    written
}

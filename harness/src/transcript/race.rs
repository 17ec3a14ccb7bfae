//! A race as a part of a transcript.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    Entry, Masks,
    digest::{cover, digest, substance},
    entries,
    entry::{Show, plural},
    mask::Kept,
    object, outcome,
};
use crate::record::{
    Bystander, Coverage, Detail, FinalObject, OrderRecord, Outcome, RaceRecord, outcomes_of,
};

pub(super) fn entry(race: &RaceRecord, masks: &Masks) -> Entry {
    let mut entry = Entry::new();
    entry.show("do", format!("race {}", race.actors.join(" against ")));
    let Some(coverage) = race.coverage else {
        return entry;
    };
    let orders = race.groups.iter().map(|group| group.orders).sum();
    entry.show("search", search(coverage, orders, &race.bystanders));

    let mut groups: Vec<_> = race
        .groups
        .iter()
        .map(|group| (order_tokens(&group.shortest, masks), group))
        .collect();
    groups.sort_by(|(a, _), (b, _)| a.cmp(b));
    let endings: Vec<Ending> = groups
        .iter()
        .map(|(_, it)| Ending::of(&it.first, masks))
        .collect();
    let mut outcomes = Vec::new();
    for ((tokens, group), ending) in groups.iter().zip(&endings) {
        let mut outcome = Entry::new();
        outcome.show("orders", group.orders);
        outcome.show("shortest", tokens.clone());
        if !tokens.is_empty() {
            outcome.show("replay", replay_flags(&race.arms, tokens));
        }
        outcome.extend(ending.shown.clone());
        outcome.show_any("otherObjects", ending.what_sets_it_apart(&endings));
        cover(&mut outcome, masks, || {
            Vec::from_iter(group.left_out.clone())
        });
        outcomes.push(outcome);
    }
    entry.show("outcomes", outcomes);
    entry
}

fn search(coverage: Coverage, orders: usize, bystanders: &BTreeSet<Bystander>) -> String {
    let orders = format!("{orders} {}", plural(orders, "order"));
    let searched = match coverage {
        Coverage::Given => return "only the order that was asked for".to_owned(),
        Coverage::Complete if bystanders.is_empty() => return format!("complete, {orders}"),
        Coverage::Complete => format!("PARTIAL: {orders}"),
        Coverage::Sampled { budget, seed } => format!(
            "PARTIAL: {budget} runs did not cover every order, \
             so {budget} more were sampled with seed {seed}"
        ),
    };
    let reason = |bystander: &Bystander| {
        let who = match bystander {
            Bystander::BackgroundProgram => "a background program",
            Bystander::ControllerManager => "kube-controller-manager",
            Bystander::UnknownClient => "a client that is no actor's",
        };
        format!("; {who} uses the same objects, and its requests are not ordered")
    };
    searched + &String::from_iter(bystanders.iter().map(reason))
}

pub(crate) fn order_tokens(order: &OrderRecord, masks: &Masks) -> Vec<String> {
    let masks = masks.knowing(&order.noise);
    order.moves.iter().map(|token| masks.text(token)).collect()
}

/// The flags of `skewer run` that play one order.
pub(crate) fn replay_flags(arms: &[String], tokens: &[String]) -> String {
    let mut flags = String::new();
    for arm in arms {
        // Not `shell::quote`, which differs for `=`, `,` and `'`: snapshots hold these bytes.
        flags += &format!("--arm {} ", shlex::try_quote(arm).unwrap_or_default());
    }
    format!("{flags}--order {}", tokens.join(","))
}

/// How an order ended. Two orders have the same outcome exactly if these are equal.
#[derive(PartialEq)]
pub(crate) struct Ending {
    shown: Entry,
    /// The objects that one actor had to itself. What it put there may still turn on the order.
    other_objects: Entry,
}

impl Ending {
    pub fn of(order: &OrderRecord, masks: &Masks) -> Self {
        let masks = masks.knowing(&order.noise);
        let shown = shown(order, &masks);
        let masks = &masks.keeping(Kept::SpelledWords);
        let other_objects = by_name(&order.other_objects, masks, |object| {
            let mut described = substance(object, masks)?;
            described.as_object_mut()?.shift_remove("name");
            Some(described)
        });
        Self {
            shown,
            other_objects,
        }
    }

    /// The other objects in which it differs from outcomes that would read just the same.
    fn what_sets_it_apart(&self, all: &[Self]) -> Entry {
        let lookalikes: Vec<&Self> = all.iter().filter(|it| it.shown == self.shown).collect();
        let mut objects = self.other_objects.clone();
        objects.retain(|name, state| {
            lookalikes
                .iter()
                .any(|it| it.other_objects.get(name) != Some(state))
        });
        objects
    }
}

/// A digest of what the actors wrote, read and printed on the way.
pub(crate) fn left_out(order: &OrderRecord, masks: &Masks) -> String {
    let masks = &masks.knowing(&order.noise).keeping(Kept::SpelledWords);
    let mut left_out = Vec::new();
    for outcome in order
        .actors
        .iter()
        .flat_map(|actor| outcomes_of(&actor.steps))
    {
        let mut written = Vec::new();
        for change in &outcome.changes {
            let states = change.passing_states().chain(change.last_state());
            let mut states: Vec<Value> = states.filter_map(|it| substance(&it, masks)).collect();
            states.dedup();
            written.push(Value::from(states));
        }
        // A program writes concurrently.
        written.sort_by_cached_key(Value::to_string);
        left_out.extend(written);
        match outcome.detail {
            Detail::Program { ref stdout, .. } => left_out.push(masks.output(stdout).into()),
            Detail::Object => {
                left_out.extend(outcome.object.iter().flat_map(|it| substance(it, masks)))
            }
            Detail::Items => left_out.extend(
                outcome
                    .object
                    .iter()
                    .flat_map(|it| outcome::item_contents(it, masks)),
            ),
            _ => {}
        }
    }
    digest(Value::from(left_out).to_string())
}

fn shown(order: &OrderRecord, masks: &Masks) -> Entry {
    let mut actors = Entry::new();
    for actor in &order.actors {
        let outcomes = outcomes_of(&actor.steps).into_iter();
        actors.show(
            &actor.name,
            Vec::from_iter(outcomes.map(|it| result(it, masks))),
        );
    }
    let mut deadlock = Entry::new();
    for (actor, goal) in &order.deadlock {
        deadlock.show(actor, masks.text(goal));
    }
    let objects = by_name(&order.objects, masks, |object| {
        // The number of writes that it took would split outcomes that end in the same state.
        let mut object = object.clone();
        object["metadata"]["generation"] = 1.into();
        Some(object::describe(&object, masks).into())
    });

    let mut entry = Entry::new();
    entry.show("actors", actors);
    entry.show_any("deadlock", deadlock);
    entry.show_any("objects", objects);
    entry.show_any("then", entries(&order.then, masks));
    entry
}

fn result(outcome: &Outcome, masks: &Masks) -> Value {
    // Whether a success was 200 or 201 would split outcomes that end in the same state.
    if outcome.succeeded() {
        return format!("{} → ok", masks.text(&outcome.asked)).into();
    }
    outcome::ending(outcome, masks).into()
}

/// Objects for which `describe` has nothing are left out.
fn by_name(
    objects: &[FinalObject],
    masks: &Masks,
    describe: impl Fn(&Value) -> Option<Value>,
) -> Entry {
    let name = |state: &FinalObject| {
        let mut key = state.key.clone();
        key.name = masks.text(&key.name);
        match &state.cluster {
            Some(cluster) => format!("{key} on {cluster}"),
            None => key.to_string(),
        }
    };
    let names: Vec<String> = objects.iter().map(name).collect();
    let mut entries = Vec::new();
    for (name, state) in names.iter().zip(objects) {
        let described = state
            .object
            .as_ref()
            .map_or(Some("absent".into()), &describe);
        entries.extend(described.map(|it| (name.as_str(), it)));
    }
    masks.map_of(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arms_are_quoted_as_released_snapshots_have_them() {
        let arms = ["plain", "helm=3", "Helm's way"].map(String::from);
        let flags = replay_flags(&arms, &["a:get:pods".into(), "b:get:pods".into()]);
        let expected =
            r#"--arm plain --arm 'helm=3' --arm "Helm's way" --order a:get:pods,b:get:pods"#;
        assert_eq!(flags, expected);
    }
}

//! A race as a part of a transcript.

use serde_json::Value;

use super::{
    Entry, Masks, entries,
    entry::{Show, plural},
    object, outcome,
};
use crate::record::{Coverage, FinalObject, OrderRecord, Outcome, RaceRecord, outcomes_of};

pub(super) fn entry(race: &RaceRecord, masks: &Masks) -> Entry {
    let mut entry = Entry::new();
    entry.show("do", format!("race {}", race.actors.join(" against ")));
    let Some(coverage) = race.coverage else {
        return entry;
    };
    let orders = race.groups.iter().map(|group| group.orders).sum();
    entry.show("search", search(coverage, orders));

    let mut groups: Vec<_> = race
        .groups
        .iter()
        .map(|group| (order_tokens(&group.shortest, masks), group))
        .collect();
    groups.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut outcomes = Vec::new();
    for (tokens, group) in groups {
        let mut outcome = Entry::new();
        outcome.show("orders", group.orders);
        outcome.show("shortest", tokens.clone());
        if !tokens.is_empty() {
            outcome.show("replay", replay_flags(&race.arms, &tokens));
        }
        outcome.extend(order_entry(&group.first, masks));
        outcomes.push(outcome);
    }
    entry.show("outcomes", outcomes);
    entry
}

fn search(coverage: Coverage, orders: usize) -> String {
    match coverage {
        Coverage::Given => "only the order that was asked for".to_owned(),
        Coverage::Complete => format!("complete, {orders} {}", plural(orders, "order")),
        Coverage::Sampled { budget, seed } => format!(
            "PARTIAL: {budget} runs did not cover every order, \
             so {budget} more were sampled with seed {seed}"
        ),
    }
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
pub(crate) fn order_entry(order: &OrderRecord, masks: &Masks) -> Entry {
    let masks = &masks.knowing(&order.noise);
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
    let objects: Entry = order
        .objects
        .iter()
        .map(|it| final_state(it, masks))
        .collect();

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

fn final_state(state: &FinalObject, masks: &Masks) -> (String, Value) {
    let name = match &state.cluster {
        Some(cluster) => format!("{} on {cluster}", state.key),
        None => state.key.to_string(),
    };
    let Some(mut object) = state.object.clone() else {
        return (masks.text(&name), "absent".into());
    };
    // The number of writes that it took would split outcomes that end in the same state.
    object["metadata"]["generation"] = 1.into();
    (masks.text(&name), object::describe(&object, masks).into())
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

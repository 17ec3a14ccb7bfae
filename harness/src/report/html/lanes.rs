//! The outcomes of a race. Each has a lane for each actor, in which time runs downwards.

use maud::{Markup, html};
use serde_json::Value;

use super::{steps, values};
use crate::{model::Json, support::counted, transcript::Entry};

pub(super) fn outcomes(outcomes: &[&Entry]) -> Markup {
    html! {
        div.outcomes {
            @for (index, it) in outcomes.iter().enumerate() {
                section.outcome { (outcome(index + 1, it).unwrap_or_else(|| steps::keys(it))) }
            }
        }
    }
}

fn outcome(number: usize, outcome: &Entry) -> Option<Markup> {
    let mut rest = outcome.clone();
    let orders = usize::try_from(rest.shift_remove("orders")?.as_u64()?).ok()?;
    let moves = rest.shift_remove("shortest")?;
    let actors = rest.shift_remove("actors")?;
    let actors = actors.as_object()?;
    let deadlock = rest.shift_remove("deadlock").unwrap_or_default();
    let replay = Entry::from_iter(
        ["replay", "digest"]
            .iter()
            .filter_map(|key| Some(((*key).to_owned(), rest.shift_remove(*key)?))),
    );
    Some(html! {
        h4 {
            "Outcome " (number) " "
            small { "· " (counted(orders, "order")) @if orders > 1 { ", of which this is the shortest" } }
        }
        div.scroll {
            table.lanes {
                thead { tr { @for actor in actors.keys() { th scope="col" { (actor) } } } }
                tbody {
                    @for (index, token) in moves.items().iter().enumerate() {
                        (one_move(index + 1, token.text(), actors))
                    }
                }
                tfoot {
                    tr { @for (actor, results) in actors { td { (ending(results, &deadlock[actor])) } } }
                }
            }
        }
        (steps::keys(&rest))
        details.fold { summary { "To replay it" } (steps::keys(&replay)) }
    })
}

/// The lane of a token such as `helm:apply:deployments/web`, and what follows the actor's name.
fn lane_of<'a>(token: &'a str, actors: &Entry) -> Option<(usize, &'a str)> {
    let fitting = actors
        .keys()
        .enumerate()
        .filter_map(|(lane, actor)| Some((lane, token.strip_prefix(actor)?.strip_prefix(':')?)));
    // One name may be another with a colon and more.
    let has_verb_and_place = |(_, request): &(usize, &str)| request.contains(':');
    fitting
        .filter(has_verb_and_place)
        .min_by_key(|(_, request)| request.len())
}

fn one_move(number: usize, token: &str, actors: &Entry) -> Markup {
    let request = |text: &str| {
        let (verb, place) = text.split_once(':').unwrap_or((text, ""));
        html! { div.request { i { (number) } span { b { (verb) } " " (place) } } }
    };
    html! {
        tr {
            @if let Some((own, text)) = lane_of(token, actors) {
                @for lane in 0..actors.len() { td { @if lane == own { (request(text)) } } }
            } @else {
                // A mask has taken the actor's name.
                td colspan=(actors.len()) { (request(token)) }
            }
        }
    }
}

fn ending(results: &Value, waits_for: &Value) -> Markup {
    html! {
        @for result in results.items() {
            @match result {
                Value::Object(failure) => div.result.refused { (steps::entry(failure)) },
                other => div.result { (values::plain(other)) },
            }
        }
        @if !waits_for.is_null() {
            div.result.refused { b { "deadlock " } (values::plain(waits_for)) }
        }
    }
}

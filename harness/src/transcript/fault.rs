//! What skewer breaks on purpose, in words.

use http::StatusCode;

use super::{
    Entry,
    entry::{Show, plural},
};
use crate::{
    record::Injection,
    scenario::verbs::{Corruption, Fault, Matcher, Outage, State},
};

pub(super) fn describe(fault: &Fault) -> Entry {
    let mut entry = Entry::new();
    match fault.control_plane {
        Some(Outage::Kill) => entry.show("effect", "kill the control plane"),
        Some(Outage::PauseEtcd) => entry.show("effect", "pause etcd"),
        Some(Outage::EtcdNoSpace) => entry.show("effect", "put etcd over its quota"),
        Some(Outage::CompactEtcd) => entry.show("effect", "compact etcd"),
        None => {
            entry.show("when", when(&fault.matcher));
            entry.show("effect", effect(fault));
        }
    }
    entry
}

pub(super) fn injection(Injection { fault, request }: &Injection) -> String {
    format!("{} on {request}: {}", fault.name(), effect(fault))
}

/// What a rule does to a request.
fn effect(fault: &Fault) -> String {
    let mut effects = Vec::new();
    if fault.after_commit {
        effects.push("let the server act".to_owned());
    }
    if let Some(delay) = fault.delay {
        effects.push(format!("wait {delay}"));
    }
    if let Some(code) = fault.status {
        effects.push(match fault.retry_after {
            Some(seconds) => format!("answer {code} with Retry-After: {seconds}"),
            None => format!("answer {code}"),
        });
    }
    if fault.drop {
        effects.push("drop the connection".to_owned());
    }
    if let Some(signal) = fault.signal {
        effects.push(format!("send the client SIG{signal}"));
    }
    if let Some(count) = fault.cut_watch {
        let events = plural(count as usize, "event");
        effects.push(format!("cut the watch after {count} more {events}"));
    }
    if fault.hold_events {
        effects.push("hold the watch's events".to_owned());
    }
    effects.join(", then ")
}

fn when(matcher: &Matcher) -> String {
    let verbs: Vec<String> = matcher.verb.0.iter().map(ToString::to_string).collect();
    let mut text = if verbs.is_empty() {
        "any request".to_owned()
    } else {
        verbs.join(" or ")
    };
    let user = matcher.user.as_ref().map(|user| user.0.clone());
    let labelled = [
        ("of", &matcher.resource),
        ("named", &matcher.name),
        ("in", &matcher.namespace),
        ("by", &matcher.manager),
        ("from", &matcher.program),
        ("as", &user),
        ("under", &matcher.path),
    ];
    for (label, value) in labelled {
        if let Some(value) = value {
            text += &format!(" {label} {value}");
        }
    }
    match (matcher.nth, matcher.times.map(u32::from)) {
        (None, None) => text,
        (None, Some(1)) => format!("{text}, once"),
        (None, Some(times)) => format!("{text}, {times} times"),
        (Some(nth), None | Some(1)) => format!("{text}, number {nth} only"),
        (Some(nth), Some(times)) => format!("{text}, {times} times from number {nth}"),
    }
}

pub(super) fn of_fixture(state: State, error_status: StatusCode, corruption: Corruption) -> Entry {
    let mut entry = Entry::new();
    match state {
        State::Up => entry.show("state", "up"),
        State::Down => entry.show("state", "down"),
        State::Hang => entry.show("state", "never answers"),
        State::Error => entry.show("state", format!("answers {error_status}")),
        State::Untrusted => entry.show("state", "has an untrusted certificate"),
    }
    let flaw = match corruption {
        Corruption::None => return entry,
        Corruption::LeakedGoFields => "Go struct fields leak into its OpenAPI definitions",
        Corruption::DanglingReference => "its OpenAPI definitions refer to one that does not exist",
        Corruption::TruncatedJson => "its OpenAPI documents stop half-way",
        Corruption::EmptyResourceList => "its discovery lists no resources",
    };
    entry.show("injected", flaw);
    entry
}

//! What the tests of the gate and the conductor share.

use std::sync::Arc;

use super::{Gate, Seat, Surroundings};
use crate::{
    model::Call,
    proxy::{Exchange, Identity, Origin},
    testing::request_head,
};

pub(super) fn names() -> Vec<String> {
    vec!["a".to_owned(), "b".to_owned()]
}

/// A gate for two actors, which holds the requests for objects whose names start with `prefix`.
pub(super) fn gate_holding(prefix: &'static str) -> Arc<Gate> {
    Gate::new(2, vec![Surroundings::default()], move |access| {
        access.object.name.starts_with(prefix)
    })
}

pub(super) fn seat(gate: &Arc<Gate>, actor: usize) -> Seat {
    Seat {
        gate: gate.clone(),
        actor,
        cluster: 0,
    }
}

pub(super) fn exchange(actor: usize, line: &str) -> Exchange {
    exchange_with(actor, line, "")
}

pub(super) fn exchange_with(actor: usize, line: &str, body: &str) -> Exchange {
    let head = request_head(line);
    let identity = Identity {
        servers: Vec::new(),
        actor: Some(actor),
        ..Identity::of(Origin::Outside)
    };
    Exchange {
        call: Call::parse(&head, body.as_bytes()),
        ..Exchange::new(Some(identity.into()), &head)
    }
}

//! One of a cluster's API servers.

use std::sync::Mutex;

use crate::{
    api::{Connection, Etcd},
    model::Minor,
    scenario::ClusterSpec,
    support::Locked,
};

/// What a server is started with.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Settings {
    pub minor: Minor,
    /// With the flags and gates as steps have changed them.
    pub spec: ClusterSpec,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Condition {
    Up,
    Down,
    /// etcd was restored under it. Its caches wait for revisions that are gone, until it restarts.
    AheadOfEtcd,
}

pub(crate) struct ApiServer {
    /// As the administrator, past the proxy.
    pub direct: Connection,
    pub etcd: Etcd,
    pub(super) settings: Mutex<Settings>,
    pub(super) condition: Mutex<Condition>,
}

impl ApiServer {
    pub(super) fn new(direct: Connection, etcd: Etcd, settings: Settings) -> Self {
        Self {
            direct,
            etcd,
            settings: Mutex::new(settings),
            condition: Mutex::new(Condition::Up),
        }
    }

    pub fn settings(&self) -> Settings {
        self.settings.locked().clone()
    }

    pub fn minor(&self) -> Minor {
        self.settings.locked().minor
    }

    pub fn is_up(&self) -> bool {
        *self.condition.locked() != Condition::Down
    }

    /// Whether it learns of writes, so that a barrier can wait for it.
    pub fn follows_etcd(&self) -> bool {
        *self.condition.locked() == Condition::Up
    }
}

/// The position of the server that gets a caller's request number `turn`, as behind a load balancer
/// that leaves out those which are down. `None` if the caller has not chosen.
pub(crate) fn in_turn(
    chosen: &[usize],
    turn: usize,
    is_up: impl Fn(usize) -> bool,
) -> Option<usize> {
    let up: Vec<usize> = chosen.iter().copied().filter(|it| is_up(*it)).collect();
    let among = if up.is_empty() { chosen } else { &up };
    among.get(turn.checked_rem(among.len())?).copied()
}

#[cfg(test)]
mod tests {
    use super::in_turn;

    #[test]
    fn requests_go_round_the_chosen_servers_that_are_up() {
        let turns = |chosen: &[usize], down: usize| {
            [0, 1, 2].map(|turn| in_turn(chosen, turn, |it| it != down))
        };
        assert_eq!(turns(&[2, 0], 1), [2, 0, 2].map(Some));
        assert_eq!(turns(&[2, 0, 1], 0), [2, 1, 2].map(Some));
        assert_eq!(turns(&[1], 1), [Some(1); 3]);
        assert_eq!(turns(&[], 1), [None; 3]);
    }
}

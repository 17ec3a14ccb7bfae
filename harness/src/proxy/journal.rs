//! The one record of a cluster's traffic.
//!
//! It keeps the latest exchanges. Whoever needs every exchange of some kind, however many others
//! come between, follows the journal. Objects are large, so they stay only until they are taken.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, Weak},
};

use super::{Activity, Exchange};
use crate::{scenario::verbs::Fault, support::Locked};

const MAX_EXCHANGES: usize = 5000;

type Shared = Arc<Mutex<Exchange>>;

/// Clones share one journal.
#[derive(Clone, Default)]
pub(crate) struct Journal {
    latest: Arc<Mutex<VecDeque<Shared>>>,
    followers: Arc<Mutex<Vec<Weak<Unread>>>>,
}

/// An exchange that is still going on.
#[derive(Clone)]
pub(super) struct Entry {
    exchange: Shared,
    journal: Journal,
}

/// Keeps the exchanges that it wants, each from the moment when it first does.
pub(crate) struct Follower(Arc<Unread>);

struct Unread {
    is_wanted: Box<dyn Fn(&Exchange) -> bool + Send + Sync>,
    exchanges: Mutex<Vec<Shared>>,
}

impl Journal {
    /// A request is entered as it arrives, since the one that hangs is the one to see.
    pub(super) fn add(&self, exchange: Exchange) -> Entry {
        let exchange = Arc::new(Mutex::new(exchange));
        for follower in self.followers() {
            if (follower.is_wanted)(&exchange.locked()) {
                follower.exchanges.locked().push(exchange.clone());
            }
        }
        let mut latest = self.latest.locked();
        if latest.len() == MAX_EXCHANGES {
            latest.pop_front();
        }
        latest.push_back(exchange.clone());
        Entry {
            exchange,
            journal: self.clone(),
        }
    }

    pub fn follow(
        &self,
        is_wanted: impl Fn(&Exchange) -> bool + Send + Sync + 'static,
    ) -> Follower {
        let unread = Arc::new(Unread {
            is_wanted: Box::new(is_wanted),
            exchanges: Mutex::default(),
        });
        let mut followers = self.followers.locked();
        followers.retain(|follower| follower.strong_count() > 0);
        followers.push(Arc::downgrade(&unread));
        Follower(unread)
    }

    /// Oldest first.
    pub fn latest(&self) -> Vec<Exchange> {
        let latest = self.latest.locked();
        latest.iter().map(|it| it.locked().clone()).collect()
    }

    pub fn clear(&self) {
        self.latest.locked().clear();
    }

    fn followers(&self) -> Vec<Arc<Unread>> {
        let followers = self.followers.locked();
        followers.iter().filter_map(Weak::upgrade).collect()
    }
}

impl Entry {
    pub fn exchange(&self) -> Exchange {
        self.exchange.locked().clone()
    }

    /// `activity` is that of the program whose exchange it is.
    pub fn meet(&self, fault: &Arc<Fault>, activity: Option<&Activity>) {
        self.update(|exchange| exchange.faults.push(fault.clone()));
        if let Some(activity) = activity {
            activity.note_fault(&self.exchange(), fault);
        }
    }

    pub fn update(&self, change: impl FnOnce(&mut Exchange)) {
        let mut newly_wanting = self.journal.followers();
        {
            let mut exchange = self.exchange.locked();
            newly_wanting.retain(|follower| !(follower.is_wanted)(&exchange));
            change(&mut exchange);
            newly_wanting.retain(|follower| (follower.is_wanted)(&exchange));
        }
        for follower in newly_wanting {
            follower.exchanges.locked().push(self.exchange.clone());
        }
    }
}

impl Follower {
    /// The exchanges since the last call. Their objects leave the journal with them.
    pub fn take(&self) -> Vec<Exchange> {
        let unread = std::mem::take(&mut *self.0.exchanges.locked());
        let take_one = |shared: Shared| {
            let mut exchange = shared.locked();
            let whole = exchange.clone();
            if let Some(write) = &mut exchange.write {
                write.before = None;
                write.after = None;
            }
            whole
        };
        unread.into_iter().map(take_one).collect()
    }

    /// The exchanges that it has yet to give, as they stand now.
    pub fn peek(&self) -> Vec<Exchange> {
        let unread = self.0.exchanges.locked().clone();
        unread.iter().map(|it| it.locked().clone()).collect()
    }

    /// Whether one of the exchanges that it has yet to give is like this.
    pub(super) fn any(&self, is_meant: impl Fn(&Exchange) -> bool) -> bool {
        let unread = self.0.exchanges.locked();
        unread.iter().any(|exchange| is_meant(&exchange.locked()))
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.take();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::{
        model::Call,
        proxy::{ObjectState, Write},
        testing::request_head,
    };

    fn add(journal: &Journal, line: &str) -> Entry {
        journal.add(Exchange::new(None, &request_head(line)))
    }

    fn add_write(journal: &Journal) {
        let line = "PUT /api/v1/namespaces/shop";
        let write = Write {
            call: Call::parse(&request_head(line), &[]).unwrap(),
            code: None,
            warnings: Vec::new(),
            finished: Instant::now(),
            before: Some(ObjectState::Absent),
            after: Some(ObjectState::Absent),
            simulated: None,
        };
        add(journal, line).update(|exchange| exchange.write = Some(write));
    }

    fn targets(exchanges: &[Exchange]) -> Vec<&str> {
        exchanges.iter().map(|it| it.target.as_str()).collect()
    }

    fn has_objects(exchange: &Exchange) -> bool {
        let write = exchange.write.as_ref().unwrap();
        write.before.is_some() || write.after.is_some()
    }

    #[test]
    fn old_exchanges_go_unless_a_follower_has_yet_to_take_them() {
        let journal = Journal::default();
        let follower = journal.follow(|exchange| exchange.target == "/0");
        for number in 0..MAX_EXCHANGES + 2 {
            add(&journal, &format!("GET /{number}"));
        }
        let latest = journal.latest();
        assert_eq!((latest.len(), latest[0].path()), (MAX_EXCHANGES, "/2"));
        assert_eq!(targets(&follower.take()), ["/0"]);
    }

    #[test]
    fn a_follower_gets_an_exchange_once_and_as_it_ended() {
        let journal = Journal::default();
        add(&journal, "GET /wanted/too-early");
        let follower = journal.follow(|exchange| exchange.target.starts_with("/wanted"));
        let entry = add(&journal, "GET /other");
        assert!(follower.take().is_empty());

        entry.update(|exchange| exchange.target = "/wanted".into());
        entry.update(|exchange| exchange.target = "/wanted/still".into());
        assert_eq!(targets(&follower.take()), ["/wanted/still"]);
        entry.update(|exchange| exchange.target = "/wanted/yet".into());
        assert!(follower.take().is_empty());
    }

    #[test]
    fn objects_leave_the_journal_when_their_follower_takes_them_or_goes() {
        let journal = Journal::default();
        let follower = journal.follow(|exchange| exchange.write.is_some());
        add_write(&journal);
        assert!(has_objects(&follower.take()[0]));
        add_write(&journal);
        let kept = || journal.latest().iter().map(has_objects).collect::<Vec<_>>();
        assert_eq!(kept(), [false, true]);
        drop(follower);
        assert_eq!(kept(), [false, false]);
    }
}

//! The faults that act on a watch's events: `cutWatch` and `holdEvents`.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use tokio::sync::watch;

use super::{Activity, Rule, Rules, framing::Framing, journal::Entry};
use crate::support::serve::{Body, HangUp};

/// Stands in a watch's way. It holds one chunk at a time, however long the watch runs.
pub(super) struct Cutter {
    framing: Framing,
    entry: Entry,
    activity: Option<Activity>,
    rules: watch::Receiver<Vec<Arc<Rule>>>,
    /// The rules that have counted this watch.
    counted_by: Vec<Arc<Rule>>,
    countdown: Option<Countdown>,
    /// The rules that hold its events, each with whether it has held any yet.
    holds: Vec<(Arc<Rule>, bool)>,
}

struct Countdown {
    rule: Arc<Rule>,
    events_left: u32,
}

fn is_among(rules: &[Arc<Rule>], rule: &Arc<Rule>) -> bool {
    rules.iter().any(|other| Arc::ptr_eq(other, rule))
}

impl Cutter {
    pub fn new(framing: Framing, entry: Entry, activity: Option<Activity>, rules: &Rules) -> Self {
        Self {
            framing,
            entry,
            activity,
            holds: Vec::new(),
            rules: rules.subscribe(),
            counted_by: Vec::new(),
            countdown: None,
        }
    }

    pub fn wrap(self, events: Body) -> Body {
        let frames = stream::unfold((self, events), async |(mut cutter, mut events)| {
            let chunk = cutter.next(&mut events).await?;
            Some((chunk.map(Frame::data), (cutter, events)))
        });
        StreamBody::new(frames).boxed_unsync()
    }

    async fn next(&mut self, events: &mut Body) -> Option<Result<Bytes, HangUp>> {
        loop {
            self.follow_rules();
            if let Some(Countdown {
                rule,
                events_left: 0,
            }) = &self.countdown
            {
                rule.fire();
                self.entry.meet(&rule.fault, self.activity.as_ref());
                // Lets what has passed be flushed before the connection closes.
                tokio::task::yield_now().await;
                return Some(Err(HangUp));
            }
            let frame = tokio::select! {
                biased;
                changed = self.rules.changed() => {
                    changed.ok()?;
                    continue;
                }
                frame = events.frame() => frame?,
            };
            if frame.is_ok() {
                self.until_released().await?;
                if self.is_due() {
                    continue;
                }
            }
            return Some(frame.map(|frame| self.count(frame.into_data().unwrap_or_default())));
        }
    }

    fn is_due(&self) -> bool {
        self.countdown
            .as_ref()
            .is_some_and(|it| it.events_left == 0)
    }

    /// It also returns when the watch is to be cut. `None` if the proxy has gone meanwhile.
    async fn until_released(&mut self) -> Option<()> {
        while !self.holds.is_empty() && !self.is_due() {
            for (rule, has_fired) in &mut self.holds {
                if !std::mem::replace(has_fired, true) {
                    rule.fire();
                    self.entry.meet(&rule.fault, self.activity.as_ref());
                }
            }
            self.rules.changed().await.ok()?;
            self.follow_rules();
        }
        Some(())
    }

    /// Takes up the new rules, and forgets those that were healed.
    fn follow_rules(&mut self) {
        let rules = self.rules.borrow_and_update().clone();
        self.countdown
            .take_if(|countdown| !is_among(&rules, &countdown.rule));
        self.holds.retain(|(rule, _)| is_among(&rules, rule));
        for rule in &rules {
            if !rule.fault.is_for_events()
                || is_among(&self.counted_by, rule)
                || !rule.claims(&self.entry.exchange())
            {
                continue;
            }
            let rule = rule.clone();
            match rule.fault.cut_watch {
                Some(events_left) => {
                    self.countdown
                        .get_or_insert(Countdown { rule, events_left });
                }
                None => self.holds.push((rule, false)),
            }
        }
        self.counted_by = rules;
    }

    /// As much of the chunk as may still pass.
    fn count(&mut self, chunk: Bytes) -> Bytes {
        let ends = self.framing.event_ends(&chunk);
        let Some(countdown) = &mut self.countdown else {
            return chunk;
        };
        for end in ends {
            countdown.events_left -= 1;
            if countdown.events_left == 0 {
                return chunk.slice(..end);
            }
        }
        chunk
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, channel::mpsc};
    use rstest::rstest;

    use super::*;
    use crate::{
        model::Call,
        proxy::{Exchange, Journal},
        scenario::verbs::Fault,
        testing::request_head,
    };

    /// A watch of pods, whose chunks the test supplies.
    struct Watch {
        chunks: mpsc::UnboundedSender<Result<Frame<Bytes>, HangUp>>,
        body: Body,
        entry: Entry,
    }

    impl Watch {
        fn open(rules: &Rules) -> Self {
            let head = request_head("GET /api/v1/pods?watch=true");
            let exchange = Exchange {
                call: Call::parse(&head, &[]),
                ..Exchange::new(None, &head)
            };
            let entry = Journal::default().add(exchange);
            let cutter = Cutter::new(Framing::Lines, entry.clone(), None, rules);
            let (chunks, events) = mpsc::unbounded();
            let body = cutter.wrap(StreamBody::new(events).boxed_unsync());
            Self {
                chunks,
                body,
                entry,
            }
        }

        /// What the client reads once these chunks have come. A cut reads as `<cut>`.
        fn read_after(&mut self, chunks: &[&'static str]) -> String {
            for chunk in chunks {
                let frame = Frame::data(Bytes::from(*chunk));
                self.chunks.unbounded_send(Ok(frame)).unwrap();
            }
            let mut read = String::new();
            // It is polled twice, since a cut yields once.
            while let Some(frame) = (0..2).find_map(|_| self.body.frame().now_or_never()) {
                match frame.unwrap() {
                    Ok(frame) => read += str::from_utf8(frame.data_ref().unwrap()).unwrap(),
                    Err(HangUp) => return read + "<cut>",
                }
            }
            read
        }
    }

    fn add(rules: &Rules, yaml: &str) -> Arc<Rule> {
        rules.add(Fault::from_yaml(yaml).unwrap())
    }

    #[rstest]
    #[case::at_once(0, &["a\n"], "<cut>")]
    #[case::an_event_a_chunk(2, &["a\n", "b\n", "c\n"], "a\nb\n<cut>")]
    #[case::inside_a_chunk(2, &["a\nb\nc\n"], "a\nb\n<cut>")]
    #[case::an_event_in_pieces(1, &["a", "b", "c\nd"], "abc\n<cut>")]
    #[case::too_few_events(3, &["a\nb\nc"], "a\nb\nc")]
    fn json_events_are_counted_by_their_line_ends(
        #[case] events: u32,
        #[case] chunks: &[&'static str],
        #[case] expected: &str,
    ) {
        let rules = Rules::default();
        let rule = add(&rules, &format!("cutWatch: {events}"));
        let mut watch = Watch::open(&rules);
        assert_eq!(watch.read_after(chunks), expected);

        let cuts = expected.matches("<cut>").count();
        assert_eq!(rule.fired() as usize, cuts);
        assert_eq!(watch.entry.exchange().faults.len(), cuts);
    }

    #[test]
    fn a_rule_reaches_an_open_watch_and_counts_from_there() {
        let rules = Rules::default();
        let mut watch = Watch::open(&rules);
        assert_eq!(watch.read_after(&["a\nb\n"]), "a\nb\n");
        add(&rules, "cutWatch: 1");
        assert_eq!(watch.read_after(&["c\nd\n"]), "c\n<cut>");
    }

    #[test]
    fn an_idle_watch_is_cut_without_waiting_for_an_event() {
        let rules = Rules::default();
        let mut watch = Watch::open(&rules);
        assert_eq!(watch.read_after(&[]), "");
        add(&rules, "cutWatch: 0");
        assert_eq!(watch.read_after(&[]), "<cut>");
    }

    #[test]
    fn held_events_come_in_order_once_the_rule_is_healed() {
        let rules = Rules::default();
        let hold = add(&rules, "holdEvents: true");
        let mut watch = Watch::open(&rules);
        assert_eq!(watch.read_after(&["a\n", "b\n"]), "");
        rules.remove(&hold);
        assert_eq!(watch.read_after(&["c\n"]), "a\nb\nc\n");
        assert_eq!(hold.fired(), 1);
    }

    #[test]
    fn a_cut_loses_the_events_that_are_held() {
        let rules = Rules::default();
        add(&rules, "{name: hold, holdEvents: true}");
        let mut watch = Watch::open(&rules);
        assert_eq!(watch.read_after(&["a\n"]), "");
        add(&rules, "cutWatch: 0");
        assert_eq!(watch.read_after(&[]), "<cut>");
    }

    #[test]
    fn a_healed_rule_stops_counting() {
        let rules = Rules::default();
        let rule = add(&rules, "cutWatch: 2");
        let mut watch = Watch::open(&rules);
        assert_eq!(watch.read_after(&["a\n"]), "a\n");
        rules.remove(&rule);
        assert_eq!(watch.read_after(&["b\nc\n"]), "b\nc\n");
        assert_eq!(rule.fired(), 0);
    }

    #[test]
    fn a_rule_counts_each_matching_watch_once() {
        let rules = Rules::default();
        add(&rules, "{match: {resource: secrets}, cutWatch: 0}");
        add(&rules, "{match: {resource: pods, nth: 2}, cutWatch: 1}");
        let chunks = ["a\n", "b\n", "c\n"];
        let reads = [(); 3].map(|()| Watch::open(&rules).read_after(&chunks));
        assert_eq!(reads, ["a\nb\nc\n", "a\n<cut>", "a\nb\nc\n"]);
    }
}

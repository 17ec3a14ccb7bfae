use proptest::prelude::*;

use super::*;
use crate::{model::Call, proxy::tap::Preview, testing::request_head};

fn request(method: &str, name: &str, code: u16, fields: &[&str]) -> Sight {
    let head = request_head(&format!("{method} /api/v1/namespaces/n/pods/{name}"));
    Sight::Request(Box::new(Seen {
        asked: Asked::Call(Call::parse(&head, &[]).unwrap()),
        preview: Preview {
            is_change: !fields.is_empty(),
            fields: fields.iter().map(|it| (*it).to_owned()).collect(),
            precondition: (method == "PUT").then_some(7),
        },
        code: StatusCode::from_u16(code).ok(),
    }))
}

fn event(kind: &str) -> Sight {
    Sight::Event(kind.to_owned())
}

fn points_of(sights: &[Sight]) -> Vec<Point> {
    let all = sabotages(&Vec::from_iter(sights), &Naming::default());
    Vec::from_iter(all.into_iter().map(|it| Point::new(0, Aim::Sabotage(it))))
}

/// The names that start with `fault`, without that and their step.
fn named(sights: &[Sight], fault: &str) -> Vec<String> {
    let rest = |it: Point| Some(it.name.strip_prefix(fault)?.replace(" in step 1", ""));
    points_of(sights).into_iter().filter_map(rest).collect()
}

#[test]
fn a_write_is_known_by_its_fields() {
    let sights =
        [".status.a", ".status.b", ".status.a"].map(|it| request("PATCH", "p", 200, &[it]));
    assert_eq!(
        named(&sights, "crash"),
        [
            " at patch pods n/p [.status.a]",
            " at patch pods n/p [.status.b]",
            " at patch pods n/p [.status.a] #2"
        ]
    );
}

#[test]
fn what_changes_nothing_can_only_fail_and_counts_again_after_a_change() {
    let read = request("GET", "p", 200, &[]);
    let sights = [
        read.clone(),
        read.clone(),
        request("PATCH", "q", 200, &[".spec"]),
        read,
        request("PATCH", "q", 200, &[]),
    ];
    assert_eq!(
        named(&sights, "error 500"),
        [
            " at get pods n/p",
            " at patch pods n/q [.spec]",
            " at get pods n/p #3",
            " at patch pods n/q"
        ]
    );
    assert_eq!(named(&sights, "lostAnswer"), [" at patch pods n/q [.spec]"]);
    assert!(!named(&sights, "error 429").contains(&" at get pods n/p #3".to_owned()));
}

#[test]
fn discovery_fails_once_and_one_unused_group_stands_for_all() {
    let document = |path: &str| {
        Sight::Request(Box::new(Seen {
            asked: Asked::Document(format!("GET {path}")),
            preview: Preview::default(),
            code: Some(StatusCode::OK),
        }))
    };
    let sights = [
        document("/api/v1"),
        document("/apis/batch/v1"),
        document("/apis/apps/v1"),
        request("PATCH", "p", 200, &[".spec"]),
        document("/api/v1"),
    ];
    assert_eq!(
        named(&sights, "error 500"),
        [
            " at GET /api/v1",
            " at GET /apis/apps/v1",
            " at patch pods n/p [.spec]"
        ]
    );
}

#[test]
fn only_a_write_that_names_a_version_can_conflict() {
    let sights = [
        request("PATCH", "p", 200, &[".spec"]),
        request("PUT", "q", 200, &[".spec"]),
        request("PUT", "lost-a-race", 409, &[".spec"]),
    ];
    assert_eq!(named(&sights, "error 409"), [" at update pods n/q [.spec]"]);
    assert_eq!(named(&sights, "error 500").len(), 2);
}

#[test]
fn events_are_held_from_the_last_write_before_them() {
    let sights = [
        request("PATCH", "p", 200, &[".spec"]),
        request("PATCH", "q", 200, &[".spec"]),
        event("jobs.batch"),
        event("pods"),
    ];
    assert_eq!(
        named(&sights, "staleWatch"),
        [
            " of pods at patch pods n/p [.spec]",
            " of jobs.batch at patch pods n/q [.spec]",
            " of pods at patch pods n/q [.spec]"
        ]
    );
    assert_eq!(
        named(&sights, "missedEvents"),
        [" of jobs.batch", " of pods"]
    );
}

fn writes() -> impl Strategy<Value = Vec<Sight>> {
    let write =
        ("[a-c]", "\\.[x-z]").prop_map(|(name, field)| request("PUT", &name, 200, &[&field]));
    prop::collection::vec(write, 1..8)
}

fn names(points: &[Point]) -> BTreeSet<String> {
    points.iter().map(|it| it.name.clone()).collect()
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn names_are_distinct_and_do_not_turn_on_the_order(
        (sights, shuffled) in writes().prop_flat_map(|it| (Just(it.clone()), Just(it).prop_shuffle())),
    ) {
        let points = points_of(&sights);
        prop_assert_eq!(names(&points).len(), points.len());
        prop_assert_eq!(names(&points), names(&points_of(&shuffled)));
    }

    #[test]
    fn a_sample_fills_its_budget_and_a_larger_one_contains_it(
        sights in writes(), budget in 1..60_usize, seed: u64,
    ) {
        let points = points_of(&sights);
        let (chosen, left_out) = sample(points.clone(), budget, seed);
        prop_assert_eq!(chosen.len(), budget.min(points.len()));
        prop_assert_eq!(&names(&chosen) | &names(&left_out), names(&points));
        prop_assert!(names(&chosen).is_subset(&names(&sample(points, budget + 1, seed).0)));
    }
}

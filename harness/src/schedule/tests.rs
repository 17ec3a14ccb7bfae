//! The search against brute force, on small programs over a few numbered objects.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::model::{ApiVerb, ObjectKey};

const OBJECTS: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Op {
    Read(usize),
    List,
    /// Stores a value that depends on what the actor has read.
    Write(usize),
    /// The object depends on what the actor has read, so a solo run does not show it.
    WriteComputed,
    WaitUntilSet(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct World {
    objects: [usize; OBJECTS],
    actors: Vec<Actor>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Actor {
    /// The index of its next operation.
    place: usize,
    /// Every value that it has read.
    read: Vec<usize>,
}

impl World {
    fn new(programs: &[Vec<Op>]) -> Self {
        Self {
            actors: vec![Actor::default(); programs.len()],
            ..Self::default()
        }
    }

    /// The actor's next move, and whether it can be made now.
    fn next(&self, programs: &[Vec<Op>], actor: usize) -> Option<(Move, bool)> {
        let Actor { place, read } = &self.actors[actor];
        let (act, object) = match *programs[actor].get(*place)? {
            Op::Read(object) => (Act::Request(ApiVerb::Get), Some(object)),
            Op::List => (Act::Request(ApiVerb::List), None),
            Op::Write(object) => (Act::Request(ApiVerb::Update), Some(object)),
            Op::WriteComputed => (
                Act::Request(ApiVerb::Update),
                Some(read.iter().sum::<usize>() % OBJECTS),
            ),
            Op::WaitUntilSet(object) => (Act::Wait, Some(object)),
        };
        let is_enabled =
            act != Act::Wait || object.is_some_and(|object| self.objects[object] % 2 == 1);
        let object = ObjectKey {
            name: object.map(|object| object.to_string()).unwrap_or_default(),
            ..ObjectKey::default()
        };
        let access = Access {
            actor,
            cluster: 0,
            object,
            act,
            is_controlled: false,
            is_restricted: false,
            shares: BTreeSet::new(),
        };
        let occurrence = *place as u32;
        Some((Move { access, occurrence }, is_enabled))
    }

    fn make(&mut self, Move { access, .. }: &Move) {
        let Actor { place, read } = &mut self.actors[access.actor];
        *place += 1;
        match access.object.name.parse::<usize>() {
            Ok(object) if access.writes() => {
                self.objects[object] = 1 + access.actor + read.iter().sum::<usize>()
            }
            Ok(object) => read.push(self.objects[object]),
            Err(_) => read.extend(self.objects),
        }
    }
}

fn brute_force(programs: &[Vec<Op>], world: World, outcomes: &mut BTreeSet<World>) {
    let enabled: Vec<_> = (0..programs.len())
        .filter_map(|actor| world.next(programs, actor))
        .filter(|(_, is_enabled)| *is_enabled)
        .collect();
    if enabled.is_empty() {
        outcomes.insert(world.clone());
    }
    for (next, _) in enabled {
        let mut world = world.clone();
        world.make(&next);
        brute_force(programs, world, outcomes);
    }
}

/// Makes each actor's moves up to one that is held, and returns the held moves that are enabled.
fn advance(
    programs: &[Vec<Op>],
    search: &Search,
    world: &mut World,
    seen: &mut Vec<Access>,
) -> Vec<Move> {
    let mut enabled = Vec::new();
    for actor in 0..programs.len() {
        while let Some((next, is_enabled)) = world.next(programs, actor) {
            seen.push(next.access.clone());
            if next.access.act == Act::Wait || search.contested().contains(&next.access) {
                if is_enabled {
                    enabled.push(next);
                }
                break;
            }
            world.make(&next);
        }
    }
    enabled
}

/// The outcomes, and how many runs it took since the last start.
fn explore(programs: &[Vec<Op>], search: &mut Search) -> (BTreeSet<World>, usize) {
    let mut outcomes = BTreeSet::new();
    let mut runs = 0;
    loop {
        let mut world = World::new(programs);
        let mut seen = Vec::new();
        loop {
            let enabled = advance(programs, search, &mut world, &mut seen);
            if enabled.is_empty() {
                outcomes.insert(world);
                break;
            }
            let Some(chosen) = search.choose(enabled) else {
                break;
            };
            world.make(&chosen);
        }
        runs += 1;
        match search.finish_run(seen) {
            Next::Another => {}
            Next::StartOver => {
                outcomes.clear();
                runs = 0;
            }
            Next::Done => return (outcomes, runs),
        }
    }
}

fn op() -> impl Strategy<Value = Op> {
    prop_oneof![
        3 => (0..OBJECTS).prop_map(Op::Read),
        4 => (0..OBJECTS).prop_map(Op::Write),
        1 => Just(Op::List),
        1 => Just(Op::WriteComputed),
        1 => (0..OBJECTS).prop_map(Op::WaitUntilSet),
    ]
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn the_pruned_search_finds_what_brute_force_finds(
        programs in prop::collection::vec(prop::collection::vec(op(), 1..4), 2..4)
    ) {
        let mut expected = BTreeSet::new();
        brute_force(&programs, World::new(&programs), &mut expected);
        prop_assert_eq!(explore(&programs, &mut Search::new(100_000, 1)).0, expected);
    }
}

#[test]
fn uncontested_requests_cost_no_orders() {
    let chart = |others: usize| {
        [
            vec![Op::Write(1); others],
            vec![Op::Read(0), Op::Write(0)],
            vec![Op::Write(2); others],
        ]
        .concat()
    };
    let runs = |others| {
        let programs = [chart(others), vec![Op::Write(0)]];
        let (_, runs) = explore(&programs, &mut Search::new(100, 1));
        runs
    };
    assert_eq!((runs(0), runs(25)), (3, 3));
}

#[test]
fn past_the_budget_it_samples_by_its_seed() {
    let programs = vec![vec![Op::Read(0), Op::Write(0), Op::Read(0), Op::Write(0)]; 3];
    let sample = |seed| {
        let mut search = Search::new(10, seed);
        let (outcomes, runs) = explore(&programs, &mut search);
        assert!(search.is_partial() && runs == 20);
        outcomes
    };
    assert_eq!(sample(1), sample(1));
    assert_ne!(sample(1), sample(2));
}

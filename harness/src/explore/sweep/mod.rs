//! `sweep`: learns from runs without a fault, tries each point, and groups what did not recover.

mod attempts;
mod baseline;
mod bench;
mod case;
mod course;
mod expected;
mod findings;
mod history;
mod perform;
mod points;
mod reference;
mod room;
mod run;
mod state;
mod trial;

use futures::future::join_all;

pub(crate) use self::{attempts::SweepProgress, room::Room};
use self::{
    baseline::{Baseline, BaselineRun},
    bench::{Played, Stop},
    course::Course,
    points::Point,
    reference::{MAX_RUNS, MIN_RUNS, Reference},
    room::Benches,
};
use super::{
    StepEvent,
    passes::{Passes, conclude},
    scope::Scope,
    sequence::Halt,
};
use crate::{
    record::{Extent, Finding, PointResult, StepBody, SweepRecord},
    scenario::{Problem, Step, verbs::Sweep},
};

struct Sweeping<'s, 'a> {
    passes: &'s mut Passes<'a>,
    course: &'s Course<'a>,
    benches: &'s Benches<'a>,
    record: SweepRecord,
}

pub(super) async fn play<'a>(
    passes: &mut Passes<'a>,
    step: &'a Step,
    sweep: &'a Sweep,
    scope: Scope<'a>,
) -> (StepBody, Result<(), Halt>) {
    let course = Course::new(passes, step, sweep, scope);
    passes.prefix.forget_checkpoints();
    let is_used = std::mem::replace(&mut passes.are_testbeds_used, true);
    let benches = Benches::new(&course, passes.lease.take(), is_used);
    let record = SweepRecord {
        step: step.span,
        arms: passes.arms.clone(),
        program: sweep.options.program.clone(),
        faults: sweep.options.faults(),
        is_one_shard: course.shard.is_some(),
        ..SweepRecord::default()
    };
    let mut sweeping = Sweeping {
        passes,
        course: &course,
        benches: &benches,
        record,
    };
    let swept = sweeping.sweep().await;
    let record = sweeping.record;
    let returned = benches.give_back(passes.lease).await;

    let result = match swept.and(returned.map_err(Stop::from)) {
        Ok(()) => {
            passes.unmet.extend(findings::judge(step, &record));
            Ok(())
        }
        Err(Stop::Unmet(problems)) => {
            passes.unmet.extend(problems);
            Err(Halt::Failed)
        }
        Err(Stop::Environment(error)) => Err(Halt::Environment(error)),
    };
    (StepBody::Sweep(Box::new(record)), result)
}

impl Sweeping<'_, '_> {
    async fn sweep(&mut self) -> Result<(), Stop> {
        self.course.check_clusters()?;
        let runs = self.run_without_faults().await?;
        let (reference, odd_runs) = match runs.and_then(|runs| runs.learn(&self.course.masks)) {
            Ok(learnt) => learnt,
            Err(difference) => {
                // No point can be judged, so this cannot be ignored.
                let finding = Finding {
                    difference,
                    points: Vec::new(),
                    needs_no_fault: true,
                    is_seen_once: false,
                    ignored_because: None,
                };
                self.record.findings.push(finding);
                return Ok(());
            }
        };
        self.record.compared = reference.compared();
        self.record.noise = reference.noise();
        let (chosen, left_out) = self.choose(points::of(&reference, &self.record.faults))?;

        self.check_the_program_acts(&reference)?;

        let Self {
            course, benches, ..
        } = *self;
        let listener = self.passes.listener;
        let report = |progress| listener(StepEvent::Swept(course.step, progress));
        let mut tried = attempts::try_all(course, benches, &reference, chosen, &report).await?;
        self.record.usage.merge(tried.usage);
        if let Some(end) = tried.first_suspect
            && self.passes.unmet.is_empty()
        {
            self.passes.secrets.extend(end.noise.secrets());
            self.passes.programs = end.logs;
        }
        // A scenario that replays one point is about that point alone.
        if course.sweep.options.only.is_none() {
            let chances = case::by_chance(&odd_runs, &tried.cases);
            tried.cases.extend(chances);
        }
        findings::enter(&mut self.record, tried.cases, &course.sweep.options.ignore);
        if !self.record.is_whole() {
            self.record.idle_ignores.clear();
        }
        self.record.points.extend(
            left_out
                .iter()
                .map(|point| point.record(PointResult::NotSampled)),
        );
        Ok(())
    }

    /// The inner error is what is wrong even without a fault.
    async fn run_without_faults(&mut self) -> Result<Result<Reference, Vec<String>>, Stop> {
        let Self {
            course, benches, ..
        } = *self;
        // Alone, so that what is wrong with the scenario is said once and plainly.
        let seat = benches.take(1).await;
        let Played {
            output,
            prefix,
            mut end,
            usage,
        } = seat.play(course, &Baseline, self.passes.listener).await?;
        self.passes.prefix.adopt(prefix);
        self.passes.secrets.extend(end.noise.secrets());
        if self.passes.unmet.is_empty() {
            self.passes.programs = std::mem::take(&mut end.logs);
        }
        self.record.usage.merge(usage);
        let first = match output? {
            Ok(first) => first,
            Err(difference) => return Ok(Err(difference)),
        };
        let mut unmet = Vec::new();
        conclude(&mut unmet, end, &course.masks);
        if !unmet.is_empty() {
            return Err(Stop::Unmet(unmet));
        }

        let mut reference = Reference::of(vec![first]);
        while reference.runs.len() < MAX_RUNS && reference.usual_runs(&course.masks).is_none() {
            let mut runs = reference.runs;
            let next = runs.len() + 1;
            let numbers = next..=next.max(MIN_RUNS);
            for played in join_all(numbers.map(|number| run_again(course, benches, number))).await {
                let played = played?;
                self.record.usage.merge(played.usage);
                match played.output.map_err(Stop::in_later_run)? {
                    Ok(run) => runs.push(run),
                    Err(difference) => return Ok(Err(difference)),
                }
            }
            reference = Reference::of(runs);
        }
        Ok(Ok(reference))
    }

    /// One that ignores the steps would recover from anything.
    fn check_the_program_acts(&self, reference: &Reference) -> Result<(), Problem> {
        let Course { step, sweep, .. } = self.course;
        match &sweep.options.program {
            Some(name) if sweep.then.is_empty() && !points::has_a_change(reference) => {
                let message = format!("`{name}` changed nothing during the sweep's steps");
                let help = "if it is only slow, `wait` for its result; if that is outside the cluster, check it under `then`";
                Err(Problem::at(step.span, message).help(help))
            }
            _ => Ok(()),
        }
    }

    /// The points to try, and those that the sample leaves out.
    fn choose(&mut self, mut points: Vec<Point>) -> Result<(Vec<Point>, Vec<Point>), Problem> {
        let Course {
            step, sweep, shard, ..
        } = self.course;
        let options = &sweep.options;
        if let Some(name) = &options.only {
            let Some(index) = points.iter().position(|point| point.name == *name) else {
                let problem = Problem::at(
                    step.span,
                    format!("the runs without a fault gave no point `{name}`"),
                );
                return Err(
                    problem.help("if the program no longer makes that request, remove `only`")
                );
            };
            self.record.extent = Some(Extent::One(name.clone()));
            return Ok((vec![points.swap_remove(index)], Vec::new()));
        }
        if points.is_empty() {
            let problem = Problem::at(step.span, "this sweep has no point to try");
            return Err(problem.help(
                "during these steps, and on this cluster, no request gave these faults an occasion",
            ));
        }
        let mut unused = self.record.faults.clone();
        unused.retain(|fault| points.iter().all(|point| point.fault != Some(*fault)));
        self.record.without_points = unused;

        let (budget, seed) = (options.max_points(), options.seed());
        let (mut chosen, mut left_out) = points::sample(points, budget, seed);
        self.record.extent = Some(if left_out.is_empty() {
            Extent::Complete
        } else {
            Extent::Sampled { budget, seed }
        });
        if let Some(shard) = shard {
            // The shard that a chance point belongs to may not have seen it.
            chosen.retain(|point| shard.has_key(&point.name) || !point.is_steady);
            left_out.retain(|point| shard.has_key(&point.name));
        }
        Ok((chosen, left_out))
    }
}

async fn run_again(
    course: &Course<'_>,
    benches: &Benches<'_>,
    number: usize,
) -> Result<Played<Result<BaselineRun, Vec<String>>>, Stop> {
    let mut seat = benches.take(1).await;
    // Or what the steps before the sweep make up at random would look the same in every run.
    if number >= MIN_RUNS {
        seat.forget_checkpoint();
    }
    Ok(seat.play(course, &Baseline, &|_| ()).await?)
}

//! What to check, and the order of the work.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use rayon::{ThreadPoolBuilder, prelude::*};
use tokio::{runtime::Handle, task::block_in_place};
use tracing::Instrument;

use super::{
    CheckError, Converter,
    aim::{Aimed, aim},
    change::{self, Change, Kind, Verdict},
    conclusion::Conclusion,
    crd::Crd,
    finding::{NotChecked, Report, Results},
    ignore::Ignores,
    input::Release,
    job::{Context, Job},
    manifest::Sample,
    rules::too_new,
};
use crate::{
    explore::Runner,
    model::{Json, Minor, split_api_version},
};

/// The CEL library recurses as deep as a rule is nested.
const STACK_BYTES: usize = 256 << 20;

pub(crate) struct Check {
    pub old: Option<Release>,
    pub new: Release,
    /// Whether `new` is only some of the release's files, so that a CRD it lacks may not be gone.
    pub is_partial: bool,
    pub samples: Vec<Sample>,
    pub converter: Converter,
    pub assumes_migrated: bool,
    /// Whether what the old release has too is only a note.
    pub only_new: bool,
    pub parallelism: usize,
}

impl Check {
    /// `finished` hears of each job as it is done.
    pub async fn run(
        &self,
        runner: &Runner,
        minors: &[Minor],
        ignores: &Ignores,
        finished: &(dyn Fn(&str, Minor) + Sync),
    ) -> Result<Report, CheckError> {
        let mut changes = self.changes();
        let aimed = block_in_place(|| self.aim_at(&changes))?;
        for one in &aimed {
            changes[one.change].likelihood = one.likelihood();
        }
        let context = Context {
            check: self,
            runner,
            changes: &changes,
        };
        let jobs = self.jobs(&changes, &aimed, minors);
        let done = block_in_place(|| self.run_all(&context, &jobs, finished))?;

        let mut conclusion = Conclusion::new(self, changes.clone(), self.idle_input());
        let has_any_result = done.iter().any(Result::is_ok);
        for ((job, minor), results) in jobs.iter().zip(done) {
            match results {
                Ok(results) => conclusion.add(job, *minor, results),
                Err(error) if error.is_interruption() || !has_any_result => return Err(error),
                Err(error) => conclusion.add_failure(job, *minor, &error),
            }
        }
        Ok(conclusion.report(ignores))
    }

    pub(super) fn old_of(&self, name: &str) -> Option<&Arc<Crd>> {
        self.old.as_ref()?.crd(name)
    }

    fn changes(&self) -> Vec<Change> {
        let Some(old) = &self.old else {
            return Vec::new();
        };
        let mut changes = change::between(&old.crds, &self.new.crds);
        for change in &mut changes {
            let place_in = |release: &Release| release.place(&change.crd, &change.at);
            change.place = place_in(&self.new).or_else(|| place_in(old));
            if change.kind == Kind::CrdRemoved && old.left_out.contains(&change.crd) {
                change.verdict = Verdict::harmless("the old kustomization did not install it");
            } else if change.kind == Kind::CrdRemoved && self.is_partial {
                change.verdict = Verdict::not_checked("it may be in a file that was not named");
            }
        }
        changes
    }

    /// On every core, since no cluster is needed.
    fn aim_at(&self, changes: &[Change]) -> Result<Vec<Aimed>, CheckError> {
        let undescribed = |crds: &[Arc<Crd>]| crds.par_iter().map(|it| it.undescribed()).collect();
        let pool = ThreadPoolBuilder::new().stack_size(STACK_BYTES).build()?;
        Ok(pool.install(|| {
            let old: Vec<Crd> = undescribed(self.old.as_ref().map_or(&[], |it| &it.crds));
            let new: Vec<Crd> = undescribed(&self.new.crds);
            let each = changes.par_iter().enumerate().with_max_len(1);
            let aimed = each
                .filter(|(_, it)| it.is_open())
                .filter_map(|(id, change)| {
                    let [old, new] =
                        [&old, &new].map(|all| all.iter().find(|it| it.name() == change.crd));
                    aim(id, change, [old?, new?], self.old_of(&change.crd)?)
                });
            aimed.collect()
        }))
    }

    /// The longest come first.
    fn jobs<'a>(
        &'a self,
        changes: &[Change],
        aimed: &'a [Aimed],
        minors: &[Minor],
    ) -> Vec<(Job<'a>, Minor)> {
        let mut crds: Vec<&Arc<Crd>> = self.new.crds.iter().collect();
        crds.sort_by_cached_key(|crd| Reverse(crd.0.to_string().len()));
        let mut jobs = vec![Job::Bundle];
        jobs.extend(crds.iter().map(|crd| Job::Whole(crd)));
        for &new in &crds {
            let Some(old) = self.old_of(new.name()) else {
                continue;
            };
            let own = || {
                aimed
                    .iter()
                    .filter(|it| changes[it.change].crd == new.name())
            };
            for version in BTreeSet::from_iter(own().map(|it| it.version.as_str())) {
                let aimed = own().filter(|it| it.version == version).collect();
                jobs.push(Job::Probe {
                    old,
                    new,
                    version,
                    aimed,
                });
            }
            if old.has_webhook() && !new.has_webhook() {
                jobs.push(Job::Injected { old, new });
            }
        }
        let removed = changes
            .iter()
            .filter(|it| it.kind == Kind::CrdRemoved && it.is_open());
        jobs.extend(
            removed
                .filter_map(|it| self.old_of(&it.crd))
                .map(Job::Removed),
        );

        let on = |minor: &Minor| Vec::from_iter(jobs.iter().map(|job| (job.clone(), *minor)));
        let mut all: Vec<_> = minors.iter().flat_map(on).collect();
        crds.retain(|crd| too_new::may_be(crd));
        if let Some(oldest) = too_new::minor()
            && minors.iter().all(|minor| *minor > oldest)
            && !crds.is_empty()
        {
            all.push((Job::Oldest(crds), oldest));
        }
        all
    }

    /// Each job has a thread, since making and mending objects keeps a core busy. Every job is run
    /// to its end, since only that shuts its cluster down.
    fn run_all(
        &self,
        context: &Context<'_>,
        jobs: &[(Job<'_>, Minor)],
        finished: &(dyn Fn(&str, Minor) + Sync),
    ) -> Result<Vec<Result<Results, CheckError>>, CheckError> {
        let runtime = Handle::current();
        let run = |(index, (job, minor)): (usize, &(Job<'_>, Minor))| {
            let span = tracing::info_span!("check", crd = job.crd(), %minor);
            let results = runtime.block_on(job.run(context, *minor).instrument(span));
            if results.is_ok() {
                finished(&job.to_string(), *minor);
            }
            (index, results)
        };
        let run_on = |threads, queue: Vec<_>| -> Result<Vec<_>, CheckError> {
            let threads = ThreadPoolBuilder::new().num_threads(threads);
            let pool = threads.stack_size(STACK_BYTES).build()?;
            Ok(pool.install(|| queue.into_iter().par_bridge().map(run).collect()))
        };
        // That job is little more than a boot, which is partly waiting, so it runs beside the rest.
        let is_oldest = |(_, (job, _)): &(usize, &(Job<'_>, Minor))| matches!(job, Job::Oldest(_));
        let (oldest, rest) = jobs.iter().enumerate().partition(is_oldest);
        let (done, aside) = rayon::join(|| run_on(self.parallelism, rest), || run_on(1, oldest));
        let mut done = done?;
        done.extend(aside?);
        done.sort_by_key(|(index, _)| *index);
        Ok(done.into_iter().map(|(_, results)| results).collect())
    }

    /// The samples that have nothing to be checked against.
    fn idle_input(&self) -> Vec<NotChecked> {
        let mut idle = Vec::new();
        for Sample { label, manifest } in &self.samples {
            let (_, version) = split_api_version(manifest.api_version());
            let Some(crd) = self.new.crds.iter().find(|crd| crd.defines(manifest)) else {
                continue;
            };
            let was_listed = self.old_of(crd.name()).is_some_and(|old| old.has(version));
            if !crd.serves(version) && !was_listed {
                idle.push(NotChecked {
                    crd: crd.name().to_owned(),
                    what: label.clone(),
                    reason: "its version is not served".to_owned(),
                });
            }
        }
        idle
    }
}

//! What to check, and the order of the work.

use std::{cmp::Reverse, path::Path, sync::Arc};

use futures::{StreamExt, stream};
use tracing::Instrument;

use super::{
    CheckError, Converter, bundle,
    crd::Crd,
    finding::{NotChecked, Report, Results, group},
    ignore::Ignores,
    manifest::Sample,
    upgrade::{check_alone, check_upgrade},
    violation::Violation,
};
use crate::{
    explore::{Driver, Runner},
    model::{Json, Minor, split_api_version},
};

pub(crate) struct Check {
    pub old: Option<Vec<Arc<Crd>>>,
    pub new: Vec<Arc<Crd>>,
    pub samples: Vec<Sample>,
    pub converter: Converter,
    pub assumes_migrated: bool,
    pub parallelism: usize,
}

impl Check {
    /// `finished` hears of each CRD as it is done.
    pub async fn run(
        &self,
        runner: &Runner,
        minors: &[Minor],
        ignores: &Ignores,
        finished: &dyn Fn(&str, Minor),
    ) -> Result<Report, CheckError> {
        let mut report = Report::default();
        report.not_checked.extend(self.idle_input());
        let mut all = Vec::new();
        for &minor in minors {
            let mut violations = Vec::new();
            for (name, results) in self.on_one_minor(runner, minor, finished).await {
                let results = results?;
                if name != bundle::WHOLE {
                    let objects = report.objects.entry(name.to_owned()).or_default();
                    objects.extend(results.objects);
                }
                report.not_checked.extend(results.not_checked);
                violations.extend(results.violations);
            }
            for mut violation in without_consequences(&violations) {
                violation.ignored_because = ignores.reason_for(&violation);
                all.push((minor, violation));
            }
        }
        report.findings = group(all);
        Ok(report)
    }

    /// By name. Every job is run to its end, since only that shuts its cluster down.
    async fn on_one_minor(
        &self,
        runner: &Runner,
        minor: Minor,
        finished: &dyn Fn(&str, Minor),
    ) -> Vec<(&str, Result<Results, CheckError>)> {
        // The bundle is the longest job, and the larger CRDs come next.
        let mut jobs: Vec<Option<&Arc<Crd>>> = self.new.iter().map(Some).collect();
        jobs.sort_by_cached_key(|crd| Reverse(crd.map(|crd| crd.0.to_string().len())));
        jobs.insert(0, None);
        let results = stream::iter(jobs).map(|crd| {
            let name = crd.map_or(bundle::WHOLE, |crd| crd.name());
            let job = async move {
                let results = match crd {
                    Some(crd) => self.crd(runner, minor, crd).await,
                    None => self.bundle(runner, minor).await,
                };
                if results.is_ok() {
                    finished(name, minor);
                }
                (name, results)
            };
            job.instrument(tracing::info_span!("check", crd = name, %minor))
        });
        let mut results: Vec<_> = results.buffer_unordered(self.parallelism).collect().await;
        results.sort_by_key(|(name, _)| *name);
        results
    }

    fn old_of(&self, name: &str) -> Option<&Arc<Crd>> {
        self.old.iter().flatten().find(|old| old.name() == name)
    }

    /// What was given and has nothing to be checked against.
    fn idle_input(&self) -> Vec<NotChecked> {
        let mut idle = Vec::new();
        let mut add = |crd: &Crd, what: &str, reason: &str| {
            idle.push(NotChecked {
                crd: crd.name().to_owned(),
                what: what.to_owned(),
                reason: reason.to_owned(),
            });
        };
        for old in self.old.iter().flatten() {
            if self.new.iter().all(|new| new.name() != old.name()) {
                add(old, "the whole CRD", "only the old release has it");
            }
        }
        for Sample { label, manifest } in &self.samples {
            let (_, version) = split_api_version(manifest.api_version());
            let Some(crd) = self.new.iter().find(|crd| crd.defines(manifest)) else {
                continue;
            };
            let was_listed = self.old_of(crd.name()).is_some_and(|old| old.has(version));
            if !crd.serves(version) && !was_listed {
                add(crd, label, "its version is not served");
            }
        }
        idle
    }

    async fn alone(
        &self,
        runner: &Runner,
        minor: Minor,
        crd: &Arc<Crd>,
    ) -> Result<Results, CheckError> {
        let work = async |driver: &Driver<'_>| check_alone(self, driver, crd).await;
        Ok(runner.drive(minor, Path::new("."), work).await?)
    }

    async fn crd(
        &self,
        runner: &Runner,
        minor: Minor,
        new: &Arc<Crd>,
    ) -> Result<Results, CheckError> {
        let Some(old) = self.old_of(new.name()) else {
            return self.alone(runner, minor, new).await;
        };
        let work = async |driver: &Driver<'_>| check_upgrade(self, driver, old, new).await;
        let (mut results, is_installed) = runner.drive(minor, Path::new("."), work).await?;
        if !is_installed {
            let alone = self.alone(runner, minor, new).await?;
            results.violations.extend(alone.violations);
            results.not_checked.extend(alone.not_checked);
            results.objects = alone.objects;
        }
        let may_be_old = |it: &Violation| !(it.rule.definition().takes_two_releases)(it);
        if results.violations.iter().any(may_be_old) {
            let of_old = self.alone(runner, minor, old).await?;
            mark_preexisting(&mut results.violations, &of_old.violations);
        }
        Ok(results)
    }

    async fn bundle(&self, runner: &Runner, minor: Minor) -> Result<Results, CheckError> {
        let mut violations = bundle::check(runner, minor, &self.new).await?;
        let is_blamed = |old: &&Arc<Crd>| {
            let mut blamed = violations.iter().flat_map(|it| &it.repro.bundle);
            blamed.any(|crd| crd.name() == old.name())
        };
        let old = self.old.iter().flatten().filter(is_blamed);
        let old: Vec<Arc<Crd>> = old.cloned().collect();
        if !old.is_empty() {
            mark_preexisting(&mut violations, &bundle::check(runner, minor, &old).await?);
        }
        Ok(Results {
            violations,
            ..Results::default()
        })
    }
}

/// The violations that no other one explains.
fn without_consequences(all: &[Violation]) -> Vec<Violation> {
    let is_explained = |violation: &Violation| {
        let follows_from = violation.rule.definition().follows_from;
        all.iter().any(|other| follows_from(violation, other))
    };
    all.iter().filter(|it| !is_explained(it)).cloned().collect()
}

fn mark_preexisting(violations: &mut Vec<Violation>, of_old: &[Violation]) {
    for violation in violations.iter_mut() {
        violation.is_preexisting = of_old.iter().any(|old| old.reappears_as(violation));
    }
    // Going back to a release brings its violations back, which is no news.
    violations.retain(|it| !(it.is_rollback && it.is_preexisting));
}

//! The parts of a check. Each takes clusters of its own, so trouble in one loses no other.

use std::{fmt, io, path::Path, sync::Arc};

use super::{
    Check, CheckError,
    aim::Aimed,
    bundle,
    change::{Change, Kind, Verdict, attribute},
    crd::Crd,
    finding::Results,
    probe::probe,
    rules::{Rule, client_refused, crd_removed, install_refused, too_new},
    upgrade::{NO_CONVERTER, check_alone, check_upgrade},
    violation::Violation,
};
use crate::{
    explore::{Driver, Runner},
    model::Minor,
    steps::StepError,
    support::pki::Authority,
};

pub(super) struct Context<'a> {
    pub check: &'a Check,
    pub runner: &'a Runner,
    pub changes: &'a [Change],
}

#[derive(Clone)]
pub(super) enum Job<'a> {
    /// The new CRDs together.
    Bundle,
    /// A CRD through its releases and versions, with general objects.
    Whole(&'a Arc<Crd>),
    /// The changes to one version, with the objects made for them.
    Probe {
        old: &'a Arc<Crd>,
        new: &'a Arc<Crd>,
        version: &'a str,
        aimed: Vec<&'a Aimed>,
    },
    /// An upgrade that drops the webhook, after a caBundle was injected.
    Injected {
        old: &'a Arc<Crd>,
        new: &'a Arc<Crd>,
    },
    Removed(&'a Arc<Crd>),
    /// These CRDs on an older Kubernetes than was asked for.
    Oldest(Vec<&'a Arc<Crd>>),
}

impl fmt::Display for Job<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let crd = self.crd();
        match self {
            Self::Bundle | Self::Whole(_) => f.write_str(crd),
            Self::Probe { version, .. } => write!(f, "the changes to {crd} at {version}"),
            Self::Injected { .. } => write!(f, "{crd} with an injected caBundle"),
            Self::Removed(_) => write!(f, "the removal of {crd}"),
            Self::Oldest(_) => f.write_str("that the CRDs install"),
        }
    }
}

impl Job<'_> {
    pub fn crd(&self) -> &str {
        match self {
            Self::Bundle | Self::Oldest(_) => bundle::WHOLE,
            Self::Whole(crd) | Self::Removed(crd) => crd.name(),
            Self::Probe { new, .. } | Self::Injected { new, .. } => new.name(),
        }
    }

    pub async fn run(&self, context: &Context<'_>, minor: Minor) -> Result<Results, CheckError> {
        let on = OnMinor { context, minor };
        match self {
            Self::Bundle => on.bundle().await,
            Self::Whole(new) => on.whole(new).await,
            Self::Probe {
                old,
                new,
                version,
                aimed,
            } => {
                on.drive(async |driver| probe(driver, [old, new], version, aimed).await)
                    .await
            }
            Self::Injected { old, new } => {
                let pem = Authority::new("injected").map_err(io::Error::other)?.pem();
                on.drive(async |driver| {
                    install_refused::after_injection(driver, [old, new], &pem).await
                })
                .await
            }
            Self::Removed(old) => {
                on.drive(async |driver| crd_removed::check(driver, old).await)
                    .await
            }
            Self::Oldest(crds) => on.drive(async |driver| on.oldest(driver, crds).await).await,
        }
    }
}

struct OnMinor<'a> {
    context: &'a Context<'a>,
    minor: Minor,
}

impl OnMinor<'_> {
    /// Lends `work` an empty cluster, and finds the changes behind its violations.
    async fn drive(
        &self,
        work: impl AsyncFnOnce(&Driver<'_>) -> Result<Results, StepError>,
    ) -> Result<Results, CheckError> {
        let runner = self.context.runner;
        let mut results = runner.drive(self.minor, Path::new("."), work).await?;
        attribute(&mut results.violations, self.context.changes);
        Ok(results)
    }

    async fn alone(&self, crd: &Arc<Crd>) -> Result<Results, CheckError> {
        self.drive(async |driver| check_alone(self.context.check, driver, crd).await)
            .await
    }

    async fn whole(&self, new: &Arc<Crd>) -> Result<Results, CheckError> {
        let Context { check, changes, .. } = self.context;
        let Some(old) = check.old_of(new.name()) else {
            return self.alone(new).await;
        };
        let mut is_installed = false;
        let upgrade = self.drive(async |driver| {
            let (results, installed) = check_upgrade(check, driver, old, new).await?;
            is_installed = installed;
            Ok(results)
        });
        let mut results = upgrade.await?;
        if !is_installed {
            let alone = self.alone(new).await?;
            results.violations.extend(alone.violations);
            results.not_checked.extend(alone.not_checked);
            results.objects = alone.objects;
        }

        let verdict = verdict_on_versions(&results, is_installed);
        let own = changes
            .iter()
            .enumerate()
            .filter(|(_, it)| it.crd == new.name());
        let to_versions = own.filter(|(_, it)| {
            matches!(
                it.kind,
                Kind::Conversion | Kind::VersionGone | Kind::WebhookRemoved
            )
        });
        results
            .verdicts
            .extend(to_versions.map(|(id, _)| (id, verdict.clone())));

        // Between versions a change may only seem to be the cause.
        let may_be_old = |it: &Violation| {
            let is_explained = it.change.is_some() && !it.versions.is_crossing();
            !is_explained && !(it.rule.definition().takes_two_releases)(it)
        };
        if results.violations.iter().any(may_be_old) {
            let of_old =
                if old.undescribed().0["spec"] == new.undescribed().0["spec"] && is_installed {
                    results.violations.clone()
                } else {
                    self.alone(old).await?.violations
                };
            mark_preexisting(&mut results.violations, &of_old);
        }
        Ok(results)
    }

    async fn bundle(&self) -> Result<Results, CheckError> {
        let Context { check, runner, .. } = self.context;
        let mut violations = bundle::check(runner, self.minor, &check.new.crds).await?;
        let is_blamed = |old: &&Arc<Crd>| {
            let mut blamed = violations.iter().flat_map(|it| &it.repro.bundle);
            blamed.any(|crd| crd.name() == old.name())
        };
        let old = check.old.iter().flat_map(|it| &it.crds).filter(is_blamed);
        let old: Vec<Arc<Crd>> = old.cloned().collect();
        if !old.is_empty() {
            mark_preexisting(
                &mut violations,
                &bundle::check(runner, self.minor, &old).await?,
            );
            lower_for_clients_given_up(&mut violations);
        }
        // The templates were skewer's choice, unless the release has some.
        if let Some(violation) = violations.iter_mut().find(|it| is_too_much_for_helm(it))
            && !check.new.has_templates()
            && bundle::installs_without_templates(runner, self.minor, &check.new.crds).await?
        {
            violation.lower("Helm takes them from a chart's `crds/`, only not as templates");
        }
        Ok(Results {
            violations,
            ..Results::default()
        })
    }

    async fn oldest(&self, driver: &Driver<'_>, crds: &[&Arc<Crd>]) -> Result<Results, StepError> {
        let mut results = Results::default();
        for crd in crds {
            let mut violations = too_new::check(driver, crd).await?;
            if let Some(old) = self.context.check.old_of(crd.name())
                && !violations.is_empty()
            {
                mark_preexisting(&mut violations, &too_new::check(driver, old).await?);
            }
            results.violations.extend(violations);
        }
        Ok(results)
    }
}

/// For a change to the versions or their conversion that no violation is put down to.
fn verdict_on_versions(results: &Results, is_installed: bool) -> Verdict {
    if !is_installed {
        Verdict::not_checked("the upgrade could not be made")
    } else if results
        .not_checked
        .iter()
        .any(|it| it.reason == NO_CONVERTER)
    {
        Verdict::not_checked(NO_CONVERTER)
    } else if results.objects.values().any(|labels| labels.is_empty()) {
        Verdict::not_checked("a version has no object to try it with")
    } else {
        Verdict::harmless("objects were read, applied and patched at every version")
    }
}

fn is_too_much_for_helm(violation: &Violation) -> bool {
    client_refused::is_by_helm(violation) && violation.crd == bundle::WHOLE
}

/// A client that could not install one of the old CRDs is one that users do not use.
fn lower_for_clients_given_up(violations: &mut [Violation]) {
    let is_refusal = |it: &Violation| it.rule == Rule::ClientRefused;
    let old = violations
        .iter()
        .filter(|it| is_refusal(it) && it.is_preexisting);
    let given_up: Vec<String> = old.map(|it| it.cause.clone()).collect();
    for violation in violations {
        if is_refusal(violation) && !violation.is_preexisting && given_up.contains(&violation.cause)
        {
            violation.lower("this client already fails on another CRD of the old release");
        }
    }
}

fn mark_preexisting(violations: &mut Vec<Violation>, of_old: &[Violation]) {
    for violation in violations.iter_mut() {
        violation.is_preexisting = of_old.iter().any(|old| old.reappears_as(violation));
    }
    // Going back to a release brings its violations back, which is no news.
    violations.retain(|it| !(it.is_rollback && it.is_preexisting));
}

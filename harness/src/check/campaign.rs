//! Takes one CRD through its history, its upgrade and the rollback, with all its trials at once.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    crd::Crd,
    finding::Evidence,
    generate::untried,
    lab::{Lab, Observer, Phase},
    plan::Check,
    rule::{Rule, Severity},
    trial::Trial,
    witness::Act,
};
use crate::{runner::Driver, steps::StepError, transcript::Outcome};

const NO_CONVERTER: &str =
    "it has a conversion webhook; give yours with --conversion-url or --conversion-command";

pub(super) struct Campaign<'a> {
    check: &'a Check,
    lab: Lab<'a>,
    new: &'a Arc<Crd>,
    trials: Vec<Trial>,
    begun: usize,
}

fn of_crd(versions: String, severity: Severity) -> Observer<'static> {
    Observer {
        object: None,
        versions,
        severity,
    }
}

/// Whether the server refuses a CRD only for dropping a stored version.
fn is_about_storage(refusal: &Outcome) -> bool {
    !refusal.causes.is_empty()
        && refusal
            .causes
            .iter()
            .all(|cause| cause.starts_with("status.storedVersions"))
}

impl<'a> Campaign<'a> {
    async fn start(
        check: &'a Check,
        driver: &'a Driver<'a>,
        new: &'a Arc<Crd>,
        has_webhook: bool,
    ) -> Result<Self, StepError> {
        let mut lab = Lab::new(driver, new, has_webhook);
        if has_webhook {
            let (name, keys) = check.converter.fixture();
            lab.perform(None, &Act::new(name, "conversionWebhook", keys, None))
                .await?;
        }
        Ok(Self {
            check,
            lab,
            new,
            trials: Vec::new(),
            begun: 0,
        })
    }

    /// One release by itself.
    pub async fn alone(
        check: &'a Check,
        driver: &'a Driver<'a>,
        crd: &'a Arc<Crd>,
    ) -> Result<Evidence, StepError> {
        let mut campaign = Self::start(check, driver, crd, crd.has_webhook()).await?;
        campaign.lab.phase = Phase::Release;
        match campaign
            .lab
            .install("Install the CRD", "new.yaml", crd)
            .await?
        {
            Ok(()) => campaign.try_new_objects().await?,
            Err(refusal) => {
                campaign.lab.sight_refusal(
                    &of_crd(String::new(), Severity::Error),
                    Rule::InstallRefused,
                    &refusal.0,
                    &refusal.1,
                );
                campaign.lab.skip("its objects", "the CRD does not install");
            }
        }
        Ok(campaign.lab.evidence)
    }

    /// Also says whether the new release came to be installed, and so was tried by itself too.
    pub async fn upgrade(
        check: &'a Check,
        driver: &'a Driver<'a>,
        old: &Arc<Crd>,
        new: &'a Arc<Crd>,
    ) -> Result<(Evidence, bool), StepError> {
        let mut campaign =
            Self::start(check, driver, new, old.has_webhook() || new.has_webhook()).await?;
        let is_installed = campaign.live_under(old).await? && campaign.install_over(old).await?;
        if is_installed {
            campaign.miss_versions(old).await?;
            for trial in &mut campaign.trials {
                trial.examine(&mut campaign.lab).await?;
            }
            campaign.try_new_objects().await?;
            campaign.roll_back(old).await?;
        }
        Ok((campaign.lab.evidence, is_installed))
    }

    fn can_convert(&self, crd: &Crd) -> bool {
        !crd.has_webhook() || self.check.converter.is_given()
    }

    /// The served versions that can be used without a conversion that nobody can do.
    fn usable<'c>(&self, crd: &'c Crd) -> Vec<&'c str> {
        crd.served()
            .filter(|version| self.can_convert(crd) || *version == crd.storage())
            .collect()
    }

    async fn begin(&mut self, version: &str, targets: &[&str]) -> Result<Vec<Trial>, StepError> {
        let rival = if self.lab.phase == Phase::Before {
            self.new.schema(version)
        } else {
            &Value::Null
        };
        let mut trials = Vec::new();
        for specimen in self
            .lab
            .specimens(version, rival, &self.check.samples)
            .await?
        {
            for target in targets {
                self.begun += 1;
                trials.extend(Trial::begin(&mut self.lab, self.begun, &specimen, target).await?);
            }
        }
        Ok(trials)
    }

    /// Stores objects at each version of the old release, and ends with that release installed.
    async fn live_under(&mut self, old: &Arc<Crd>) -> Result<bool, StepError> {
        let new = self.new;
        let can_convert = self.can_convert(old) && self.can_convert(new);
        let is_open =
            |version: &str| can_convert || (version == old.storage() && version == new.storage());
        let successor = |version: &'_ str| {
            if new.serves(version) {
                Some(version.to_owned())
            } else {
                new.main_version().map(str::to_owned)
            }
        };
        for version in old.versions().filter(|version| *version != old.storage()) {
            let (name, file) = (
                format!("An earlier release stores {version}"),
                format!("storing-{}.yaml", super::release::file_stem(version)),
            );
            if let Err(refusal) = self
                .lab
                .install(&name, &file, &Arc::new(old.storing(version)))
                .await?
            {
                self.lab.skip(
                    format!("objects stored at {version}"),
                    self.lab.words(&refusal.1),
                );
            } else if let Some(target) = successor(version).filter(|_| is_open(version)) {
                let trials = self.begin(version, &[&target]).await?.into_iter();
                self.trials.extend(trials.map(|trial| {
                    if old.serves(version) {
                        trial
                    } else {
                        trial.without_data()
                    }
                }));
            } else if !old.serves(version) {
                self.lab
                    .skip(format!("objects stored at {version}"), NO_CONVERTER);
            }
        }
        if let Err(refusal) = self
            .lab
            .install("Install the old release", "old.yaml", old)
            .await?
        {
            self.lab.skip(
                "the upgrade",
                format!(
                    "the old release does not install: {}",
                    self.lab.words(&refusal.1)
                ),
            );
            return Ok(false);
        }
        for version in old.served() {
            if !is_open(version) {
                self.lab.skip(
                    format!("objects written at {version} before the upgrade"),
                    NO_CONVERTER,
                );
                continue;
            }
            let targets = if new.has(version) {
                self.usable(new)
            } else {
                Vec::from_iter(new.main_version())
            };
            let trials = self.begin(version, &targets).await?;
            let values: Vec<_> = trials.iter().map(Trial::written).collect();
            let fields = untried(old.schema(version), new.schema(version), &values, "");
            if new.serves(version) && !values.is_empty() && !fields.is_empty() {
                let what = format!("the changes to {} at {version}", fields.join(", "));
                self.lab.skip(
                    what,
                    "no generated object has these fields; give one with --samples",
                );
            }
            self.trials.extend(trials);
        }
        Ok(true)
    }

    /// Installs the new release, after a storage migration if it needs one.
    async fn install_over(&mut self, old: &Crd) -> Result<bool, StepError> {
        let new = self.new;
        self.lab.phase = Phase::Release;
        let mut result = self
            .lab
            .install("Upgrade to the new release", "new.yaml", new)
            .await?;
        if let Some(refusal) = result
            .as_ref()
            .err()
            .filter(|refusal| is_about_storage(&refusal.1))
        {
            let severity = if self.check.assumes_migrated {
                Severity::Note
            } else {
                Severity::Error
            };
            for version in old.versions().filter(|version| !new.has(version)) {
                self.lab.sight_refusal(
                    &of_crd(version.to_owned(), severity),
                    Rule::StoredVersion,
                    &refusal.0,
                    &refusal.1,
                );
            }
            result = self
                .lab
                .install(
                    "Prepare the migration",
                    "migrating.yaml",
                    &Arc::new(new.keeping_versions_of(old)),
                )
                .await?;
            if result.is_ok() {
                self.migrate().await?;
                result = self
                    .lab
                    .install("Upgrade to the new release", "new.yaml", new)
                    .await?;
            }
        }
        let Err(refusal) = result else {
            return Ok(true);
        };
        self.lab.sight_refusal(
            &of_crd(String::new(), Severity::Error),
            Rule::InstallRefused,
            &refusal.0,
            &refusal.1,
        );
        self.lab.skip(
            "stored objects and the rollback",
            "the new release does not install over the old one",
        );
        Ok(false)
    }

    async fn migrate(&mut self) -> Result<(), StepError> {
        for mut trial in std::mem::take(&mut self.trials) {
            let is_going = !self.new.has(trial.version());
            if trial.migrate(&mut self.lab, is_going).await? {
                self.trials.push(trial);
            }
        }
        let keys = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "name": self.new.name(),
            "subresource": "status", "manager": "migrator", "merge": {"status": {"storedVersions": [self.new.storage()]}},
        });
        self.lab
            .perform(
                None,
                &Act::new(
                    "Nothing is stored at the other versions now",
                    "patch",
                    keys,
                    None,
                ),
            )
            .await
            .map(drop)
    }

    async fn miss_versions(&mut self, old: &Crd) -> Result<(), StepError> {
        for version in old.served().filter(|version| !self.new.serves(version)) {
            let is_in_use = self
                .check
                .samples
                .iter()
                .any(|sample| sample.is_of(old, version));
            let mut create = self.lab.creation(version, &Value::Null);
            create.step["name"] = format!("Apply any manifest at {version}").into();
            let by = of_crd(
                version.to_owned(),
                if is_in_use {
                    Severity::Error
                } else {
                    Severity::Note
                },
            );
            let outcome = self.lab.ask(&create).await?;
            if !outcome.succeeded() {
                self.lab
                    .sight_refusal(&by, Rule::VersionUnserved, &create, &outcome);
            }
        }
        Ok(())
    }

    async fn try_new_objects(&mut self) -> Result<(), StepError> {
        let usable = self.usable(self.new);
        if self.new.served().next().is_none() {
            self.lab.skip("its objects", "it serves no version");
        }
        for version in self.new.served() {
            if !usable.contains(&version) {
                self.lab
                    .evidence
                    .objects
                    .entry(version.to_owned())
                    .or_default();
                self.lab.skip(
                    format!("{version} and all that crosses versions"),
                    NO_CONVERTER,
                );
                continue;
            }
            for mut trial in self.begin(version, &usable).await? {
                trial.examine(&mut self.lab).await?;
                self.trials.push(trial);
            }
        }
        Ok(())
    }

    async fn roll_back(&mut self, old: &Arc<Crd>) -> Result<(), StepError> {
        self.lab.phase = Phase::Rollback;
        if let Err(refusal) = self
            .lab
            .install("Roll back to the old release", "old.yaml", old)
            .await?
        {
            // Every release that stores a new version blocks the way back.
            let (rule, severity) = if is_about_storage(&refusal.1) {
                (Rule::StoredVersion, Severity::Note)
            } else {
                (Rule::InstallRefused, Severity::Error)
            };
            self.lab.sight_refusal(
                &of_crd(self.new.storage().to_owned(), severity),
                rule,
                &refusal.0,
                &refusal.1,
            );
            self.lab.skip(
                "objects after the rollback",
                "the old release does not install over the new one",
            );
            return Ok(());
        }
        if !self.can_convert(old) && old.storage() != self.new.storage() {
            self.lab.skip("objects after the rollback", NO_CONVERTER);
            return Ok(());
        }
        let usable = self.usable(old);
        for trial in self
            .trials
            .iter_mut()
            .filter(|it| it.target == it.version() && usable.contains(&it.version()))
        {
            trial.examine(&mut self.lab).await?;
        }
        Ok(())
    }
}

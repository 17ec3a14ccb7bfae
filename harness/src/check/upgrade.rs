//! Takes one CRD through its history, its upgrade and the rollback, with all its objects at once.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    bundle::file_stem,
    crd::Crd,
    crd_run::{CrdRun, Phase},
    finding::Results,
    manifest::ManifestSource,
    object::StoredObject,
    plan::Check,
    repro::ReproStep,
    rules::{install_refused, stored_version, version_unserved},
};
use crate::{
    explore::Driver,
    scenario::verbs::{On, Patch},
    steps::StepError,
};

pub(super) const NO_CONVERTER: &str =
    "it has a conversion webhook; give yours with --conversion-url or --conversion-command";

/// One release by itself.
pub(super) async fn check_alone(
    check: &Check,
    driver: &Driver<'_>,
    crd: &Arc<Crd>,
) -> Result<Results, StepError> {
    let mut upgrade = Upgrade::start(check, driver, crd, crd.has_webhook()).await?;
    let run = &mut upgrade.run;
    run.phase = Phase::Release;
    let install = run.install("Install the CRD", "new.yaml", crd).await?;
    if install.succeeded() {
        upgrade.try_new_objects().await?;
    } else {
        install_refused::report(run, &install, None);
        run.not_checked("its objects", "the CRD does not install");
    }
    Ok(upgrade.run.results)
}

/// Also says whether the new release came to be installed, and so was tried by itself too.
pub(super) async fn check_upgrade(
    check: &Check,
    driver: &Driver<'_>,
    old: &Arc<Crd>,
    new: &Arc<Crd>,
) -> Result<(Results, bool), StepError> {
    let has_webhook = old.has_webhook() || new.has_webhook();
    let mut upgrade = Upgrade::start(check, driver, new, has_webhook).await?;
    upgrade.store_under_earlier_releases(old).await?;
    let is_installed = upgrade.store_under(old).await? && upgrade.install_over(old).await?;
    if is_installed {
        version_unserved::check(&mut upgrade.run, old, &check.samples).await?;
        for object in &mut upgrade.objects {
            object.examine(&mut upgrade.run).await?;
        }
        upgrade.try_new_objects().await?;
        upgrade.roll_back(old).await?;
    }
    Ok((upgrade.run.results, is_installed))
}

struct Upgrade<'a> {
    check: &'a Check,
    run: CrdRun<'a>,
    new: &'a Arc<Crd>,
    objects: Vec<StoredObject>,
    /// How many objects have been given a name.
    named: usize,
}

impl<'a> Upgrade<'a> {
    async fn start(
        check: &'a Check,
        driver: &'a Driver<'a>,
        new: &'a Arc<Crd>,
        has_webhook: bool,
    ) -> Result<Self, StepError> {
        let mut run = CrdRun::new(driver, new, has_webhook);
        if has_webhook {
            run.perform(None, check.converter.step()).await?;
        }
        Ok(Self {
            check,
            run,
            new,
            objects: Vec::new(),
            named: 0,
        })
    }

    fn can_convert(&self, crd: &Crd) -> bool {
        !crd.has_webhook() || self.check.converter.is_given()
    }

    /// The served versions that need no conversion, or one that somebody can do.
    fn usable<'c>(&self, crd: &'c Crd) -> Vec<&'c str> {
        let is_usable = |version: &&str| self.can_convert(crd) || *version == crd.storage();
        crd.served().filter(is_usable).collect()
    }

    /// Whether objects written at `version` under `old` can be followed through the upgrade.
    fn can_follow(&self, old: &Crd, version: &str) -> bool {
        let needs_no_conversion = version == old.storage() && version == self.new.storage();
        needs_no_conversion || (self.can_convert(old) && self.can_convert(self.new))
    }

    fn are_alike(&self, crd: &Crd, versions: [&str; 2]) -> bool {
        !self.run.has_webhook && crd.has_alike(versions)
    }

    /// An object for each manifest at `version` and each version that it is to be examined at.
    async fn store(
        &mut self,
        version: &str,
        targets: &[&str],
    ) -> Result<Vec<StoredObject>, StepError> {
        let manifests = self.run.manifests(version, &self.check.samples).await?;
        let has_filled = manifests
            .iter()
            .any(|it| it.source == ManifestSource::Filled);
        let mut objects = Vec::new();
        for manifest in manifests {
            // A minimal object crosses to meet another version's defaults and required fields.
            let is_spare = manifest.source == ManifestSource::Minimal
                && has_filled
                && targets.contains(&version);
            for &target in targets {
                if is_spare && target != version && self.are_alike(self.new, [version, target]) {
                    continue;
                }
                let run = &mut self.run;
                self.named += 1;
                objects.extend(StoredObject::store(run, self.named, &manifest, target).await?);
            }
        }
        Ok(objects)
    }

    /// Any version that the old release lists may once have been the one that was stored. That makes
    /// no difference where both releases treat it like the one that is.
    async fn store_under_earlier_releases(&mut self, old: &Crd) -> Result<(), StepError> {
        let new = self.new;
        for version in old.versions().filter(|version| *version != old.storage()) {
            let is_as_if_stored =
                |crd: &Crd| crd.serves(version) && self.are_alike(crd, [version, old.storage()]);
            if is_as_if_stored(old) && is_as_if_stored(new) {
                continue;
            }
            let name = format!("An earlier release stores {version}");
            let file = format!("storing-{}.yaml", file_stem(version));
            let earlier = Arc::new(old.storing(version));
            let install = self.run.install(&name, &file, &earlier).await?;
            let what = format!("objects stored at {version}");
            let successor = if new.serves(version) {
                Some(version)
            } else {
                new.main_version()
            };
            if !install.succeeded() {
                self.run
                    .not_checked(what, self.run.brief_refusal(&install.outcome));
            } else if let Some(target) = successor
                && self.can_follow(old, version)
            {
                for mut object in self.store(version, &[target]).await? {
                    // The old release has already put the fields of such an object out of reach.
                    if !old.serves(version) {
                        object.written = Value::Null;
                    }
                    self.objects.push(object);
                }
            } else if !old.serves(version) {
                self.run.not_checked(what, NO_CONVERTER);
            }
        }
        Ok(())
    }

    /// Installs the old release, and stores objects at each of its versions. Says whether it could.
    async fn store_under(&mut self, old: &Arc<Crd>) -> Result<bool, StepError> {
        let install = self.run.install_old(old).await?;
        if !install.succeeded() {
            let refusal = self.run.brief_refusal(&install.outcome);
            let reason = format!("the old release does not install: {refusal}");
            self.run.not_checked("the upgrade", reason);
            return Ok(false);
        }
        for object in self
            .objects
            .iter_mut()
            .filter(|it| old.serves(it.version()))
        {
            object.look_again(&self.run).await?;
        }
        for version in old.served() {
            if !self.can_follow(old, version) {
                let what = format!("objects written at {version} before the upgrade");
                self.run.not_checked(what, NO_CONVERTER);
                continue;
            }
            let targets = if self.new.has(version) {
                self.usable(self.new)
            } else {
                Vec::from_iter(self.new.main_version())
            };
            let objects = self.store(version, &targets).await?;

            self.objects.extend(objects);
        }
        Ok(true)
    }

    /// Installs the new release, after a storage migration if it needs one. Says whether it could.
    async fn install_over(&mut self, old: &Crd) -> Result<bool, StepError> {
        self.run.phase = Phase::Release;
        let mut install = self.run.install_new(self.new).await?;
        if stored_version::is_cause_of(&install) {
            let dropped = old.versions().filter(|version| !self.new.has(version));
            stored_version::on_upgrade(
                &mut self.run,
                &install,
                dropped,
                self.check.assumes_migrated,
            );
            let both = Arc::new(self.new.keeping_versions_of(old));
            install = self
                .run
                .install("Prepare the migration", "migrating.yaml", &both)
                .await?;
            if install.succeeded() {
                self.migrate(old).await?;
                install = self.run.install_new(self.new).await?;
            }
        }
        if !install.succeeded() {
            install_refused::report(&mut self.run, &install, None);
            let reason = "the new release does not install over the old one";
            self.run
                .not_checked("stored objects and the rollback", reason);
        }
        Ok(install.succeeded())
    }

    async fn migrate(&mut self, old: &Crd) -> Result<(), StepError> {
        for mut object in std::mem::take(&mut self.objects) {
            let is_going = !self.new.has(object.version());
            if object.migrate(&mut self.run, old, is_going).await? {
                self.objects.push(object);
            }
        }
        let options = Patch {
            merge: Some(json!({"status": {"storedVersions": [self.new.storage()]}})),
            manager: Some("migrator".to_owned()),
            subresource: Some("status".to_owned()),
            ..Patch::default()
        };
        let patch: On<Patch> = self.new.named(options);
        let step = ReproStep::new("Nothing is stored at the other versions now", patch);
        self.run.perform(None, step).await?;
        Ok(())
    }

    async fn try_new_objects(&mut self) -> Result<(), StepError> {
        let usable = self.usable(self.new);
        if self.new.served().next().is_none() {
            self.run.not_checked("its objects", "it serves no version");
        }
        for version in self.new.served() {
            if !usable.contains(&version) {
                let accepted = &mut self.run.results.objects;
                accepted.entry(version.to_owned()).or_default();
                let what = format!("{version} and all that crosses versions");
                self.run.not_checked(what, NO_CONVERTER);
                continue;
            }
            for mut object in self.store(version, &usable).await? {
                object.examine(&mut self.run).await?;
                self.objects.push(object);
            }
        }
        Ok(())
    }

    async fn roll_back(&mut self, old: &Arc<Crd>) -> Result<(), StepError> {
        const WHAT: &str = "objects after the rollback";
        let storage = self.new.storage();
        let run = &mut self.run;
        run.phase = Phase::Rollback;
        let install = run
            .install("Roll back to the old release", "old.yaml", old)
            .await?;
        if !install.succeeded() {
            if stored_version::is_cause_of(&install) {
                stored_version::on_rollback(run, &install, storage);
            } else {
                install_refused::report(run, &install, Some(storage));
            }
            run.not_checked(WHAT, "the old release does not install over the new one");
            return Ok(());
        }
        if !self.can_convert(old) && old.storage() != storage {
            self.run.not_checked(WHAT, NO_CONVERTER);
            return Ok(());
        }
        let usable = self.usable(old);
        for object in &mut self.objects {
            if object.target == object.version() && usable.contains(&object.version()) {
                object.examine(&mut self.run).await?;
            }
        }
        Ok(())
    }
}

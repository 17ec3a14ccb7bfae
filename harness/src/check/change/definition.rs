//! The changes around the schemas: CRDs, names, versions, subresources and columns.

use std::sync::Arc;

use serde_json::Value;

use super::{Change, Changes, Kind, Verdict, described, differing_keys, shown};
use crate::{
    check::crd::Crd,
    model::{FieldPath, Json, Segment},
};

/// The keys of a version that say whether and how it is offered, and not what its objects are.
const STANDING: [&str; 5] = [
    "name",
    "served",
    "storage",
    "deprecated",
    "deprecationWarning",
];

/// Every change from one release to the next.
pub(in crate::check) fn between(old: &[Arc<Crd>], new: &[Arc<Crd>]) -> Vec<Change> {
    let mut names: Vec<&str> = old.iter().chain(new).map(|crd| crd.name()).collect();
    names.sort_unstable();
    names.dedup();
    let mut all = Vec::new();
    for name in names {
        let mut changes = Changes {
            crd: name,
            versions: Vec::new(),
            found: Vec::new(),
        };
        let at = FieldPath::default().field("metadata").field("name");
        match [old, new].map(|release| release.iter().find(|crd| crd.name() == name)) {
            [Some(old), Some(new)] => changes.of_crd(old, new),
            [Some(_), None] => {
                let text = "the CRD is removed".to_owned();
                changes.add(&at, Kind::CrdRemoved, text, Verdict::untried());
            }
            [None, _] => {
                let verdict = Verdict::harmless("nobody has its objects yet");
                changes.add(&at, Kind::Other, "the CRD is added".to_owned(), verdict);
            }
        }
        all.extend(changes.found);
    }
    all
}

/// The item of the list at `at` whose `key` has this value.
pub(super) fn item_with(at: &FieldPath, key: &str, value: &Value) -> FieldPath {
    at.join(Segment::Keys(vec![(key.to_owned(), value.clone())]))
}

fn has_same_objects(one: &Value, other: &Value) -> bool {
    let keys = differing_keys(one, other);
    keys.iter().all(|key| STANDING.contains(key))
}

impl Changes<'_> {
    fn of_crd(&mut self, old: &Crd, new: &Crd) {
        let root = FieldPath::default();
        for key in differing_keys(&old.0, &new.0) {
            if !["metadata", "spec"].contains(&key) {
                self.add_unknown(&root, key, &old.0[key], &new.0[key]);
            }
        }
        for key in differing_keys(&old.0["metadata"], &new.0["metadata"]) {
            let at = root.field("metadata").field(key);
            let verdict = Verdict::harmless("they do not bear on its objects");
            self.add(&at, Kind::Other, format!("the CRD's {key} change"), verdict);
        }
        let at = root.field("spec");
        let (was, is) = (&old.0["spec"], &new.0["spec"]);
        for key in differing_keys(was, is) {
            match key {
                "versions" => {}
                "names" => self.of_names(&at.field(key), &was[key], &is[key]),
                "conversion" => self.of_conversion(&at.field(key), old, new),
                "preserveUnknownFields" if was[key] != true && is[key] != true => {
                    let text = described(key, &was[key], &is[key]);
                    let verdict = Verdict::harmless("false is the default");
                    self.add(&at.field(key), Kind::Other, text, verdict);
                }
                _ => {
                    self.add_unknown(&at, key, &was[key], &is[key]);
                }
            }
        }
        self.of_versions(&at.field("versions"), old, new);
    }

    fn of_names(&mut self, at: &FieldPath, old: &Value, new: &Value) {
        for key in differing_keys(old, new) {
            let [was, is] = [old, new].map(|names| names_under(names, key));
            if !["shortNames", "categories", "singular", "listKind"].contains(&key) {
                self.add_unknown(at, key, &old[key], &new[key]);
                continue;
            }
            let lost: Vec<&String> = was.iter().filter(|name| !is.contains(name)).collect();
            let at = at.field(key);
            for name in &lost {
                let text = format!("the name `{name}` is gone from {key}");
                self.add(
                    &at,
                    Kind::NameLost((*name).clone()),
                    text,
                    Verdict::untried(),
                );
            }
            if lost.is_empty() {
                let verdict = Verdict::harmless("every old name stays");
                self.add(
                    &at,
                    Kind::Other,
                    described(key, &old[key], &new[key]),
                    verdict,
                );
            }
        }
    }

    fn of_conversion(&mut self, at: &FieldPath, old: &Crd, new: &Crd) {
        let (kind, text, verdict) = match (old.has_webhook(), new.has_webhook()) {
            (true, false) => (Kind::WebhookRemoved, "is removed", Verdict::untried()),
            (false, true) => (Kind::Conversion, "is added", Verdict::untried()),
            (true, true) => {
                let verdict = Verdict::not_checked("the CRD's own webhook is never dialled");
                (Kind::Other, "is configured otherwise", verdict)
            }
            (false, false) => {
                let verdict = Verdict::harmless("`None` is the default strategy");
                (Kind::Other, "stays off", verdict)
            }
        };
        self.add(at, kind, format!("the conversion webhook {text}"), verdict);
    }

    fn of_versions(&mut self, at: &FieldPath, old: &Crd, new: &Crd) {
        let place_of = |version: &str| item_with(at, "name", &version.into());
        let kept: Vec<&str> = old.versions().filter(|it| new.has(it)).collect();
        if !new.versions().filter(|it| old.has(it)).eq(kept) {
            let verdict = Verdict::harmless("the server orders them by name");
            self.add(
                at,
                Kind::Other,
                "the versions are reordered".to_owned(),
                verdict,
            );
        }
        let added = new.versions().filter(|version| !old.has(version));
        for version in old.versions().chain(added) {
            self.versions = vec![version.to_owned()];
            self.of_standing(&place_of(version), old.entry(version), new.entry(version));
        }

        let mut left: Vec<&str> = old.served().filter(|it| new.serves(it)).collect();
        left.sort_by_key(|version| *version != new.storage());
        while let Some(&version) = left.first() {
            let is_alike = |other: &&str| {
                [old, new]
                    .iter()
                    .all(|crd| has_same_objects(crd.entry(version), crd.entry(other)))
            };
            let (alike, rest): (Vec<&str>, Vec<&str>) = left.iter().copied().partition(is_alike);
            self.versions = alike.into_iter().map(str::to_owned).collect();
            self.of_served(&place_of(version), old.entry(version), new.entry(version));
            left = rest;
        }
    }

    fn of_standing(&mut self, at: &FieldPath, old: &Value, new: &Value) {
        let name = self.versions.concat();
        let mut add = |key: &str, kind, text: &str, verdict| {
            self.add(&at.field(key), kind, format!("{name} {text}"), verdict);
        };
        if new.is_null() {
            return add("name", Kind::VersionGone, "is removed", Verdict::untried());
        }
        if old.is_null() {
            add("name", Kind::Conversion, "is added", Verdict::untried());
        } else if old["served"] == true && new["served"] != true {
            add(
                "served",
                Kind::VersionGone,
                "is no longer served",
                Verdict::untried(),
            );
        } else if old["served"] != true && new["served"] == true {
            add(
                "served",
                Kind::Conversion,
                "is now served",
                Verdict::untried(),
            );
        }
        if old["storage"] != true && new["storage"] == true {
            add(
                "storage",
                Kind::Conversion,
                "becomes the storage version",
                Verdict::untried(),
            );
        }
        if old.is_null() {
            return;
        }
        if ["deprecated", "deprecationWarning"]
            .iter()
            .any(|key| old[key] != new[key])
        {
            let verdict = Verdict::harmless("it only changes a warning");
            add(
                "deprecated",
                Kind::Other,
                "changes its deprecation",
                verdict,
            );
        }
        if (old["served"] != true || new["served"] != true) && !has_same_objects(old, new) {
            let verdict = Verdict::not_checked("one of the releases does not serve it");
            add("schema", Kind::Other, "is defined otherwise", verdict);
        }
    }

    /// The changes to a version that both releases serve.
    fn of_served(&mut self, at: &FieldPath, old: &Value, new: &Value) {
        for key in differing_keys(old, new) {
            let (was, is) = (&old[key], &new[key]);
            match key {
                _ if STANDING.contains(&key) => {}
                "schema" => {
                    let root = "openAPIV3Schema";
                    self.of_schema(&at.field(key).field(root), &was[root], &is[root]);
                }
                "subresources" => self.of_subresources(&at.field(key), was, is),
                "additionalPrinterColumns" => self.of_columns(&at.field(key), was, is),
                "selectableFields" => self.of_selectable(&at.field(key), was, is),
                _ => {
                    self.add_unknown(at, key, was, is);
                }
            }
        }
    }

    fn of_subresources(&mut self, at: &FieldPath, old: &Value, new: &Value) {
        for key in differing_keys(old, new) {
            let (kind, what) = match (key, old[key].is_null(), new[key].is_null()) {
                ("status", true, _) => (Kind::StatusAdded, "is added".to_owned()),
                ("status", _, true) => (Kind::StatusRemoved, "is removed".to_owned()),
                ("scale", true, _) => (Kind::Scale, "is added".to_owned()),
                ("scale", _, true) => (Kind::Scale, "is removed".to_owned()),
                ("scale", ..) => {
                    let keys = differing_keys(&old[key], &new[key]).into_iter();
                    let paths = keys.map(|it| described(it, &old[key][it], &new[key][it]));
                    (
                        Kind::Scale,
                        format!("changes: {}", Vec::from_iter(paths).join(", ")),
                    )
                }
                _ => {
                    self.add_unknown(at, key, &old[key], &new[key]);
                    continue;
                }
            };
            let text = format!("the {key} subresource {what}");
            self.add(&at.field(key), kind, text, Verdict::untried());
        }
    }

    fn of_columns(&mut self, at: &FieldPath, old: &Value, new: &Value) {
        let count = self.found.len();
        let added = new
            .items()
            .iter()
            .filter(|it| named(old, &it["name"]).is_null());
        for name in old.items().iter().chain(added).map(|it| &it["name"]) {
            let (was, is) = (named(old, name), named(new, name));
            let keys = differing_keys(was, is);
            let telling = ["jsonPath", "type"]
                .into_iter()
                .find(|it| keys.contains(it));
            let column = Kind::Column(name.text().to_owned());
            let (kind, what, verdict) = match telling {
                _ if keys.is_empty() => continue,
                _ if is.is_null() => (column, "is removed".to_owned(), Verdict::untried()),
                _ if was.is_null() => (column, "is added".to_owned(), Verdict::untried()),
                Some(key) => {
                    let what = format!("changes: {}", described(key, &was[key], &is[key]));
                    (column, what, Verdict::untried())
                }
                None => {
                    let what = format!("changes its {}", keys.join(" and "));
                    (
                        Kind::Other,
                        what,
                        Verdict::harmless("it shows the same field"),
                    )
                }
            };
            let text = format!("the column {} {what}", shown(name));
            self.add(
                &item_with(at, "name", name).field("jsonPath"),
                kind,
                text,
                verdict,
            );
        }
        if self.found.len() == count {
            let verdict = Verdict::harmless("each shows what it did");
            self.add(
                at,
                Kind::Other,
                "the columns are reordered".to_owned(),
                verdict,
            );
        }
    }

    fn of_selectable(&mut self, at: &FieldPath, old: &Value, new: &Value) {
        let only_in = |one: &Value, other: &Value| {
            let fields = one.items().iter().filter(|it| !other.items().contains(it));
            Vec::from_iter(fields.map(|it| it["jsonPath"].clone()))
        };
        for path in only_in(old, new) {
            let text = format!("{} is no longer selectable", shown(&path));
            self.add(
                at,
                Kind::Selectable(path.text().to_owned()),
                text,
                Verdict::untried(),
            );
        }
        for path in only_in(new, old) {
            let text = format!("{} becomes selectable", shown(&path));
            let verdict = Verdict::harmless("every old selector still works");
            self.add(
                &item_with(at, "jsonPath", &path),
                Kind::Other,
                text,
                verdict,
            );
        }
    }
}

fn named<'a>(list: &'a Value, name: &Value) -> &'a Value {
    let item = list.items().iter().find(|item| item["name"] == *name);
    item.unwrap_or(&Value::Null)
}

/// With the server's defaults.
fn names_under(names: &Value, key: &str) -> Vec<String> {
    match (key, &names[key]) {
        ("singular", Value::Null) => vec![names["kind"].text().to_lowercase()],
        ("listKind", Value::Null) => vec![format!("{}List", names["kind"].text())],
        (_, Value::String(name)) => vec![name.clone()],
        (_, list) => list.items().iter().map(|it| it.text().to_owned()).collect(),
    }
}

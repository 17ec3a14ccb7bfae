//! `apply`, `create`, `replace`, `patch` and `delete`.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Command, Export, Form, InRace, Keys, ObjectOptions, On, Traits, USUAL_LIMIT, Verb, checks,
    exactly_one_of,
};
use crate::scenario::{source::Problem, yaml::Node};

/// The field manager of a step that names none.
pub(crate) const DEFAULT_MANAGER: &str = "skewer";

impl Command<'_> {
    fn writing_as(self, manager: Option<&str>, is_dry_run: bool) -> Self {
        self.flag("field-manager", manager.unwrap_or(DEFAULT_MANAGER))
            .optional_flag("dry-run", is_dry_run.then_some("server"))
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Apply {
    /// The field manager. The default is `skewer`.
    pub manager: Option<String>,
    /// Take over conflicting fields.
    pub force: bool,
    /// Ask the server what would happen.
    pub dry_run: bool,
    /// Such as `status` or `scale`.
    pub subresource: Option<String>,
}

impl ObjectOptions for Apply {
    const SENDS_OBJECTS: bool = true;
}

impl Verb for On<Apply> {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::WRITE;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Sequential,
            reads_past_proxy: false,
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        let Apply {
            manager,
            force,
            dry_run,
            subresource,
        } = &self.options;
        self.target_keys()
            .text("manager", manager)
            .flag("force", *force)
            .flag("dryRun", *dry_run)
            .text("subresource", subresource)
    }

    fn export(&self) -> Export<'_> {
        let Apply {
            manager,
            force,
            dry_run,
            subresource,
        } = &self.options;
        Command::sending("apply", &self.objects)
            .flag("server-side", true)
            .optional_flag("force-conflicts", force.then_some(true))
            .writing_as(manager.as_deref(), *dry_run)
            .optional_flag("subresource", subresource.as_ref())
            .into()
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Create {
    /// The field manager. The default is `skewer`.
    pub manager: Option<String>,
    /// Ask the server what would happen.
    pub dry_run: bool,
}

impl ObjectOptions for Create {
    const SENDS_OBJECTS: bool = true;
}

impl Verb for On<Create> {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::WRITE;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Sequential,
            reads_past_proxy: false,
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        self.target_keys()
            .text("manager", &self.options.manager)
            .flag("dryRun", self.options.dry_run)
    }

    fn export(&self) -> Export<'_> {
        Command::sending("create", &self.objects)
            .flag("validate", "warn")
            .writing_as(self.options.manager.as_deref(), self.options.dry_run)
            .into()
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Replace {
    /// The field manager. The default is `skewer`.
    pub manager: Option<String>,
    /// Ask the server what would happen.
    pub dry_run: bool,
    /// Such as `status` or `scale`.
    pub subresource: Option<String>,
}

impl ObjectOptions for Replace {
    const SENDS_OBJECTS: bool = true;
}

impl Verb for On<Replace> {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::WRITE;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Sequential,
            // It looks up the resourceVersion that a manifest leaves out.
            reads_past_proxy: true,
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        self.target_keys()
            .text("manager", &self.options.manager)
            .flag("dryRun", self.options.dry_run)
            .text("subresource", &self.options.subresource)
    }

    fn export(&self) -> Export<'_> {
        Command::sending("replace", &self.objects)
            .flag("validate", "warn")
            .writing_as(self.options.manager.as_deref(), self.options.dry_run)
            .optional_flag("subresource", self.options.subresource.as_ref())
            .into()
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Patch {
    /// A JSON merge patch.
    pub merge: Option<Value>,
    /// A JSON patch: a list of operations.
    pub json: Option<Vec<Value>>,
    /// A strategic merge patch.
    pub strategic: Option<Value>,
    /// The field manager. The default is `skewer`.
    pub manager: Option<String>,
    /// Ask the server what would happen.
    pub dry_run: bool,
    /// Such as `status` or `scale`.
    pub subresource: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum PatchType {
    Json,
    Strategic,
    Merge,
}

impl Patch {
    pub fn body(&self) -> (PatchType, Value) {
        match (&self.json, &self.strategic) {
            (Some(operations), _) => (PatchType::Json, json!(operations)),
            (_, Some(body)) => (PatchType::Strategic, body.clone()),
            _ => (PatchType::Merge, json!(self.merge)),
        }
    }
}

impl ObjectOptions for Patch {
    const SENDS_OBJECTS: bool = false;

    fn check(&self, node: &Node) -> Result<(), Problem> {
        exactly_one_of(node, &["merge", "json", "strategic"])
    }
}

impl Verb for On<Patch> {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::WRITE;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Sequential,
            reads_past_proxy: false,
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        let patch = &self.options;
        self.target_keys()
            .text("subresource", &patch.subresource)
            .text("manager", &patch.manager)
            .optional("merge", patch.merge.clone())
            .optional("json", patch.json.clone())
            .optional("strategic", patch.strategic.clone())
            .flag("dryRun", patch.dry_run)
    }

    fn export(&self) -> Export<'_> {
        let patch = &self.options;
        let (patch_type, body) = patch.body();
        let patch_type = match patch_type {
            PatchType::Json => "json",
            PatchType::Strategic => "strategic",
            PatchType::Merge => "merge",
        };
        Export::for_each("patch", &self.objects, |command| {
            command
                .flag("type", patch_type)
                .flag("patch", &body)
                .writing_as(patch.manager.as_deref(), patch.dry_run)
                .optional_flag("subresource", patch.subresource.as_ref())
        })
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Delete {
    /// Who deletes, for the transcript. The server records no manager for a deletion.
    pub manager: Option<String>,
    /// Ask the server what would happen.
    pub dry_run: bool,
    /// What becomes of dependants.
    pub propagation: Option<Propagation>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub(crate) enum Propagation {
    Background,
    Foreground,
    Orphan,
}

impl fmt::Display for Propagation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Background => "Background",
            Self::Foreground => "Foreground",
            Self::Orphan => "Orphan",
        })
    }
}

impl ObjectOptions for Delete {
    const SENDS_OBJECTS: bool = false;
}

impl Verb for On<Delete> {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::WRITE;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Sequential,
            reads_past_proxy: false,
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        self.target_keys()
            .text("manager", &self.options.manager)
            .flag("dryRun", self.options.dry_run)
            .text("propagation", &self.options.propagation)
    }

    fn export(&self) -> Export<'_> {
        let policy = self.options.propagation;
        let cascade = policy.map(|policy| policy.to_string().to_lowercase());
        Export::for_each("delete", &self.objects, |command| {
            command
                .flag("wait", false)
                .optional_flag("cascade", cascade.as_ref())
                .optional_flag("dry-run", self.options.dry_run.then_some("server"))
        })
    }
}

//! `wait`.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Arguments, Command, Export, Form, InRace, Keys, ObjectOptions, On, Traits, USUAL_LIMIT, Verb,
    at_most_one_of, checks,
};
use crate::{
    model::FieldPath,
    scenario::{context::Context, decode::TimeSpan, source::Problem, step::Step, yaml::Node},
};

/// The keys that take no others beside them.
const LONE_KEYS: [&str; 3] = ["nextSecond", "for", "program"];
const SELECTOR_KEYS: [&str; 2] = ["labelSelector", "fieldSelector"];

#[derive(Clone, Debug)]
pub(crate) enum Wait {
    NextSecond,
    Pause(TimeSpan),
    /// For the started program of this name to exit.
    Exit(String),
    Until(Box<On<Until>>),
    Selected(Box<Selected>),
}

/// With none of these keys, the wait is for the objects to exist.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Until {
    /// A condition in the status: `Ready`, or `Available=False`.
    pub condition: Option<String>,
    /// A path that must exist.
    pub field: Option<FieldPath>,
    /// The value that `field` must have.
    pub equals: Option<Value>,
    /// Wait for the objects, or with `field` for that field, to be gone.
    pub absent: bool,
    /// In place of `name`: wait for all the objects with these labels, such as `app=shop`.
    pub label_selector: Option<String>,
    /// In place of `name`: wait for all the objects with these fields.
    pub field_selector: Option<String>,
    /// With a selector, how many objects there must be. The default is at least one.
    pub count: Option<usize>,
    /// Alone: wait for the clock's next whole second.
    pub next_second: bool,
    /// Alone: pause this long.
    #[serde(rename = "for")]
    pub pause: Option<TimeSpan>,
    /// Alone: wait for this started program to exit.
    pub program: Option<String>,
}

/// A wait for the objects that the selectors in `until` pick.
#[derive(Clone, Debug)]
pub(crate) struct Selected {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub until: Until,
}

impl Until {
    /// The type of the condition to wait for, and the status that it must have.
    pub fn condition(&self) -> Option<(&str, &str)> {
        let written = self.condition.as_deref()?;
        Some(written.split_once('=').unwrap_or((written, "True")))
    }

    pub fn wants_objects_gone(&self) -> bool {
        self.absent && self.field.is_none()
    }

    /// The value of `kubectl wait --for`, if kubectl can say it.
    fn for_kubectl(&self) -> Option<String> {
        if let Some(condition) = &self.condition {
            return Some(format!("condition={condition}"));
        }
        let Some(field) = &self.field else {
            return Some(if self.absent { "delete" } else { "create" }.to_owned());
        };
        let is_beyond_kubectl = |value: &Value| value.is_null() || value.get("matches").is_some();
        // JSONPath has other ways to name a list's items.
        if self.absent
            || self.equals.as_ref().is_some_and(is_beyond_kubectl)
            || field.to_string().contains('[')
        {
            return None;
        }
        Some(match &self.equals {
            Some(Value::String(text)) => format!("jsonpath={{{field}}}={text}"),
            Some(value) => format!("jsonpath={{{field}}}={value}"),
            None => format!("jsonpath={{{field}}}"),
        })
    }

    fn add_to(&self, keys: Keys) -> Keys {
        keys.text("labelSelector", &self.label_selector)
            .text("fieldSelector", &self.field_selector)
            .optional("count", self.count)
            .text("condition", &self.condition)
            .text("field", &self.field)
            .optional("equals", self.equals.clone())
            .flag("absent", self.absent)
    }
}

impl ObjectOptions for Until {
    const SENDS_OBJECTS: bool = false;

    fn check(&self, node: &Node) -> Result<(), Problem> {
        at_most_one_of(node, &["condition", "field"])?;
        at_most_one_of(node, &["condition", "equals", "absent"])?;
        if node.get("equals").is_some() {
            node.require("field")?;
        }
        // The wait would otherwise be only for the object to exist.
        for key in ["condition", "field"] {
            if let Some(value) = node.get(key)
                && value.text().is_none_or(str::is_empty)
            {
                return Err(value.problem("there is nothing to wait for here"));
            }
        }
        let has_selector = self.label_selector.is_some() || self.field_selector.is_some();
        if self.count.is_some() && !has_selector {
            return Err(node.at("count").problem("`count` needs a selector"));
        }
        if self.count == Some(0) || (self.count.is_some() && self.wants_objects_gone()) {
            let problem = node.at("count").problem("this count says nothing");
            return Err(problem.help("to wait until there are none, say only `absent: true`"));
        }
        Ok(())
    }
}

impl Selected {
    fn parse(node: &Node) -> Result<Self, Problem> {
        for selector in SELECTOR_KEYS {
            at_most_one_of(node, &[selector, "name", "file", "manifest"])?;
        }
        let mut until: Until = node.decode_beside(&["apiVersion", "kind", "namespace"])?;
        until.check(node)?;
        until.equals = node.get("equals").map(Node::to_json);
        Ok(Self {
            api_version: node.require("apiVersion")?.decode()?,
            kind: node.require("kind")?.decode()?,
            namespace: node.optional("namespace")?,
            until,
        })
    }
}

impl Wait {
    /// The wait that one of the [`LONE_KEYS`] asks for, if any does.
    fn parse_lone(node: &Node, cx: &Context<'_>) -> Result<Option<Self>, Problem> {
        let wait = if node.optional("nextSecond")? == Some(true) {
            Self::NextSecond
        } else if let Some(pause) = node.optional("for")? {
            Self::Pause(pause)
        } else if let Some(name) = node.get("program") {
            Self::Exit(cx.started_program(name)?)
        } else {
            return Ok(None);
        };
        if let Some(key) = LONE_KEYS.iter().find(|key| node.get(key).is_some())
            && node.entries()?.len() > 1
        {
            let problem = node.at(key).problem(format!("`{key}` takes no other keys"));
            return Err(match wait {
                Self::Pause(_) => problem.help("a time limit is the step's `timeout`"),
                _ => problem,
            });
        }
        Ok(Some(wait))
    }
}

impl Arguments for Wait {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        if let Some(wait) = Self::parse_lone(node, cx)? {
            return Ok(wait);
        }
        if SELECTOR_KEYS.iter().any(|key| node.get(key).is_some()) {
            return Ok(Self::Selected(Box::new(Selected::parse(node)?)));
        }
        let mut step = On::<Until>::parse(node, cx)?;
        // serde takes `null` for a key that is not there.
        step.options.equals = node.get("equals").map(Node::to_json);
        Ok(Self::Until(Box::new(step)))
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"allOf": [On::<Until>::schema(generator)]})
    }

    fn nested(&self) -> Vec<&Step> {
        Vec::new()
    }
}

impl Verb for Wait {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::OBJECT;

    fn traits(&self) -> Traits {
        let is_for_a_program = matches!(self, Self::Exit(_));
        Traits {
            needs: Vec::new(),
            in_race: if is_for_a_program {
                InRace::Refused
            } else {
                InRace::Sequential
            },
            reads_past_proxy: matches!(self, Self::Until(_) | Self::Selected(_)),
            leaves_state_outside_etcd: is_for_a_program,
            names_its_clusters: false,
            time_limit: match self {
                Self::Pause(pause) => pause.0 + USUAL_LIMIT,
                _ => USUAL_LIMIT,
            },
        }
    }

    fn keys(&self) -> Keys {
        match self {
            Self::NextSecond => Keys::new().flag("nextSecond", true),
            Self::Pause(pause) => Keys::new().value("for", pause.to_string()),
            Self::Exit(name) => Keys::new().value("program", name.as_str()),
            Self::Until(on) => on.options.add_to(on.target_keys()),
            Self::Selected(selected) => selected.until.add_to(
                Keys::new()
                    .value("apiVersion", &*selected.api_version)
                    .value("kind", &*selected.kind)
                    .text("namespace", &selected.namespace),
            ),
        }
    }

    fn export(&self) -> Export<'_> {
        match self {
            Self::NextSecond => Command::new(["sleep", "1"]).into(),
            Self::Pause(pause) => {
                Command::new(["sleep", &pause.0.as_secs_f64().to_string()]).into()
            }
            Self::Until(on) if let Some(goal) = on.options.for_kubectl() => {
                Export::for_each("wait", &on.objects, |command| command.flag("for", &goal))
            }
            Self::Until(_) | Self::Selected(_) | Self::Exit(_) => Export::LeftOut,
        }
    }
}

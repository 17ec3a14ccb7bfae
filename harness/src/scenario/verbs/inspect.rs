//! The verbs that look at the server itself: `discovery`, `openapi`, `stored` and `logs`.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Command, Export, Form, InRace, Keys, ObjectOptions, On, Plain, Requirement, Traits,
    USUAL_LIMIT, Verb, checks,
};
use crate::{
    model::{escape, group_version_path},
    scenario::{context::Context, decode::OneOrMany, source::Problem, yaml::Node},
};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Discovery {
    /// An API group, or "" for the core group. Without it, the step lists the groups.
    pub group: Option<String>,
}

impl Plain for Discovery {}

impl Verb for Discovery {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::DOCUMENT;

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
        Keys::new().text("group", &self.group)
    }

    fn export(&self) -> Export<'_> {
        let path = match self.group.as_deref() {
            None => "/apis".to_owned(),
            Some("") => "/api".to_owned(),
            Some(group) => format!("/apis/{}", escape(group)),
        };
        Command::raw_get(&path).into()
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct OpenApi {
    /// Which OpenAPI document.
    pub version: OpenApiVersion,
    /// The default is `json`.
    #[serde(default)]
    pub encoding: Encoding,
    /// A group, or a group and version such as `example.com/v1`. Without it, v3 reads the index.
    pub group: Option<String>,
    /// Definitions to show, by full name or by its end, such as `v1.Valve`.
    #[serde(default)]
    pub definitions: OneOrMany<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OpenApiVersion {
    V2,
    V3,
}

impl fmt::Display for OpenApiVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::V2 => "v2",
            Self::V3 => "v3",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Encoding {
    #[default]
    Json,
    Protobuf,
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Json => "json",
            Self::Protobuf => "protobuf",
        })
    }
}

impl Plain for OpenApi {
    fn prepare(&mut self, node: &Node, _: &mut Context<'_>) -> Result<(), Problem> {
        let reads_index = self.version == OpenApiVersion::V3 && self.group.is_none();
        if reads_index && (!self.definitions.0.is_empty() || self.encoding == Encoding::Protobuf) {
            return Err(node
                .problem("OpenAPI v3 has a document for each group")
                .help("add `group`"));
        }
        Ok(())
    }
}

impl Verb for OpenApi {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::DOCUMENT;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Sequential,
            // It looks up a group's versions.
            reads_past_proxy: true,
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        Keys::new()
            .value("version", self.version.to_string())
            .unless_default("encoding", self.encoding)
            .text("group", &self.group)
            .list("definitions", self.definitions.0.clone())
    }

    fn export(&self) -> Export<'_> {
        if self.encoding != Encoding::Json {
            return Export::LeftOut;
        }
        let path = match (self.version, self.group.as_deref()) {
            (OpenApiVersion::V2, _) => "/openapi/v2".to_owned(),
            (OpenApiVersion::V3, None) => "/openapi/v3".to_owned(),
            (OpenApiVersion::V3, Some(group)) => {
                let Some((group, version)) = group.split_once('/') else {
                    return Export::LeftOut;
                };
                format!("/openapi/v3{}", group_version_path(group, version))
            }
        };
        Command::raw_get(&path).into()
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stored {}

impl ObjectOptions for Stored {
    const SENDS_OBJECTS: bool = false;
}

impl Verb for On<Stored> {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::OBJECT;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Sequential,
            reads_past_proxy: true,
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        self.target_keys()
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Logs {
    /// Text that a line must have; with a list, all of them.
    #[serde(rename = "match")]
    pub texts: OneOrMany<String>,
}

impl Plain for Logs {
    fn prepare(&mut self, node: &Node, _: &mut Context<'_>) -> Result<(), Problem> {
        if self.texts.0.iter().all(String::is_empty) {
            return Err(node
                .at("match")
                .problem("the whole log is never the same twice: name some text to match"));
        }
        Ok(())
    }
}

impl Verb for Logs {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::LINES;

    fn traits(&self) -> Traits {
        Traits {
            needs: vec![Requirement::ServerLog],
            in_race: InRace::Sequential,
            reads_past_proxy: true,
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        Keys::new().list("match", self.texts.0.clone())
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}

//! `get`, `list`, `watch` and `request`.

use std::{
    collections::BTreeMap,
    num::{NonZeroU32, NonZeroUsize},
};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Command, Export, Form, InRace, Keys, ObjectOptions, On, Plain, Traits, USUAL_LIMIT, Verb,
    checks, export::kubectl_resource,
};
use crate::scenario::{
    context::Context,
    decode::{TimeSpan, Word},
    source::Problem,
    yaml::Node,
};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Get {
    /// Such as `status` or `scale`.
    pub subresource: Option<String>,
}

impl ObjectOptions for Get {
    const SENDS_OBJECTS: bool = false;
}

impl Verb for On<Get> {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::READ;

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
            .text("subresource", &self.options.subresource)
    }

    fn export(&self) -> Export<'_> {
        Export::for_each("get", &self.objects, |command| {
            command
                .flag("output", "yaml")
                .flag("show-managed-fields", true)
                .optional_flag("subresource", self.options.subresource.as_ref())
        })
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct List {
    /// The version to read at.
    pub api_version: String,
    /// The kind of the items.
    pub kind: String,
    /// The default is `default`; `*` is every namespace.
    pub namespace: Option<String>,
    /// Such as `app=shop`.
    pub label_selector: Option<String>,
    /// Such as `metadata.name=shop`.
    pub field_selector: Option<String>,
    /// Sent as it is.
    pub resource_version: Option<Word>,
    /// `Exact` or `NotOlderThan`.
    pub resource_version_match: Option<String>,
    /// Ask for a page of at most this many items.
    pub limit: Option<NonZeroU32>,
    /// Ask for the page that this token, an earlier page's `.metadata.continue`, leads to.
    #[serde(rename = "continue")]
    pub continue_token: Option<String>,
}

impl Plain for List {}

impl Verb for List {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::COLLECTION;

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
        Keys::new()
            .value("apiVersion", &*self.api_version)
            .value("kind", &*self.kind)
            .text("namespace", &self.namespace)
            .text("labelSelector", &self.label_selector)
            .text("fieldSelector", &self.field_selector)
            .optional("resourceVersion", self.resource_version.as_ref())
            .text("resourceVersionMatch", &self.resource_version_match)
            .optional("limit", self.limit.map(NonZeroU32::get))
            .text("continue", &self.continue_token)
    }

    fn export(&self) -> Export<'_> {
        if self.resource_version.is_some() || self.limit.is_some() || self.continue_token.is_some()
        {
            return Export::LeftOut;
        }
        let list = Command::new([
            "kubectl",
            "get",
            &kubectl_resource(&self.api_version, &self.kind),
        ]);
        let list = match self.namespace.as_deref() {
            Some("*") => list.flag("all-namespaces", true),
            namespace => list.optional_flag("namespace", namespace),
        };
        list.optional_flag("selector", self.label_selector.as_ref())
            .optional_flag("field-selector", self.field_selector.as_ref())
            .into()
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Watch {
    /// The version to read at.
    pub api_version: String,
    /// The kind to watch.
    pub kind: String,
    /// Watch only the object with this name.
    pub name: Option<String>,
    /// The default is `default`; `*` is every namespace.
    pub namespace: Option<String>,
    /// Such as `app=shop`.
    pub label_selector: Option<String>,
    /// Where to start. Without it, existing objects arrive as ADDED.
    pub resource_version: Option<Word>,
    /// Stop after this many events.
    pub events: Option<NonZeroUsize>,
    /// Have the server end the watch after this long, in whole seconds. The default is 1s without `events`.
    #[serde(rename = "for")]
    pub duration: Option<TimeSpan>,
}

impl Plain for Watch {}

impl Verb for Watch {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::COLLECTION;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Sequential,
            // It counts the objects that exist, to read an event for each.
            reads_past_proxy: true,
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        Keys::new()
            .value("apiVersion", &*self.api_version)
            .value("kind", &*self.kind)
            .text("name", &self.name)
            .text("namespace", &self.namespace)
            .text("labelSelector", &self.label_selector)
            .optional("resourceVersion", self.resource_version.as_ref())
            .optional("events", self.events.map(NonZeroUsize::get))
            .text("for", &self.duration)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Request {
    /// The default is GET.
    pub method: Option<String>,
    /// From the first `/`, with any query, already percent-encoded.
    pub path: String,
    /// Request headers.
    #[serde(default)]
    pub headers: BTreeMap<String, Word>,
    /// Text is sent as it is, anything else as JSON.
    pub body: Option<Value>,
}

impl Plain for Request {
    fn prepare(&mut self, node: &Node, _: &mut Context<'_>) -> Result<(), Problem> {
        if let Some(method) = &self.method
            && method.parse::<http::Method>().is_err()
        {
            return Err(node.at("method").problem("this is not an HTTP method"));
        }
        let parsed = self.path.parse::<http::uri::PathAndQuery>();
        let is_encoded = parsed.is_ok_and(|path| path.as_str() == self.path);
        if !self.path.starts_with('/') || !(is_encoded || node.at("path").is_template()) {
            return Err(node
                .at("path")
                .problem("expected a percent-encoded path that starts with `/`"));
        }
        for (name, value) in &self.headers {
            if name.parse::<http::HeaderName>().is_err()
                || value.0.parse::<http::HeaderValue>().is_err()
            {
                return Err(node
                    .at("headers")
                    .at(name)
                    .problem("this is not a valid HTTP header"));
            }
        }
        Ok(())
    }
}

impl Verb for Request {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::RAW;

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
        Keys::new()
            .text("method", &self.method)
            .value("path", &*self.path)
            .map("headers", &self.headers)
            .optional("body", self.body.clone())
    }

    fn export(&self) -> Export<'_> {
        let method = self.method.as_deref().unwrap_or("GET");
        if self.headers.is_empty() && method.eq_ignore_ascii_case("GET") {
            Command::raw_get(&self.path).into()
        } else {
            Export::LeftOut
        }
    }
}

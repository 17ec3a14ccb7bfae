//! What kubectl or Helm is told in order to do what a step does.

use serde_json::{Value, json};

use crate::{
    model::{Json, escape, group_version_path, split_api_version},
    scenario::{
        Word,
        verbs::{Action, Encoding, OpenApiVersion, Until, Wait},
    },
};

#[derive(Default)]
pub(super) struct Command<'a> {
    pub words: Vec<String>,
    /// To be written to a file, and given with `-f`.
    pub objects: &'a [Value],
    pub stdin: Option<&'a str>,
    /// Whether what it prints is too long to show.
    pub is_quiet: bool,
}

fn command<'a>(words: impl IntoIterator<Item = impl Into<String>>) -> Command<'a> {
    Command {
        words: words.into_iter().map(Into::into).collect(),
        ..Command::default()
    }
}

impl Command<'_> {
    fn flag(mut self, name: &str, value: Option<impl std::fmt::Display>) -> Self {
        self.words
            .extend(value.map(|value| format!("--{name}={value}")));
        self
    }

    fn writing(self, manager: &Option<String>, is_dry: bool, subresource: &Option<String>) -> Self {
        let named = self.flag("field-manager", manager.as_deref().or(Some("skewer")));
        named
            .flag("dry-run", is_dry.then_some("server"))
            .flag("subresource", subresource.as_ref())
    }
}

/// kubectl's name for a kind at one version.
fn resource(api_version: &str, kind: &str) -> String {
    match split_api_version(api_version) {
        ("", _) => kind.to_lowercase(),
        (group, version) => format!("{}.{version}.{group}", kind.to_lowercase()),
    }
}

fn on<'a>(verb: &str, object: &Value) -> Command<'a> {
    let metadata = &object["metadata"];
    let name = format!(
        "{}/{}",
        resource(object["apiVersion"].text(), object["kind"].text()),
        metadata["name"].text()
    );
    command(["kubectl", verb, &name]).flag("namespace", metadata["namespace"].as_str())
}

fn program<'a>(name: Option<&str>, words: &[Word], stdin: &'a Option<String>) -> Command<'a> {
    Command {
        stdin: stdin.as_deref(),
        ..command(
            name.into_iter()
                .chain(words.iter().map(|word| word.0.as_str())),
        )
    }
}

fn raw<'a>(path: &str) -> Command<'a> {
    Command {
        is_quiet: path.starts_with("/openapi"),
        ..command(["kubectl", "get"]).flag("raw", Some(path))
    }
}

fn condition(until: &Until) -> Option<String> {
    Some(match (&until.condition, &until.field, &until.equals) {
        (Some(condition), ..) => format!("condition={condition}"),
        // JSONPath has other ways to name a list's items.
        (_, Some(field), _) if until.absent || field.to_string().contains('[') => return None,
        (_, Some(field), Some(value)) => {
            format!(
                "jsonpath={{{field}}}={}",
                value.as_str().map_or(value.to_string(), str::to_owned)
            )
        }
        (_, Some(field), None) => format!("jsonpath={{{field}}}"),
        _ => if until.absent { "delete" } else { "create" }.to_owned(),
    })
}

/// `None` if it takes skewer to do it.
pub(super) fn of(action: &Action) -> Option<Vec<Command<'_>>> {
    let sending = |verb: &str, objects| Command {
        objects,
        ..command(["kubectl", verb])
    };
    let each =
        |objects: &[Value], verb: &str, finish: &dyn Fn(Command<'static>) -> Command<'static>| {
            objects
                .iter()
                .map(|object| finish(on(verb, object)))
                .collect()
        };
    Some(match action {
        Action::Apply(it) => {
            let apply = sending("apply", &it.objects).flag("server-side", Some(true));
            let apply = apply.flag("force-conflicts", it.options.force.then_some(true));
            vec![apply.writing(
                &it.options.manager,
                it.options.dry_run,
                &it.options.subresource,
            )]
        }
        Action::Create(it) => {
            vec![
                sending("create", &it.objects)
                    .flag("validate", Some("warn"))
                    .writing(&it.options.manager, it.options.dry_run, &None),
            ]
        }
        Action::Replace(it) => {
            let replace = sending("replace", &it.objects).flag("validate", Some("warn"));
            vec![replace.writing(
                &it.options.manager,
                it.options.dry_run,
                &it.options.subresource,
            )]
        }
        Action::Patch(it) => {
            let (kind, body) = match (&it.options.json, &it.options.strategic) {
                (Some(operations), _) => ("json", json!(operations)),
                (_, Some(body)) => ("strategic", body.clone()),
                _ => ("merge", json!(it.options.merge)),
            };
            each(&it.objects, "patch", &|patch| {
                let patch = patch.flag("type", Some(kind)).flag("patch", Some(&body));
                patch.writing(
                    &it.options.manager,
                    it.options.dry_run,
                    &it.options.subresource,
                )
            })
        }
        Action::Delete(it) => each(&it.objects, "delete", &|delete| {
            let cascade = it
                .options
                .propagation
                .map(|policy| format!("{policy:?}").to_lowercase());
            delete
                .flag("wait", Some(false))
                .flag("cascade", cascade)
                .flag("dry-run", it.options.dry_run.then_some("server"))
        }),
        Action::Get(it) => each(&it.objects, "get", &|get| {
            let get = get
                .flag("output", Some("yaml"))
                .flag("show-managed-fields", Some(true));
            get.flag("subresource", it.options.subresource.as_ref())
        }),
        Action::List(it) if it.resource_version.is_none() => {
            let (list, is_everywhere) = (
                command(["kubectl", "get", &resource(&it.api_version, &it.kind)]),
                it.namespace.as_deref() == Some("*"),
            );
            let list = list.flag("all-namespaces", is_everywhere.then_some(true));
            let list = list.flag(
                "namespace",
                it.namespace.as_ref().filter(|_| !is_everywhere),
            );
            vec![
                list.flag("selector", it.label_selector.as_ref())
                    .flag("field-selector", it.field_selector.as_ref()),
            ]
        }
        Action::Request(it)
            if it.headers.is_empty()
                && it
                    .method
                    .as_ref()
                    .is_none_or(|it| it.eq_ignore_ascii_case("GET")) =>
        {
            vec![raw(&it.path)]
        }
        Action::Discovery(it) => vec![raw(&match it.group.as_deref() {
            None => "/apis".to_owned(),
            Some("") => "/api".to_owned(),
            Some(group) => format!("/apis/{}", escape(group)),
        })],
        Action::OpenApi(it) if it.encoding == Encoding::Json => {
            vec![raw(&match (it.version, it.group.as_deref()) {
                (OpenApiVersion::V2, _) => "/openapi/v2".to_owned(),
                (_, None) => "/openapi/v3".to_owned(),
                (_, Some(group)) => group.split_once('/').map(|(group, version)| {
                    format!("/openapi/v3{}", group_version_path(group, version))
                })?,
            })]
        }
        Action::Wait(wait) => match &**wait {
            Wait::NextSecond => vec![command(["sleep", "1"])],
            Wait::Until(it) => {
                let condition = condition(&it.options)?;
                each(&it.objects, "wait", &|wait| {
                    wait.flag("for", Some(&condition))
                })
            }
        },
        Action::Kubectl(it) => vec![program(Some("kubectl"), &it.args, &it.stdin)],
        Action::Helm(it) => vec![program(Some("helm"), &it.args, &it.stdin)],
        Action::Exec(it) if !it.background => {
            let mut exec = program(None, &it.command, &it.stdin);
            let settings = it
                .env
                .iter()
                .map(|(name, value)| format!("{name}={}", value.0));
            exec.words.splice(
                ..0,
                (!it.env.is_empty())
                    .then(|| "env".to_owned())
                    .into_iter()
                    .chain(settings),
            );
            vec![exec]
        }
        _ => return None,
    })
}

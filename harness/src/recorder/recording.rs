//! The calls so far, and the scenario that they make.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{
    arguments::PathArgument,
    complaint,
    input::{Input, without_server_marks},
    layout::{Layout, anchor},
    namespace::KUBECTL_IN_NAMESPACE,
    protocol::Program,
};
use crate::{
    model::HelmMajor,
    scenario::{FILE_NAME, FORMAT, TimeSpan, escape_references, yaml},
    support::normalised,
};

/// A step that took longer than this gets a `timeout`, since the usual one is a minute.
const SLOW: Duration = Duration::from_secs(20);

/// A call that has ended by itself.
pub(super) struct Finished {
    pub program: Program,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    pub env: BTreeMap<String, String>,
    /// For its kubeconfig, if a flag would not do.
    pub context_namespace: Option<String>,
    pub stdin: Option<String>,
    pub inputs: Vec<(PathArgument, Input)>,
    pub exit: i32,
    pub stderr: String,
    pub duration: Duration,
}

enum Entry {
    Call {
        /// The verb and its keys.
        action: (&'static str, Value),
        expect: Option<Value>,
        duration: Duration,
    },
    Pause(Duration),
}

#[derive(Default)]
pub(crate) struct Recording {
    entries: Vec<Entry>,
    layout: Layout,
    /// What a replay will not have, or will have otherwise. A line each.
    pub caveats: IndexSet<String>,
    /// Calls that did not run, so that the script did not go as it was written.
    pub refusals: usize,
}

impl Recording {
    pub fn calls(&self) -> usize {
        let is_call = |it: &&Entry| matches!(it, Entry::Call { .. });
        self.entries.iter().filter(is_call).count()
    }

    pub fn failures(&self) -> usize {
        let fails = |it: &&Entry| {
            matches!(
                it,
                Entry::Call {
                    expect: Some(Value::Object(_)),
                    ..
                }
            )
        };
        self.entries.iter().filter(fails).count()
    }

    pub(super) fn add_pause(&mut self, length: Duration) {
        match self.entries.last_mut() {
            Some(Entry::Pause(earlier)) => *earlier += length,
            Some(Entry::Call { .. }) if !length.is_zero() => {
                self.entries.push(Entry::Pause(length))
            }
            _ => {}
        }
    }

    pub(super) fn add_call(
        &mut self,
        mut call: Finished,
        helm: HelmMajor,
        mask: impl Fn(&str) -> String,
    ) {
        if call.exit == 0 {
            self.drop_server_marks(&mut call);
        }
        let renamed = self.place_inputs(&mut call);
        let action = action_of(&call, helm);
        let mut expect = None;
        if call.exit == 0 {
            self.excuse_polls(&action);
        } else {
            let mut checks = json!({"exit": call.exit});
            match &complaint::pieces(&call.stderr, &renamed, mask)[..] {
                [] => {}
                [only] => checks["message"] = only.as_str().into(),
                several => checks["message"] = several.into(),
            }
            expect = Some(checks);
        }
        self.entries.push(Entry::Call {
            action,
            expect,
            duration: call.duration,
        });
    }

    fn drop_server_marks(&mut self, call: &mut Finished) {
        let mut has_dropped = false;
        if let Some(text) = call.stdin.as_deref().and_then(without_server_marks) {
            call.stdin = Some(text);
            has_dropped = true;
        }
        for (_, input) in &mut call.inputs {
            if let Some(text) = input.files.text(&input.path).and_then(without_server_marks) {
                input.files.set_text(&input.path, &text);
                has_dropped = true;
            }
        }
        if has_dropped {
            self.caveats.insert(format!(
                "step {} sends objects that were read from the cluster; it has them without uid and resourceVersion",
                self.entries.len() + 1
            ));
        }
    }

    /// Points the arguments at the copies. Returns the names that a replay will not print.
    fn place_inputs(&mut self, call: &mut Finished) -> Vec<String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut renamed = vec![text(&call.folder)];
        let step = self.entries.len() + 1;
        for (argument, input) in call.inputs.iter().rev() {
            let place = self.layout.place(input, &call.folder, step);
            let word = &mut call.arguments[argument.index];
            let written = &word[argument.range.clone()];
            renamed.push(text(anchor(input, &call.folder)));
            if normalised(Path::new(written)) == place {
                continue;
            }
            let names = input.files.names().chain([Path::new(written)]);
            renamed.extend(
                names
                    .filter_map(Path::file_name)
                    .map(|it| text(it.as_ref())),
            );
            let place = match text(&place) {
                place if place.is_empty() || place.starts_with('-') => format!("./{place}"),
                place => place,
            };
            word.replace_range(argument.range.clone(), &place);
        }
        renamed
    }

    /// A call that was repeated until it worked may work sooner in a replay.
    fn excuse_polls(&mut self, succeeded: &(&'static str, Value)) {
        for entry in self.entries.iter_mut().rev() {
            match entry {
                Entry::Pause(_) => {}
                Entry::Call {
                    action,
                    expect: Some(expect),
                    ..
                } if action == succeeded => *expect = "any".into(),
                Entry::Call { .. } => break,
            }
        }
    }

    /// `header` has the keys that go before the steps.
    pub fn write_into(&self, out: &Path, header: &Value) -> io::Result<()> {
        let mut scenario = json!({"apiVersion": FORMAT, "kind": "Scenario"});
        for (key, value) in header.as_object().into_iter().flatten() {
            scenario[key] = value.clone();
        }
        let entries = match &self.entries[..] {
            [calls @ .., Entry::Pause(_)] => calls,
            all => all,
        };
        scenario["steps"] = entries.iter().map(Entry::step).collect();

        let mut text = String::new();
        for caveat in &self.caveats {
            let is_line_break = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
            text += &format!("# Note: {}\n", caveat.replace(is_line_break, " "));
        }
        text += &escape_references(&yaml::write_compact(&scenario));
        self.layout.write_into(out)?;
        fs::write(out.join(FILE_NAME), text)
    }
}

/// Only `exec` takes variables, or can change its kubeconfig.
fn action_of(call: &Finished, helm: HelmMajor) -> (&'static str, Value) {
    let name = call.program.name();
    let is_helm = call.program == Program::Helm;
    let (verb, mut keys) = if !call.env.is_empty() || call.context_namespace.is_some() {
        let tool = if is_helm {
            format!("helm{}", helm.number())
        } else {
            name.to_owned()
        };
        let mut command = match &call.context_namespace {
            Some(namespace) => vec!["sh", "-c", KUBECTL_IN_NAMESPACE, namespace],
            None => vec![name],
        };
        command.extend(call.arguments.iter().map(String::as_str));
        let mut keys = json!({"command": command, "tools": [tool]});
        if !call.env.is_empty() {
            keys["env"] = json!(call.env);
        }
        ("exec", keys)
    } else if is_helm && helm != HelmMajor::default() {
        (
            name,
            json!({"version": helm.number(), "args": call.arguments}),
        )
    } else {
        (name, json!({"args": call.arguments}))
    };
    if let Some(stdin) = &call.stdin {
        keys["stdin"] = stdin.as_str().into();
    }
    (verb, keys)
}

impl Entry {
    fn step(&self) -> Value {
        let (mut step, duration, expect) = match self {
            Self::Pause(length) => {
                let step = json!({"wait": {"for": TimeSpan(*length).to_string()}});
                (step, length, &None)
            }
            Self::Call {
                action: (verb, keys),
                expect,
                duration,
            } => (json!({*verb: keys}), duration, expect),
        };
        if *duration > SLOW {
            step["timeout"] = format!("{}m", (duration.as_secs() * 3).div_ceil(60)).into();
        }
        if let Some(expect) = expect {
            step["expect"] = expect.clone();
        }
        step
    }
}

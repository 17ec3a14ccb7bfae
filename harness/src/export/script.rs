//! A scenario as a shell script, with the files that it reads.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    model::{HelmMajor, Json},
    scenario::{
        ClusterSpec, FlagValue, Scenario, Step,
        verbs::{Command, Export, NamedSteps, Program, Requirement},
        yaml,
    },
    support::shell::{self, quote},
};

const PRELUDE: &str = r#"cd "$(dirname "$0")" || exit
KUBECACHEDIR=$(mktemp -d) && export KUBECACHEDIR && trap 'rm -rf "$KUBECACHEDIR"' EXIT || exit

say() { printf '\n# %s\n' "$*"; }
# Many steps are meant to fail, so a failure is shown and the script goes on.
run() { printf '$ %s\n' "$*" >&2; "$@" || { printf '[exit %s]\n' "$?" >&2; false; }; }
# A CRD is served a moment after it is stored, and kubectl remembers what it has discovered.
served() {
  for _ in $(seq 50); do
    rm -rf "${KUBECACHEDIR:?}/discovery"
    kubectl get "$1" >/dev/null 2>&1 && return
    sleep 0.1
  done
}
"#;

/// Nothing that a client can see says when the server has dropped a CRD's old schema.
const AFTER_CRD_UPDATE: &str = "sleep 0.3";

#[derive(Default)]
pub(crate) struct Script {
    pub text: String,
    /// How to call it.
    pub usage: String,
    /// By path.
    pub files: BTreeMap<String, String>,
    /// What the clusters and clients must be like.
    pub setup: BTreeSet<String>,
    /// The steps that it cannot express.
    pub left_out: Vec<String>,
}

/// What a block hands down.
#[derive(Clone, Copy, Default)]
struct Scope<'a> {
    cluster: usize,
    user: Option<&'a str>,
    indent: usize,
    /// How many branches lie around it.
    branches: usize,
}

struct Writer<'a> {
    scenario: &'a Scenario,
    script: Script,
    /// The CRDs that have been installed, by cluster.
    crds: BTreeSet<(usize, String)>,
    /// For each argument of the script, the arms that it chooses among.
    choices: Vec<String>,
}

impl Script {
    pub fn of(scenario: &Scenario) -> Self {
        let mut writer = Writer {
            scenario,
            script: Self::default(),
            crds: BTreeSet::new(),
            choices: Vec::new(),
        };
        writer.steps(&scenario.steps, Scope::default());
        let mut script = writer.script;

        let mut guards = String::new();
        for (index, cluster) in scenario.clusters.iter().enumerate() {
            let variable = variable(scenario, index);
            for need in needs_of(&cluster.spec) {
                script.setup.insert(format!("{need}, at `${variable}`"));
            }
            script.usage += &format!("{variable}=FILE ");
            guards += &guard(&variable);
        }
        if let Some(range) = &scenario.kubernetes {
            script.setup.insert(format!("Kubernetes `{range}`"));
        }
        script.usage += "./repro.sh";
        for choice in &writer.choices {
            script.usage += &format!(" {choice}");
        }
        let title = scenario.title.replace(char::is_control, " ");
        let steps = &script.text;
        script.text = format!("#!/usr/bin/env bash\n# {title}\n{guards}{PRELUDE}{steps}exit 0\n");
        script
    }
}

/// The name of the variable that has a cluster's kubeconfig.
fn variable(scenario: &Scenario, cluster: usize) -> String {
    if scenario.clusters.len() == 1 {
        return "KUBECONFIG".to_owned();
    }
    let name = scenario.clusters[cluster].name.to_uppercase();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("KUBECONFIG_{name}")
}

/// Refuses to run without the variable, and makes its path absolute.
fn guard(name: &str) -> String {
    format!(
        ": \"${{{name}:?set it to the kubeconfig of a cluster that you can throw away}}\"\n\
         [[ ${name} = /* ]] || {name}=$PWD/${name}\n"
    )
}

fn needs_of(spec: &ClusterSpec) -> Vec<String> {
    let mut needs = Vec::new();
    if let Some(minor) = spec.version {
        needs.push(format!("Kubernetes {minor}"));
    }
    for (gate, is_on) in &spec.feature_gates {
        needs.push(format!("the feature gate `{gate}={is_on}`"));
    }
    for (flag, value) in &spec.api_server_flags {
        needs.push(match value {
            FlagValue::Text(text) => format!("the API server flag `--{flag}={text}`"),
            FlagValue::File { written, .. } => {
                format!("the API server flag `--{flag}`, naming the scenario's `{written}`")
            }
        });
    }
    if spec.servers.len() > 1 {
        needs.push(format!("{} API servers on one etcd", spec.servers.len()));
    }
    needs
}

impl Scope<'_> {
    fn indented(self) -> Self {
        Self {
            indent: self.indent + 1,
            ..self
        }
    }
}

impl<'a> Writer<'a> {
    fn line(&mut self, scope: Scope<'_>, text: impl AsRef<str>) {
        self.script.text += &format!("{}{}\n", "  ".repeat(scope.indent), text.as_ref());
    }

    fn steps(&mut self, steps: &'a [Step], outer: Scope<'a>) {
        for step in steps {
            let scope = Scope {
                cluster: step.cluster.as_ref().map_or(outer.cluster, |it| it.index),
                user: step.user.as_deref().or(outer.user),
                ..outer
            };
            self.script.text.push('\n');
            if let Some(name) = &step.name {
                self.line(scope, format!("say {}", quote(name)));
            }
            match step.action.export() {
                // A kubeconfig has one server.
                _ if !step.servers.is_empty() => self.leave_out(step, scope),
                Export::Loop(repeat) => {
                    self.line(scope, format!("for _ in $(seq {}); do", repeat.times));
                    self.steps(&repeat.steps, scope.indented());
                    self.line(scope, "done");
                }
                Export::Choice(arms) => self.choice(arms, scope),
                Export::Commands(commands) if !step.has_references() => {
                    self.commands(step, commands, scope);
                }
                Export::Commands(_) | Export::LeftOut => self.leave_out(step, scope),
            }
        }
    }

    /// Each arm needs a cluster of its own, so an argument chooses one.
    fn choice(&mut self, arms: &'a [NamedSteps], scope: Scope<'a>) {
        let names: Vec<String> = arms.iter().map(|arm| quote(&arm.name)).collect();
        if self.choices.len() <= scope.branches {
            self.choices.push(format!("[{}]", names.join(" | ")));
        }
        let inner = Scope {
            branches: scope.branches + 1,
            ..scope.indented()
        };
        self.line(scope, format!("case ${} in", inner.branches));
        for (index, (arm, name)) in arms.iter().zip(names).enumerate() {
            let or_nothing = if index == 0 { " | ''" } else { "" };
            self.line(scope, format!("({name}{or_nothing})"));
            self.steps(&arm.steps, inner);
            self.line(inner, ";;");
        }
        self.line(scope, "*) echo 'there is no such arm' >&2; exit 2 ;;");
        self.line(scope, "esac");
    }

    fn leave_out(&mut self, step: &Step, scope: Scope<'_>) {
        let why = if step.has_references() {
            "it uses a value from an earlier step"
        } else {
            "kubectl cannot do this"
        };
        self.leave_out_because(why, step, scope);
    }

    fn leave_out_because(&mut self, why: &str, step: &Step, scope: Scope<'_>) {
        let position = self.scenario.position_of(step.span);
        let text = format!("`{}` on {position}: {why}", step.action.verb());
        let notice = quote(&format!("LEFT OUT: {text}"));
        self.line(scope, format!("say {notice}"));
        self.script.left_out.push(text);
    }

    /// The path of a file with this text. Steps that send the same share one.
    fn file(&mut self, name: &str, text: String) -> String {
        let files = &mut self.script.files;
        if let Some((path, _)) = files.iter().find(|(_, known)| **known == text) {
            return path.clone();
        }
        let is_unsafe = |c: char| !c.is_ascii_alphanumeric() && c != '.';
        let name = name.to_lowercase().replace(is_unsafe, "-");
        let path = format!("steps/{}-{name}", files.len() + 1);
        files.insert(path.clone(), text);
        path
    }

    fn commands(&mut self, step: &Step, commands: Vec<Command<'_>>, scope: Scope<'_>) {
        let folder = self.scenario.files.folder_at(step.span);
        let reads_files = |need: &Requirement| matches!(need, Requirement::FilesAmong(_));
        if !folder.as_os_str().is_empty() && step.action.traits().needs.iter().any(reads_files) {
            return self.leave_out_because("its program starts in another folder", step, scope);
        }
        let keys = Value::from(step.action.keys());
        if commands.iter().any(|command| !command.objects.is_empty())
            && let Some(file) = keys["file"].as_str()
            && let Some(link) = self.scenario.files.linked_from_outside(&folder.join(file))
        {
            let why = format!(
                "a link leads `{}` out of the scenario's folder",
                link.display()
            );
            return self.leave_out_because(&why, step, scope);
        }
        for command in commands {
            self.command(step, command, scope);
        }
    }

    fn command(&mut self, step: &Step, command: Command<'_>, scope: Scope<'_>) {
        let mut words = command.words;
        if let Some(first) = command.objects.first() {
            let documents: Vec<String> = command.objects.iter().map(yaml::write).collect();
            let file = self.file(&format!("{}.yaml", first.kind()), documents.join("---\n"));
            words.extend(["-f".to_owned(), file]);
        }
        self.require(command.program, step);
        match (scope.user, words[0].as_str()) {
            (Some(user), "kubectl") => words.insert(1, format!("--as={user}")),
            (Some(user), "helm3" | "helm4") => words.insert(1, format!("--kube-as-user={user}")),
            (Some(_), _) => return self.leave_out(step, scope),
            (None, _) => {}
        }
        let mut line = format!("{}run {}", self.place(scope), shell::join(&words));
        if let Some(text) = command.stdin {
            line += &format!(" <{}", self.file("stdin", text.to_owned()));
        }
        if command.is_quiet {
            line += " >/dev/null";
        }
        let is_dry_run = words.iter().any(|word| word == "--dry-run=server");
        for object in command.objects {
            if object.kind() == "CustomResourceDefinition" && !is_dry_run {
                line += &self.wait_until_served(object, scope);
            }
        }
        self.line(scope, line);
    }

    /// What goes before a command to send it to its cluster.
    fn place(&self, scope: Scope<'_>) -> String {
        if self.scenario.clusters.len() == 1 {
            return String::new();
        }
        format!("KUBECONFIG=${} ", variable(self.scenario, scope.cluster))
    }

    fn require(&mut self, program: Program<'_>, step: &Step) {
        let need = match program {
            Program::Usual => return,
            Program::Kubectl(minor) => format!("kubectl {minor}"),
            Program::Helm(major) => {
                self.fall_back_to_helm(major);
                format!("Helm {0}, as `helm{0}` or else `helm`", major.number())
            }
            Program::Users(name) => {
                let position = self.scenario.position_of(step.span);
                format!(
                    "`{name}`, and whatever files and programs it uses \
                     on {position} of the scenario"
                )
            }
        };
        self.script.setup.insert(need);
    }

    fn fall_back_to_helm(&mut self, major: HelmMajor) {
        let name = format!("helm{}", major.number());
        let shim = format!("command -v {name} >/dev/null || {name}() {{ helm \"$@\"; }}\n");
        if !self.script.text.contains(&shim) {
            self.script.text.insert_str(0, &shim);
        }
    }

    /// What goes after the command that stores a CRD.
    fn wait_until_served(&mut self, crd: &Value, scope: Scope<'_>) -> String {
        let mut text = String::new();
        let is_new = self.crds.insert((scope.cluster, crd.name().to_owned()));
        if !is_new {
            text += &format!(" && {AFTER_CRD_UPDATE}");
        }
        let spec = &crd["spec"];
        let mut versions = spec["versions"].items().iter();
        if let Some(version) = versions.rfind(|version| version["served"] == true) {
            let parts = [&spec["names"]["plural"], &version["name"], &spec["group"]];
            let resource = quote(&parts.map(Json::text).join("."));
            text += &format!(" && {}served {resource}", self.place(scope));
        }
        text
    }
}

//! A scenario as a shell script, with the files that it reads.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::commands::{self, Command};
use crate::{
    model::{HelmMajor, Json},
    scenario::{Scenario, Step, verbs::Action, yaml},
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
    crds: BTreeSet<(usize, String)>,
    arms: Vec<String>,
}

fn quote(word: &str) -> String {
    let is_plain = !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_=./,:@+".contains(c));
    if is_plain {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

impl Script {
    pub fn of(scenario: &Scenario) -> Self {
        let mut writer = Writer {
            scenario,
            script: Self::default(),
            crds: BTreeSet::new(),
            arms: Vec::new(),
        };
        writer.steps(&scenario.steps, Scope::default());
        let variables: Vec<_> = (0..scenario.clusters.len())
            .map(|index| writer.variable(index))
            .collect();
        let Writer {
            mut script, arms, ..
        } = writer;

        for (cluster, variable) in scenario.clusters.iter().zip(&variables) {
            let spec = &cluster.spec;
            let version = spec.version.map(|minor| format!("Kubernetes {minor}"));
            let gates = spec
                .feature_gates
                .iter()
                .map(|(gate, on)| format!("the feature gate `{gate}={on}`"));
            let flags = spec
                .api_server_flags
                .iter()
                .map(|(flag, value)| format!("the API server flag `--{flag}={value}`"));
            script.setup.extend(
                version
                    .into_iter()
                    .chain(gates)
                    .chain(flags)
                    .map(|need| format!("{need}, at `${variable}`")),
            );
        }
        script.setup.extend(
            scenario
                .kubernetes
                .as_ref()
                .map(|range| format!("Kubernetes `{range}`")),
        );
        let settings: String = variables
            .iter()
            .map(|variable| format!("{variable}=FILE "))
            .collect();
        script.usage = format!(
            "{settings}./repro.sh{}",
            arms.iter()
                .map(|arms| format!(" {arms}"))
                .collect::<String>()
        );
        let guards: String = (variables.iter())
            .map(|name| format!(": \"${{{name}:?set it to the kubeconfig of a cluster that you can throw away}}\"\n[[ ${name} = /* ]] || {name}=$PWD/${name}\n"))
            .collect();
        let title = scenario.title.replace(char::is_control, " ");
        script.text = format!(
            "#!/usr/bin/env bash\n# {title}\n{guards}{PRELUDE}{}exit 0\n",
            script.text
        );
        script
    }
}

impl<'a> Writer<'a> {
    fn variable(&self, cluster: usize) -> String {
        match &self.scenario.clusters[..] {
            [_] => "KUBECONFIG".to_owned(),
            all => format!(
                "KUBECONFIG_{}",
                all[cluster]
                    .name
                    .to_uppercase()
                    .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            ),
        }
    }

    fn line(&mut self, scope: Scope<'_>, text: impl AsRef<str>) {
        self.script.text += &format!("{}{}\n", "  ".repeat(scope.indent), text.as_ref());
    }

    fn steps(&mut self, steps: &'a [Step], outer: Scope<'a>) {
        for step in steps {
            let scope = Scope {
                cluster: step.cluster.unwrap_or(outer.cluster),
                user: step.user.as_deref().or(outer.user),
                ..outer
            };
            self.script.text.push('\n');
            step.name
                .iter()
                .for_each(|name| self.line(scope, format!("say {}", quote(name))));
            match &step.action {
                Action::Repeat(repeat) => {
                    self.line(scope, format!("for _ in $(seq {}); do", repeat.times));
                    self.steps(
                        &repeat.steps,
                        Scope {
                            indent: scope.indent + 1,
                            ..scope
                        },
                    );
                    self.line(scope, "done");
                }
                Action::Branch(branch) => self.branch(&branch.arms, scope),
                action => match commands::of(action).filter(|_| !step.has_references()) {
                    Some(commands) => commands
                        .into_iter()
                        .for_each(|command| self.command(step, command, scope)),
                    None => self.leave_out(step, scope),
                },
            }
        }
    }

    /// Each arm needs a cluster of its own, so an argument chooses one.
    fn branch(&mut self, arms: &'a [(String, Vec<Step>)], scope: Scope<'a>) {
        if self.arms.len() <= scope.branches {
            self.arms.push(format!(
                "[{}]",
                arms.iter()
                    .map(|(name, _)| quote(name))
                    .collect::<Vec<_>>()
                    .join(" | ")
            ));
        }
        self.line(scope, format!("case ${} in", scope.branches + 1));
        for (index, (name, steps)) in arms.iter().enumerate() {
            self.line(
                scope,
                format!("({}{})", quote(name), if index == 0 { " | ''" } else { "" }),
            );
            let inner = Scope {
                indent: scope.indent + 1,
                branches: scope.branches + 1,
                ..scope
            };
            self.steps(steps, inner);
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
        let text = format!(
            "`{}` on line {}: {why}",
            step.action.verb(),
            self.scenario.source.line(step.span)
        );
        self.line(
            scope,
            format!("say {}", quote(&format!("LEFT OUT: {text}"))),
        );
        self.script.left_out.push(text);
    }

    /// The path of a file with this text. Steps that send the same share one.
    fn file(&mut self, stem: &str, text: String) -> String {
        let files = &mut self.script.files;
        let known = files
            .iter()
            .find(|(_, known)| **known == text)
            .map(|(path, _)| path.clone());
        let stem = stem
            .to_lowercase()
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
        let path = known.unwrap_or_else(|| format!("steps/{}-{stem}", files.len() + 1));
        files.insert(path.clone(), text);
        path
    }

    fn command(
        &mut self,
        step: &Step,
        Command {
            mut words,
            objects,
            stdin,
            is_quiet,
        }: Command<'_>,
        scope: Scope<'_>,
    ) {
        if let Some(first) = objects.first() {
            let text = objects
                .iter()
                .map(yaml::write)
                .collect::<Vec<_>>()
                .join("---\n");
            words.extend([
                "-f".to_owned(),
                self.file(&format!("{}.yaml", first["kind"].text()), text),
            ]);
        }
        match &step.action {
            Action::Kubectl(kubectl) => self
                .script
                .setup
                .extend(kubectl.version.map(|minor| format!("kubectl {minor}"))),
            Action::Exec(exec) => {
                let line = self.scenario.source.line(step.span);
                let need = format!(
                    "`{}`, and whatever files and programs it uses on line {line} of the scenario",
                    exec.command[0].0
                );
                self.script.setup.insert(need);
            }
            _ => {}
        }
        if let Action::Helm(helm) = &step.action {
            let major = if helm.version == HelmMajor::Three {
                3
            } else {
                4
            };
            self.script
                .setup
                .insert(format!("Helm {major}, as `helm{major}` or else `helm`"));
            words[0] = format!("helm{major}");
            let shim =
                format!("command -v helm{major} >/dev/null || helm{major}() {{ helm \"$@\"; }}\n");
            if !self.script.text.contains(&shim) {
                self.script.text.insert_str(0, &shim);
            }
        }
        match (scope.user, words[0].as_str()) {
            (Some(user), "kubectl") => words.insert(1, format!("--as={user}")),
            (Some(user), "helm3" | "helm4") => words.insert(1, format!("--kube-as-user={user}")),
            (Some(_), _) => return self.leave_out(step, scope),
            (None, _) => {}
        }
        let place = if self.scenario.clusters.len() > 1 {
            format!("KUBECONFIG=${} ", self.variable(scope.cluster))
        } else {
            String::new()
        };
        let mut line = format!(
            "{place}run {}",
            words
                .iter()
                .map(|word| quote(word))
                .collect::<Vec<_>>()
                .join(" ")
        );
        line.extend(stdin.map(|text| format!(" <{}", self.file("stdin", text.to_owned()))));
        line.extend(is_quiet.then_some(" >/dev/null"));
        let is_stored = |object: &&Value| {
            object["kind"] == "CustomResourceDefinition"
                && !words.contains(&"--dry-run=server".to_owned())
        };
        for crd in objects.iter().filter(is_stored) {
            let (spec, name) = (&crd["spec"], crd["metadata"]["name"].text());
            if !self.crds.insert((scope.cluster, name.to_owned())) {
                line += &format!(" && {AFTER_CRD_UPDATE}");
            }
            if let Some(version) = spec["versions"]
                .items()
                .iter()
                .rfind(|version| version["served"] == true)
            {
                let resource = format!(
                    "{}.{}.{}",
                    spec["names"]["plural"].text(),
                    version["name"].text(),
                    spec["group"].text()
                );
                line += &format!(" && {place}served {}", quote(&resource));
            }
        }
        self.line(scope, line);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_quoted_word_is_that_word(word in r#"[a'"$`\\ \n;*~#-]{0,8}"#) {
            prop_assert_eq!(shlex::split(&quote(&word)), Some(vec![word]));
        }
    }
}

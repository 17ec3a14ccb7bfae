//! `kubectl`, `helm` and `exec`.

use std::path::PathBuf;

use serde_json::Value;
use tokio::time::timeout_at;

use super::{StepContext, StepError, StepResult, effects, program::Launch};
use crate::{
    model::{ClientVersions, HelmMajor},
    scenario::{
        Word,
        verbs::{Action, Client, Exec, Helm, Kubectl},
    },
    tools::Need,
    transcript::Outcome,
};

/// The clients that a step runs.
pub(crate) fn needs(action: &Action, versions: &ClientVersions) -> Vec<Need> {
    let pinned = |client: &Client| match client {
        Client::Kubectl => versions.kubectl(None),
        Client::Helm3 => versions.helm(HelmMajor::Three),
        Client::Helm4 => versions.helm(HelmMajor::Four),
    };
    let mut needs = match action {
        Action::Kubectl(kubectl) => vec![versions.kubectl(kubectl.version)],
        Action::Helm(helm) => vec![versions.helm(helm.version)],
        Action::Exec(exec) => exec.tools.iter().map(pinned).collect(),
        _ => Vec::new(),
    };
    needs.sort();
    needs.dedup();
    needs
}

async fn binaries(cx: &StepContext<'_>) -> Result<Vec<PathBuf>, StepError> {
    let tools = &cx.session.harness.tools;
    let needs = needs(&cx.step.action, &tools.settings.clients);
    Ok(futures::future::try_join_all(needs.into_iter().map(|need| tools.get(need))).await?)
}

fn texts(words: &[Word]) -> Vec<&str> {
    words.iter().map(|word| word.0.as_str()).collect()
}

/// The command as one would type it.
fn command_line(program: &str, arguments: &[&str]) -> String {
    let is_plain = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_=./,:@+".contains(c))
    };
    let quote = |word: &str| {
        if is_plain(word) {
            word.to_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    std::iter::once(program)
        .chain(arguments.iter().copied())
        .map(quote)
        .collect::<Vec<_>>()
        .join(" ")
}

pub(super) async fn kubectl(cx: &StepContext<'_>, kubectl: &Kubectl) -> StepResult {
    let launch = Launch {
        binary: binaries(cx).await?.remove(0),
        arguments: texts(&kubectl.args),
        stdin: kubectl.stdin.as_deref(),
        keeps_cache: kubectl.keep_cache,
        ..Launch::default()
    };
    let version = kubectl
        .version
        .map(|minor| format!(" (kubectl {minor})"))
        .unwrap_or_default();
    run(
        cx,
        command_line("kubectl", &launch.arguments) + &version,
        launch,
    )
    .await
}

pub(super) async fn helm(cx: &StepContext<'_>, helm: &Helm) -> StepResult {
    let launch = Launch {
        binary: binaries(cx).await?.remove(0),
        arguments: texts(&helm.args),
        stdin: helm.stdin.as_deref(),
        ..Launch::default()
    };
    let version = if helm.version == HelmMajor::Three {
        " (Helm 3)"
    } else {
        " (Helm 4)"
    };
    run(
        cx,
        command_line("helm", &launch.arguments) + version,
        launch,
    )
    .await
}

pub(super) async fn exec(cx: &StepContext<'_>, exec: &Exec) -> StepResult {
    let mut arguments = texts(&exec.command);
    let program = arguments.remove(0);
    let asked = command_line(program, &arguments);
    let launch = Launch {
        binary: cx.program_at(program),
        arguments,
        stdin: exec.stdin.as_deref(),
        env: exec
            .env
            .iter()
            .map(|(name, value)| (name.as_str(), value.0.as_str()))
            .collect(),
        tools: binaries(cx).await?,
        keeps_cache: false,
    };
    if !exec.background {
        return run(cx, asked, launch).await;
    }
    cx.before_openapi().await?;
    cx.session.keep_running(
        cx.step.span,
        launch.start(cx, cx.stage.proxy.caller(false)?)?,
    );
    Ok(vec![Outcome::new(format!("{asked} (in the background)"))])
}

async fn run(cx: &StepContext<'_>, asked: String, launch: Launch<'_>) -> StepResult {
    cx.before_openapi().await?;
    let mut program = launch.start(cx, cx.caller.clone())?;
    let Ok(exit) = timeout_at(cx.deadline, program.process.wait()).await else {
        return Err(StepError::Failed(format!(
            "timed out: {asked}\n{}",
            program.last_words()
        )));
    };
    let (stdout, stderr) = program.output()?;
    drop(program);
    let mut outcome = Outcome {
        exit: Some(exit?),
        object: object_in(&stdout),
        ..Outcome::new(asked)
    };
    outcome
        .object
        .iter()
        .for_each(|object| cx.session.masks().learn(object));
    (outcome.stdout, outcome.stderr) = (Some(stdout), Some(stderr));
    if !outcome.succeeded() {
        cx.stage.cluster.check_alive().await?;
    }
    cx.show_interference(&mut outcome).await;
    effects::add_programs(cx, &mut outcome).await?;
    Ok(vec![outcome])
}

/// What `-o json` or `-o yaml` printed.
fn object_in(stdout: &str) -> Option<Value> {
    let as_yaml = || {
        stdout
            .starts_with("apiVersion: ")
            .then(|| serde_saphyr::from_str(stdout).ok())
            .flatten()
    };
    serde_json::from_str(stdout)
        .ok()
        .or_else(as_yaml)
        .filter(|value: &Value| value.is_object() || value.is_array())
}

//! The recorder's side of each call.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    env, io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    Recording,
    arguments::{Arguments, PathArgument},
    input::Input,
    namespace,
    protocol::{Answer, Call, End, Line, Program, Run},
    recording::Finished,
    stage::Stage,
};
use crate::{
    explore::Driver,
    model::{HelmMajor, Json},
    support::{counted, normalised, shell, shortened},
    tools::Tools,
};

const MAX_QUOTED_BYTES: usize = 100;
/// Variables that change what a client does, and so belong to the step if the script set them.
const SETTINGS: [&str; 3] = ["HELM_", "KUBECTL_", "KUBE_FEATURE_"];

pub(super) struct Session<'a> {
    pub driver: &'a Driver<'a>,
    pub stage: &'a Stage,
    pub tools: &'a Tools,
    pub helm: HelmMajor,
    pub recording: &'a RefCell<Recording>,
}

/// Names a call as lost unless it is defused, whatever ends the work on it.
struct Unfinished<'a> {
    recording: &'a RefCell<Recording>,
    caveat: Option<String>,
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        let caveats = &mut self.recording.borrow_mut().caveats;
        caveats.extend(self.caveat.take());
    }
}

fn quoted(call: &Call) -> String {
    let words = call.arguments.iter().map(String::as_str);
    let line = shell::join([call.program.name()].into_iter().chain(words));
    format!("`{}`", shortened(&line, MAX_QUOTED_BYTES))
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// The URLs of the webhooks in an object.
fn webhook_urls(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(map) if map.contains_key("clientConfig") => {
            Vec::from_iter(value["clientConfig"]["url"].as_str())
        }
        Value::Object(map) => map.values().flat_map(webhook_urls).collect(),
        _ => value.items().iter().flat_map(webhook_urls).collect(),
    }
}

impl Session<'_> {
    pub async fn serve(&self, mut line: Line) -> io::Result<()> {
        let mut call: Call = line.receive().await?;
        if call.program == Program::Sleep {
            return self.sleep(&call, line).await;
        }
        let quoted = quoted(&call);
        if let Some(target) = self.other_target(&mut call) {
            let reason = format!("it is aimed at {target}, not at the recording's cluster");
            return self.refuse(&quoted, &reason, line).await;
        }
        if !call.is_text {
            let reason = "a scenario cannot hold an argument that is not UTF-8";
            return self.refuse(&quoted, reason, line).await;
        }
        call.env.retain(|name, value| {
            SETTINGS.iter().any(|prefix| name.starts_with(prefix))
                && env::var(name).ok().as_ref() != Some(value)
        });
        let binary = match self.binary_of(call.program).await {
            Ok(binary) => binary,
            Err(error) => return self.refuse(&quoted, &error.to_string(), line).await,
        };

        let arguments = Arguments::new(call.program, &call.arguments);
        let Some(reason) = arguments.reason_to_pass_through() else {
            return self.record(call, &quoted, binary, line).await;
        };
        if !arguments.is_only_help() {
            self.note(format!("{quoted} is not a step: {reason}"));
        }
        let mut run = self.run_of(&call, binary, &self.stage.kubeconfig())?;
        if call.program == Program::Kubectl {
            // An editor wants the user's settings.
            run.env.remove("HOME");
        }
        line.send(&Answer::PassThrough(run)).await
    }

    async fn refuse(&self, quoted: &str, reason: &str, mut line: Line) -> io::Result<()> {
        let refusal = format!("{quoted} was refused: {reason}");
        self.note(refusal.clone());
        self.recording.borrow_mut().refusals += 1;
        line.send(&Answer::Refuse(refusal)).await
    }

    /// It is fetched at its first call, since most scripts need no Helm.
    async fn binary_of(&self, program: Program) -> io::Result<PathBuf> {
        let versions = &self.tools.settings.clients;
        let need = match program {
            Program::Helm => versions.helm(self.helm),
            _ => versions.kubectl(None),
        };
        std::path::absolute(self.tools.get(need).await.map_err(io::Error::other)?)
    }

    fn note(&self, caveat: String) {
        self.recording.borrow_mut().caveats.insert(caveat);
    }

    async fn sleep(&self, call: &Call, mut line: Line) -> io::Result<()> {
        let run = Run {
            binary: self.stage.sleep.clone(),
            arguments: call.arguments.clone(),
            env: BTreeMap::new(),
        };
        let started = Instant::now();
        line.send(&Answer::Run(run)).await?;
        let end: End = line.receive().await?;
        let asked = call.arguments.concat().parse().ok();
        let asked = asked.map(|seconds: f64| Duration::from_millis((seconds * 1e3).round() as u64));
        let measured = Duration::from_millis(started.elapsed().as_millis() as u64);
        if end.exit == Some(0) {
            let length = asked.filter(|it| *it <= measured).unwrap_or(measured);
            self.recording.borrow_mut().add_pause(length);
        }
        Ok(())
    }

    /// What the call would reach in place of the recording's cluster. A `--kubeconfig` that names
    /// the recording's own is taken out.
    fn other_target(&self, call: &mut Call) -> Option<String> {
        let arguments = Arguments::new(call.program, &call.arguments);
        // For `helm template`, `-s` is `--show-only`.
        let server_flags: &[&str] = match call.program {
            Program::Kubectl => &["-s", "--server"],
            _ => &["--kube-apiserver"],
        };
        let variable = |name: &str| call.env.get(name).map(String::as_str);
        if let Some(server) = arguments
            .value_of(server_flags)
            .or(variable("HELM_KUBEAPISERVER"))
        {
            return Some(server.to_owned());
        }
        let kubeconfig = arguments.value_of(&["--kubeconfig"]);
        let kubeconfig = kubeconfig.or(variable("KUBECONFIG"));
        let kubeconfig = kubeconfig.unwrap_or("~/.kube/config");
        if Path::new(kubeconfig) != self.stage.kubeconfig() {
            return Some(kubeconfig.to_owned());
        }
        let flag = arguments.place_of("--kubeconfig");
        call.arguments.drain(flag);
        None
    }

    /// The client's surroundings are those of a step, so that it does here what it will do there.
    fn run_of(&self, call: &Call, binary: PathBuf, kubeconfig: &Path) -> io::Result<Run> {
        let mut env = call.env.clone();
        let own = [
            ("KUBECONFIG", text(kubeconfig)),
            ("KUBECACHEDIR", text(&self.stage.new_folder()?)),
            ("HOME", text(&self.stage.home())),
            // Without the shims: what a plugin or a post-renderer calls is part of this call.
            ("PATH", env::var("PATH").unwrap_or_default()),
        ];
        env.extend(own.map(|(name, value)| (name.to_owned(), value)));
        Ok(Run {
            binary,
            arguments: call.arguments.clone(),
            env,
        })
    }

    fn read_inputs(&self, call: &Call, quoted: &str) -> Vec<(PathArgument, Input)> {
        let mut inputs = Vec::new();
        for argument in Arguments::new(call.program, &call.arguments).paths() {
            let written = &call.arguments[argument.index][argument.range.clone()];
            if written == "-" || written.starts_with("/dev/") && !written.starts_with("/dev/shm/") {
                continue;
            }
            let input = if written.contains("://") {
                Ok(None)
            } else {
                Input::read(normalised(&call.folder.join(written)), argument.reads)
            };
            match input {
                Ok(Some(input)) => {
                    if let [first, others @ ..] = &input.left_out[..] {
                        let name = first.strip_prefix(&input.path).unwrap_or(first).display();
                        let count = counted(1 + others.len(), "hidden or built file");
                        self.note(format!(
                            "the copy of {written} lacks {count}, such as {name}"
                        ));
                    }
                    inputs.push((argument, input));
                }
                Ok(None) => self.note(format!(
                    "{quoted} names {written}, which is not a local file"
                )),
                Err(error) => self.note(format!("{written} is not copied for {quoted}: {error}")),
            }
        }
        inputs
    }

    async fn record(
        &self,
        mut call: Call,
        quoted: &str,
        binary: PathBuf,
        mut line: Line,
    ) -> io::Result<()> {
        let mut unfinished = Unfinished {
            recording: self.recording,
            caveat: Some(format!("{quoted} is not a step: it did not end by itself")),
        };
        let inputs = self.read_inputs(&call, quoted);
        let chosen = namespace::chosen_in(&self.stage.kubeconfig());
        let context_namespace = chosen.and_then(|it| namespace::hand_to(&mut call, &inputs, it));
        let calls_before = self.recording.borrow().calls();
        let started = Instant::now();

        let run = async |kubeconfig: &str| {
            let kubeconfig = namespace::set(kubeconfig, context_namespace.as_deref())?;
            let path = self.stage.private_file(&kubeconfig)?;
            let run = self.run_of(&call, binary, &path)?;
            line.send(&Answer::Run(run)).await?;
            line.receive::<End>().await
        };
        let lent = self.driver.lend(call.program.name(), run).await;
        let (end, outcome) = lent.map_err(io::Error::other)?;
        let end = end?;
        let Some(exit) = end.exit else {
            return Ok(());
        };
        unfinished.caveat = None;

        for url in outcome.objects().iter().flat_map(webhook_urls) {
            self.note(format!(
                "a webhook is at {url}; whatever served there is not recorded"
            ));
        }
        let mut recording = self.recording.borrow_mut();
        if let others @ 1.. = recording.calls() - calls_before {
            let others = counted(others, "other call");
            let caveat =
                format!("{quoted} overlapped {others}; the steps are in the order of ending");
            recording.caveats.insert(caveat);
        }
        let finished = Finished {
            program: call.program,
            arguments: call.arguments,
            folder: call.folder,
            env: call.env,
            context_namespace,
            stdin: call.stdin,
            inputs,
            exit,
            stderr: end.stderr,
            duration: started.elapsed(),
        };
        recording.add_call(finished, self.helm, |text| self.driver.masked(text));
        Ok(())
    }
}

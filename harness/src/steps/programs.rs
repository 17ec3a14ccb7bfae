//! `kubectl`, `helm` and `exec`.

use std::path::PathBuf;

use super::{
    Client, StepError, StepResult,
    background::{Background, Running},
    printed::{object_in, secrets_in},
    waiting::Waiting,
};
use crate::{
    actors::{Launch, Program, Workspace},
    model::ClientVersions,
    proxy::Origin,
    record::{Detail, Outcome},
    scenario::{
        Step, Word,
        expect::Expect,
        verbs::{Exec, Helm, Kubectl, Requirement},
    },
    support::shell,
    tools::{Need, Tools},
};

/// What a step needs in order to run programs.
pub(super) struct Programs<'a> {
    pub client: &'a Client<'a>,
    pub workspace: &'a Workspace,
    pub background: &'a Background,
    pub tools: &'a Tools,
    pub step: &'a Step,
    pub line: usize,
    /// Where they start, from the scenario's folder.
    pub folder: PathBuf,
}

/// The client that meets a requirement, if it is for one.
pub(crate) fn client_for(requirement: &Requirement, versions: &ClientVersions) -> Option<Need> {
    match requirement {
        Requirement::Kubectl(minor) => Some(versions.kubectl(*minor)),
        Requirement::Helm(major) => Some(versions.helm(*major)),
        Requirement::ControlPlane(_) | Requirement::ServerLog | Requirement::FilesAmong(_) => None,
    }
}

fn texts(words: &[Word]) -> Vec<String> {
    words.iter().map(|word| word.0.clone()).collect()
}

fn command_line(program: &str, arguments: &[String]) -> String {
    shell::join(
        [program]
            .into_iter()
            .chain(arguments.iter().map(String::as_str)),
    )
}

impl Programs<'_> {
    pub async fn kubectl(&self, kubectl: &Kubectl) -> StepResult {
        let need = self.tools.settings.clients.kubectl(kubectl.version);
        let launch = Launch {
            binary: std::path::absolute(self.tools.get(need).await?)?,
            folder: self.folder.clone(),
            arguments: texts(&kubectl.args),
            stdin: kubectl.stdin.clone().unwrap_or_default(),
            keeps_cache: kubectl.keep_cache,
            ..Launch::default()
        };
        let mut asked = command_line("kubectl", &launch.arguments);
        if let Some(minor) = kubectl.version {
            asked += &format!(" (kubectl {minor})");
        }
        self.run(asked, launch).await
    }

    pub async fn helm(&self, helm: &Helm) -> StepResult {
        let need = self.tools.settings.clients.helm(helm.version);
        let launch = Launch {
            binary: std::path::absolute(self.tools.get(need).await?)?,
            folder: self.folder.clone(),
            arguments: texts(&helm.args),
            stdin: helm.stdin.clone().unwrap_or_default(),
            ..Launch::default()
        };
        let command = command_line("helm", &launch.arguments);
        self.run(
            format!("{command} (Helm {})", helm.version.number()),
            launch,
        )
        .await
    }

    pub async fn launch_of(&self, exec: &Exec) -> Result<Launch, StepError> {
        let variables = exec.env.iter();
        Ok(Launch {
            stdin: exec.stdin.clone().unwrap_or_default(),
            env: variables
                .map(|(name, value)| (name.clone(), value.0.clone()))
                .collect(),
            tools: self.clients().await?,
            ..self.launch(&exec.command)
        })
    }

    pub async fn exec(&self, exec: &Exec) -> StepResult {
        let launch = self.launch_of(exec).await?;
        let asked = shell::join(texts(&exec.command));
        if !exec.background {
            return self.run(asked, launch).await;
        }
        self.client.before_openapi().await?;
        let program = self.start_in_background(launch).await?;
        let asked = format!("{asked} (in the background)");
        self.keep_running(program, asked.clone(), self.step.expect.clone());
        Ok(vec![Outcome::new(asked)])
    }

    /// `expect` is judged when the pass ends.
    pub fn keep_running(&self, program: Program, asked: String, expect: Expect) {
        self.background.add(Running {
            program,
            step: self.step.span,
            asked,
            expect,
            minor: self.client.minor(),
        });
    }

    /// A program of the user's, with its arguments.
    pub fn launch(&self, command: &[Word]) -> Launch {
        let mut words = texts(command).into_iter();
        Launch {
            binary: words.next().unwrap_or_default().into(),
            folder: self.folder.clone(),
            arguments: words.collect(),
            ..Launch::default()
        }
    }

    pub async fn start_in_background(&self, launch: Launch) -> Result<Program, StepError> {
        self.start_as(Origin::Background { line: self.line }, launch)
            .await
    }

    pub async fn start_as(&self, origin: Origin, launch: Launch) -> Result<Program, StepError> {
        let caller = self.client.new_caller(origin)?;
        let proxy = &self.client.testbed.proxy;
        Ok(self.workspace.start(launch, proxy, caller).await?)
    }

    /// The binaries of the clients that the step needs.
    async fn clients(&self) -> Result<Vec<PathBuf>, StepError> {
        let versions = &self.tools.settings.clients;
        let requirements = self.step.action.traits().needs;
        let mut needs: Vec<Need> = requirements
            .iter()
            .filter_map(|it| client_for(it, versions))
            .collect();
        needs.sort();
        needs.dedup();
        Ok(self.tools.get_all(needs).await?)
    }

    async fn run(&self, asked: String, launch: Launch) -> StepResult {
        let client = self.client;
        client.before_openapi().await?;
        let start = self
            .workspace
            .start(launch, &client.testbed.proxy, client.caller.clone());
        let mut program = start.await?;
        client.wait_for(Waiting::Program {
            command: asked.clone(),
            output: program.output.clone(),
        });
        let exit = program.process.wait().await?;
        client.wait_for(Waiting::Answer);
        let (stdout, stderr) = program.output.read().await?;
        drop(program);

        let mut outcome = Outcome::new(asked);
        client.set_object(&mut outcome, object_in(&stdout));
        for secret in secrets_in(&stdout) {
            client.noise.learn_from(&secret);
        }
        outcome.detail = Detail::Program {
            exit: Some(exit),
            stdout,
            stderr,
        };
        if !outcome.succeeded() {
            client.testbed.cluster.check_alive().await?;
        }
        client.observe(&mut outcome).await;
        client.after_writes(&outcome).await?;
        let writes = outcome.changes.iter().flat_map(|change| &change.writes);
        outcome.warnings = writes.flat_map(|write| write.warnings.clone()).collect();
        Ok(vec![outcome])
    }
}

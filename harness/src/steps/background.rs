//! The programs that outlive their steps.

use std::sync::Mutex;

use super::printed::object_in;
use crate::{
    actors::{OutputFiles, Program},
    model::Minor,
    proxy::{Activity, Caller},
    record::{Detail, Outcome, ProgramLog},
    scenario::{
        Problem, Scenario, Span,
        expect::{Condition, Expect},
    },
    support::Locked,
};

const MAX_LOG_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub(super) struct Background(Mutex<Vec<Running>>);

pub(super) struct Running {
    pub program: Program,
    /// The step that started it.
    pub step: Span,
    pub asked: String,
    pub expect: Expect,
    pub minor: Minor,
}

/// What a program had done by the end of its pass, with what its step expects of it.
pub(super) struct Unjudged {
    pub outcome: Outcome,
    pub expect: Expect,
    pub minor: Minor,
}

impl Running {
    fn is_expected_to_exit(&self) -> bool {
        self.expect
            .conditions()
            .any(|it| matches!(it, Condition::Exit(_)))
    }

    /// Its exit status, if it has failed and its step does not speak of that.
    fn crash(&mut self) -> Option<i32> {
        let status = self.program.failure()?;
        (!self.is_expected_to_exit()).then_some(status)
    }

    async fn conclude(&mut self) -> Result<Option<Unjudged>, Problem> {
        if let Some(status) = self.crash() {
            let output = self.program.output.last_lines().await;
            let message = format!("the background program exited with status {status}\n{output}");
            let help = format!("if that is the point, say `expect: {{exit: {status}}}`");
            return Err(Problem::at(self.step, message).help(help));
        }
        if !matches!(self.expect, Expect::Cases(..)) {
            return Ok(None);
        }
        // Any other exit was a success or a fault's doing, which fails no expectation.
        let mut exit = None;
        if self.is_expected_to_exit() {
            exit = self.program.process.exited();
        }
        let output = self.program.output.read().await;
        let (stdout, stderr) = output.map_err(|error| Problem::at(self.step, error.to_string()))?;
        let outcome = Outcome {
            object: object_in(&stdout),
            ..Outcome::new(&self.asked)
        };
        Ok(Some(Unjudged {
            outcome: outcome.with(Detail::Program {
                exit,
                stdout,
                stderr,
            }),
            expect: self.expect.clone(),
            minor: self.minor,
        }))
    }
}

impl Background {
    pub fn add(&self, program: Running) {
        self.0.locked().push(program);
    }

    /// The steps whose programs have not exited.
    pub fn still_running(&self) -> Vec<Span> {
        let mut programs = self.0.locked();
        let step_if_running =
            |it: &mut Running| it.program.process.exited().is_none().then_some(it.step);
        programs.iter_mut().filter_map(step_if_running).collect()
    }

    pub fn has_crash(&self) -> bool {
        self.0.locked().iter_mut().any(|it| it.crash().is_some())
    }

    /// Says what has become of them all, and leaves them running.
    pub async fn conclude(&self, scenario: &Scenario) -> Conclusion {
        let mut programs = std::mem::take(&mut *self.0.locked());
        let mut conclusion = Conclusion::default();
        for running in &mut programs {
            match running.conclude().await {
                Ok(outcome) => conclusion.unjudged.extend(outcome),
                Err(problem) => conclusion.crashes.push(problem),
            }
            let name = format!("line-{}", scenario.line_of(running.step));
            let Program { output, caller, .. } = &running.program;
            conclusion.logs.push(log_of(name, output, caller).await);
        }
        *self.0.locked() = programs;
        conclusion
    }
}

#[derive(Default)]
pub(super) struct Conclusion {
    pub crashes: Vec<Problem>,
    pub unjudged: Vec<Unjudged>,
    pub logs: Vec<ProgramLog>,
}

pub(super) async fn log_of(name: String, output: &OutputFiles, caller: &Caller) -> ProgramLog {
    let [stdout, stderr] = output.ends(MAX_LOG_BYTES).await;
    let refusals = caller.activity.iter().flat_map(Activity::refusals);
    ProgramLog {
        name,
        stdout,
        stderr,
        refusals: refusals.map(|it| it.to_string()).collect(),
    }
}

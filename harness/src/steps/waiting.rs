//! What a step is waiting for, so that running out of time is blamed on the right thing.

use super::StepError;
use crate::{actors::OutputFiles, scenario::TimeSpan};

#[derive(Default)]
pub(super) enum Waiting {
    /// For the verb's own requests.
    #[default]
    Answer,
    Barrier(&'static str),
    Program {
        command: String,
        output: OutputFiles,
    },
    /// For a started program to get ready.
    Start {
        name: String,
        goal: String,
    },
    Exit(String),
    Condition {
        goal: String,
        last_seen: String,
    },
}

impl Waiting {
    pub async fn into_timeout(self, verb: &'static str, limit: TimeSpan) -> StepError {
        match self {
            Self::Answer => StepError::TimedOut { verb, limit },
            Self::Barrier(barrier) => StepError::BarrierTimedOut {
                verb,
                limit,
                barrier,
            },
            Self::Program { command, output } => StepError::ProgramTimedOut {
                command,
                output: output.last_lines().await,
            },
            Self::Start { name, goal } => StepError::StartTimedOut { name, goal, limit },
            Self::Exit(name) => StepError::ExitTimedOut { name, limit },
            Self::Condition { goal, last_seen } => StepError::WaitTimedOut { goal, last_seen },
        }
    }
}

//! Why a command stopped early, and what that makes of its exit code.

use std::fmt::Display;

use serde_json::Value;

use super::output::print;
use crate::{
    report::{Exit, Terminal},
    scenario::Problem,
};

pub(super) enum Stop {
    Input(Vec<Problem>),
    Environment(String),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Input(vec![problem])
    }
}

impl Stop {
    pub fn environment(error: impl Display) -> Self {
        Self::Environment(error.to_string())
    }

    /// Says why on the terminal.
    pub fn tell(self, terminal: &Terminal) -> Exit {
        match self {
            Self::Input(problems) => {
                for problem in &problems {
                    terminal.problem(problem);
                }
                Exit::Usage
            }
            Self::Environment(error) => {
                terminal.error(error);
                Exit::Environment
            }
        }
    }

    /// Says why in a JSON report that has no results.
    pub fn print_as(&self, report: impl Fn(&[Problem], Exit) -> Value) -> Result<(), Self> {
        let report = match self {
            Self::Input(problems) => report(problems, Exit::Usage),
            Self::Environment(error) => report(&[Problem::new(error)], Exit::Environment),
        };
        print(format!("{report:#}"))
    }
}

/// `exit`, or worse if one of the chores after a run failed.
///
/// A chore's failure does not stop the command, because that would cost the run its report.
pub(super) fn after_chores(
    mut exit: Exit,
    chores: impl IntoIterator<Item = Result<(), Stop>>,
    terminal: &Terminal,
) -> Exit {
    for stop in chores.into_iter().filter_map(Result::err) {
        exit = exit.max(stop.tell(terminal));
    }
    exit
}

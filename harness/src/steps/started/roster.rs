//! The started programs of one pass, and what has become of each.

use std::{
    collections::BTreeMap,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{net::TcpStream, time::Instant};

use super::token::Token;
use crate::{
    actors::{OutputFiles, Program},
    proxy::{Activity, Caller, Leadership},
    record::ProgramLog,
    scenario::{Problem, Span, expect::Text},
    steps::background::log_of,
    support::{Locked, Port},
};

#[derive(Default)]
pub(in crate::steps) struct Roster {
    /// In the order in which they started. Those that have ended stay, for `quiet` and the logs.
    programs: Mutex<Vec<Arc<Started>>>,
    /// Each name keeps its port, so that a route outlasts a release.
    addresses: Mutex<BTreeMap<String, SocketAddr>>,
}

pub(super) struct Started {
    pub name: String,
    pub cluster: usize,
    pub caller: Arc<Caller>,
    pub activity: Activity,
    pub output: OutputFiles,
    pub token: Option<tokio::sync::Mutex<Token>>,
    terms: Terms,
    life: Mutex<Life>,
}

/// What the scenario says about a program's running and ending.
pub(super) struct Terms {
    pub step: Span,
    pub readiness: Readiness,
    pub restarts: bool,
    /// Whether some step waits for its exit, which is then for that step to judge.
    pub is_awaited: bool,
}

pub(super) enum Readiness {
    Watching,
    Printed(Text),
    Listening(Vec<SocketAddr>),
}

struct Life {
    program: Program,
    is_running: bool,
    is_ready: bool,
    is_asked_to_stop: bool,
    /// Where the output of its current run begins.
    output_start: [u64; 2],
    exits: Vec<Exit>,
    /// How often it has been started again.
    restarts: usize,
}

struct Exit {
    status: i32,
    is_crash: bool,
    /// No step or fault asked for it.
    is_unasked: bool,
    /// A step has had it as its outcome.
    is_judged: bool,
    is_in_transcript: bool,
}

impl Started {
    pub fn new(
        name: &str,
        cluster: usize,
        program: Program,
        token: Option<Token>,
        terms: Terms,
    ) -> Self {
        Self {
            name: name.to_owned(),
            cluster,
            caller: program.caller.clone(),
            activity: program.caller.activity.clone().unwrap_or_default(),
            output: program.output.clone(),
            token: token.map(Into::into),
            terms,
            life: Mutex::new(Life {
                program,
                is_running: true,
                is_ready: false,
                is_asked_to_stop: false,
                output_start: [0, 0],
                exits: Vec::new(),
                restarts: 0,
            }),
        }
    }

    /// Notes an exit, and starts the program again if it is to be. Says whether it now runs.
    pub fn tend(&self) -> bool {
        let life = &mut *self.life.locked();
        if life.is_running
            && let Some(status) = life.program.process.exited()
        {
            life.program.process.kill_rest();
            life.is_running = false;
            let is_swept = self.caller.is_to_restart_after(status);
            let is_unasked = !life.is_asked_to_stop && !self.caller.exit_was_injected(status);
            if (self.terms.restarts || is_swept) && !life.is_asked_to_stop {
                life.restarts += 1;
                life.is_ready = false;
                life.output_start = self.output.lengths();
                self.activity.note_restart();
                life.is_running = life.program.restart().is_ok();
            }
            life.exits.push(Exit {
                status,
                is_crash: !life.is_running && life.program.failure().is_some(),
                is_unasked,
                is_judged: false,
                is_in_transcript: false,
            });
        }
        life.is_running
    }

    /// Whether its current run has got as far as `start` waits for.
    pub async fn is_ready(&self) -> bool {
        let (was_ready, output_start, run) = {
            let life = self.life.locked();
            (life.is_ready, life.output_start, life.restarts)
        };
        if was_ready {
            return true;
        }
        let is_ready = match &self.terms.readiness {
            Readiness::Watching => self.activity.is_watching(),
            Readiness::Printed(text) => {
                let streams = self.output.since(output_start).await;
                streams.iter().any(|printed| text.is_in(printed))
            }
            Readiness::Listening(addresses) => are_listening(addresses).await,
        };
        let mut life = self.life.locked();
        life.is_ready |= is_ready && life.restarts == run;
        life.is_ready
    }

    /// When it last got on with its work, which is now for one that is starting. Ask about requests
    /// in flight first, since the end of one may move this on.
    pub async fn last_progress(&self) -> Option<Instant> {
        if self.tend() && !self.is_ready().await {
            return Some(Instant::now());
        }
        self.activity.last_progress()
    }

    pub fn goal(&self) -> String {
        match &self.terms.readiness {
            Readiness::Watching => "watch something".to_owned(),
            Readiness::Printed(text) => format!("print a text {text}"),
            Readiness::Listening(_) => "listen".to_owned(),
        }
    }

    pub fn ask_to_stop(&self) {
        self.life.locked().is_asked_to_stop = true;
    }

    /// The status of its last exit, if no step has shown that yet or if it has ended for good.
    pub fn take_exit(&self) -> Option<i32> {
        let life = &mut *self.life.locked();
        let exit = life
            .exits
            .last_mut()
            .filter(|it| !it.is_in_transcript || !life.is_running)?;
        exit.is_judged = true;
        exit.is_in_transcript = true;
        Some(exit.status)
    }

    /// The statuses of the exits that the transcript does not have yet.
    pub fn take_untold_exits(&self) -> Vec<i32> {
        let mut life = self.life.locked();
        let untold = life.exits.iter_mut().filter(|it| !it.is_in_transcript);
        let tell = |exit: &mut Exit| {
            exit.is_in_transcript = true;
            exit.status
        };
        untold.map(tell).collect()
    }

    /// The status with which it has failed, unless a step has had that.
    fn crash(&self) -> Option<i32> {
        let life = self.life.locked();
        let exit = life.exits.last()?;
        (exit.is_crash && !exit.is_judged).then_some(exit.status)
    }

    /// Whether `start`, `stop` or `wait` is to have its exit as an outcome.
    fn is_exit_expected(&self) -> bool {
        let life = self.life.locked();
        self.terms.is_awaited || life.is_asked_to_stop || !life.is_ready
    }
}

pub(in crate::steps) async fn are_listening(addresses: &[SocketAddr]) -> bool {
    for address in addresses {
        if TcpStream::connect(address).await.is_err() {
            return false;
        }
    }
    true
}

impl Roster {
    pub(super) fn add(&self, program: Started) -> Arc<Started> {
        if let Some(namesake) = self.find(&program.name) {
            program.activity.succeed(&namesake.activity);
        }
        let program = Arc::new(program);
        self.programs.locked().push(program.clone());
        program
    }

    pub(super) fn all(&self) -> Vec<Arc<Started>> {
        self.programs.locked().clone()
    }

    /// The last to have been started under this name.
    pub(super) fn find(&self, name: &str) -> Option<Arc<Started>> {
        self.all().into_iter().rfind(|it| it.name == name)
    }

    /// The cluster and the caller of the program, if it runs.
    pub fn running(&self, name: &str) -> Option<(usize, Arc<Caller>)> {
        let program = self.find(name).filter(|it| it.tend())?;
        Some((program.cluster, program.caller.clone()))
    }

    /// Where a program of this name is told to listen.
    pub fn address_of(&self, name: &str) -> io::Result<SocketAddr> {
        let mut addresses = self.addresses.locked();
        if let Some(address) = addresses.get(name) {
            return Ok(*address);
        }
        let address = Port::free_for_program()?;
        addresses.insert(name.to_owned(), address);
        Ok(address)
    }

    /// Tends them all, and says whether one has failed with no step there to see it.
    pub fn has_crash(&self) -> bool {
        let mut has_crash = false;
        for program in self.all() {
            program.tend();
            has_crash |= program.crash().is_some() && !program.is_exit_expected();
        }
        has_crash
    }

    /// The name and status of each exit that no step or fault asked for, restarted or not.
    pub fn unasked_exits(&self) -> Vec<(String, i32)> {
        let mut exits = Vec::new();
        for program in self.all() {
            program.tend();
            let life = program.life.locked();
            let unasked = life.exits.iter().filter(|it| it.is_unasked);
            exits.extend(unasked.map(|it| (program.name.clone(), it.status)));
        }
        exits
    }

    /// When a program last did something, which is now for one that starts or waits for an answer.
    pub async fn last_stir(&self) -> Option<Instant> {
        let mut last = None;
        for program in self.all() {
            program.tend();
            if program.activity.has_requests_in_flight() {
                return Some(Instant::now());
            }
            last = last.max(program.last_progress().await);
        }
        last
    }

    /// Whether one was started again within `limit`, and neither it nor a standby has its Lease yet.
    pub fn is_any_in_election(&self, limit: Duration) -> bool {
        let running = self.all().into_iter().filter(|it| it.tend());
        let all = Vec::from_iter(running.map(|it| it.activity.leadership()));
        all.iter().any(|leadership| match leadership {
            Leadership::Lost(lease, since) => {
                since.elapsed() < limit && !all.contains(&Leadership::Held(lease.clone()))
            }
            Leadership::NeverHad | Leadership::Held(_) => false,
        })
    }

    /// The next `quiet` has only what the programs do from now on.
    pub fn forget_activity(&self) {
        for program in self.all() {
            program.activity.report();
        }
    }

    pub fn crashes(&self) -> Vec<Problem> {
        let problem = |program: &Arc<Started>| {
            program.tend();
            let message = format!("`{}` exited with status {}", program.name, program.crash()?);
            let help = format!(
                "if that is the point, `wait: {{program: {}}}` has it as an outcome",
                program.name
            );
            Some(Problem::at(program.terms.step, message).help(help))
        };
        self.all().iter().filter_map(problem).collect()
    }

    pub async fn logs(&self) -> Vec<ProgramLog> {
        let mut logs = Vec::new();
        for program in self.all() {
            logs.push(log_of(program.name.clone(), &program.output, &program.caller).await);
        }
        logs
    }
}

//! `skewer record`.

use std::{path::Path, sync::Arc, time::Instant};

use serde_json::{Value, json};

use super::{
    advice,
    args::RecordArgs,
    output::{create_folder, fill_folder, require_empty_folder},
    setup::{Setup, before_booting},
    stop::{Stop, after_chores},
};
use crate::{
    cluster::ClusterError,
    explore::{DriveError, Runner},
    model::{HelmMajor, Minor},
    recorder::{Recorder, Recording},
    report::{Exit, Terminal},
    scenario::{ClusterSpec, Problem, Scenario, Source, yaml},
    steps::StepError,
    support::{counted, shell},
};

/// Later differences mostly follow from the first.
const MAX_SHOWN_PROBLEMS: usize = 3;

pub(super) async fn record(args: &RecordArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    require_empty_folder(&args.out)?;
    let (cluster, written_cluster) = cluster_of(args.cluster.as_deref().unwrap_or("{}"))?;
    if let Some(program) = args.command.first() {
        which::which(program).map_err(|_| {
            Problem::new(format!("there is no program `{program}` to run"))
                .help("a script that is not executable goes after its shell: `-- bash repro.sh`")
        })?;
    }
    let setup = Setup::new(&args.clusters, terminal).await?;
    let recorder = Recorder {
        cluster,
        minor: setup.only_minor(&args.clusters, "record")?,
        helm: match args.helm {
            3 => HelmMajor::Three,
            _ => HelmMajor::Four,
        },
        command: &args.command,
    };
    let runner = setup.runner(1);
    if let Some(reason) = runner.pool.backend.refusal(&recorder.cluster) {
        return Err(Problem::new(format!("--cluster cannot be had here: {reason}")).into());
    }
    create_folder(&args.out)?;
    before_booting(&runner.pool.interrupt, args.clusters.backend).await?;

    let result = run(&runner, &recorder, written_cluster, args, terminal).await;
    let exit = result.unwrap_or_else(|stop| stop.tell(terminal));
    let shut_down = runner.pool.shut_down().await.map_err(Stop::environment);
    Ok(after_chores(exit, [shut_down], terminal))
}

fn cluster_of(text: &str) -> Result<(ClusterSpec, Value), Problem> {
    let source = Source::new("--cluster", text);
    let keys = yaml::parse_one(&source)?;
    let spec = ClusterSpec::parse(&keys, Path::new("")).map_err(|it| it.within(&source))?;
    let refuse = |key: &str, message: &str| Err(keys.at(key).problem(message).within(&source));
    if spec.version.is_some() {
        return refuse("version", "choose the version with --k8s");
    }
    let written = keys.to_json();
    let flags = written["apiServerFlags"].as_object();
    if flags.is_some_and(|it| it.values().any(Value::is_object)) {
        return refuse(
            "apiServerFlags",
            "a flag that names a file cannot be recorded",
        );
    }
    Ok((spec, written))
}

async fn run(
    runner: &Runner,
    recorder: &Recorder<'_>,
    cluster: Value,
    args: &RecordArgs,
    terminal: &Terminal,
) -> Result<Exit, Stop> {
    let started = Instant::now();
    let minor = recorder.minor;
    let on_ready = || {
        let what = match recorder.command {
            [] => "this shell; leave it with `exit`".to_owned(),
            command => shell::join(command),
        };
        let text = format!("on Kubernetes {minor}: {what}");
        terminal.progress("RECORD", started.elapsed(), text);
    };
    let (recording, ended) = recorder.run(runner, on_ready).await;

    terminal.line("");
    for caveat in &recording.caveats {
        terminal.note(caveat);
    }
    let mut out = args.out.clone();
    if recording.calls() > 0 {
        let mut header = json!({"description": format!("Recorded on Kubernetes {minor}.")});
        if recorder.cluster != ClusterSpec::default() {
            header["clusters"] = json!({"default": cluster});
        }
        out = fill_folder(&out, terminal, |it| recording.write_into(it, &header))?;
        let out = out.display();
        let calls = counted(recording.calls(), "call");
        let failures = recording.failures();
        terminal.line(format!(
            "Wrote {calls} into {out}; {failures} of them failed"
        ));
    }
    let status = match ended {
        Ok(status) => status,
        Err(DriveError::Step(StepError::Cluster(ClusterError::Interrupted))) => {
            return Ok(Exit::Interrupted);
        }
        Err(error) => return Err(Stop::environment(error)),
    };
    if status != 0 && !recorder.command.is_empty() {
        terminal.note(format!("the command itself exited with status {status}"));
    }
    if recording.calls() == 0 {
        let problem = Problem::new("no kubectl or Helm call was recorded, so nothing was written");
        return Err(problem.help("call them by name, not by a path").into());
    }
    if recording.refusals > 0 {
        let calls = counted(recording.refusals, "call");
        terminal.error(format!(
            "the scenario lacks {calls} that skewer refused to run"
        ));
        return Ok(Exit::Failed);
    }
    replay(runner, minor, &recording, &out, args, terminal).await
}

/// Only a replay shows that the scenario has all that the failures took.
async fn replay(
    runner: &Runner,
    minor: Minor,
    recording: &Recording,
    out: &Path,
    args: &RecordArgs,
    terminal: &Terminal,
) -> Result<Exit, Stop> {
    let started = Instant::now();
    let scenario = Scenario::load(out)?;
    let record = match runner.run(&scenario, minor).await {
        Err(ClusterError::Interrupted) => return Ok(Exit::Interrupted),
        record => record.map_err(Stop::environment)?,
    };
    if record.unmet.is_empty() {
        terminal.progress("REPLAYED", started.elapsed(), "each call ends as it did");
        if !recording.caveats.is_empty() {
            terminal.note("only failures were compared, so what is noted above may change values");
        }
        terminal.line(advice::first_snapshot(out, &args.clusters));
        return Ok(Exit::Held);
    }
    for problem in record.unmet.iter().take(MAX_SHOWN_PROBLEMS) {
        terminal.problem(problem);
    }
    terminal.error("the scenario does not replay as it was recorded; add what the notes name");
    Ok(Exit::Failed)
}

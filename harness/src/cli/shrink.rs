//! `skewer shrink`.

use std::{num::NonZero, sync::Arc, time::Instant};

use super::{
    advice,
    args::ShrinkArgs,
    output::{create_folder, fill_folder, require_empty_folder},
    setup::{Setup, before_booting},
    stop::{Stop, after_chores},
};
use crate::{
    cluster::ClusterError,
    explore::Runner,
    model::Minor,
    report::{Exit, Terminal},
    scenario::{Problem, Scenario},
    shrink::{Draft, ShrinkError, Shrinking, Subject},
    support::counted,
};

pub(super) async fn shrink(args: &ShrinkArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    let scenario = Scenario::load(&args.path)?;
    let subject = Subject::new(&scenario, args.step.map(NonZero::get))?;
    require_empty_folder(&args.out)?;
    let setup = Setup::new(&args.clusters, terminal).await?;
    let minor = setup.only_minor(&args.clusters, "shrink")?;
    let runner = setup.runner(scenario.clusters.len());
    if let Some(reason) = runner.reason_to_skip(&scenario, minor) {
        let name = scenario.name();
        return Err(Problem::new(format!("{name} does not run on {minor}: {reason}")).into());
    }
    create_folder(&args.out)?;
    before_booting(&runner.pool.interrupt, args.clusters.backend).await?;

    terminal.line(format!("Keeping what {} shows", subject.kept_step()));
    if subject.later_steps > 0 {
        let later = counted(subject.later_steps, "later step");
        terminal.note(format!("leaving out {later}; --step names another to keep"));
    }
    let exit = match run(&runner, minor, &subject, args, terminal).await {
        Ok(exit) => exit,
        Err(ShrinkError::Cluster(ClusterError::Interrupted)) => Exit::Interrupted,
        Err(ShrinkError::Unmet(problem)) => {
            terminal.problem(&problem);
            Exit::Failed
        }
        Err(error) => Stop::environment(error).tell(terminal),
    };
    let shut_down = runner.pool.shut_down().await.map_err(Stop::environment);
    Ok(after_chores(exit, [shut_down], terminal))
}

fn size(draft: &Draft) -> String {
    let steps = counted(draft.step_count(), "step");
    let files = counted(draft.file_count(), "file");
    let fields = counted(draft.field_count(), "field");
    format!("{steps}, {files} and {fields}")
}

/// Whatever ends the search, the smallest scenario so far is written.
async fn run(
    runner: &Runner,
    minor: Minor,
    subject: &Subject<'_>,
    args: &ShrinkArgs,
    terminal: &Terminal,
) -> Result<Exit, ShrinkError> {
    let started = Instant::now();
    let mut shrinking = Shrinking::begin(runner, minor, subject).await?;
    if let Some(reason) = &shrinking.files_stay_because {
        terminal.note(format!("its files stay whole and where they are: {reason}"));
    }
    terminal.progress("PASS", started.elapsed(), size(&shrinking.smallest()));

    let shrunk = |draft: &Draft| terminal.progress("SHRUNK", started.elapsed(), size(draft));
    let holds = match shrinking.run(shrunk).await {
        Ok(()) => shrinking.confirm().await,
        Err(error) => Err(error),
    };
    let smallest = shrinking.smallest();
    let out = match fill_folder(&args.out, terminal, |it| smallest.write_into(it)) {
        Ok(out) => out,
        Err(stop) => return Ok(stop.tell(terminal)),
    };
    let trials = counted(shrinking.trials, "trial");
    let size = size(&smallest);
    terminal.line(format!(
        "Wrote {size} into {}, after {trials}",
        out.display()
    ));
    if !holds? {
        terminal.error("it held once but not in a last run, so its outcome depends on chance");
        return Ok(Exit::Failed);
    }
    terminal.line(advice::first_snapshot(&out, &args.clusters));
    Ok(Exit::Held)
}

//! `skewer check`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use super::{
    args::CheckArgs,
    capacity,
    dispatch::{Stop, after_chores, prepare, print, quoted, take_charge, write_file},
};
use crate::{
    check::{self, Check, Converter, Finding, Ignores, Input, Report},
    cluster::ClusterError,
    fixtures::Relay,
    model::{HelmMajor, Minor},
    report::{self, Exit, Terminal},
    runner::Harness,
    scenario::{Problem, Source},
    steps::StepError,
};

pub(super) async fn check(args: &CheckArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    let result = run(args, terminal).await;
    if let (true, Err(stop)) = (args.json, &result) {
        stop.print_as(|problems, exit| report::check::json(&Report::default(), problems, exit))?;
    }
    result
}

async fn run(args: &CheckArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    let started = Instant::now();
    let ignores = args
        .ignore
        .as_deref()
        .map(Ignores::read)
        .transpose()?
        .unwrap_or_default();
    let (harness, minors) = prepare(&args.clusters, terminal).await?;
    let check = plan(args, &harness, &minors).await?;
    take_charge(&harness, &args.clusters).await?;
    let harness = harness.keeping_warm(check.parallelism);

    let finished = |name: &str, minor| {
        terminal.progress("CHECKED", started.elapsed(), format!("{name} on {minor}"))
    };
    let work = async {
        let mut report = check.run(&harness, &minors, &ignores, &finished).await?;
        let emitted = match &args.emit {
            Some(folder) => check::emit(&harness, &mut report, folder, check.parallelism).await,
            None => Ok(()),
        };
        Ok((report, emitted))
    };
    let (result, drained) = (work.await, harness.shut_down().await);
    let (report, emitted) = match result {
        Err(StepError::Cluster(ClusterError::Interrupted))
        | Ok((_, Err(StepError::Cluster(ClusterError::Interrupted)))) => {
            return Ok(Exit::Interrupted);
        }
        result => result.map_err(Stop::environment)?,
    };

    let junit = args.junit.iter().map(|path| {
        write_file(
            path,
            &report::check::junit(&report).map_err(Stop::environment)?,
        )
    });
    let chores = junit.chain([
        emitted.map_err(Stop::environment),
        drained.map_err(Stop::environment),
    ]);
    let exit = if report.findings.iter().any(Finding::fails) {
        Exit::Failed
    } else {
        Exit::Held
    };
    let exit = after_chores(exit, chores, terminal);
    print(if args.json {
        format!("{:#}", report::check::json(&report, &[], exit))
    } else {
        report::check::text(&report)
    })?;
    for (problem, (file, line)) in ignores
        .unused()
        .filter_map(|problem| Some((problem, problem.position()?)))
    {
        terminal.note(format!("{}:{line}: {}", file.display(), problem.message()));
    }
    if let Some(folder) = args
        .emit
        .as_ref()
        .filter(|_| report.findings.iter().any(|it| it.scenario.is_some()))
    {
        let [scenarios, snapshots] =
            [folder, &folder.join("snapshots")].map(|path| quoted(&path.to_string_lossy()));
        let minor = if let [only] = minors[..] {
            only.to_string()
        } else {
            "MINOR".to_owned()
        };
        terminal.line(format!(
            "\nTo replay them:\n  skewer run {scenarios} --snapshots {snapshots} --k8s {minor}"
        ));
    }
    Ok(exit)
}

async fn plan(args: &CheckArgs, harness: &Harness, minors: &[Minor]) -> Result<Check, Stop> {
    if [&args.new, &args.from, &args.samples]
        .into_iter()
        .flatten()
        .filter(|path| *path == Path::new("-"))
        .count()
        > 1
    {
        return Err(Problem::new("standard input can be read only once").into());
    }
    let read = async |paths: &[PathBuf]| {
        let mut input = Input::gather(paths)?;
        for chart in &input.charts {
            input
                .sources
                .push(render(chart, &args.values, harness, minors).await?);
        }
        Ok::<_, Stop>(input)
    };
    let nothing = |what: &str, paths: &[PathBuf]| {
        let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        Problem::new(format!("there is no {what} in {}", names.join(", ")))
    };
    let crds = async |paths: &[PathBuf]| {
        let input = read(paths).await?;
        let help = if input.charts.is_empty() {
            "nothing was checked"
        } else {
            "a chart may need --values to include its CRDs"
        };
        Ok::<_, Stop>(
            Some(input.crds()?)
                .filter(|crds| !crds.is_empty())
                .ok_or_else(|| nothing("CRD", paths).help(help))?,
        )
    };
    let new = crds(&args.new).await?;
    let old = if args.from.is_empty() {
        None
    } else {
        Some(crds(&args.from).await?)
    };
    let samples = read(&args.samples).await?.samples(&new)?;
    if samples.is_empty() && !args.samples.is_empty() {
        return Err(nothing("object of these CRDs", &args.samples).into());
    }
    let parallelism = capacity::jobs(args.jobs, args.clusters.backend);
    Ok(Check {
        old,
        new,
        samples,
        converter: converter(args)?,
        assumes_migrated: args.assume_migrated,
        parallelism,
    })
}

/// Paths become absolute, so that they hold in emitted scenarios too.
fn converter(args: &CheckArgs) -> Result<Converter, Stop> {
    let absolute = |path: &Path| {
        std::path::absolute(path)
            .map(|path| path.to_string_lossy().into_owned())
            .map_err(Stop::environment)
    };
    if let Some(command) = &args.conversion_command {
        let script = format!(
            "cd {} || exit; {command}",
            quoted(&absolute(Path::new("."))?)
        );
        return Ok(Converter::Command(vec![
            "sh".to_owned(),
            "-c".to_owned(),
            script,
        ]));
    }
    let Some(url) = &args.conversion_url else {
        return Ok(Converter::Nobody);
    };
    let authority = args
        .conversion_ca
        .as_deref()
        .map(Source::read)
        .transpose()?;
    Relay::to(url, authority.as_ref().map(|source| source.text.as_str())).map_err(Problem::new)?;
    Ok(Converter::Url {
        url: url.clone(),
        ca_file: args.conversion_ca.as_deref().map(absolute).transpose()?,
    })
}

/// `helm template`, which asks no cluster.
async fn render(
    chart: &Path,
    values: &[PathBuf],
    harness: &Harness,
    minors: &[Minor],
) -> Result<Arc<Source>, Stop> {
    let helm = harness
        .tools
        .get(harness.tools.settings.clients.helm(HelmMajor::Three))
        .await
        .map_err(Stop::environment)?;
    let mut command = tokio::process::Command::new(helm);
    command.args(["template", "--include-crds"]).args(
        minors
            .last()
            .map(|minor| format!("--kube-version={minor}.0")),
    );
    // Helm would take a path that does not exist for a URL or a repository's chart.
    for (flag, path) in values
        .iter()
        .map(|path| ("--values", path.as_path()))
        .chain([("release", chart)])
    {
        let real = path
            .canonicalize()
            .map_err(|error| Problem::new(format!("cannot read {}: {error}", path.display())))?;
        command.arg(flag).arg(real);
    }
    let output = command
        .env("KUBECONFIG", "/dev/null")
        .kill_on_drop(true)
        .output()
        .await
        .map_err(Stop::environment)?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Problem::new(format!(
            "Helm cannot render {}\n{}",
            chart.display(),
            said.trim()
        ))
        .into());
    }
    Ok(Source::read_from(
        Path::new(&format!("{} (rendered)", chart.display())),
        Ok(output.stdout.as_slice()),
    )?)
}

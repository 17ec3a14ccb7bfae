//! From the arguments of `skewer check` to what it is to check.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::process::Command;

use super::{args::CheckArgs, capacity, setup::Setup, stop::Stop};
use crate::{
    check::{Check, Converter, Crd, Input},
    model::HelmMajor,
    report::Terminal,
    scenario::{Problem, Source, verbs::RealWebhook},
    support::shell,
};

pub(super) async fn read_check(
    args: &CheckArgs,
    setup: &Setup,
    terminal: &Terminal,
) -> Result<Check, Stop> {
    let paths = args.new.iter().chain(&args.from).chain(&args.samples);
    if paths.filter(|path| *path == Path::new("-")).count() > 1 {
        return Err(Problem::new("standard input can be read only once").into());
    }
    let mut reader = Reader {
        values: &args.values,
        setup,
        terminal,
        has_rendered: false,
    };
    let new = reader.crds(&args.new).await?;
    let mut old = None;
    if !args.from.is_empty() {
        old = Some(reader.crds(&args.from).await?);
    }
    let mut input = reader.read(&args.samples).await?;
    let samples = input.samples(&new, old.as_deref().unwrap_or_default())?;
    reader.tell_passed_over(&input);
    if !args.values.is_empty() && !reader.has_rendered {
        terminal.note("--values is not read: none of the paths is a chart");
    }
    if samples.is_empty() && !args.samples.is_empty() {
        return Err(none_found("object of these CRDs", &args.samples).into());
    }
    Ok(Check {
        old,
        new,
        samples,
        converter: converter(args)?,
        assumes_migrated: args.assume_migrated,
        parallelism: capacity::jobs(args.jobs, args.clusters.backend),
    })
}

struct Reader<'a> {
    /// For the charts among the paths.
    values: &'a [PathBuf],
    setup: &'a Setup,
    terminal: &'a Terminal,
    has_rendered: bool,
}

impl Reader<'_> {
    async fn crds(&mut self, paths: &[PathBuf]) -> Result<Vec<Arc<Crd>>, Stop> {
        let mut input = self.read(paths).await?;
        let crds = input.crds()?;
        self.tell_passed_over(&input);
        if crds.is_empty() {
            let help = if input.charts.is_empty() {
                "nothing was checked"
            } else {
                "a chart may need --values to include its CRDs"
            };
            return Err(none_found("CRD", paths).help(help).into());
        }
        Ok(crds)
    }

    async fn read(&mut self, paths: &[PathBuf]) -> Result<Input, Stop> {
        let mut input = Input::gather(paths)?;
        for chart in &input.charts {
            input.sources.push(self.render(chart).await?);
            self.has_rendered = true;
        }
        Ok(input)
    }

    fn tell_passed_over(&self, input: &Input) {
        for line in &input.passed_over {
            self.terminal.note(line);
        }
    }

    /// `helm template`, which asks no cluster.
    async fn render(&self, chart: &Path) -> Result<Arc<Source>, Stop> {
        let tools = &self.setup.tools;
        let helm = tools.settings.clients.helm(HelmMajor::Three);
        let mut command = Command::new(tools.get(helm).await.map_err(Stop::environment)?);
        command.args(["template", "--include-crds"]);
        if let Some(minor) = self.setup.minors.last() {
            command.arg(format!("--kube-version={minor}.0"));
        }
        for file in self.values {
            command.arg("--values").arg(existing(file)?);
        }
        command.arg("release").arg(existing(chart)?);
        command.env("KUBECONFIG", "/dev/null").kill_on_drop(true);
        let output = command.output().await.map_err(Stop::environment)?;
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let message = format!("Helm cannot render {}\n{}", chart.display(), stderr.trim());
            return Err(Problem::new(message).into());
        }
        let name = format!("{} (rendered)", chart.display());
        Ok(Source::read_from(
            Path::new(&name),
            Ok(output.stdout.as_slice()),
        )?)
    }
}

/// Helm would take a path that does not exist for a URL or a repository's chart.
fn existing(path: &Path) -> Result<PathBuf, Problem> {
    path.canonicalize()
        .map_err(|error| Problem::new(format!("cannot read {}: {error}", path.display())))
}

fn none_found(what: &str, paths: &[PathBuf]) -> Problem {
    let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    Problem::new(format!("there is no {what} in {}", names.join(", ")))
}

fn converter(args: &CheckArgs) -> Result<Converter, Stop> {
    if let Some(command) = &args.conversion_command {
        let here = shell::quote(&absolute(Path::new("."))?);
        let script = format!("cd {here} || exit; {command}");
        return Ok(Converter::Command(vec!["sh".into(), "-c".into(), script]));
    }
    let Some(url) = &args.conversion_url else {
        return Ok(Converter::Nobody);
    };
    let ca_file = args.conversion_ca.as_deref();
    let authority = ca_file.map(Source::read).transpose()?;
    let pem = authority.as_ref().map(|source| source.text.as_str());
    Ok(Converter::Url {
        url: url.clone(),
        real: RealWebhook::new(url, pem).map_err(|error| Problem::new(error.to_string()))?,
        ca_file: ca_file.map(absolute).transpose()?,
    })
}

/// So that the path holds in emitted scenarios too.
fn absolute(path: &Path) -> Result<String, Stop> {
    let path = std::path::absolute(path).map_err(Stop::environment)?;
    Ok(path.to_string_lossy().into_owned())
}

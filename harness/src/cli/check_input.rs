//! From the arguments of `skewer check` to what it is to check.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::process::Command;

use super::{args::CheckArgs, capacity, check_ref::Checkout, setup::Setup, stop::Stop};
use crate::{
    check::{Check, Converter, Input, Release, is_packed_chart},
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
    let new = reader.release(&args.new).await?;
    let old = match &args.from_ref {
        Some(reference) => Some(reader.release_at(reference, &args.new).await?),
        None if args.from.is_empty() => None,
        None => Some(reader.release(&args.from).await?),
    };
    let mut input = reader.make(Input::of_samples(&args.samples)?).await?;
    let samples = input.samples(&new.crds, old.as_ref().map_or(&[], |it| &it.crds))?;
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
        is_partial: args
            .new
            .iter()
            .all(|it| it.is_file() && !is_packed_chart(it))
            && args.from.iter().any(|it| it.is_dir()),
        samples,
        converter: converter(args)?,
        only_new: args.only_new,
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
    async fn release(&mut self, paths: &[PathBuf]) -> Result<Release, Stop> {
        let mut input = self.make(Input::of_release(paths)?).await?;
        let release = input.release()?;
        self.tell_passed_over(&input);
        if release.crds.is_empty() {
            let help = if input.charts.is_empty() {
                "nothing was checked"
            } else {
                "a chart may need --values to include its CRDs"
            };
            return Err(none_found("CRD", paths).help(help).into());
        }
        Ok(release)
    }

    /// The same paths in a commit. A release that had no CRD there is one to upgrade from too.
    async fn release_at(&mut self, reference: &str, paths: &[PathBuf]) -> Result<Release, Stop> {
        let near = paths.first().map_or(Path::new("."), PathBuf::as_path);
        let checkout = Checkout::of(reference, near).await?;
        let mut present = Vec::new();
        for path in paths {
            match checkout.counterpart(path)? {
                Some(old) => present.push(old),
                None => self
                    .terminal
                    .note(format!("{reference} has no {}", path.display())),
            }
        }
        if present.is_empty() {
            let problem = Problem::new(format!("{reference} has none of these paths"));
            return Err(problem
                .help("if the CRDs have moved, give the old ones with --from")
                .into());
        }
        let mut input = self.make(Input::of_release(&present)?).await?;
        input.show_as(&checkout.folder(), &format!("{reference}:"));
        let release = input.release()?;
        self.tell_passed_over(&input);
        if release.crds.is_empty() {
            self.terminal.note(format!(
                "{reference} has no CRD there, so there is no upgrade to check"
            ));
        }
        Ok(release)
    }

    /// Renders its charts and builds its kustomizations.
    async fn make(&mut self, mut input: Input) -> Result<Input, Stop> {
        for chart in input.charts.clone() {
            input.add_rendered(&chart, self.render(&chart).await?);
            self.has_rendered = true;
        }
        for folder in input.kustomizations.clone() {
            input.add_built(&folder, self.build(&folder).await?);
        }
        Ok(input)
    }

    /// `kubectl kustomize`, which asks no cluster.
    async fn build(&self, folder: &Path) -> Result<Arc<Source>, Stop> {
        let tools = &self.setup.tools;
        let kubectl = tools.settings.clients.kubectl(None);
        let mut command = Command::new(tools.get(kubectl).await.map_err(Stop::environment)?);
        command
            .args(["kustomize", "--load-restrictor=LoadRestrictionsNone"])
            .arg(existing(folder)?);
        let name = format!("{} (built)", folder.display());
        output_of(
            command,
            &name,
            &format!("kubectl cannot build {}", folder.display()),
        )
        .await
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
        let name = format!("{} (rendered)", chart.display());
        output_of(
            command,
            &name,
            &format!("Helm cannot render {}", chart.display()),
        )
        .await
    }
}

async fn output_of(mut command: Command, name: &str, failure: &str) -> Result<Arc<Source>, Stop> {
    command.env("KUBECONFIG", "/dev/null").kill_on_drop(true);
    let output = command.output().await.map_err(Stop::environment)?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(Problem::new(format!("{failure}\n{}", stderr.trim())).into());
    }
    Ok(Source::read_from(
        Path::new(name),
        Ok(output.stdout.as_slice()),
    )?)
}

/// Helm and kubectl would take a path that does not exist for a URL or a repository.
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

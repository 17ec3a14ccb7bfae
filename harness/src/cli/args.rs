//! The flags.

use std::{num::NonZero, path::PathBuf};

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum, value_parser};

use crate::{
    cluster::Backend,
    model::{Selection, Shard},
    recorder::SHIM_COMMAND,
    scenario::Project,
    tools::Component,
};

/// Replay Kubernetes upgrade failures on real API servers and snapshot what happened.
#[derive(Parser)]
#[command(name = "skewer", version, max_term_width = 100)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print each step; twice, each request too. RUST_LOG selects more finely
    #[arg(long, short, global = true, action = ArgAction::Count, display_order = 100)]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Replay scenarios and compare their transcripts with the snapshots
    Run(RunArgs),
    /// Find upgrade failures from CRDs alone, on a real API server
    Check(CheckArgs),
    /// Write the kubectl and Helm calls of a script or a shell as a scenario
    Record(RecordArgs),
    /// Take steps and fields out of a scenario while its last expectations still hold
    Shrink(ShrinkArgs),
    /// Make the transcripts that a failed run proposed the new snapshots
    Accept {
        /// Scenarios to accept; the default is all
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        #[command(flatten)]
        snapshots: SnapshotArgs,
    },
    /// Write a skewer.yaml, and scenarios and a CI job for the charts and CRDs here, or else an example
    Init,
    /// Check scenarios and their files without booting anything
    Validate(ScenarioArgs),
    /// Print the JSON Schema of a scenario file, for editors
    Schema,
    /// Write a scenario as a kubectl and Helm script, with a report to file upstream
    Export {
        /// The scenario's file or folder
        #[arg(value_name = "PATH")]
        path: PathBuf,
        /// A new or empty folder to write into [default: NAME-export]
        #[arg(long, short, value_name = "DIR")]
        out: Option<PathBuf>,
        #[command(flatten)]
        snapshots: SnapshotArgs,
    },
    /// Print a Markdown page of the scenarios' symptoms, causes and workarounds
    Catalogue {
        #[command(flatten)]
        scenarios: ScenarioArgs,
        /// What to put before each scenario's path in its link
        #[arg(long, value_name = "PREFIX", default_value = "")]
        link_base: String,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Download binaries ahead of time, and print their paths
    Fetch(FetchArgs),
    /// Say what each back end has and lacks on this machine
    Doctor(ClusterArgs),
    /// Remove what killed runs left behind
    Clean {
        /// Remove the downloaded binaries too
        #[arg(long)]
        cache: bool,
    },
    #[command(name = SHIM_COMMAND, hide = true)]
    Shim {
        socket: PathBuf,
        program: String,
        #[arg(last = true)]
        arguments: Vec<std::ffi::OsString>,
    },
}

#[derive(Args)]
pub(super) struct RecordArgs {
    /// A new or empty folder to write the scenario into
    #[arg(long, short, value_name = "DIR")]
    pub out: PathBuf,
    /// The cluster's keys, as in a scenario: '{controllers: [namespace], workloads: ready}'
    #[arg(long, value_name = "YAML")]
    pub cluster: Option<String>,
    /// The major version of Helm: 3 or 4
    #[arg(long, value_name = "N", default_value = "4", value_parser = value_parser!(u8).range(3..=4))]
    pub helm: u8,
    #[command(flatten)]
    pub clusters: ClusterArgs,
    /// What to run [default: an interactive shell]
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

#[derive(Args)]
pub(super) struct ShrinkArgs {
    /// The scenario's file or folder, which is left as it is
    #[arg(value_name = "SCENARIO")]
    pub path: PathBuf,
    /// A new or empty folder to write the smaller scenario into
    #[arg(long, short, value_name = "DIR")]
    pub out: PathBuf,
    /// The step to keep, counted from 1 [default: the last that expects something]
    #[arg(long, value_name = "N")]
    pub step: Option<NonZero<usize>>,
    #[command(flatten)]
    pub clusters: ClusterArgs,
}

#[derive(Args)]
pub(super) struct ScenarioArgs {
    /// Scenario files, or folders to search for them
    #[arg(value_name = "PATH", default_value = "scenarios")]
    pub paths: Vec<PathBuf>,
}

impl ScenarioArgs {
    /// Whether the paths cover the project's whole `scenarios` folder.
    pub fn has_all(&self) -> bool {
        let Ok(all) = Project::root().join("scenarios").canonicalize() else {
            return false;
        };
        let mut paths = self.paths.iter().flat_map(|path| path.canonicalize());
        paths.any(|path| all.starts_with(path))
    }
}

#[derive(Args)]
pub(super) struct SnapshotArgs {
    /// The folder of snapshots [default: `snapshots`, beside skewer.yaml if there is one]
    #[arg(long = "snapshots", value_name = "DIR")]
    pub given: Option<PathBuf>,
}

impl SnapshotArgs {
    pub fn folder(&self) -> PathBuf {
        self.given
            .clone()
            .unwrap_or_else(|| Project::root().join("snapshots"))
    }
}

#[derive(Args)]
pub(super) struct ClusterArgs {
    /// Kubernetes minors: 1.34, 1.29,1.34, 1.33..1.37 or all. `all` is those that are pinned and
    /// tested: 1.24, 1.25 and 1.29 to 1.34. Others, such as 1.35 to 1.37, are neither [default: those
    /// in skewer.yaml, or the newest pinned]
    #[arg(long, value_name = "VERSIONS")]
    pub k8s: Option<Selection>,
    /// What clusters are made of
    #[arg(long, value_enum, default_value_t)]
    pub backend: BackendName,
    /// For kind, a local image instead of kindest/node; `{minor}` in it stands for the version
    #[arg(long, value_name = "IMAGE", env = "SKEWER_NODE_IMAGE")]
    pub node_image: Option<String>,
    /// A folder of your own binaries, used for the minor they are of; may be repeated
    #[arg(long, value_name = "DIR", value_parser = existing_folder)]
    pub bin_dir: Vec<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(super) enum BackendName {
    /// etcd and kube-apiserver as child processes
    #[default]
    Process,
    /// A kind node in Docker
    Kind,
}

impl ClusterArgs {
    pub fn backend(&self, name: BackendName) -> Backend {
        if name == BackendName::Kind {
            Backend::kind(self.node_image.as_deref())
        } else {
            Backend::Process
        }
    }
}

fn existing_folder(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    if !path.is_dir() {
        return Err("there is no such folder");
    }
    Ok(path)
}

#[derive(Args)]
pub(super) struct RunArgs {
    #[command(flatten)]
    pub scenarios: ScenarioArgs,
    #[command(flatten)]
    pub clusters: ClusterArgs,
    #[command(flatten)]
    pub snapshots: SnapshotArgs,
    /// Record transcripts as the new snapshots; expectations must still hold
    #[arg(long)]
    pub update: bool,
    /// How many scenarios run at once [default: as many as cores and memory allow]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZero<usize>>,
    /// Run each scenario N times, and fail unless every transcript is the same
    #[arg(long, value_name = "N", default_value = "1")]
    pub repeat: NonZero<u32>,
    /// Boot new clusters for every scenario, arm and order, instead of resetting warm ones
    #[arg(long)]
    pub fresh: bool,
    /// Run only part I of N, split by scenario and version, and a sweep by its points
    #[arg(long, value_name = "I/N", conflicts_with = "update")]
    pub shard: Option<Shard>,
    /// Run only the scenarios that pin every cluster, or all but those, so that a matrix of
    /// versions runs them once
    #[arg(long, value_enum, value_name = "WHICH")]
    pub pinned: Option<Pinned>,
    /// Run each version's scenarios in the random order that this number stands for
    #[arg(long, value_name = "SEED")]
    pub shuffle: Option<u64>,
    /// Keep the clusters warm, and run a scenario again whenever one of its files is saved
    #[arg(long, conflicts_with_all = ["json", "keep", "shard", "fresh"])]
    pub watch: bool,
    /// Save the API server's log and the request log of each failed run in this folder
    #[arg(long, value_name = "DIR")]
    pub logs: Option<PathBuf>,
    /// Write each finding of a `sweep` into this folder as a scenario, and the role that was used
    #[arg(long, value_name = "DIR", conflicts_with = "watch")]
    pub emit: Option<PathBuf>,
    /// Fail if there is a snapshot that none of these scenarios owns
    #[arg(long)]
    pub deny_orphans: bool,
    /// Append a Markdown summary to this file, such as $GITHUB_STEP_SUMMARY
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Play only this arm of a `branch`, and print the transcript; may be repeated
    #[arg(long, value_name = "NAME", conflicts_with_all = ["update", "json"])]
    pub arm: Vec<String>,
    /// Play only this order of a `race`, as a transcript gives it, and print the transcript
    #[arg(long, value_name = "REQUESTS", value_delimiter = ',', conflicts_with_all = ["update", "json"])]
    pub order: Vec<String>,
    /// Write a report to look at: one self-contained web page
    #[arg(long, value_name = "FILE", value_parser = super::html::page_path)]
    pub html: Option<PathBuf>,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Print a JSON report on standard output
    #[arg(long)]
    pub json: bool,
    /// Hold the first failed cluster until Ctrl-C, and print its kubeconfig
    #[arg(long)]
    pub keep: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Pinned {
    Only,
    Skip,
}

#[derive(Args)]
pub(super) struct CheckArgs {
    /// The release to check: files, folders, charts, kustomizations, or `-` for standard input
    #[arg(value_name = "NEW", required = true)]
    pub new: Vec<PathBuf>,
    /// The release that users upgrade from; may be repeated
    #[arg(long, value_name = "OLD")]
    pub from: Vec<PathBuf>,
    /// Take the old release from the same paths at this git commit, branch or tag
    #[arg(long, value_name = "REF", conflicts_with = "from")]
    pub from_ref: Option<String>,
    /// What the old release has too is a note
    #[arg(long)]
    pub only_new: bool,
    /// Show the notes on rollback, which are otherwise counted in a line
    #[arg(long)]
    pub rollback: bool,
    /// List every change with its verdict
    #[arg(long)]
    pub changes: bool,
    /// Append a Markdown summary to this file, such as $GITHUB_STEP_SUMMARY
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Your own objects, to try beside the generated ones; may be repeated
    #[arg(long, value_name = "PATH")]
    pub samples: Vec<PathBuf>,
    /// A values file for the charts; may be repeated
    #[arg(long, value_name = "FILE")]
    pub values: Vec<PathBuf>,
    /// Users migrate storage before they upgrade, so dropping a stored version is a note
    #[arg(long)]
    pub assume_migrated: bool,
    /// The URL of your running conversion webhook
    #[arg(long, value_name = "URL")]
    pub conversion_url: Option<String>,
    /// A PEM file with the authority that signed its certificate
    #[arg(long, value_name = "FILE", requires = "conversion_url")]
    pub conversion_ca: Option<PathBuf>,
    /// A shell command that starts your conversion webhook on $SKEWER_PORT, with the tls.crt and
    /// tls.key in $SKEWER_CERT_DIR
    #[arg(long, value_name = "COMMAND", conflicts_with = "conversion_url")]
    pub conversion_command: Option<String>,
    /// A file of accepted findings, each with its reason
    #[arg(long, value_name = "FILE")]
    pub ignore: Option<PathBuf>,
    /// Write each finding into this folder as a scenario
    #[arg(long, value_name = "DIR")]
    pub emit: Option<PathBuf>,
    #[command(flatten)]
    pub clusters: ClusterArgs,
    /// How many clusters work at once [default: as many as cores and memory allow]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZero<usize>>,
    /// Write a report to look at: one self-contained web page
    #[arg(long, value_name = "FILE", value_parser = super::html::page_path)]
    pub html: Option<PathBuf>,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Print a JSON report on standard output
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct FetchArgs {
    /// Fetch only what these scenarios need [default: the servers, kubectl and both Helms]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Fetch only these components, in this order
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        conflicts_with = "paths"
    )]
    pub component: Vec<Component>,
    #[command(flatten)]
    pub clusters: ClusterArgs,
}

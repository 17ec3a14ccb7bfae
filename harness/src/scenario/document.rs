//! A whole scenario file.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use walkdir::WalkDir;

use super::{
    clusters::{self, NamedCluster},
    context::Context,
    decode::Word,
    manifest::Files,
    mask::Mask,
    project::Project,
    reach,
    source::{Problem, Source, Span},
    spelled::Spelled,
    step::{Recording, Step},
    verbs::Requirement,
    yaml::{self, Node},
};
use crate::model::{Minor, VersionRange};

pub(crate) const FORMAT: &str = "skewer/v1";
pub(crate) const FILE_NAME: &str = "scenario.yaml";
pub(super) const FILE_SUFFIX: &str = ".scenario.yaml";

/// A scenario that has been read and checked, with every file that it names.
#[derive(Debug)]
pub struct Scenario {
    name: String,
    pub(crate) title: String,
    pub(crate) report: Option<String>,
    pub(crate) story: Story,
    pub(crate) kubernetes: Option<VersionRange>,
    pub(crate) settle: bool,
    pub(crate) recording: Option<Recording>,
    /// Its own, and those of its project.
    pub(crate) masks: Vec<Mask>,
    pub(crate) clusters: Vec<NamedCluster>,
    pub(crate) steps: Vec<Step>,
    pub(crate) source: Arc<Source>,
    pub(crate) files: Files,
    spelled: OnceLock<Arc<Spelled>>,
}

/// What a scenario tells a reader. None of it is in the transcript.
#[derive(Debug, Default)]
pub(crate) struct Story {
    pub description: Option<String>,
    pub symptom: Option<String>,
    pub affects: Option<String>,
    pub workaround: Option<String>,
}

impl Scenario {
    /// Reads `<name>/scenario.yaml` or `<name>.scenario.yaml`. The folder `<name>` will do too.
    ///
    /// It also gets the masks of the `skewer.yaml` in the current folder, or the nearest above it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Problem> {
        let path = path.as_ref();
        let path = if path.is_dir() {
            path.join(FILE_NAME)
        } else {
            path.to_owned()
        };
        let mut scenario = Self::from_source(name_of(&path)?, Source::read(&path)?)?;
        scenario.masks.extend(Project::find()?.masks);
        Ok(scenario)
    }

    pub(crate) fn from_source(name: String, source: Arc<Source>) -> Result<Self, Problem> {
        let root = yaml::parse_one(&source)?;
        Self::parse(name, &root, source.clone()).map_err(|problem| problem.within(&source))
    }

    /// A scenario with one cluster and no steps of its own, whose programs start in `folder`.
    pub(crate) fn blank(folder: &Path) -> Self {
        Self {
            name: String::new(),
            title: String::new(),
            report: None,
            story: Story::default(),
            kubernetes: None,
            settle: true,
            recording: None,
            masks: Vec::new(),
            clusters: vec![NamedCluster::default()],
            steps: Vec::new(),
            source: Source::new(folder.join(FILE_NAME), ""),
            files: Files::new(folder.to_owned()),
            spelled: OnceLock::from(Arc::default()),
        }
    }

    /// A scenario with no steps, from what would stand under `clusters:`.
    pub(crate) fn of_clusters(source: &Arc<Source>) -> Result<Self, Problem> {
        let blank = Self::blank(Path::new(""));
        let clusters = clusters::parse(Some(&yaml::parse_one(source)?), &blank.files);
        Ok(Self {
            clusters: clusters.map_err(|problem| problem.within(source))?,
            ..blank
        })
    }

    fn parse(name: String, root: &Node, source: Arc<Source>) -> Result<Self, Problem> {
        check_header(root, "Scenario")?;
        root.only_keys(&[
            "apiVersion",
            "kind",
            "title",
            "source",
            "description",
            "symptom",
            "affects",
            "workaround",
            "kubernetes",
            "settle",
            "record",
            "mask",
            "folder",
            "clusters",
            "steps",
        ])?;
        let files = Files::new(folder_of(root, &source)?);
        let clusters = clusters::parse(root.get("clusters"), &files)?;
        let names = clusters
            .iter()
            .map(|cluster| cluster.name.as_str())
            .collect();
        let steps = Step::parse_list(
            root.require("steps")?,
            &mut Context::new(&files, names, None),
        )
        .map_err(|problem| files.place(problem, &source))?;
        let scenario = Self {
            title: root.optional("title")?.unwrap_or_else(|| name.clone()),
            name,
            report: root.optional("source")?,
            story: Story {
                description: root.optional("description")?,
                symptom: root.optional("symptom")?,
                affects: root.optional("affects")?,
                workaround: root.optional("workaround")?,
            },
            kubernetes: root.optional("kubernetes")?,
            settle: root.optional("settle")?.unwrap_or(true),
            recording: root.optional("record")?,
            masks: Mask::all_in(root)?,
            clusters,
            steps,
            source,
            files,
            spelled: OnceLock::new(),
        };
        scenario
            .check_program_names()
            .and_then(|()| scenario.check_server_names())
            .map_err(|problem| scenario.place(problem))?;
        Ok(scenario)
    }

    /// The name of the scenario's folder or file, which its snapshots carry.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The scenario's file.
    pub fn path(&self) -> &Path {
        &self.source.path
    }

    /// Whether every cluster names its version, so that the scenario runs once whatever is asked
    /// for.
    pub fn is_pinned(&self) -> bool {
        self.clusters
            .iter()
            .all(|cluster| cluster.spec.version.is_some())
    }

    /// Whether a run at this minor would not be skipped for its version. `None` is the one run of
    /// a pinned scenario.
    pub(crate) fn runs_at(&self, minor: Option<Minor>) -> bool {
        let Some(minor) = minor else {
            return self.is_pinned();
        };
        let range = self.kubernetes.as_ref();
        !self.is_pinned() && range.is_none_or(|range| range.contains(minor))
    }

    /// What its steps need.
    pub(crate) fn requirements(&self) -> impl Iterator<Item = Requirement> {
        self.all_steps().flat_map(|step| step.action.traits().needs)
    }

    /// The arguments of each program, and where it starts, from the scenario's folder.
    pub(super) fn program_arguments(&self) -> Vec<(Vec<Word>, PathBuf)> {
        let mut all = Vec::new();
        for step in self.all_steps() {
            for requirement in step.action.traits().needs {
                if let Requirement::FilesAmong(words) = requirement {
                    all.push((words, self.files.folder_at(step.span)));
                }
            }
        }
        all
    }

    /// The paths among its programs' arguments, from the scenario's folder.
    pub(crate) fn program_files(&self) -> BTreeSet<PathBuf> {
        let mut files = BTreeSet::new();
        for (words, folder) in self.program_arguments() {
            let paths = words.iter().flat_map(|word| possible_paths(&word.0));
            let relative = paths.filter(|path| !path.is_empty() && Path::new(path).is_relative());
            files.extend(relative.map(|path| folder.join(path)));
        }
        files.retain(|path| self.files.folder.join(path).exists());
        files
    }

    /// The files and folders that it is known to read.
    pub(crate) fn inputs(&self) -> Vec<PathBuf> {
        let folder = &self.files.folder;
        let mut inputs: Vec<PathBuf> = self.sources().iter().map(|it| it.path.clone()).collect();
        if self.path().ends_with(FILE_NAME) {
            inputs.push(folder.join("."));
        }
        inputs.extend(self.program_files().iter().map(|path| folder.join(path)));
        inputs
    }

    /// The files that its steps name, and its own.
    pub(crate) fn sources(&self) -> Vec<Arc<Source>> {
        let mut sources = self.files.sources();
        sources.push(self.source.clone());
        sources
    }

    /// The files are read once, before the first run can have written to any.
    pub(crate) fn spelled(&self) -> &Arc<Spelled> {
        self.spelled
            .get_or_init(|| Spelled::of(reach::texts_of(self)).into())
    }

    /// When one of its [inputs](Self::inputs) last changed.
    pub(crate) fn last_edited(&self) -> Option<SystemTime> {
        let files = self.inputs().into_iter().flat_map(WalkDir::new).flatten();
        let files = files.filter(|file| file.file_type().is_file() && !is_by_product(file.path()));
        files
            .filter_map(|file| file.metadata().ok()?.modified().ok())
            .max()
    }

    /// In the scenario's file, or in the included one that the span is in.
    pub(crate) fn line_of(&self, span: Span) -> usize {
        match self.files.included_at(span) {
            Some((source, span)) => source.line(span),
            None => self.source.line(span),
        }
    }

    /// `line 12`, or `line 3 of install.yaml`.
    pub(crate) fn position_of(&self, span: Span) -> String {
        let line = self.line_of(span);
        match self.files.included_at(span) {
            Some((source, _)) => format!(
                "line {line} of {}",
                source.path.file_name().unwrap_or_default().display()
            ),
            None => format!("line {line}"),
        }
    }

    /// Says which of its files the problem is in.
    pub(crate) fn place(&self, problem: Problem) -> Problem {
        self.files.place(problem, &self.source)
    }

    /// Every step, nested ones too.
    pub(crate) fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().flat_map(Step::flatten)
    }
}

/// Where the scenario's paths and programs start.
fn folder_of(root: &Node, source: &Source) -> Result<PathBuf, Problem> {
    let own = source.path.parent().map(PathBuf::from).unwrap_or_default();
    let Some(written) = root.optional::<String>("folder")? else {
        return Ok(own);
    };
    let folder = own.join(&written);
    if !folder.is_dir() {
        return Err(root
            .at("folder")
            .problem(format!("there is no folder `{written}`")));
    }
    Ok(folder)
}

/// The parts of an argument that may be paths, as in `--from-file=key=a.txt` or `--values=a,b`.
fn possible_paths(argument: &str) -> Vec<String> {
    let after_first = argument.split_once('=').map_or("", |(_, value)| value);
    let after_last = argument.rsplit_once('=').map_or("", |(_, value)| value);
    let values = [argument, after_first, after_last].into_iter();
    values
        .flat_map(|value| value.split(',').chain([value]))
        .map(str::to_owned)
        .collect()
}

/// Snapshots and logs, which a run writes itself, and editors' own files.
pub(crate) fn is_by_product(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(['.', '#'])
        || ["~", ".snap", ".snap.new", ".log"]
            .iter()
            .any(|end| name.ends_with(end))
}

pub(crate) fn check_header(root: &Node, kind: &str) -> Result<(), Problem> {
    root.entries()?;
    for (key, expected) in [("apiVersion", FORMAT), ("kind", kind)] {
        let start = || format!("the file starts with `apiVersion: {FORMAT}` and `kind: {kind}`");
        let node = root.require(key).map_err(|problem| problem.help(start()))?;
        match node.text() {
            Some(text) if text == expected => {}
            Some(text) if text.starts_with("skewer/") => {
                return Err(node
                    .mismatch(expected)
                    .help("a newer release of skewer may read this format"));
            }
            _ => return Err(node.mismatch(&format!("`{expected}`")).help(start())),
        }
    }
    Ok(())
}

pub(super) fn name_of(path: &Path) -> Result<String, Problem> {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = if file_name == FILE_NAME {
        name_of_folder_with(path).unwrap_or_default()
    } else if let Some(name) = file_name.strip_suffix(FILE_SUFFIX) {
        name.to_owned()
    } else {
        let problem = Problem::new(format!("{} is not a scenario file", path.display()));
        return Err(problem.help(format!("name it <name>/{FILE_NAME} or <name>{FILE_SUFFIX}")));
    };
    if name.is_empty() || name.contains(|c: char| c == '@' || c.is_control()) {
        let problem = Problem::new(format!("{} needs another name", path.display()));
        return Err(
            problem.help("`@` separates a scenario's name from the versions in a snapshot's")
        );
    }
    Ok(name)
}

fn name_of_folder_with(file: &Path) -> Option<String> {
    let mut folder = file.parent()?.to_owned();
    // `.` and `..` have no name until they are resolved.
    if folder.file_name().is_none() {
        folder = file.with_file_name(".").canonicalize().ok()?;
    }
    Some(folder.file_name()?.to_string_lossy().into_owned())
}

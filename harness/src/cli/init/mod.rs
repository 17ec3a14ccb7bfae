//! `skewer init`.

mod scenarios;
mod survey;
mod workflow;

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use self::survey::Survey;
use super::stop::Stop;
use crate::{
    model::ClientVersions,
    report::{Exit, Terminal},
    scenario::{FORMAT, PROJECT_FILE, json_schema},
    support::shell,
    tools::pinned_minors,
};

const SCENARIO: (&str, &str) = (
    "scenarios/first-conflict.scenario.yaml",
    include_str!("../../../starter/first-conflict.scenario.yaml"),
);
/// Recorded on real servers: `make starter` renews it, and a test replays it.
const SNAPSHOT: (&str, &str) = (
    "snapshots/first-conflict@1.29-1.34.snap",
    include_str!("../../../starter/first-conflict@1.29-1.34.snap"),
);
const SCHEMA_FILE: &str = "skewer.schema.json";

struct NewFile {
    path: String,
    text: String,
}

impl NewFile {
    fn new(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            text: text.into(),
        }
    }
}

pub(super) fn init(terminal: &Terminal) -> Result<Exit, Stop> {
    let survey = Survey::of_current_folder();
    write(&NewFile::new(PROJECT_FILE, project_file()), terminal)?;
    let next = if survey.is_empty() {
        write_example(terminal)?;
        "Now replay it:\n  skewer run".to_owned()
    } else {
        write_for_project(&survey, terminal)?;
        next_commands(&survey)
    };
    for note in &survey.notes {
        terminal.note(note);
    }
    terminal.line(format!("\n{next}"));
    Ok(Exit::Held)
}

fn project_file() -> String {
    let ClientVersions {
        kubectl,
        helm3,
        helm4,
    } = ClientVersions::default();
    let newest = pinned_minors()
        .pop()
        .map(|minor| minor.to_string())
        .unwrap_or_default();
    format!(
        "apiVersion: {FORMAT}\nkind: Project\n# Pinned here, so that upgrading skewer changes no snapshot.\n\
         # {newest} is the newest that skewer is tested on. 1.35 to 1.37 come from the envtest archives:\n\
         # add them, and record their snapshots with `skewer run --update`.\n\
         kubernetes: [\"{newest}\"]\nkubectl: {kubectl}\nhelm3: {helm3}\nhelm4: {helm4}\n"
    )
}

fn write_example(terminal: &Terminal) -> Result<(), Stop> {
    // A project that has scenarios needs no example.
    if fs::read_dir("scenarios").is_ok_and(|mut entries| entries.next().is_some()) {
        return Ok(());
    }
    for (path, text) in [SCENARIO, SNAPSHOT] {
        write(&NewFile::new(path, text), terminal)?;
    }
    Ok(())
}

/// It writes no snapshot, so `skewer run` fails until the user has recorded them.
fn write_for_project(survey: &Survey, terminal: &Terminal) -> Result<(), Stop> {
    let schema = format!("{:#}\n", json_schema());
    write(&NewFile::new(SCHEMA_FILE, schema), terminal)?;
    for file in scenarios::files(survey) {
        write(&file, terminal)?;
    }

    let folder = path_in_repository()?;
    let file = NewFile::new(workflow::PATH, workflow::text(survey, &folder));
    if !write(&file, terminal)? {
        return Ok(());
    }
    terminal.note(format!(
        "in the workflow, replace {} with the account that has skewer's repository",
        workflow::OWNER
    ));
    if !folder.is_empty() {
        terminal.note(format!(
            "move {} to the top of the repository, where GitHub looks for it",
            workflow::PATH
        ));
    }
    if survey.paths_to_check().is_empty() {
        terminal
            .note("the workflow has no `check` job, since no CRD was found that it could check");
    }
    Ok(())
}

/// It is empty at the top of a git repository, and outside one.
fn path_in_repository() -> Result<String, Stop> {
    let here = env::current_dir().map_err(Stop::environment)?;
    let top = here.ancestors().find(|it| it.join(".git").exists());
    let inside = top.and_then(|top| here.strip_prefix(top).ok());
    Ok(inside.unwrap_or(Path::new("")).display().to_string())
}

fn next_commands(survey: &Survey) -> String {
    let mut text = "Now record the snapshots, and read them before you commit them:".to_owned();
    for chart in survey.charts.iter().filter(|it| it.has_dependencies) {
        text += &format!("\n  helm dependency update {}", shell::quote(&chart.path));
    }
    text += "\n  skewer run --update --repeat 2";
    let paths = survey.paths_to_check();
    if !paths.is_empty() {
        text += "\nAnd try the CRDs:";
    }
    for path in paths {
        text += &format!("\n  skewer check {}", shell::quote(path));
    }
    text
}

/// Writes the file unless there is one, and returns whether it did.
fn write(NewFile { path, text }: &NewFile, terminal: &Terminal) -> Result<bool, Stop> {
    match create(Path::new(path), text) {
        Ok(()) => {
            terminal.line(format!("wrote {path}"));
            Ok(true)
        }
        Err(_) if Path::new(path).is_file() => {
            terminal.line(format!("kept {path}, which was there"));
            Ok(false)
        }
        Err(error) => Err(Stop::environment(format!("cannot write {path}: {error}"))),
    }
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
    let written = File::create_new(path)?.write_all(text.as_bytes());
    if written.is_err() {
        // Or the next `init` would keep the half that was written.
        fs::remove_file(path).ok();
    }
    written
}

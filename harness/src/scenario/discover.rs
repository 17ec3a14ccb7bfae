//! Finds the scenarios under the paths that the user gave.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use super::{
    Scenario,
    document::{FILE_NAME, FILE_SUFFIX, name_of},
    manifest::{entries_of, has_yaml_name, is_hidden},
    passed_over::{self, Used, holds_scenario},
    source::Problem,
};

pub(crate) struct Found {
    /// Sorted by name.
    pub scenarios: Vec<Scenario>,
    /// A line for each thing that was passed over, and may have been meant to be read.
    pub passed_over: Vec<String>,
}

/// Loads every scenario, sorted by name, or gives every problem found.
pub(crate) fn load_all(paths: &[PathBuf]) -> Result<Vec<Scenario>, Vec<Problem>> {
    find_all(paths).map(|found| found.scenarios)
}

/// Like [`load_all`], and says what it passed over.
pub(crate) fn find_all(paths: &[PathBuf]) -> Result<Found, Vec<Problem>> {
    let mut search = Search::default();
    for path in paths {
        if !search.visit(path) {
            search
                .notes
                .push(format!("there is no scenario in {}", path.display()));
        }
    }
    let Search {
        files,
        strays,
        mut notes,
        mut problems,
        ..
    } = search;
    let mut scenarios = BTreeMap::new();
    for file in files {
        if let Err(problem) = load_into(&mut scenarios, &file) {
            problems.push(problem);
        }
    }
    let scenarios: Vec<Scenario> = scenarios.into_values().collect();
    let used = Used::by(&scenarios);
    for stray in strays
        .iter()
        .filter(|it| !used.has(it) && holds_scenario(it))
    {
        // Under any other name it may be a draft, which a suite that passes today may well have.
        if is_nearly_a_scenarios_name(stray) || scenarios.is_empty() {
            problems.push(not_run(stray).help(naming_rule()));
        } else {
            notes.push(format!("{} is not run: {}", stray.display(), naming_rule()));
        }
    }
    if scenarios.is_empty() && problems.is_empty() {
        problems.push(no_scenarios_in(paths));
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    notes.extend(passed_over::in_manifest_folders(&scenarios, &used));
    Ok(Found {
        scenarios,
        passed_over: notes,
    })
}

fn load_into(scenarios: &mut BTreeMap<String, Scenario>, file: &Path) -> Result<(), Problem> {
    let scenario = Scenario::load(file)?;
    if let Some(first) = scenarios.get(scenario.name()) {
        let message = format!(
            "{} and {} are both named `{}`",
            first.path().display(),
            file.display(),
            first.name()
        );
        return Err(Problem::new(message).help("snapshots are filed by name, so rename one"));
    }
    scenarios.insert(scenario.name().to_owned(), scenario);
    Ok(())
}

fn no_scenarios_in(paths: &[PathBuf]) -> Problem {
    let paths: Vec<_> = paths
        .iter()
        .map(|path| path.display().to_string())
        .collect();
    Problem::new(format!("no scenarios in {}", paths.join(", "))).help(naming_rule())
}

fn naming_rule() -> String {
    format!("a scenario is <name>/{FILE_NAME} or <name>{FILE_SUFFIX}")
}

fn not_run(path: &Path) -> Problem {
    Problem::new(format!("{} would not be run", path.display()))
}

/// Such as `Scenario.yaml`, `a.scenario.json` or `a.scenario`.
fn is_nearly_a_scenarios_name(path: &Path) -> bool {
    let stem = Path::new(path.file_stem().unwrap_or_default());
    [path.extension(), stem.extension(), stem.file_name()]
        .into_iter()
        .flatten()
        .any(|part| part.eq_ignore_ascii_case("scenario"))
}

#[derive(Default)]
struct Search {
    files: Vec<PathBuf>,
    /// Files that could hold a scenario, but are not named as one.
    strays: Vec<PathBuf>,
    notes: Vec<String>,
    problems: Vec<Problem>,
    /// By canonical path, so that links lead to nothing twice.
    visited: HashMap<PathBuf, Visit>,
}

struct Visit {
    path: PathBuf,
    has_scenarios: bool,
}

impl Search {
    /// Adds the scenario files at or under `path`, and says whether there are any.
    fn visit(&mut self, path: &Path) -> bool {
        self.try_visit(path).unwrap_or_else(|problem| {
            self.problems.push(problem);
            false
        })
    }

    fn try_visit(&mut self, path: &Path) -> Result<bool, Problem> {
        let real = path.canonicalize().map_err(|error| {
            let problem = Problem::new(format!("cannot read {}: {error}", path.display()));
            if path == Path::new("scenarios") {
                problem.help("`skewer init` writes a first scenario")
            } else {
                problem
            }
        })?;
        let is_file = !path.is_dir();
        if let Some(first) = self.visited.get(&real) {
            if is_file && name_of(path).ok() != name_of(&first.path).ok() {
                let first = first.path.display();
                self.notes.push(format!(
                    "{} is not run: it is the same file as {first}",
                    path.display()
                ));
            }
            return Ok(first.has_scenarios);
        }
        let visit = |has_scenarios| Visit {
            path: path.to_owned(),
            has_scenarios,
        };
        self.visited.insert(real.clone(), visit(is_file));
        if is_file {
            self.files.push(path.to_owned());
            return Ok(true);
        }
        let mut has_scenarios = false;
        for entry in entries_of(path)?.iter().filter(|it| !is_hidden(it)) {
            has_scenarios |= self.visit_entry(entry);
        }
        self.visited.insert(real, visit(has_scenarios));
        Ok(has_scenarios)
    }

    fn visit_entry(&mut self, entry: &Path) -> bool {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        if entry.is_dir() || name == FILE_NAME || name.ends_with(FILE_SUFFIX) {
            return self.visit(entry);
        }
        if name == "scenario.yml" || name.ends_with(".scenario.yml") {
            self.problems
                .push(not_run(entry).help("end its name in .yaml"));
        } else if let Err(error) = entry.metadata() {
            // It may stand for a folder of scenarios, unless it is among one scenario's own files.
            let mut above = entry.ancestors().skip(1);
            if !above.any(|folder| folder.join(FILE_NAME).exists()) {
                self.notes
                    .push(format!("{} is not searched: {error}", entry.display()));
            }
        } else if has_yaml_name(entry) || name.ends_with(".scenario") {
            self.strays.push(entry.to_owned());
        }
        false
    }
}

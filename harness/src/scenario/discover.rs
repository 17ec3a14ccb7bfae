//! Finds the scenarios under the paths that the user gave.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use super::{
    Scenario,
    document::{FILE_NAME, FILE_SUFFIX},
    manifest::entries_of,
    source::Problem,
};

/// Loads every scenario, sorted by name, or gives every problem found.
pub(crate) fn load_all(paths: &[PathBuf]) -> Result<Vec<Scenario>, Vec<Problem>> {
    let mut files = Vec::new();
    let mut visited = HashSet::new();
    let mut problems = Vec::new();
    for path in paths {
        if let Err(problem) = search(path, &mut files, &mut visited) {
            problems.push(problem);
        }
    }
    let mut scenarios = BTreeMap::new();
    for file in files {
        if let Err(problem) = load_into(&mut scenarios, &file) {
            problems.push(problem);
        }
    }
    if scenarios.is_empty() && problems.is_empty() {
        problems.push(no_scenarios_in(paths));
    }
    if problems.is_empty() {
        Ok(scenarios.into_values().collect())
    } else {
        Err(problems)
    }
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
    let help = format!("a scenario is <name>/{FILE_NAME} or <name>{FILE_SUFFIX}");
    Problem::new(format!("no scenarios in {}", paths.join(", "))).help(help)
}

/// Adds the scenario files at or under `path`. `visited` holds canonical paths, so that links lead
/// to no file twice.
fn search(
    path: &Path,
    files: &mut Vec<PathBuf>,
    visited: &mut HashSet<PathBuf>,
) -> Result<(), Problem> {
    let real = path.canonicalize().map_err(|error| {
        let problem = Problem::new(format!("cannot read {}: {error}", path.display()));
        if path == Path::new("scenarios") {
            problem.help("`skewer init` writes a first scenario")
        } else {
            problem
        }
    })?;
    if !visited.insert(real) {
        return Ok(());
    }
    if !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    for entry in entries_of(path)? {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') {
            continue;
        }
        if entry.is_dir() || name == FILE_NAME || name.ends_with(FILE_SUFFIX) {
            search(&entry, files, visited)?;
        } else if name == "scenario.yml" || name.ends_with(".scenario.yml") {
            // If it were skipped silently, a suite would pass without running it.
            return Err(
                Problem::new(format!("{} would not be run", entry.display()))
                    .help("end its name in .yaml"),
            );
        }
    }
    Ok(())
}

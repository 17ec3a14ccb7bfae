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
    let (mut files, mut problems, mut visited) = (Vec::new(), Vec::new(), HashSet::new());
    for path in paths {
        problems.extend(search(path, &mut files, &mut visited).err());
    }
    let mut scenarios = BTreeMap::<String, Scenario>::new();
    for file in files {
        match Scenario::load(&file) {
            Ok(scenario) => match scenarios.get(scenario.name()) {
                Some(first) => problems.push(
                    Problem::new(format!(
                        "{} and {} are both named `{}`",
                        first.path().display(),
                        file.display(),
                        first.name()
                    ))
                    .help("snapshots are filed by name, so rename one"),
                ),
                None => drop(scenarios.insert(scenario.name().to_owned(), scenario)),
            },
            Err(problem) => problems.push(problem),
        }
    }
    if scenarios.is_empty() && problems.is_empty() {
        let paths: Vec<_> = paths
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        problems.push(
            Problem::new(format!("no scenarios in {}", paths.join(", "))).help(format!(
                "a scenario is <name>/{FILE_NAME} or <name>{FILE_SUFFIX}"
            )),
        );
    }
    if problems.is_empty() {
        Ok(scenarios.into_values().collect())
    } else {
        Err(problems)
    }
}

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
            // Passing over it would let a suite go green without it.
            return Err(
                Problem::new(format!("{} would not be run", entry.display()))
                    .help("end its name in .yaml"),
            );
        }
    }
    Ok(())
}

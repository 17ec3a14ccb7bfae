//! `skewer export`.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use super::{output::write_file, stop::Stop};
use crate::{
    export::{Script, report},
    report::{Exit, Terminal},
    scenario::{Problem, Scenario},
    transcript::Snapshots,
};

/// What an export has besides the scenario's files.
const OWN_NAMES: [&str; 3] = ["repro.sh", "report.md", "steps"];

pub(super) fn export(
    path: &Path,
    out: Option<PathBuf>,
    snapshots: &Path,
    terminal: &Terminal,
) -> Result<Exit, Stop> {
    let scenario = Scenario::load(path)?;
    let out = out.unwrap_or_else(|| format!("{}-export", scenario.name()).into());
    refuse_to_overwrite(&scenario, &out)?;
    let unwritable =
        |error| Stop::environment(format!("cannot write to {}: {error}", out.display()));

    let mut script = Script::of(&scenario);
    let outside = copy_program_files(&scenario, &out).map_err(unwritable)?;
    for file in outside {
        let line = format!("the file `{file}`: it is outside the scenario's folder");
        script.left_out.push(line);
    }

    let newest = Snapshots::new(snapshots).newest(scenario.name());
    let newest = newest.map_err(Stop::environment)?;
    let transcript = newest
        .as_ref()
        .map(|(minor, recorded)| (*minor, recorded.transcript.as_str()));
    write_file(
        &out.join("report.md"),
        &report(&scenario, &script, transcript),
    )?;
    for (path, text) in &script.files {
        write_file(&out.join(path), text)?;
    }
    write_file(&out.join("repro.sh"), &script.text)?;
    fs::set_permissions(out.join("repro.sh"), Permissions::from_mode(0o755)).map_err(unwritable)?;

    for line in &script.left_out {
        terminal.note(format!("left out {line}"));
    }
    terminal.line(format!(
        "Wrote repro.sh and report.md into {}",
        out.display()
    ));
    Ok(Exit::Held)
}

fn refuse_to_overwrite(scenario: &Scenario, out: &Path) -> Result<(), Problem> {
    if fs::read_dir(out).is_ok_and(|mut entries| entries.next().is_some()) {
        let problem = Problem::new(format!("{} is not empty", out.display()));
        return Err(problem.help("name another folder with --out"));
    }
    for name in scenario.program_files() {
        let mut parts = Path::new(&name).components();
        if let Some(first) = parts.find(|part| *part != Component::CurDir)
            && OWN_NAMES.iter().any(|own| first.as_os_str() == *own)
        {
            let problem = Problem::new(format!("the export has a `{name}` of its own"));
            return Err(problem.help("rename the scenario's"));
        }
    }
    Ok(())
}

/// Returns the files that it left out, because they are outside the scenario's folder.
fn copy_program_files(scenario: &Scenario, out: &Path) -> io::Result<Vec<String>> {
    fs::create_dir_all(out)?;
    let export = out.canonicalize()?;
    let mut outside = Vec::new();
    for file in scenario.program_files() {
        let mut parts = Path::new(&file).components();
        if parts.any(|part| part == Component::ParentDir) {
            outside.push(file);
        } else {
            copy(
                &scenario.files.folder.join(&file),
                &out.join(&file),
                &export,
            )?;
        }
    }
    Ok(outside)
}

/// Copies a file or a folder. It skips the export itself, and hidden files, which are not for
/// publishing.
fn copy(from: &Path, to: &Path, export: &Path) -> io::Result<()> {
    if !from.is_dir() {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        fs::copy(from, to)?;
        return Ok(());
    }
    if from.canonicalize()? == export {
        return Ok(());
    }
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if name == ".helmignore" || !name.as_encoded_bytes().starts_with(b".") {
            copy(&from.join(&name), &to.join(&name), export)?;
        }
    }
    Ok(())
}

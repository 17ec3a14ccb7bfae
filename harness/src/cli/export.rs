//! `skewer export`.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use super::dispatch::{Stop, write_file};
use crate::{
    export::{Script, report},
    report::{Exit, Terminal},
    scenario::{Problem, Scenario},
    transcript::Snapshots,
};

pub(super) fn export(
    path: &Path,
    out: Option<PathBuf>,
    snapshots: &Path,
    terminal: &Terminal,
) -> Result<Exit, Stop> {
    let scenario = Scenario::load(path)?;
    let out = out.unwrap_or_else(|| format!("{}-export", scenario.name()).into());
    if fs::read_dir(&out).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Problem::new(format!("{} is not empty", out.display()))
            .help("name another folder with --out")
            .into());
    }
    let mut script = Script::of(&scenario);
    let is_taken = |name: &&str| {
        ["repro.sh", "report.md", "steps"].iter().any(|own| {
            Path::new(name)
                .components()
                .find(|part| *part != Component::CurDir)
                .is_some_and(|first| first.as_os_str() == *own)
        })
    };
    if let Some(name) = scenario.program_files().into_iter().find(is_taken) {
        return Err(
            Problem::new(format!("the export has a `{name}` of its own"))
                .help("rename the scenario's")
                .into(),
        );
    }
    let unwritable =
        |error: io::Error| Stop::environment(format!("cannot write to {}: {error}", out.display()));
    fs::create_dir_all(&out).map_err(unwritable)?;
    let real_out = out.canonicalize().map_err(unwritable)?;
    for file in scenario.program_files() {
        if Path::new(file)
            .components()
            .any(|part| part == Component::ParentDir)
        {
            script.left_out.push(format!(
                "the file `{file}`: it is outside the scenario's folder"
            ));
        } else {
            copy(
                &scenario.files.folder.join(file),
                &out.join(file),
                &real_out,
            )
            .map_err(unwritable)?;
        }
    }

    let recorded = Snapshots::new(snapshots)
        .newest(scenario.name())
        .map_err(Stop::environment)?;
    let recorded = recorded
        .as_ref()
        .map(|(minor, recorded)| (*minor, recorded.transcript.as_str()));
    write_file(
        &out.join("report.md"),
        &report(&scenario, &script, recorded),
    )?;
    script
        .files
        .iter()
        .try_for_each(|(path, text)| write_file(&out.join(path), text))?;
    write_file(&out.join("repro.sh"), &script.text)?;
    fs::set_permissions(out.join("repro.sh"), Permissions::from_mode(0o755)).map_err(unwritable)?;
    script
        .left_out
        .iter()
        .for_each(|line| terminal.note(format!("left out {line}")));
    terminal.line(format!(
        "Wrote repro.sh and report.md into {}",
        out.display()
    ));
    Ok(Exit::Held)
}

/// Copies a file or a folder, but never the export itself, nor hidden files, which are not for publishing.
fn copy(from: &Path, to: &Path, export: &Path) -> io::Result<()> {
    if !from.is_dir() {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        return fs::copy(from, to).map(drop);
    }
    if from.canonicalize()? == export {
        return Ok(());
    }
    for name in fs::read_dir(from)?.map(|entry| entry.map(|entry| entry.file_name())) {
        let name = name?;
        if name == ".helmignore" || !name.as_encoded_bytes().starts_with(b".") {
            copy(&from.join(&name), &to.join(&name), export)?;
        }
    }
    Ok(())
}

//! `skewer export`.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use super::{output::write_file, stop::Stop};
use crate::{
    export::{Script, copy_program_files, report},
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
    let not_copied = copy_program_files(&scenario, &out).map_err(unwritable)?;
    script.left_out.extend(not_copied);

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
        let mut parts = name.components();
        if let Some(first) = parts.find(|part| *part != Component::CurDir)
            && OWN_NAMES.iter().any(|own| first.as_os_str() == *own)
        {
            let problem = Problem::new(format!("the export has a `{}` of its own", name.display()));
            return Err(problem.help("rename the scenario's"));
        }
    }
    Ok(())
}

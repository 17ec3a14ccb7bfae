//! `skewer init`.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use super::stop::Stop;
use crate::{
    model::ClientVersions,
    report::{Exit, Terminal},
    scenario::{FORMAT, PROJECT_FILE},
    tools::pinned_minors,
};

const SCENARIO: (&str, &str) = (
    "scenarios/first-conflict.scenario.yaml",
    include_str!("../../starter/first-conflict.scenario.yaml"),
);
/// Recorded on real servers: `make starter` renews it, and a test replays it.
const SNAPSHOT: (&str, &str) = (
    "snapshots/first-conflict@1.29-1.34.snap",
    include_str!("../../starter/first-conflict@1.29-1.34.snap"),
);

pub(super) fn init(terminal: &Terminal) -> Result<Exit, Stop> {
    let ClientVersions {
        kubectl,
        helm3,
        helm4,
    } = ClientVersions::default();
    let newest = pinned_minors()
        .pop()
        .map(|minor| minor.to_string())
        .unwrap_or_default();
    let project = format!(
        "apiVersion: {FORMAT}\nkind: Project\n# Pinned here, so that upgrading skewer changes no snapshot.\n\
         # {newest} is the newest that skewer is tested on. 1.35 to 1.37 come from the envtest archives:\n\
         # add them, and record their snapshots with `skewer run --update`.\n\
         kubernetes: [\"{newest}\"]\nkubectl: {kubectl}\nhelm3: {helm3}\nhelm4: {helm4}\n"
    );
    let mut files = vec![(PROJECT_FILE, project.as_str())];
    // A project that has scenarios needs no example.
    if !fs::read_dir("scenarios").is_ok_and(|mut entries| entries.next().is_some()) {
        files.extend([SCENARIO, SNAPSHOT]);
    }
    for (path, text) in files {
        match create(Path::new(path), text) {
            Ok(()) => terminal.line(format!("wrote {path}")),
            Err(_) if Path::new(path).is_file() => {
                terminal.line(format!("kept {path}, which was there"))
            }
            Err(error) => return Err(Stop::environment(format!("cannot write {path}: {error}"))),
        }
    }
    terminal.line("\nNow replay it:\n  skewer run");
    Ok(Exit::Held)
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

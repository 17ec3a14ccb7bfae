//! `skewer clean`.

use std::{fs, io};

use super::stop::Stop;
use crate::{
    cluster::kind::{self, DockerError},
    report::{Exit, Terminal},
    support::scratch,
    tools::Cache,
};

pub(super) async fn clean(cache_too: bool, terminal: &Terminal) -> Result<Exit, Stop> {
    terminal.line(format!(
        "temporary folders of killed runs removed: {}",
        scratch::sweep()
    ));
    match kind::sweep().await {
        Ok(count) => terminal.line(format!(
            "Docker containers, volumes and networks of killed runs removed: {count}"
        )),
        Err(DockerError::Connect(_)) => {
            terminal.line("Docker does not answer, so it was not searched")
        }
        Err(error) => return Err(Stop::environment(error)),
    }
    if cache_too {
        let folder = Cache::of_user().folder();
        match fs::remove_dir_all(&folder) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(Stop::environment(format!(
                    "cannot remove {}: {error}",
                    folder.display()
                )));
            }
            _ => terminal.line(format!("removed {}", folder.display())),
        }
    }
    Ok(Exit::Held)
}

//! What a command writes: standard output, and the files that flags name.

use std::{
    fmt::Display,
    fs::{self, File, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::stop::Stop;
use crate::{report::Terminal, scenario::Problem};

/// Prints a line on standard output, which `head` may have closed.
pub(super) fn print(text: impl Display) -> Result<(), Stop> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Stop::environment(format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
}

/// For a folder that is to hold a scenario, before any work is done for it.
pub(super) fn require_empty_folder(out: &Path) -> Result<(), Problem> {
    let name = out.file_name().unwrap_or_default().to_string_lossy();
    let cause = match fs::read_dir(out).map(|mut entries| entries.next()) {
        _ if name.contains(|c: char| c == '@' || c.is_control()) => {
            "cannot name a scenario, since `@` has a meaning in snapshots' names".to_owned()
        }
        Ok(None) => return Ok(()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Ok(Some(_)) => "is not empty".to_owned(),
        Err(error) => format!("cannot be used: {error}"),
    };
    Err(Problem::new(format!("{} {cause}", out.display())).help("name another folder with --out"))
}

/// Shows that it can be written before there is anything to lose.
pub(super) fn create_folder(out: &Path) -> Result<(), Stop> {
    let created = fs::create_dir_all(out).and_then(|()| tempfile::tempfile_in(out).map(drop));
    created
        .map_err(|error| Stop::environment(format!("cannot write to {}: {error}", out.display())))
}

/// Fills `out`, or a new folder in it if the user has put files there meanwhile. Returns which.
pub(super) fn fill_folder(
    out: &Path,
    terminal: &Terminal,
    write: impl FnOnce(&Path) -> io::Result<()>,
) -> Result<PathBuf, Stop> {
    let fill = || {
        fs::create_dir_all(out)?;
        let mut folder = out.to_owned();
        if fs::read_dir(out)?.next().is_some() {
            terminal.note(format!("{} is no longer empty", out.display()));
            let new = tempfile::TempDir::with_prefix_in("scenario-", out)?.keep();
            folder.extend(new.file_name());
        }
        write(&folder).map(|()| folder)
    };
    fill().map_err(|error| Stop::environment(format!("cannot write to {}: {error}", out.display())))
}

pub(super) fn write_file(path: &Path, text: &str) -> Result<(), Stop> {
    write_with(File::options().write(true).truncate(true), path, text)
}

pub(super) fn append_to_file(path: &Path, text: &str) -> Result<(), Stop> {
    write_with(File::options().append(true), path, text)
}

fn write_with(options: &mut OpenOptions, path: &Path, text: &str) -> Result<(), Stop> {
    let mut write = || {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        options.create(true).open(path)?.write_all(text.as_bytes())
    };
    write().map_err(|error| Stop::environment(format!("cannot write {}: {error}", path.display())))
}

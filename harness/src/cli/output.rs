//! What a command writes: standard output, and the files that flags name.

use std::{
    fmt::Display,
    fs::{self, File, OpenOptions},
    io::{self, Write},
    path::Path,
};

use super::stop::Stop;

/// Prints a line on standard output, which `head` may have closed.
pub(super) fn print(text: impl Display) -> Result<(), Stop> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Stop::environment(format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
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

//! What the benchmarks of the binary share.

use std::{
    path::{Path, PathBuf},
    process::{Command, Output},
    time::Instant,
};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

pub fn skewer(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_skewer"));
    command.args(arguments).current_dir(root());
    command
}

/// The seconds that a command takes, and what it printed. An exit code that is not `allowed` is an
/// error.
pub fn timed(command: &mut Command, allowed: &[i32]) -> Result<(f64, Output)> {
    let started = Instant::now();
    let output = command.output()?;
    let is_allowed = output
        .status
        .code()
        .is_some_and(|code| allowed.contains(&code));
    if !is_allowed {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{command:?} failed:\n{stderr}").into());
    }
    Ok((started.elapsed().as_secs_f64(), output))
}

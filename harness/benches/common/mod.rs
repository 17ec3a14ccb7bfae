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

/// The seconds that it takes, and what it printed. Any other exit code than those `allowed` is an error.
pub fn timed(command: &mut Command, allowed: &[i32]) -> Result<(f64, Output)> {
    let started = Instant::now();
    let output = command.output()?;
    if !output
        .status
        .code()
        .is_some_and(|code| allowed.contains(&code))
    {
        return Err(format!(
            "{command:?} failed:\n{}",
            String::from_utf8_lossy(&output.stderr)
        )
        .into());
    }
    Ok((started.elapsed().as_secs_f64(), output))
}

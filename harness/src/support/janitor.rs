//! Removes a folder once this process has ended without doing so.
//!
//! Rust drops no static, so the clusters that a test binary keeps warm are never shut down. Their
//! supervisors kill the servers, and a shell that waits on a pipe in the same way removes the files.

use std::{
    io,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
};

/// The servers are killed at the same moment, and may yet add a file during the first attempt.
const SCRIPT: &str = r#"trap '' HUP INT TERM; read -r _
for _ in 1 2 3; do chmod -R u+rwx "$1"; rm -rf "$1" && exit; sleep 1; done"#;

static IS_ENABLED: AtomicBool = AtomicBool::new(false);

/// Gives a janitor to every scratch folder that is made from now on.
pub(crate) fn enable() {
    IS_ENABLED.store(true, Ordering::Relaxed);
}

/// Once dropped, it removes nothing.
#[derive(Debug)]
pub(super) struct Janitor(Child);

impl Janitor {
    /// `folder` is an absolute path.
    pub fn if_enabled(folder: &Path) -> io::Result<Option<Self>> {
        if !IS_ENABLED.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let shell = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "skewer-janitor"])
            .arg(folder)
            // A test runner kills the group of a test that takes too long.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Some(Self(shell)))
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

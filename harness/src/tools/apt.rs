//! Downloads through APT's own tools, which know the machine's mirrors, proxies and passwords.
//! Nothing is installed, and root is not needed.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    path::Path,
    process::Stdio,
};

use tokio::process::Command;

use super::{
    Address, ToolError,
    download::{Checksum, digest_of},
};
use crate::support::blocking;

const HELPER: &str = "/usr/lib/apt/apt-helper";

/// The repositories that may be mirrors of Debian, in the order in which they are configured.
/// Without APT there are none.
pub(super) async fn mirrors(path: &OsStr) -> Vec<Address> {
    let mut command = Command::new("apt-get");
    command
        // Without that flag, it lists only what `apt-get update` has fetched.
        .args(["indextargets", "--no-release-info"])
        .args(["--format", "$(RELEASE) $(REPO_URI)"])
        .args(["Created-By: Packages", "Component: main"])
        .env("PATH", path)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    match command.output().await {
        Ok(output) => mirrors_in(&String::from_utf8_lossy(&output.stdout)),
        Err(_) => Vec::new(),
    }
}

fn mirrors_in(targets: &str) -> Vec<Address> {
    let mut mirrors = Vec::new();
    for (suite, url) in targets.lines().filter_map(|line| line.split_once(' ')) {
        let mirror = Address::new(url);
        // Security updates have a pool of their own, and a disc would have to be asked for.
        let is_useless = suite.ends_with("-security") || url.starts_with("cdrom:");
        if !is_useless && !mirrors.contains(&mirror) {
            mirrors.push(mirror);
        }
    }
    mirrors
}

/// Downloads `url` by way of `folder`, and returns the file, which has no name there any more.
pub(super) async fn download(
    url: &Address,
    checksum: &Checksum,
    folder: &Path,
) -> Result<File, ToolError> {
    let failed = |cause: String| ToolError::Download {
        url: url.clone(),
        cause,
    };
    let target = folder.join("download");
    let mut command = Command::new(HELPER);
    command
        .args(["-qq", "-o", "Acquire::Retries=1"])
        .args(["-o", "Acquire::http::Timeout=10"])
        .args(["download-file", url.with_credentials()])
        .arg(&target)
        .env("LC_ALL", "C")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = command
        .output()
        .await
        .map_err(|error| failed(format!("cannot run {HELPER}: {error}")))?;
    if !output.status.success() {
        return Err(failed(cause_in(&String::from_utf8_lossy(&output.stderr))));
    }
    let algorithm = checksum.algorithm();
    let (file, digest) = blocking(move || {
        let mut file = File::open(&target)?;
        fs::remove_file(&target)?;
        let digest = digest_of(&mut file, algorithm)?;
        Ok((file, digest))
    })
    .await
    .map_err(|error: io::Error| failed(error.to_string()))?;
    checksum.verify(url, digest)?;
    Ok(file)
}

/// The cause in APT's first error, which reads `E: Failed to fetch URL  CAUSE`.
fn cause_in(stderr: &str) -> String {
    let Some(error) = stderr.lines().find_map(|line| line.strip_prefix("E: ")) else {
        return "APT gave no reason".to_owned();
    };
    let cause = match error.strip_prefix("Failed to fetch ") {
        Some(rest) => rest.split_once("  ").map_or(rest, |(_url, cause)| cause),
        None => error,
    };
    let without_credentials = |word: &str| Address::new(word).to_string();
    let words: Vec<_> = cause.split_whitespace().map(without_credentials).collect();
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mirror_is_tried_once_and_in_order() {
        let targets = "stable http://b/debian/\nstable-updates http://b/debian/\n\
                       stable-security http://b/security/\nstable cdrom://[A disc]/\n\
                       stable mirror+file:/etc/apt/a.list/\n";
        let expected = ["http://b/debian/", "mirror+file:/etc/apt/a.list/"];
        assert_eq!(mirrors_in(targets), expected.map(Address::new));
    }

    #[test]
    fn a_cause_names_no_password() {
        let stderr =
            "W: a warning\nE: Failed to fetch http://a/b.deb  Bad proxy http://me:secret@p/\n";
        assert_eq!(cause_in(stderr), "Bad proxy http://p/");
    }
}

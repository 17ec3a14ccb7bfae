//! The old release out of git, for `--from-ref`.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use tokio::process::Command;

use super::stop::Stop;
use crate::{scenario::Problem, support::Scratch};

/// The files of a commit, in a folder of skewer's own. The user's index and work tree are not touched.
pub(super) struct Checkout {
    scratch: Scratch,
    /// The top of the user's work tree.
    top: PathBuf,
}

impl Checkout {
    /// Of the repository that `near` is in.
    pub async fn of(reference: &str, near: &Path) -> Result<Self, Stop> {
        let scratch = Scratch::new().map_err(Stop::environment)?;
        let real = real(near)?;
        let folder = real.ancestors().find(|it| it.is_dir()).unwrap_or(&real);
        let top = git(folder, None, ["rev-parse", "--show-toplevel"])
            .await?
            .map_err(|said| {
                Problem::new(format!(
                    "--from-ref needs {} to be in a git repository: {said}",
                    near.display()
                ))
            })?;
        let top = PathBuf::from(top);
        let tree = format!("{reference}^{{tree}}");
        let find = [
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &tree,
        ];
        let tree = git(&top, None, find).await?.map_err(|_| {
            Problem::new(format!(
                "git has no commit `{reference}` in {}",
                top.display()
            ))
            .help("a shallow clone lacks it until you fetch it")
        })?;

        let checkout = Self { scratch, top };
        let index = checkout.scratch.path().join("index");
        let prefix = format!("--prefix={}/", checkout.folder().display());
        for args in [
            ["read-tree", "--no-sparse-checkout", &tree],
            ["checkout-index", "--all", &prefix],
        ] {
            let done = git(&checkout.top, Some(&index), args).await?;
            done.map_err(|said| {
                Stop::environment(format!("git cannot check out {reference}: {said}"))
            })?;
        }
        Ok(checkout)
    }

    pub fn folder(&self) -> PathBuf {
        self.scratch.path().join("tree")
    }

    /// Where `path` of the work tree is in the commit, if it is there.
    pub fn counterpart(&self, path: &Path) -> Result<Option<PathBuf>, Problem> {
        let real = real(path)?;
        let inside = real.strip_prefix(&self.top).map_err(|_| {
            Problem::new(format!(
                "{} is not in the repository at {}",
                path.display(),
                self.top.display()
            ))
        })?;
        Ok(Some(self.folder().join(inside)).filter(|it| it.exists()))
    }
}

fn real(path: &Path) -> Result<PathBuf, Problem> {
    if path == Path::new("-") {
        return Err(Problem::new(
            "--from-ref needs paths: git does not have standard input",
        ));
    }
    path.canonicalize()
        .map_err(|error| Problem::new(format!("cannot read {}: {error}", path.display())))
}

/// What git printed, or else what it said.
async fn git(
    folder: &Path,
    index: Option<&Path>,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Result<Result<String, String>, Stop> {
    let mut command = Command::new("git");
    command.current_dir(folder).args(args).kill_on_drop(true);
    command.envs(index.map(|path| ("GIT_INDEX_FILE", path)));
    // The whole commit is checked out, and large files are no CRDs.
    command.env("GIT_LFS_SKIP_SMUDGE", "1");
    let output = command.output().await;
    let output = output.map_err(|error| Stop::environment(format!("cannot run git: {error}")))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
    Ok(if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr))
    })
}

//! The GitHub workflow that replays a project's scenarios and checks its CRDs.

use serde_json::Value;

use super::survey::Survey;
use crate::support::shell;

pub(super) const PATH: &str = ".github/workflows/skewer.yml";
/// No account can have this name, so a workflow that still has it runs no stranger's action.
pub(super) const OWNER: &str = "<owner>";

/// `folder` is the project's path in its repository, and is empty at the top.
pub(super) fn text(survey: &Survey, folder: &str) -> String {
    let mut text = format!(
        "# Replace {OWNER} with the account that has skewer's repository and releases.
name: skewer

on: pull_request

permissions:
  contents: read

jobs:
"
    );
    text += &replay_job(survey, folder);
    let paths = survey.paths_to_check();
    if !paths.is_empty() {
        text += &check_job(&paths, folder);
    }
    text
}

fn replay_job(survey: &Survey, folder: &str) -> String {
    let mut text = "  replay:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
"
    .to_owned();
    for chart in survey.charts.iter().filter(|it| it.has_dependencies) {
        let chart = quoted(&format!("./{folder}/{}", chart.path).replace("//", "/"));
        text +=
            &format!("      - run: helm dependency update\n        working-directory: {chart}\n");
    }
    text + &action_step("run --deny-orphans", folder)
}

fn check_job(paths: &[&str], folder: &str) -> String {
    let paths: Vec<_> = paths.iter().map(|it| quoted(&shell::quote(it))).collect();
    let paths = paths.join(", ");
    let args = "check ${{ matrix.crds }} --from-ref HEAD^ --only-new";
    let action = action_step(args, folder);
    format!(
        "
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        crds: [{paths}]
    steps:
      # HEAD merges the pull request, so HEAD^ is the branch that it goes into.
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
{action}"
    )
}

fn action_step(args: &str, folder: &str) -> String {
    let version = env!("CARGO_PKG_VERSION");
    let mut text = format!(
        "      - uses: {OWNER}/skewer@v{version}
        with:
          args: {args}
"
    );
    if !folder.is_empty() {
        text += &format!("          working-directory: {}\n", quoted(folder));
    }
    text
}

/// A YAML string in which GitHub evaluates nothing of `text`.
fn quoted(text: &str) -> String {
    Value::from(text.replace("${{", "${{ '$' }}{{")).to_string()
}

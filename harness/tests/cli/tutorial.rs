//! docs/tutorial.md, followed word for word.

use std::{env, fs, path::Path, process::Command};

use regex::Regex;

use crate::project::{Finished, Project, REPOSITORY};

/// Each `sh` block runs, and the lines of a `text` block are in what the last one printed.
#[test]
fn each_command_works_and_prints_what_the_page_shows() {
    let page = fs::read_to_string(format!("{REPOSITORY}/docs/tutorial.md")).unwrap();
    let times = Regex::new(r"\[ *[0-9.]+s\]").unwrap();
    let timeless = |text: &str| times.replace_all(text, "[time]").into_owned();
    let binaries = Path::new(env!("CARGO_BIN_EXE_skewer")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), env::var("PATH").unwrap());
    let project = Project::new();
    let skewer = project.command("");

    let mut printed = String::new();
    let mut shown_lines = 0;
    for block in page.split("\n```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", script) => {
                let mut bash = Command::new("bash");
                bash.args(["-ec", &format!("exec 2>&1\n{script}")])
                    .current_dir(project.path(""))
                    .envs(skewer.get_envs().filter_map(|(k, v)| Some((k, v?))))
                    .env("PATH", &path);
                printed = timeless(&Finished::of(&mut bash).exited(0).stdout);
            }
            ("text", shown) => {
                for line in timeless(shown).lines() {
                    assert!(printed.contains(line), "`{line}` is not in:\n{printed}");
                    shown_lines += 1;
                }
            }
            (other, _) => panic!("a `{other}` block would not be followed"),
        }
    }
    assert!(shown_lines > 0);
    assert!(project.read("report.html").contains("emptied-object"));
}

//! Folders that their owner may not write to, or not read.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
};

use crate::project::{Finished, Project};

/// Runs skewer so that permissions hold for it, even if the test runs as root.
fn as_a_plain_user(project: &Project, arguments: &str) -> Finished {
    let mut skewer = project.command(arguments);
    if !rustix::process::geteuid().is_root() {
        return Finished::of(&mut skewer);
    }
    let mut command = Command::new("setpriv");
    command
        .arg("--bounding-set=-dac_override,-dac_read_search,-fowner")
        .arg(skewer.get_program())
        .args(skewer.get_args())
        .envs(
            skewer
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .current_dir(project.path(""));
    Finished::of(&mut command)
}

fn set_mode(project: &Project, name: &str, mode: u32) {
    fs::set_permissions(project.path(name), Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_programs_read_only_folders_are_removed() {
    let project = Project::with(
        r#"steps:
- exec: {command: [sh, -c, 'mkdir -p "$HOME/a/b/c" "$TMPDIR/d/e" && chmod 0 "$HOME/a/b" && chmod 555 "$HOME/a" "$TMPDIR/d"']}"#,
    );
    as_a_plain_user(&project, "run --update").exited(0);
    assert_eq!(project.listing("tmp"), [""; 0]);
}

#[test]
fn a_killed_runs_read_only_folders_are_swept_and_no_link_is_followed() {
    let project = Project::new();
    project.write("tmp/skewer-killed/skewer.lock", "");
    project.write("tmp/skewer-killed/home/mod/file", "");
    fs::create_dir(project.path("own")).unwrap();
    symlink(
        project.path("own"),
        project.path("tmp/skewer-killed/home/link"),
    )
    .unwrap();
    for folder in [
        "own",
        "tmp/skewer-killed/home/mod",
        "tmp/skewer-killed/home",
        "tmp/skewer-killed",
    ] {
        set_mode(&project, folder, 0o555);
    }
    as_a_plain_user(&project, "clean")
        .exited(0)
        .said(&["killed runs removed: 1"]);
    assert_eq!(project.listing("tmp"), [""; 0]);
    let own = fs::metadata(project.path("own")).unwrap();
    assert_eq!(own.permissions().mode() & 0o777, 0o555);
}

#[test]
fn a_folder_that_cannot_be_read_is_never_passed_over() {
    let project = Project::with("steps: [request: {path: /}]");
    project.write("scenarios/closed/scenario.yaml", "");
    for mode in [0o000, 0o444] {
        set_mode(&project, "scenarios/closed", mode);
        for command in ["validate", "check scenarios"] {
            as_a_plain_user(&project, command)
                .exited(2)
                .said(&["scenarios/closed", "denied"]);
        }
    }
    set_mode(&project, "scenarios/closed", 0o755);
}

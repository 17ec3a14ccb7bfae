//! A throwaway project to run the binary in.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use std::{
    fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use tempfile::TempDir;

pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub struct Project(TempDir);

pub struct Finished {
    pub exit: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new()
            .prefix("a project ")
            .tempdir()
            .unwrap();
        let project = Self(folder);
        fs::create_dir(project.path("tmp")).unwrap();
        project
    }

    /// A project with the scenario `one`, which has `body` after its first two lines.
    pub fn with(body: &str) -> Self {
        let project = Self::new();
        project.write(
            "scenarios/one.scenario.yaml",
            &format!("apiVersion: skewer/v1\nkind: Scenario\n{body}\n"),
        );
        project
    }

    /// A project with a copy of one of the repository's scenarios, in `scenarios/NAME`.
    pub fn copying(name: &str) -> Self {
        let project = Self::new();
        let folder = format!("{REPOSITORY}/scenarios/{name}");
        for file in fs::read_dir(folder).unwrap().flatten() {
            let text = fs::read_to_string(file.path()).unwrap();
            project.write(
                &format!("scenarios/{name}/{}", file.file_name().display()),
                &text,
            );
        }
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn listing(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skewer"));
        command
            .args(arguments.split(' '))
            .current_dir(self.path(""))
            .stdin(Stdio::null());
        command
            .env("TMPDIR", self.path("tmp"))
            .env("SKEWER_ENVTEST_INDEX", "no index")
            .env("SKEWER_HELM_RELEASES", "no releases")
            .env("SKEWER_KUBERNETES_RELEASES", "no releases")
            .env("NO_COLOR", "1")
            .env_remove("RUST_LOG");
        command
    }

    #[track_caller]
    pub fn skewer(&self, arguments: &str, expected_exit: i32) -> Finished {
        Finished::of(&mut self.command(arguments)).exited(expected_exit)
    }
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            exit: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exited(self, expected: i32) -> Self {
        assert_eq!(self.exit, Some(expected), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Checks that standard error has these texts, in this order.
    #[track_caller]
    pub fn said(self, texts: &[&str]) -> Self {
        let mut rest = self.stderr.as_str();
        for text in texts {
            let Some((_, after)) = rest.split_once(text) else {
                panic!("`{text}` is missing or out of order in:\n{}", self.stderr);
            };
            rest = after;
        }
        self
    }
}

//! A temporary copy of the project that the examples take for granted.

use std::{
    fs,
    process::{Command, Stdio},
};

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::{
    example::{ANY_STEP, Example, scenario_of},
    page::repository,
};

pub struct Project(TempDir);

impl Project {
    pub fn new() -> Self {
        let original = repository().join("harness/tests/docs/project");
        let copy = tempfile::tempdir().unwrap();
        for entry in WalkDir::new(&original).min_depth(1) {
            let from = entry.unwrap().into_path();
            let to = copy.path().join(from.strip_prefix(&original).unwrap());
            if from.is_dir() {
                fs::create_dir(to).unwrap();
            } else {
                fs::copy(from, to).unwrap();
            }
        }
        Self(copy)
    }

    pub fn skewer(&self, arguments: &[&str]) -> Command {
        let mut command = skewer(arguments);
        command.current_dir(&self.0);
        command
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.0.path().join(path)).unwrap()
    }

    fn write(&self, path: &str, text: &str) {
        fs::write(self.0.path().join(path), text).unwrap();
    }

    /// Returns its path.
    pub fn add_scenario(&self, example: &Example) -> String {
        let path = format!("scenarios/{}.scenario.yaml", example.name());
        self.write(&path, &example.as_scenario());
        path
    }

    pub fn validate_scenario(&self, example: &Example) -> Result<(), String> {
        let path = self.add_scenario(example);
        output(&mut self.skewer(&["validate", &path])).map(drop)
    }

    pub fn validate_project_file(&self, example: &Example) -> Result<(), String> {
        self.write("skewer.yaml", &example.text);
        self.write("scenarios/any.scenario.yaml", &scenario_of(ANY_STEP));
        output(&mut self.skewer(&["validate"])).map(drop)
    }

    pub fn validate_ignore_file(&self, example: &Example) -> Result<(), String> {
        self.write("ignore.yaml", &example.text);
        let check = [
            "check",
            "scenarios/timer-crd.yaml",
            "--ignore",
            "ignore.yaml",
        ];
        output(&mut self.skewer(&check)).map(drop)
    }
}

pub fn skewer(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_skewer"));
    command
        .args(arguments)
        .stdin(Stdio::null())
        .env("NO_COLOR", "1");
    command
}

/// Standard output, or both streams if the command fails.
pub fn output(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    if output.status.success() {
        Ok(String::from_utf8(output.stdout).unwrap())
    } else {
        Err(String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    match output(command) {
        Ok(stdout) => stdout,
        Err(printed) => panic!("{printed}"),
    }
}

//! Checks the commands in scripts and workflows against skewer's help and the Makefile.

use std::{fs, sync::LazyLock};

use regex::Regex;
use serde_yaml::Value;

use crate::{
    page::repository,
    project::{output, skewer, succeed},
};

/// `skewer` or `make` where a command starts, and its arguments up to where that command ends.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    let start = r"(?:^|[|&;(]) *(?:\w+=\S* +)*(?:\S*/)?";
    let arguments = r#"(?:"[^"]*"|'[^']*'|[^|&;)#\n])+"#;
    Regex::new(&format!("(?m){start}(skewer|make) +({arguments})")).unwrap()
});
/// The start of a line of the help that introduces a flag.
static FLAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)").unwrap());
static HELP_OF_ALL_COMMANDS: LazyLock<String> = LazyLock::new(|| {
    let overview = succeed(&mut skewer(&["help"]));
    let mut help = overview.clone();
    for command in Regex::new(r"(?m)^  (\w+) ")
        .unwrap()
        .captures_iter(&overview)
    {
        help += &succeed(&mut skewer(&["help", &command[1]]));
    }
    help
});

pub fn check_script(script: &str) -> Result<(), String> {
    for call in CALL.captures_iter(&script.replace("\\\n", " ")) {
        let words = shlex::split(&call[2]).ok_or("a quote is not closed")?;
        // What follows `--` is another program's.
        let own = words
            .iter()
            .map(String::as_str)
            .take_while(|it| *it != "--");
        let (flags, operands): (Vec<_>, Vec<_>) = own.partition(|it| it.starts_with('-'));
        match &call[1] {
            "make" => check_make(&operands)?,
            _ => check_skewer(operands.first().copied(), &flags)?,
        }
    }
    Ok(())
}

/// For a flag that stands alone, and so may be any command's.
pub fn check_flag(flag: &str) -> Result<(), String> {
    if has_flag(&HELP_OF_ALL_COMMANDS, flag) {
        return Ok(());
    }
    Err(format!(
        "skewer has no flag {flag}; if it is another program's, put that name before it"
    ))
}

fn check_skewer(command: Option<&str>, flags: &[&str]) -> Result<(), String> {
    let help = output(skewer(&["help"]).args(command))?;
    match flags.iter().find(|flag| !has_flag(&help, flag)) {
        Some(flag) => Err(format!(
            "`skewer {}` has no flag {flag}",
            command.unwrap_or_default()
        )),
        None => Ok(()),
    }
}

fn check_make(operands: &[&str]) -> Result<(), String> {
    let makefile = fs::read_to_string(repository().join("Makefile")).unwrap();
    for target in operands.iter().filter(|it| !it.contains('=')) {
        if !makefile.contains(&format!("\n{target}:")) {
            return Err(format!("the Makefile has no target {target}"));
        }
    }
    Ok(())
}

fn has_flag(help: &str, word: &str) -> bool {
    let is_known = |flag: &str| {
        let mut lines = FLAG.captures_iter(help);
        lines.any(|line| line.iter().flatten().any(|it| it.as_str() == flag))
    };
    if word.starts_with("--") {
        is_known(word.split_once('=').map_or(word, |(flag, _)| flag))
    } else {
        // Such as `-vv`, or `-` for standard input.
        let mut letters = word.chars().skip(1).take_while(char::is_ascii_alphabetic);
        letters.all(|letter| is_known(&format!("-{letter}")))
    }
}

/// The steps of a GitHub workflow, of a job or of a list of such steps. Empty for anything else.
pub fn workflow_steps(value: &Value) -> Vec<&Value> {
    if let Some(jobs) = value["jobs"].as_mapping() {
        return jobs.values().flat_map(workflow_steps).collect();
    }
    let list = value.get("steps").unwrap_or(value).as_sequence();
    let steps = Vec::from_iter(list.into_iter().flatten());
    let is_step = |step: &&Value| step["run"].is_string() != step["uses"].is_string();
    if steps.iter().all(is_step) {
        steps
    } else {
        Vec::new()
    }
}

pub fn check_workflow(text: &str) -> Result<(), String> {
    let workflow: Value = serde_yaml::from_str(text).unwrap();
    for step in workflow_steps(&workflow) {
        if let Some(script) = step["run"].as_str() {
            check_script(script)?;
        }
    }
    Ok(())
}

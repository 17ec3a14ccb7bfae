//! `run --emit`: each finding of a sweep as a scenario, and the role that was used.

use std::{fs, path::Path};

use super::{output::write_file, stop::Stop};
use crate::{
    record::SweepRecord,
    report::Terminal,
    scenario::yaml,
    suite::{Job, JobReport},
};

const HEADER: &str =
    "# Written by `skewer run --emit`, which overwrites it. Remove this line to keep it.\n";

pub(super) fn emit(folder: &Path, reports: &[JobReport], terminal: &Terminal) -> Result<(), Stop> {
    let mut emitter = Emitter {
        folder,
        terminal,
        taken: Vec::new(),
    };
    for report in reports {
        for sweep in report.sweeps() {
            emitter.write_sweep(&report.job, sweep)?;
        }
    }
    Ok(())
}

struct Emitter<'a> {
    folder: &'a Path,
    terminal: &'a Terminal,
    /// The names of the files that it has written.
    taken: Vec<String>,
}

impl Emitter<'_> {
    fn write_sweep(&mut self, job: &Job, sweep: &SweepRecord) -> Result<(), Stop> {
        let scenario = &job.scenario;
        let name = scenario.name();
        let caveat = if sweep.is_whole() {
            ""
        } else {
            "# Not every point was tried, so this may lack what an error path needs.\n"
        };
        let role = yaml::write(&sweep.role(name));
        self.write(&format!("{name}-role"), ".yaml", &format!("{caveat}{role}"))?;

        let [home, own] = [&scenario.files.folder.join("."), self.folder].map(fs::canonicalize);
        let (home, own) = (
            home.map_err(Stop::environment)?,
            own.map_err(Stop::environment)?,
        );
        let way_home = pathdiff::diff_paths(&home, own).unwrap_or(home).join(".");
        for finding in sweep.open_findings() {
            let Some(point) = sweep.cause_of(finding) else {
                continue;
            };
            let Some(text) = scenario.narrowed(&sweep.arms, point, way_home.components().as_path())
            else {
                self.terminal.note(format!(
                    "{job}: its sweep is in an included file, so give it `only: {point}` yourself"
                ));
                continue;
            };
            let seen = format!(
                "It fails for as long as this is so. On Kubernetes {}:\n{finding}",
                job.first_minor()
            );
            let comment =
                String::from_iter(seen.split(is_line_break).map(|line| format!("# {line}\n")));
            self.write(
                &format!("{name}-finding"),
                ".scenario.yaml",
                &(comment + &text),
            )?;
        }
        Ok(())
    }

    /// Under the first name that this run has not used, and that overwrites nothing of the user's.
    fn write(&mut self, stem: &str, suffix: &str, text: &str) -> Result<(), Stop> {
        let is_free = |name: &String| {
            let path = self.folder.join(name);
            let is_ours = fs::read(&path).is_ok_and(|text| text.starts_with(HEADER.as_bytes()));
            !self.taken.contains(name) && (is_ours || !path.exists())
        };
        let mut names = (1..=u32::MAX).map(|number| format!("{stem}-{number}{suffix}"));
        let name = names.find(is_free).unwrap_or_default();
        let path = self.folder.join(&name);
        write_file(&path, &format!("{HEADER}{text}"))?;
        self.terminal.note(format!("wrote {}", path.display()));
        self.taken.push(name);
        Ok(())
    }
}

/// Any of these could end a comment, or make the file invalid.
fn is_line_break(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}')
}

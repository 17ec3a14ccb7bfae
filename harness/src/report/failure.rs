//! A failure in words: the unmet expectations, the diff, and what the programs said.

use console::Style;
use similar::TextDiff;

use crate::{
    record::ProgramLog,
    suite::{Baseline, Failure},
    support::shortened,
};

const MAX_LINES: usize = 15;
const MAX_LINE_BYTES: usize = 500;

impl Failure {
    pub(super) fn headline(&self) -> String {
        if let Some(first) = self.unmet.first() {
            let line = first.message().lines().next();
            return line.unwrap_or_default().to_owned();
        }
        self.baseline
            .as_ref()
            .map(Baseline::headline)
            .unwrap_or_default()
    }

    pub(super) fn diff(&self) -> Option<String> {
        let old = match self.baseline.as_ref()? {
            Baseline::Missing => "",
            Baseline::Snapshot { transcript, .. } | Baseline::FirstRun { transcript, .. } => {
                transcript
            }
        };
        let diff = TextDiff::from_lines(old, &self.transcript);
        Some(diff.unified_diff().context_radius(4).to_string())
    }

    pub(super) fn advice_on_masks(&self) -> Option<String> {
        match self.baseline.as_ref()? {
            Baseline::FirstRun { mask, .. } => Some(format!(
                "If what differs is noise, this covers it, in the scenario or in skewer.yaml:\n{}",
                mask.as_ref()?
            )),
            Baseline::Snapshot { .. } => {
                let diff = self.diff()?;
                let has_secret = |sign| {
                    diff.lines()
                        .any(|it| it.starts_with(sign) && it.contains("<secret "))
                };
                let advice = "If a secret is generated, `--repeat 2` prints the `mask` for it.";
                (has_secret('+') && has_secret('-')).then(|| advice.to_owned())
            }
            Baseline::Missing => None,
        }
    }

    pub(super) fn render(&self, colour: bool) -> String {
        let mut parts: Vec<String> = self.unmet.iter().map(|it| it.render(colour)).collect();
        if let Some(baseline) = &self.baseline
            && let Some(diff) = self.diff()
        {
            let lines: Vec<String> = diff.lines().map(|line| paint(line, colour)).collect();
            parts.push(format!("{}:\n{}", baseline.headline(), lines.join("\n")));
        }
        parts.extend(self.advice_on_masks());
        parts.extend(self.logs_to_show().iter().flat_map(ProgramLog::sections));
        parts.join("\n\n")
    }

    pub(super) fn logs_to_show(&self) -> &[ProgramLog] {
        match self.baseline {
            // With no snapshot yet, nothing has gone wrong.
            Some(Baseline::Missing) if self.unmet.is_empty() => &[],
            _ => &self.programs,
        }
    }
}

impl ProgramLog {
    pub(super) fn sections(&self) -> Vec<String> {
        let name = &self.name;
        let refusals = self.refusals.join("\n");
        let mut sections = Vec::new();
        for (heading, text) in [
            (
                format!("the end of the standard output of `{name}`"),
                &self.stdout,
            ),
            (
                format!("the end of the standard error of `{name}`"),
                &self.stderr,
            ),
            (format!("requests of `{name}` that were refused"), &refusals),
        ] {
            let lines: Vec<&str> = text.trim_end().lines().collect();
            let last = &lines[lines.len().saturating_sub(MAX_LINES)..];
            // A program's colours and cursor movements are not for our terminal.
            let indented = |line: &&str| {
                format!(
                    "\n  {}",
                    shortened(&console::strip_ansi_codes(line), MAX_LINE_BYTES)
                )
            };
            if !last.is_empty() {
                sections.push(format!(
                    "{heading}:{}",
                    String::from_iter(last.iter().map(indented))
                ));
            }
        }
        sections
    }
}

fn paint(diff_line: &str, colour: bool) -> String {
    let style = match diff_line.chars().next() {
        Some('+') => Style::new().green(),
        Some('-') => Style::new().red(),
        Some('@') => Style::new().cyan(),
        _ => Style::new(),
    };
    style.force_styling(colour).apply_to(diff_line).to_string()
}

impl Baseline {
    pub(super) fn headline(&self) -> String {
        match self {
            Self::Missing => "there is no snapshot yet".to_owned(),
            Self::Snapshot { path, .. } => {
                format!("the transcript differs from {}", path.display())
            }
            Self::FirstRun { run, .. } => format!("run {run} differs from run 1"),
        }
    }
}

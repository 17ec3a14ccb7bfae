//! A failure in words: the unmet expectations, then the diff.

use console::Style;
use similar::TextDiff;

use crate::suite::{Baseline, Failure};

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

    pub(super) fn render(&self, colour: bool) -> String {
        let mut parts: Vec<String> = self.unmet.iter().map(|it| it.render(colour)).collect();
        if let Some(baseline) = &self.baseline
            && let Some(diff) = self.diff()
        {
            let lines: Vec<String> = diff.lines().map(|line| paint(line, colour)).collect();
            parts.push(format!("{}:\n{}", baseline.headline(), lines.join("\n")));
        }
        parts.join("\n\n")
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
    fn headline(&self) -> String {
        match self {
            Self::Missing => "there is no snapshot yet".to_owned(),
            Self::Snapshot { path, .. } => {
                format!("the transcript differs from {}", path.display())
            }
            Self::FirstRun { run, .. } => format!("run {run} differs from run 1"),
        }
    }
}

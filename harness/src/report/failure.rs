//! A failure in words: the unmet expectations, then the diff.

use console::Style;
use similar::TextDiff;

use crate::runner::{Baseline, Failure};

impl Failure {
    pub(super) fn headline(&self) -> String {
        match (&self.unmet[..], &self.baseline) {
            ([first, ..], _) => first
                .message()
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned(),
            (_, Some(baseline)) => baseline.headline(),
            _ => String::new(),
        }
    }

    pub(super) fn diff(&self) -> Option<String> {
        let old = match self.baseline.as_ref()? {
            Baseline::Missing => "",
            Baseline::Snapshot { transcript, .. } | Baseline::FirstRun { transcript, .. } => {
                transcript
            }
        };
        Some(
            TextDiff::from_lines(old, &self.transcript)
                .unified_diff()
                .context_radius(4)
                .to_string(),
        )
    }

    pub(super) fn render(&self, colour: bool) -> String {
        let mut parts: Vec<String> = self
            .unmet
            .iter()
            .map(|problem| problem.render(colour))
            .collect();
        if let Some((baseline, diff)) = self.baseline.as_ref().zip(self.diff()) {
            let paint = |line: &str| {
                let style = match line.chars().next() {
                    Some('+') => Style::new().green(),
                    Some('-') => Style::new().red(),
                    Some('@') => Style::new().cyan(),
                    _ => Style::new(),
                };
                style.force_styling(colour).apply_to(line).to_string()
            };
            parts.push(format!(
                "{}:\n{}",
                baseline.headline(),
                diff.lines().map(paint).collect::<Vec<_>>().join("\n")
            ));
        }
        parts.join("\n\n")
    }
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

//! `-v` and `RUST_LOG`.

use std::{env, io, sync::Arc};

use tracing_subscriber::{EnvFilter, fmt::time::Uptime};

use crate::report::Terminal;

/// Logs to the terminal. `RUST_LOG` adds to what the flags ask for.
pub(super) fn start(verbosity: u8, terminal: &Arc<Terminal>) {
    let by_flags = match verbosity {
        0 => "",
        1 => "skewer=info",
        2 => "skewer=debug",
        _ => "skewer=trace",
    };
    let by_variable = env::var(EnvFilter::DEFAULT_ENV).unwrap_or_default();
    let filter = EnvFilter::builder().parse_lossy(format!("{by_flags},{by_variable}"));
    let terminal = terminal.clone();
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_timer(Uptime::default())
        .with_writer(move || LogLines(terminal.clone()))
        .init();
}

/// Goes through the terminal, so that a line does not tear its progress bars.
struct LogLines(Arc<Terminal>);

impl io::Write for LogLines {
    /// The subscriber writes each event whole.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        self.0.line(String::from_utf8_lossy(event).trim_end());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

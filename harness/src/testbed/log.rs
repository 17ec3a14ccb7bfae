//! The part of the API server's log that belongs to the scenario.

use std::time::{Duration, SystemTime};

use super::Testbed;
use crate::{cluster::ClusterError, support::Locked};

/// The server logs this at most once a second.
const THROTTLED: &str = "[SHOULD NOT HAPPEN]";

impl Testbed {
    /// Makes the log begin here.
    pub async fn start_log(&self) -> Result<(), ClusterError> {
        let earlier = self.log().await?;
        if let Some(line) = earlier.lines().rfind(|line| line.contains(THROTTLED)) {
            // Or the last run's line could keep this run's from being logged.
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            tokio::time::sleep(Duration::from_secs(1).saturating_sub(least_age(line, now))).await;
        }
        let length = self.cluster.log().await?.len();
        *self.log_start.locked() = length;
        Ok(())
    }

    /// What the API server has logged since the scenario began.
    pub async fn log(&self) -> Result<String, ClusterError> {
        let mut log = self.cluster.log().await?;
        Ok(log.split_off(log.floor_char_boundary(*self.log_start.locked())))
    }
}

/// How old a log line is at least. Only its seconds are read, since its time zone is not known.
fn least_age(line: &str, now: Duration) -> Duration {
    let time = line.split(' ').nth(1).unwrap_or_default();
    let Some(Ok(seconds)) = time.rsplit_once(':').map(|(_, it)| it.parse::<f64>()) else {
        return Duration::ZERO;
    };
    let age = (now.as_secs_f64() - seconds).rem_euclid(60.0);
    Duration::try_from_secs_f64(age).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lines_age_is_read_across_the_minute() {
        let now = Duration::from_millis(600_250);
        assert_eq!(
            least_age("E1225 10:20:59.750000  1 a.go:1] text", now),
            Duration::from_millis(500)
        );
        assert_eq!(least_age("no time here", now), Duration::ZERO);
    }
}

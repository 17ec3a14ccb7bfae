//! The API server's own queues, as its metrics count them.

use crate::api::{ApiError, Connection, Request};

pub(super) struct Queues(String);

impl Queues {
    pub async fn read(direct: &Connection) -> Result<Self, ApiError> {
        let request = Request::get("/metrics").header("accept", "text/plain");
        let reply = direct.send(request).await?;
        Ok(Self(reply.text()))
    }

    /// Zero if the server does not report the metric for this queue.
    fn count(&self, metric: &str, queue: &str) -> u64 {
        let label = format!("\n{metric}{{name=\"{queue}\"}} ");
        let Some((_, rest)) = self.0.split_once(&label) else {
            return 0;
        };
        let value = rest.lines().next().unwrap_or_default();
        value.parse::<f64>().unwrap_or_default() as u64
    }

    /// Over the series of a metric whose labels are meant.
    pub fn sum(&self, metric: &str, is_meant: impl Fn(&str) -> bool) -> u64 {
        let value = |line: &str| {
            let (labels, value) = line
                .strip_prefix(metric)?
                .strip_prefix('{')?
                .rsplit_once("} ")?;
            value.parse::<f64>().ok().filter(|_| is_meant(labels))
        };
        self.0.lines().filter_map(value).sum::<f64>() as u64
    }

    pub fn finished(&self, queue: &str) -> u64 {
        self.count("workqueue_work_duration_seconds_count", queue)
    }

    pub fn is_idle(&self, queue: &str) -> bool {
        self.finished(queue) >= self.count("workqueue_adds_total", queue)
    }
}

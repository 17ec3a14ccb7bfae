//! The API server's own work queues, as its metrics count them.

use crate::api::{ApiError, Connection, Request};

pub(super) struct Queues(String);

impl Queues {
    pub async fn read(direct: &Connection) -> Result<Self, ApiError> {
        Ok(Self(
            direct
                .send(Request::get("/metrics").header("accept", "text/plain"))
                .await?
                .text(),
        ))
    }

    fn count(&self, metric: &str, queue: &str) -> u64 {
        let value = self
            .0
            .split_once(&format!("\n{metric}{{name=\"{queue}\"}} "))
            .and_then(|(_, rest)| rest.lines().next());
        value
            .and_then(|value| value.parse::<f64>().ok())
            .unwrap_or_default() as u64
    }

    pub fn finished(&self, queue: &str) -> u64 {
        self.count("workqueue_work_duration_seconds_count", queue)
    }

    pub fn is_idle(&self, queue: &str) -> bool {
        self.finished(queue) >= self.count("workqueue_adds_total", queue)
    }
}

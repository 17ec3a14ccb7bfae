//! `upgrade` and `restart`.

use super::{StepContext, StepResult};
use crate::{model::Minor, transcript::Outcome};

pub(super) async fn restart(cx: &StepContext<'_>, to: Option<Minor>) -> StepResult {
    cx.stage.restart(to.unwrap_or(cx.stage.minor())).await?;
    if cx.settles() {
        cx.barrier(
            "the new server to serve the stored CRDs",
            cx.stage.barriers.after_restart(&cx.stage.cluster),
        )
        .await?;
    }
    let asked = to.map_or("restart the control plane".to_owned(), |to| {
        format!("upgrade the control plane to {to}")
    });
    Ok(vec![Outcome::new(asked)])
}

//! `upgrade` and `restart`.

use super::{Client, StepResult};
use crate::{model::Minor, record::Outcome};

pub(super) async fn restart(client: &Client<'_>, to: Option<Minor>) -> StepResult {
    let testbed = client.testbed;
    testbed
        .restart(to.unwrap_or(testbed.cluster.minor()))
        .await?;
    if client.settles() {
        let served = testbed.barriers.after_restart(&testbed.cluster);
        client
            .barrier("the new server to serve the stored CRDs", served)
            .await?;
    }
    let asked = match to {
        Some(minor) => format!("upgrade the control plane to {minor}"),
        None => "restart the control plane".to_owned(),
    };
    Ok(vec![Outcome::new(asked)])
}

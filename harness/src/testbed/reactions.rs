//! All that acts on a write before it is answered.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{
    actors::{Controllers, Workloads},
    fixtures::Routes,
    model::Call,
    proxy::{Origin, Reactor},
};

pub(super) struct Reactions {
    pub routes: Arc<Routes>,
    pub workloads: Arc<Workloads>,
    pub controllers: Arc<Controllers>,
}

#[async_trait]
impl Reactor for Reactions {
    async fn react(&self, call: &Call, by: Option<&Origin>) -> Option<String> {
        // The API server then says that it does not trust the Service, in the step that needs it.
        if let Err(error) = self.routes.follow(call).await {
            tracing::warn!("cannot route {}: {error}", call.object);
        }
        let simulated = self.workloads.follow(call).await;
        // A controller writes while it reacts, so it would be waiting for itself.
        if !matches!(by, Some(Origin::Controller { .. })) {
            self.controllers.react().await;
        }
        simulated
    }
}

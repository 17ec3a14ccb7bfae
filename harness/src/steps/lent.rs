//! A client that skewer does not start itself, between the barriers of a step.

use std::{sync::Mutex, time::Duration};

use tokio::time::timeout;

use super::{Client, Pass, StepError, generated};
use crate::{
    proxy::{Identity, Origin},
    record::Outcome,
};

const BARRIER_LIMIT: Duration = Duration::from_secs(60);

/// Gives `run` a kubeconfig for the first cluster, which works until `run` returns. The outcome has
/// what was written with it.
pub(crate) async fn lend<T>(
    pass: &Pass<'_>,
    verb: &'static str,
    run: impl AsyncFnOnce(&str) -> T,
) -> Result<(T, Outcome), StepError> {
    let testbed = &pass.testbeds[0];
    let proxy = &testbed.proxy;
    let client = Client {
        caller: proxy.caller(Identity::of(Origin::Step { verb, line: 0 }), None)?,
        testbed,
        seat: None,
        wants_barriers: true,
        noise: &pass.noise,
        spelled: pass.scenario.spelled(),
        waiting: &Mutex::default(),
    };
    // A barrier that cannot pass must not cost the user their call. A replay will name it.
    timeout(BARRIER_LIMIT, client.before_openapi()).await.ok();
    let address = proxy.address_for_program(&client.caller, false).await?;
    let result = run(&proxy.kubeconfig_at(address, &client.caller, None)).await;

    let mut outcome = Outcome::new(verb);
    client.observe(&mut outcome).await;
    let settle = async {
        client.after_writes(&outcome).await?;
        if testbed.has_controller_manager() {
            generated::learn_prefixes(client.direct(), &pass.noise).await?;
        }
        Ok::<_, StepError>(())
    };
    timeout(BARRIER_LIMIT, settle).await.ok();
    Ok((result, outcome))
}

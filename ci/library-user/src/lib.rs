//! A controller that keeps a ConfigMap for each Greeting. It knows nothing of skewer.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, CustomResource, Resource, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams},
    runtime::{Controller, controller::Action, watcher},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

const MANAGER: &str = "greeter";
const RETRY_AFTER: Duration = Duration::from_millis(100);

/// What a Greeting asks for.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Greeting", namespaced)]
#[kube(status = "GreetingStatus", doc = "A text to publish in a ConfigMap.")]
pub struct GreetingSpec {
    /// Whom to greet.
    pub name: String,
}

/// What the controller has done.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct GreetingStatus {
    /// The text that is in the ConfigMap.
    pub published: String,
}

/// Never returns.
pub async fn run(client: Client) {
    let greetings = Api::<Greeting>::all(client.clone());
    let maps = Api::<ConfigMap>::all(client.clone());
    let retry = |_, _: &_, _| Action::requeue(RETRY_AFTER);
    Controller::new(greetings, watcher::Config::default())
        .owns(maps, watcher::Config::default())
        .run(reconcile, retry, Arc::new(client))
        .for_each(|result| async move {
            if let Err(error) = result {
                eprintln!("{error}");
            }
        })
        .await;
}

async fn reconcile(greeting: Arc<Greeting>, client: Arc<Client>) -> kube::Result<Action> {
    let name = greeting.name_any();
    let namespace = greeting.namespace().unwrap_or_default();
    let text = format!("Hello, {}!", greeting.spec.name);

    let map = ConfigMap {
        metadata: ObjectMeta {
            name: Some(name.clone()),
            owner_references: greeting.controller_owner_ref(&()).map(|owner| vec![owner]),
            ..ObjectMeta::default()
        },
        data: Some([("text".to_owned(), text.clone())].into()),
        ..ConfigMap::default()
    };
    let maps = Api::<ConfigMap>::namespaced(Client::clone(&client), &namespace);
    let forced = PatchParams::apply(MANAGER).force();
    maps.patch(&name, &forced, &Patch::Apply(map)).await?;

    let status = GreetingStatus { published: text };
    if greeting.status.as_ref() != Some(&status) {
        let greetings = Api::<Greeting>::namespaced(Client::clone(&client), &namespace);
        let patch = Patch::Merge(json!({"status": status}));
        greetings
            .patch_status(&name, &PatchParams::default(), &patch)
            .await?;
    }
    Ok(Action::await_change())
}

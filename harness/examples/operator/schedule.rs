//! A Database's backup schedule: a ConfigMap in the operator's own namespace, where an owner
//! reference cannot reach.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch},
};
use serde_json::json;

use crate::{database::Database, reconcile::as_manager};

pub fn name_for(database: &Database) -> String {
    let namespace = database.namespace().unwrap_or_default();
    format!("{namespace}.{}", database.name_any())
}

pub fn api(client: &Client) -> Api<ConfigMap> {
    Api::default_namespaced(client.clone())
}

pub async fn write(client: &Client, database: &Database) -> kube::Result<()> {
    let name = name_for(database);
    let schedule = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name},
        "data": {"backup": "daily"},
    });
    api(client)
        .patch(&name, &as_manager(), &Patch::Apply(schedule))
        .await?;
    Ok(())
}

pub async fn remove(client: &Client, database: &Database) -> kube::Result<()> {
    match api(client)
        .delete(&name_for(database), &DeleteParams::default())
        .await
    {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        result => result.map(drop),
    }
}

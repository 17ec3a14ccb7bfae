//! `controller`.

use super::{
    Client, StepResult,
    subject::{title, with_subresource},
};
use crate::{
    actors::Controller,
    api::Request,
    proxy::Origin,
    record::{Detail, Outcome},
    scenario::verbs::{self, Method, On},
};

pub(super) async fn controller(client: &Client<'_>, step: &verbs::Controller) -> StepResult {
    let manager = &step.manager;
    let Some(On {
        objects, options, ..
    }) = &step.keeps
    else {
        client.testbed.controllers.set(manager, Vec::new()).await;
        return Ok(vec![Outcome::new(format!("stop the controller {manager}"))]);
    };
    let mut watched_title = None;
    let mut watched_path = None;
    if let Some(object) = options.watched.as_ref().and_then(|on| on.objects.first()) {
        let (resource, path) = client.locate(object).await?;
        watched_title = Some(title(object, &resource, None));
        watched_path = Some(path);
    }

    let mut controllers = Vec::new();
    for object in objects.iter() {
        let (resource, path) = client.locate(object).await?;
        let target = with_subresource(&path, options.subresource.as_deref());
        let write = match options.method {
            Method::Apply => {
                Request::apply(target, object).query("force", options.force.then_some("true"))
            }
            Method::Update => Request::merge_patch(target, object),
        };
        let caller = client.new_caller(Origin::Controller {
            manager: manager.clone(),
        })?;
        controllers.push(Controller {
            manager: manager.clone(),
            title: title(object, &resource, None),
            watched_path: watched_path.clone().unwrap_or_else(|| path.clone()),
            path,
            desired: object.clone(),
            write: write.query("fieldManager", manager.as_str()),
            connection: client.testbed.proxy.connection(&caller),
            _caller: caller,
        });
    }
    let detail = Detail::Controller {
        method: options.method,
        objects: controllers.iter().map(|it| it.title.clone()).collect(),
        watched: watched_title,
    };
    client.testbed.controllers.set(manager, controllers).await;
    let mut outcome = Outcome::new(format!("start the controller {manager}")).with(detail);
    client.observe(&mut outcome).await;
    Ok(vec![outcome])
}

//! `controller`.

use serde_json::Value;

use super::{StepContext, StepResult, context::title};
use crate::{
    api::Request,
    proxy::Controller,
    scenario::verbs::{self, Method},
    transcript::Outcome,
};

pub(super) async fn controller(
    cx: &StepContext<'_>,
    verbs::Controller { manager, duty }: &verbs::Controller,
) -> StepResult {
    let controllers = cx.stage.proxy.controllers();
    let Some(duty) = duty else {
        controllers.set(manager, Vec::new()).await;
        return Ok(vec![Outcome::new(format!("stop the controller {manager}"))]);
    };
    let watched = match &duty.watched {
        Some(object) => Some(
            cx.locate(object)
                .await
                .map(|(resource, path)| (title(object, &resource, None), path))?,
        ),
        None => None,
    };
    let (mut all, mut titles) = (Vec::new(), Vec::new());
    for object in duty.objects.iter() {
        let (resource, path) = cx.locate(object).await?;
        let target = super::context::with_subresource(path.clone(), duty.subresource.as_deref());
        let write = match duty.method {
            Method::Apply => {
                Request::apply(target, object).query("force", duty.force.then_some("true"))
            }
            Method::Update => Request::merge_patch(target, object),
        };
        let caller = cx.stage.proxy.controller_caller()?;
        titles.push(Value::from(title(object, &resource, None)));
        all.push(Controller {
            manager: manager.clone(),
            title: title(object, &resource, None),
            watched_path: watched.as_ref().map_or(&path, |(_, path)| path).clone(),
            path,
            desired: object.clone(),
            write: write.query("fieldManager", manager.as_str()),
            connection: cx.stage.proxy.connection(&caller, cx.user),
            _caller: caller,
            acted_for: None,
            stuck_at: None,
        });
    }
    controllers.set(manager, all).await;
    let mut outcome = Outcome::new(format!("start the controller {manager}"));
    outcome.show(
        if duty.method == Method::Apply {
            "applies"
        } else {
            "updates"
        },
        titles,
    );
    if let Some((title, _)) = watched {
        outcome.show("while", format!("{title} exists"));
    }
    cx.show_interference(&mut outcome).await;
    Ok(vec![outcome])
}

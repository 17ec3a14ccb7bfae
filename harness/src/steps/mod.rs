//! What each verb does. A step turns into one [`Outcome`] for each object or program.

mod client;
mod context;
mod control_plane;
mod controller;
mod converter;
mod discovery;
mod effects;
mod fault;
mod fixture;
mod helm_release;
mod logs;
mod moving;
mod openapi;
mod program;
mod read;
mod request;
mod stored;
mod wait;
mod watch;
mod write;

pub(crate) use self::{
    client::needs,
    context::{StepContext, StepError},
    program::Program,
};
use crate::{fixtures::Role, scenario::verbs::Action, transcript::Outcome};

type StepResult = Result<Vec<Outcome>, StepError>;

pub(crate) async fn perform(cx: &StepContext<'_>) -> StepResult {
    match &cx.step.action {
        Action::Apply(apply) => write::apply(cx, apply).await,
        Action::Create(create) => write::create(cx, create).await,
        Action::Replace(replace) => write::replace(cx, replace).await,
        Action::Patch(patch) => write::patch(cx, patch).await,
        Action::Delete(delete) => write::delete(cx, delete).await,
        Action::Get(get) => read::get(cx, get).await,
        Action::List(list) => read::list(cx, list).await,
        Action::Watch(watch) => watch::watch(cx, watch).await,
        Action::Request(request) => request::request(cx, request).await,
        Action::Discovery(discovery) => discovery::discovery(cx, discovery).await,
        Action::OpenApi(openapi) => openapi::openapi(cx, openapi).await,
        Action::Stored(stored) => stored::stored(cx, stored).await,
        Action::Logs(logs) => logs::logs(cx, logs).await,
        Action::Wait(wait) => wait::wait(cx, wait).await,
        Action::Kubectl(kubectl) => client::kubectl(cx, kubectl).await,
        Action::Helm(helm) => client::helm(cx, helm).await,
        Action::HelmRelease(edit) => helm_release::edit(cx, edit).await,
        Action::Exec(exec) => client::exec(cx, exec).await,
        Action::Upgrade(upgrade) => control_plane::restart(cx, Some(upgrade.to)).await,
        Action::Restart(_) => control_plane::restart(cx, None).await,
        Action::AggregatedApi(api) => fixture::set(cx, Role::Aggregated((**api).clone())).await,
        Action::ConversionWebhook(webhook) => {
            fixture::set(cx, Role::Conversion(converter::started(cx, webhook).await?)).await
        }
        Action::AdmissionWebhook(webhook) => {
            fixture::set(cx, Role::Admission((**webhook).clone())).await
        }
        Action::Fault(fault) => fault::fault(cx, fault).await,
        Action::Heal(heal) => fault::heal(cx, heal).await,
        Action::Controller(controller) => controller::controller(cx, controller).await,
        Action::Move(options) => moving::move_objects(cx, options).await,
        Action::Repeat(_) | Action::Race(_) | Action::Branch(_) => {
            unreachable!("the runner unfolds blocks")
        }
    }
}

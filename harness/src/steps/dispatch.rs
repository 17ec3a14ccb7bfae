//! Hands a step to its verb, with the parts of the pass that the verb needs and no others.

use std::sync::{Arc, Mutex};

use tokio::time::timeout;

use super::{
    Client, Pass, StepError, StepResult, absence, control_plane, controller, discovery, fault,
    fixture, generated, helm_release, load, logs, moving, openapi, programs::Programs, read,
    request, route, started, stored, wait, waiting::Waiting, watch, webhook, workload, write,
};
use crate::{
    fixtures::Role,
    model::{FieldPath, Minor},
    proxy::{Hold, Identity, Origin},
    record::Outcome,
    scenario::{
        Step, TimeSpan,
        verbs::{Action, InRace, Wait},
    },
    schedule::{Gate, Seat},
    support::Locked,
};

/// A step that is not a block, with what the blocks around it have decided.
pub(crate) struct Invocation<'a> {
    pub step: &'a Step,
    pub cluster: usize,
    /// Of that cluster.
    pub servers: &'a [String],
    pub user: Option<&'a str>,
    pub wants_barriers: bool,
    /// Unset, the verb's own limit holds.
    pub timeout: Option<TimeSpan>,
    /// Whether it is among the actors or the `then` steps of a race.
    pub is_racing: bool,
    /// In a race, the gate and the index of the step's actor.
    pub actor: Option<(&'a Arc<Gate>, usize)>,
}

pub(crate) async fn perform(pass: &Pass<'_>, invocation: &Invocation<'_>) -> StepResult {
    let action = &invocation.step.action;
    let traits = action.traits();
    if let Some((gate, actor)) = invocation.actor {
        gate.begin_step(actor, traits.in_race == InRace::Concurrent);
    }
    let mut limit = invocation.limit();
    // `quiet` keeps its own time, and then has barriers to wait for.
    if matches!(action, Action::Quiet(_)) {
        limit.0 += traits.time_limit;
    }
    let waiting = Mutex::default();
    let work = timeout(limit.0, Box::pin(run(pass, invocation, &waiting)));
    let finished = tokio::select! {
        biased;
        () = pass.until_a_program_crashes() => return Err(StepError::BackgroundCrashed),
        finished = work => finished,
    };
    if let Ok(result) = finished {
        return result;
    }
    for testbed in pass.testbeds {
        testbed.barriers.until_sentinels_are_gone().await;
    }
    let waiting = std::mem::take(&mut *waiting.locked());
    Err(waiting.into_timeout(action.verb(), limit).await)
}

/// The verb, and then what the judge and the transcript need to know beside its outcomes.
async fn run(pass: &Pass<'_>, invocation: &Invocation<'_>, waiting: &Mutex<Waiting>) -> StepResult {
    let line = pass.scenario.line_of(invocation.step.span);
    let client = &invocation.client(pass, invocation.cluster, line, waiting)?;
    let mut outcomes = dispatch(pass, invocation, client, line).await?;
    let paths = invocation.absent_paths(pass);
    for Outcome { object, doubts, .. } in &mut outcomes {
        let Some(object) = object else { continue };
        for &path in &paths {
            if let Some(found) = absence::doubt(client, path, object).await? {
                doubts.push((path.clone(), found));
            }
        }
    }
    if client.testbed.has_controller_manager() && !client.testbed.cluster.health.is_out() {
        generated::learn_prefixes(client.direct(), &pass.noise).await?;
    }
    Ok(outcomes)
}

async fn dispatch(
    pass: &Pass<'_>,
    invocation: &Invocation<'_>,
    client: &Client<'_>,
    line: usize,
) -> StepResult {
    let Invocation { step, cluster, .. } = *invocation;
    let client_on = |cluster| invocation.client(pass, cluster, line, client.waiting);
    let programs = Programs {
        client,
        workspace: &pass.workspace,
        background: &pass.background,
        tools: pass.tools,
        step,
        line,
        folder: pass.scenario.files.folder_at(step.span),
    };
    let set_fixture = |role| fixture::set(client, &pass.variables, role);
    match &step.action {
        Action::Apply(apply) => write::apply(client, apply).await,
        Action::Create(create) => write::create(client, create).await,
        Action::Replace(replace) => write::replace(client, replace).await,
        Action::Patch(patch) => write::patch(client, patch).await,
        Action::Delete(delete) => write::delete(client, delete).await,
        Action::Get(get) => read::get(client, get).await,
        Action::List(list) => read::list(client, list).await,
        Action::Watch(watch) => watch::watch(client, watch).await,
        Action::Request(request) => request::request(client, request).await,
        Action::Discovery(discovery) => discovery::discovery(client, discovery).await,
        Action::OpenApi(openapi) => openapi::openapi(client, openapi).await,
        Action::Stored(stored) => stored::stored(client, stored).await,
        Action::Logs(logs) => logs::logs(client, logs).await,
        Action::Wait(it) => match &**it {
            Wait::NextSecond => wait::next_second().await,
            Wait::Pause(length) => wait::pause(*length).await,
            Wait::Exit(name) => started::until_exit(pass, client, name).await,
            Wait::Until(objects) => wait::for_objects(client, objects).await,
            Wait::Selected(selected) => wait::for_selected(client, selected).await,
        },
        Action::Kubectl(kubectl) => programs.kubectl(kubectl).await,
        Action::Helm(helm) => programs.helm(helm).await,
        Action::HelmRelease(edit) => helm_release::edit(client, edit).await,
        Action::Exec(exec) => programs.exec(exec).await,
        Action::Start(start) => started::start(pass, &programs, cluster, start).await,
        Action::Stop(stop) => {
            let outcomes = started::stop(pass, client, stop).await?;
            client.until_routed_apis_are_noticed().await?;
            Ok(outcomes)
        }
        Action::Quiet(quiet) => {
            let clients: Result<Vec<_>, _> = (0..pass.testbeds.len()).map(client_on).collect();
            started::quiet(pass, &clients?, quiet, invocation.limit()).await
        }
        Action::Route(it) => route::route(pass, client, it, step.span).await,
        Action::Workload(it) => workload::steer(pass, client, it, step.span).await,
        Action::Upgrade(upgrade) => {
            control_plane::restart(client, Some(upgrade.to), &upgrade.changes, &step.expect).await
        }
        Action::Restart(restart) => {
            control_plane::restart(client, None, &restart.changes, &step.expect).await
        }
        Action::Backup(backup) => control_plane::backup(client, &backup.name).await,
        Action::Restore(restore) => control_plane::restore(client, &restore.name).await,
        Action::Load(it) => load::load(&pass.faults, client, cluster, it, (step.span, line)).await,
        Action::AggregatedApi(api) => set_fixture(Role::Aggregated((**api).clone())).await,
        Action::ConversionWebhook(hook) => {
            set_fixture(webhook::conversion(&programs, hook).await?).await
        }
        Action::AdmissionWebhook(hook) => {
            set_fixture(webhook::admission(&programs, hook).await?).await
        }
        Action::Fault(it) if let Some(name) = &it.rotate_token => {
            started::rotate(pass, client, name).await
        }
        Action::Fault(it) => fault::fault(&pass.faults, client, cluster, it, step.span).await,
        Action::Heal(heal) => fault::heal(&pass.faults, client.testbed, cluster, heal).await,
        Action::Controller(controller) => controller::controller(client, controller).await,
        Action::Move(it) => moving::run(&client_on(it.source)?, &client_on(it.target)?, it).await,
        Action::Repeat(_) | Action::Race(_) | Action::Branch(_) | Action::Sweep(_) => {
            unreachable!("a block is unfolded into its steps")
        }
    }
}

impl<'s> Invocation<'s> {
    fn limit(&self) -> TimeSpan {
        let usual = TimeSpan(self.step.action.traits().time_limit);
        self.timeout.unwrap_or(usual)
    }

    /// The positions of its servers among those of its cluster.
    fn chosen_servers(&self, pass: &Pass<'_>) -> Vec<usize> {
        let known = &pass.scenario.clusters[self.cluster].spec.servers;
        let position = |name| known.iter().position(|it| it == name);
        self.servers.iter().filter_map(position).collect()
    }

    /// The version that its expectations go by.
    pub fn minor(&self, pass: &Pass<'_>) -> Minor {
        let cluster = &pass.testbeds[self.cluster].cluster;
        match (&self.step.action, self.chosen_servers(pass).first()) {
            // The server may not have come up.
            (Action::Upgrade(upgrade), _) => upgrade.to,
            (_, Some(first)) => cluster.servers[*first].minor(),
            (_, None) => cluster.minor(),
        }
    }

    /// The paths that its outcomes may be expected to lack, by the step or by a race around it.
    fn absent_paths(&self, pass: &'s Pass<'_>) -> Vec<&'s FieldPath> {
        let mut steps = vec![self.step];
        if self.is_racing {
            let is_race = |step: &&Step| matches!(step.action, Action::Race(_));
            steps.extend(pass.scenario.all_steps().filter(is_race));
        }
        steps
            .iter()
            .flat_map(|step| step.expect.absent_paths())
            .collect()
    }

    fn client<'a>(
        &self,
        pass: &'a Pass<'_>,
        cluster: usize,
        line: usize,
        waiting: &'a Mutex<Waiting>,
    ) -> Result<Client<'a>, StepError> {
        let identity = Identity {
            origin: Origin::Step {
                verb: self.step.action.verb(),
                line,
            },
            user: self.user.map(str::to_owned),
            actor: self.actor.map(|(_, actor)| actor),
            servers: if cluster == self.cluster {
                self.chosen_servers(pass)
            } else {
                Vec::new()
            },
        };
        let seat = self.actor.map(|(gate, actor)| Seat {
            gate: gate.clone(),
            actor,
            cluster,
        });
        let hold = seat.clone().map(|seat| Box::new(seat) as Box<dyn Hold>);
        let testbed = &pass.testbeds[cluster];
        Ok(Client {
            caller: testbed.proxy.caller(identity, hold)?,
            testbed,
            seat,
            wants_barriers: self.wants_barriers,
            noise: &pass.noise,
            spelled: pass.scenario.spelled(),
            waiting,
        })
    }
}

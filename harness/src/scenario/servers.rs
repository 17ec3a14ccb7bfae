//! The API servers that steps name.

use super::{
    Scenario, Step,
    source::Problem,
    verbs::{Action, Outage},
};

impl Scenario {
    /// A step may have its cluster from a block around it, so these names are checked last.
    pub(super) fn check_server_names(&self) -> Result<(), Problem> {
        self.steps
            .iter()
            .try_for_each(|step| self.check_servers_of(step, 0))
    }

    fn check_servers_of(&self, step: &Step, around: usize) -> Result<(), Problem> {
        let index = step.cluster.as_ref().map_or(around, |it| it.index);
        let cluster = &self.clusters[index];
        if !step.servers.is_empty() && !can_pick_a_server(&step.action) {
            let message = format!("this `{}` is for the whole cluster", step.action.verb());
            return Err(Problem::at(step.span, message).help("remove `server`"));
        }
        let known = &cluster.spec.servers;
        if let Some(name) = step.servers.iter().find(|name| !known.contains(name)) {
            if known.is_empty() {
                let message = format!("the cluster `{}` has only one server", cluster.name);
                let help = "name several under `clusters`, as in `servers: [a, b]`";
                return Err(Problem::at(step.span, message).help(help));
            }
            return Err(Problem::unknown("server", name, known).or_at(step.span));
        }
        let mut nested = step.action.nested().into_iter();
        nested.try_for_each(|step| self.check_servers_of(step, index))
    }
}

fn can_pick_a_server(action: &Action) -> bool {
    match action {
        Action::Fault(fault) => fault.control_plane == Some(Outage::Kill),
        Action::Logs(_)
        | Action::Stop(_)
        | Action::Quiet(_)
        | Action::Backup(_)
        | Action::Restore(_)
        | Action::AggregatedApi(_)
        | Action::ConversionWebhook(_)
        | Action::AdmissionWebhook(_)
        | Action::Route(_)
        | Action::Workload(_)
        | Action::Heal(_)
        | Action::Controller(_)
        | Action::Move(_) => false,
        _ => true,
    }
}

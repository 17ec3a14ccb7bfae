//! `fault` and `heal`.

use super::{StepContext, StepError, StepResult};
use crate::{
    runner::Armed,
    scenario::verbs::{Fault, Heal, Matcher, Outage},
    transcript::Outcome,
};

pub(super) async fn fault(cx: &StepContext<'_>, fault: &Fault) -> StepResult {
    // Unnamed faults add up; a name stands for one fault at a time.
    if fault.name.is_some() {
        end(cx, fault.name.as_deref()).await?;
    }
    let armed = Armed::new(cx.stage, fault).await?;
    cx.session.keep_armed(cx.stage, cx.step.span, armed);
    let mut outcome = Outcome::new(format!(
        "inject {}",
        fault.name.as_deref().unwrap_or("a fault")
    ));
    let effect = match fault.control_plane {
        Some(Outage::Kill) => "kill the control plane".to_owned(),
        Some(Outage::PauseEtcd) => "pause etcd".to_owned(),
        Some(Outage::CompactEtcd) => "compact etcd".to_owned(),
        None => {
            outcome.show("when", describe(&fault.matcher));
            fault.effect()
        }
    };
    outcome.show("effect", effect);
    Ok(vec![outcome])
}

pub(super) async fn heal(cx: &StepContext<'_>, Heal { name }: &Heal) -> StepResult {
    if end(cx, name.as_deref()).await? == 0 {
        return Err(StepError::Failed(
            "there is no such fault to heal on this cluster".to_owned(),
        ));
    }
    Ok(vec![Outcome::new(format!(
        "heal {}",
        name.as_deref().unwrap_or("every fault")
    ))])
}

async fn end(cx: &StepContext<'_>, name: Option<&str>) -> Result<usize, StepError> {
    let ending = cx.session.disarm(cx.stage, name);
    for armed in &ending {
        armed.heal(cx.stage).await?;
    }
    Ok(ending.len())
}

fn describe(matcher: &Matcher) -> String {
    let verbs: Vec<_> = matcher.verb.0.iter().map(ToString::to_string).collect();
    let labelled =
        |label: &str, value: &Option<String>| value.as_ref().map(|value| format!("{label}{value}"));
    let words = [
        Some(if verbs.is_empty() {
            "any request".to_owned()
        } else {
            verbs.join(" or ")
        }),
        labelled("of ", &matcher.resource),
        labelled("named ", &matcher.name),
        labelled("in ", &matcher.namespace),
        labelled("by ", &matcher.manager),
        labelled("under ", &matcher.path),
    ];
    let how_often = match (matcher.nth, matcher.times.map(u32::from)) {
        (None, None) => String::new(),
        (None, Some(1)) => ", once".to_owned(),
        (None, Some(times)) => format!(", {times} times"),
        (Some(nth), None | Some(1)) => format!(", number {nth} only"),
        (Some(nth), Some(times)) => format!(", {times} times from number {nth}"),
    };
    words.into_iter().flatten().collect::<Vec<_>>().join(" ") + &how_often
}

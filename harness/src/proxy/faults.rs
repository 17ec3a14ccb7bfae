//! The rules that `fault` adds, and which of them a request meets.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use tokio::sync::watch;

use super::{ApiVerb, Call};
use crate::scenario::verbs::{Fault, Matcher};

pub(crate) struct Rule {
    pub fault: Fault,
    matched: AtomicU32,
    fired: AtomicU32,
}

#[derive(Default)]
pub(crate) struct Rules(watch::Sender<Vec<Arc<Rule>>>);

fn selects(matcher: &Matcher, call: Option<&Call>, path: &str) -> bool {
    let Matcher {
        verb,
        resource,
        name,
        namespace,
        manager,
        ..
    } = matcher;
    if matcher
        .path
        .as_ref()
        .is_some_and(|start| !path.starts_with(start))
    {
        return false;
    }
    let Some(call) = call else {
        // Discovery and OpenAPI are hit only by a rule that names their path, or that names nothing.
        let is_for_reads =
            verb.0.is_empty() || (matcher.path.is_some() && verb.0.contains(&ApiVerb::Get));
        return is_for_reads
            && [resource, name, namespace, manager]
                .iter()
                .all(|key| key.is_none());
    };
    let is_resource = |written: &String| {
        let (resource, subresource) = written
            .split_once('/')
            .map_or((written.as_str(), None), |(whole, part)| {
                (whole, Some(part))
            });
        let (plural, group) = resource
            .split_once('.')
            .map_or((resource, None), |(plural, group)| (plural, Some(group)));
        plural == call.object.resource
            && group.is_none_or(|group| group == call.object.group)
            && subresource == call.subresource.as_deref()
    };
    (verb.0.is_empty()
        || verb.0.contains(&call.verb)
        || (call.verb == ApiVerb::Apply && verb.0.contains(&ApiVerb::Patch)))
        && resource.as_ref().is_none_or(is_resource)
        && name.as_ref().is_none_or(|name| *name == call.object.name)
        && namespace
            .as_ref()
            .is_none_or(|name| Some(name) == call.object.namespace.as_ref())
        && manager.as_ref().is_none_or(|name| *name == call.manager)
}

impl Rule {
    pub fn fired(&self) -> u32 {
        self.fired.load(Ordering::Relaxed)
    }

    /// Counts a request, and says whether its turn has come.
    pub(super) fn claims(&self, call: Option<&Call>, path: &str) -> bool {
        let Matcher { nth, times, .. } = self.fault.matcher;
        if !selects(&self.fault.matcher, call, path) {
            return false;
        }
        let number = self
            .matched
            .fetch_add(1, Ordering::Relaxed)
            .saturating_add(1);
        let times = times.map_or(if nth.is_some() { 1 } else { u32::MAX }, u32::from);
        number
            .checked_sub(nth.map_or(1, u32::from))
            .is_some_and(|since| since < times)
    }

    pub(super) fn fire(&self) {
        self.fired.fetch_add(1, Ordering::Relaxed);
    }
}

impl Rules {
    pub fn add(&self, fault: Fault) -> Arc<Rule> {
        let rule = Arc::new(Rule {
            fault,
            matched: 0.into(),
            fired: 0.into(),
        });
        self.0.send_modify(|rules| rules.push(rule.clone()));
        rule
    }

    pub fn remove(&self, rule: &Arc<Rule>) {
        self.0
            .send_modify(|rules| rules.retain(|other| !Arc::ptr_eq(other, rule)));
    }

    pub fn clear(&self) {
        self.0.send_replace(Vec::new());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<Vec<Arc<Rule>>> {
        self.0.subscribe()
    }

    /// Every rule counts the request, and the oldest whose turn it is fires.
    pub(super) fn meet(&self, call: Option<&Call>, path: &str) -> Option<Arc<Rule>> {
        let rules = self.0.borrow();
        let claiming: Vec<_> = rules
            .iter()
            .filter(|rule| rule.fault.cut_watch.is_none() && rule.claims(call, path))
            .collect();
        claiming
            .first()
            .map(|&rule| rule.clone())
            .inspect(|rule| rule.fire())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("{}", "yyyyy")]
    #[case("{verb: patch}", "yyy--")]
    #[case("{verb: get}", "---y-")]
    #[case("{resource: deployments.apps, nth: 2}", "-y---")]
    #[case("{resource: deployments/status}", "--y--")]
    #[case("{manager: helm, name: a, namespace: shop}", "y----")]
    #[case("{nth: 2, times: 3}", "-yyy-")]
    #[case("{path: /openapi}", "----y")]
    fn rules_fire_on_these_requests(#[case] matcher: &str, #[case] expected: &str) {
        let rules = Rules::default();
        rules.add(Fault::from_yaml(&format!("{{match: {matcher}, drop: true}}")).unwrap());
        let requests = [
            (
                "PATCH",
                "/apis/apps/v1/namespaces/shop/deployments/a?fieldManager=helm",
            ),
            ("PATCH", "/apis/apps/v1/namespaces/shop/deployments/b"),
            (
                "PATCH",
                "/apis/apps/v1/namespaces/shop/deployments/b/status",
            ),
            ("GET", "/api/v1/namespaces/shop/secrets/a"),
            ("GET", "/openapi/v2"),
        ];
        let fires = |(method, uri): (&str, &str)| {
            let request = http::Request::builder()
                .method(method)
                .uri(uri)
                .header("content-type", "application/apply-patch+yaml");
            let (head, ()) = request.body(()).unwrap().into_parts();
            if rules
                .meet(Call::parse(&head, &[]).as_ref(), head.uri.path())
                .is_some()
            {
                'y'
            } else {
                '-'
            }
        };
        assert_eq!(String::from_iter(requests.map(fires)), expected);
    }
}

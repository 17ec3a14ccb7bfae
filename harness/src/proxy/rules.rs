//! The rules that `fault` adds, and which of them a request meets.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use tokio::sync::watch;

use super::Exchange;
use crate::{
    model::{ApiVerb, Call},
    scenario::verbs::{Fault, Matcher},
};

pub(crate) struct Rule {
    pub(super) fault: Arc<Fault>,
    matched: AtomicU32,
    fired: AtomicU32,
}

#[derive(Default)]
pub(crate) struct Rules(watch::Sender<Vec<Arc<Rule>>>);

fn selects(matcher: &Matcher, exchange: &Exchange) -> bool {
    let Matcher {
        path,
        program,
        user,
        ..
    } = matcher;
    path.as_ref()
        .is_none_or(|it| exchange.path().starts_with(it))
        && program
            .as_deref()
            .is_none_or(|it| exchange.program() == Some(it))
        && user
            .as_ref()
            .is_none_or(|it| exchange.user.as_ref() == Some(&it.0))
        && match &exchange.call {
            Some(call) => selects_call(matcher, call),
            None => selects_documents(matcher),
        }
}

/// Discovery and OpenAPI are hit only by a rule that names their path, or that names nothing.
fn selects_documents(matcher: &Matcher) -> bool {
    let verbs = &matcher.verb.0;
    let is_for_reads =
        verbs.is_empty() || (matcher.path.is_some() && verbs.contains(&ApiVerb::Get));
    let of_objects = [
        &matcher.resource,
        &matcher.name,
        &matcher.namespace,
        &matcher.manager,
    ];
    is_for_reads && of_objects.iter().all(|key| key.is_none())
}

fn selects_call(matcher: &Matcher, call: &Call) -> bool {
    let verbs = &matcher.verb.0;
    let has_verb = verbs.is_empty()
        || verbs.contains(&call.verb)
        || (call.verb == ApiVerb::Apply && verbs.contains(&ApiVerb::Patch));
    let allows = |wanted: &Option<String>, actual| wanted.is_none() || wanted.as_deref() == actual;
    // To the server, a namespace is in itself.
    let namespace = match matcher.resource {
        Some(_) if call.object.resource == "namespaces" => Some(call.name()),
        _ => call.object.namespace.as_deref(),
    };
    has_verb
        && matcher
            .resource
            .as_ref()
            .is_none_or(|written| is_resource_of(written, call))
        && allows(&matcher.name, Some(call.name()))
        && allows(&matcher.namespace, namespace)
        && allows(&matcher.manager, Some(&call.manager))
}

/// `written` is like `secrets` or `deployments.apps/status`.
fn is_resource_of(written: &str, call: &Call) -> bool {
    let (resource, subresource) = split(written, '/');
    let (plural, group) = split(resource, '.');
    plural == call.object.resource
        && group.is_none_or(|group| group == call.object.group)
        && subresource == call.subresource.as_deref()
}

fn split(text: &str, separator: char) -> (&str, Option<&str>) {
    match text.split_once(separator) {
        Some((before, after)) => (before, Some(after)),
        None => (text, None),
    }
}

impl Rule {
    pub fn fired(&self) -> u32 {
        self.fired.load(Ordering::Relaxed)
    }

    /// Whether a request brings the rule nearer to its turn, or to its end.
    pub fn counts(&self, exchange: &Exchange) -> bool {
        let matcher = &self.fault.matcher;
        let is_watch = exchange
            .call
            .as_ref()
            .is_some_and(|call| call.verb == ApiVerb::Watch);
        (matcher.nth.is_some() || matcher.times.is_some())
            && (!self.fault.is_for_events() || is_watch)
            && selects(matcher, exchange)
    }

    /// Counts a request, and says whether its turn has come.
    pub(super) fn claims(&self, exchange: &Exchange) -> bool {
        let matcher = &self.fault.matcher;
        if exchange.is_observers() || !selects(matcher, exchange) {
            return false;
        }
        let number = self
            .matched
            .fetch_add(1, Ordering::Relaxed)
            .saturating_add(1);
        let first = matcher.nth.map_or(1, u32::from);
        let times = match (matcher.times, matcher.nth) {
            (Some(times), _) => times.get(),
            (None, Some(_)) => 1,
            (None, None) => u32::MAX,
        };
        number >= first && number - first < times
    }

    pub(super) fn fire(&self) {
        self.fired.fetch_add(1, Ordering::Relaxed);
    }
}

impl Rules {
    pub fn add(&self, fault: Fault) -> Arc<Rule> {
        let rule = Arc::new(Rule {
            fault: Arc::new(fault),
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

    pub fn in_force(&self) -> Vec<Arc<Rule>> {
        self.0.borrow().clone()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<Vec<Arc<Rule>>> {
        self.0.subscribe()
    }

    /// Every rule counts the request, and the oldest whose turn it is fires.
    pub(super) fn meet(&self, exchange: &Exchange) -> Option<Arc<Rule>> {
        let mut oldest = None;
        for rule in self.0.borrow().iter() {
            if !rule.fault.is_for_events() && rule.claims(exchange) && oldest.is_none() {
                rule.fire();
                oldest = Some(rule.clone());
            }
        }
        oldest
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
                .meet(&super::Exchange {
                    call: Call::parse(&head, &[]),
                    ..super::Exchange::new(None, &head)
                })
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

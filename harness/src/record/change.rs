//! What a step's writes did to one object.

use serde_json::Value;

use crate::{
    model::{ApiVerb, Json, ObjectKey, content, diff::LeafChanges, owners},
    proxy::{Changed, ObjectState, Write},
};

#[derive(Clone, Debug)]
pub(crate) struct ObjectChange {
    pub object: ObjectKey,
    /// In the order in which the server finished them. Their states have moved to the fields below.
    /// A program's net change has none.
    pub writes: Vec<Write>,
    before: ObjectState,
    /// After the last write that succeeded. A dry-run counts only if no real write did.
    after: Option<ObjectState>,
    /// After each of the other writes that succeeded.
    between: Vec<ObjectState>,
    /// What skewer's simulation then made of the workload.
    pub simulated: Option<String>,
}

/// What happened to an object, or after a dry-run would have.
pub(crate) enum Effect {
    /// No write succeeded.
    None,
    /// A write succeeded, and the server would not say what came of it.
    Unknown,
    /// The server would not say what was there before.
    Became(Value),
    Created(Value),
    CreatedThenDeleted,
    Deleted,
    /// It was deleted, and another of the same name was made.
    Replaced {
        before: Value,
        after: Value,
    },
    /// It was there before and after, and may be just the same.
    Written {
        before: Value,
        after: Value,
    },
}

impl ObjectChange {
    /// A change for each object that was written to.
    pub fn of(mut writes: Vec<Write>) -> Vec<Self> {
        writes.sort_by_key(|write| write.finished);
        let mut changes = Vec::<Self>::new();
        for write in writes {
            match changes.iter_mut().find(|it| it.object == write.call.object) {
                Some(change) => change.add(write),
                None => changes.push(Self::starting_with(write)),
            }
        }
        changes
    }

    /// `None` if the program's writes changed nothing in the end.
    pub fn net(object: ObjectKey, changed: Changed) -> Option<Self> {
        let state = |object: Option<Value>| match object {
            Some(object) => ObjectState::Present(object.to_string().into_bytes().into()),
            None => ObjectState::Absent,
        };
        let (before, after) = match changed.net.into_states() {
            _ if changed.is_unknown => (ObjectState::Unknown, ObjectState::Unknown),
            Some((before, after)) => (state(before), state(after)),
            None => return None,
        };
        Some(Self {
            object,
            writes: Vec::new(),
            before,
            after: Some(after),
            between: Vec::new(),
            simulated: changed.simulated,
        })
    }

    pub fn is_net(&self) -> bool {
        self.writes.is_empty()
    }

    /// The object before and after, as far as it existed.
    pub fn states(&self) -> impl Iterator<Item = Value> {
        self.before.object().into_iter().chain(self.last_state())
    }

    fn starting_with(mut write: Write) -> Self {
        Self {
            simulated: write.simulated.take(),
            object: write.call.object.clone(),
            before: write.before.take().unwrap_or(ObjectState::Absent),
            after: write.after.take(),
            between: Vec::new(),
            writes: vec![write],
        }
    }

    fn add(&mut self, mut write: Write) {
        write.before = None;
        let mut other = write.after.take();
        if other.is_some() && !(write.call.dry_run && self.was_stored()) {
            std::mem::swap(&mut self.after, &mut other);
        }
        self.between.extend(other);
        self.simulated = write.simulated.take().or(self.simulated.take());
        self.writes.push(write);
    }

    /// What its writes made of it on the way, or would have, and did not leave.
    pub fn passing_states(&self) -> impl Iterator<Item = Value> {
        self.between.iter().filter_map(ObjectState::object)
    }

    pub fn last_state(&self) -> Option<Value> {
        self.after.as_ref()?.object()
    }

    pub fn was_stored(&self) -> bool {
        self.is_net() || self.writes.iter().any(Write::was_stored)
    }

    /// The managers that wrote with server-side apply.
    pub fn appliers(&self) -> Vec<&str> {
        let calls = self.writes.iter().map(|write| &write.call);
        calls
            .filter(|call| call.verb == ApiVerb::Apply)
            .map(|call| call.manager.as_str())
            .collect()
    }

    pub fn effect(&self) -> Effect {
        let object = |state: &ObjectState| state.object().unwrap_or_default();
        let Some(after) = &self.after else {
            return Effect::None;
        };
        match (&self.before, after) {
            (_, ObjectState::Unknown) => Effect::Unknown,
            (ObjectState::Absent, ObjectState::Absent) => Effect::CreatedThenDeleted,
            (_, ObjectState::Absent) => Effect::Deleted,
            (ObjectState::Unknown, _) => Effect::Became(object(after)),
            (ObjectState::Absent, _) => Effect::Created(object(after)),
            (before, _) => {
                let before = object(before);
                let after = object(after);
                if before.uid() == after.uid() {
                    Effect::Written { before, after }
                } else {
                    Effect::Replaced { before, after }
                }
            }
        }
    }

    pub fn is_changed(&self) -> bool {
        match self.effect() {
            _ if self.is_net() => true,
            Effect::None | Effect::CreatedThenDeleted => false,
            Effect::Written { before, after } if self.was_stored() => {
                before.resource_version() != after.resource_version()
            }
            // A dry-run leaves the resourceVersion as it was.
            Effect::Written { before, after } => differs(&before, &after),
            Effect::Unknown
            | Effect::Became(_)
            | Effect::Created(_)
            | Effect::Replaced { .. }
            | Effect::Deleted => true,
        }
    }
}

fn differs(before: &Value, after: &Value) -> bool {
    let fields = |object| content::fields(&content::without_bookkeeping(object));
    let changes = LeafChanges::between(&fields(before), &fields(after));
    !changes.is_empty() || owners::of(before) != owners::of(after)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::testing::{present, write};

    const REAL: &str = "PUT /api/v1/nodes/a";
    const DRY_RUN: &str = "PUT /api/v1/nodes/a?dryRun=All";

    fn node(version: &str, port: u16, manager: &str) -> ObjectState {
        let owner = json!({"manager": manager, "time": version, "fieldsV1": {"f:nodePort": {}}});
        let metadata = json!({"resourceVersion": version, "managedFields": [owner]});
        present(json!({"metadata": metadata, "nodePort": port}))
    }

    #[rstest]
    #[case::rewritten(REAL, node("2", 30000, "m"), true)]
    #[case::not_stored_again(REAL, node("1", 30000, "m"), false)]
    #[case::only_bookkeeping(DRY_RUN, node("2", 30000, "m"), false)]
    #[case::a_value_that_transcripts_mask(DRY_RUN, node("1", 30001, "m"), true)]
    #[case::another_owner(DRY_RUN, node("1", 30000, "other"), true)]
    #[case::deleted(DRY_RUN, ObjectState::Absent, true)]
    fn a_write_changes_an_object(
        #[case] request: &str,
        #[case] after: ObjectState,
        #[case] expected: bool,
    ) {
        let changes = ObjectChange::of(vec![write(request, node("1", 30000, "m"), after)]);
        assert_eq!(changes[0].is_changed(), expected);
    }

    #[test]
    fn an_object_goes_from_its_first_state_to_its_last_stored_one() {
        let changes = ObjectChange::of(vec![
            write(REAL, node("1", 1, "m"), node("2", 2, "m")),
            write(
                "PUT /api/v1/nodes/b",
                ObjectState::Absent,
                node("3", 3, "m"),
            ),
            write(REAL, node("2", 2, "m"), node("4", 4, "m")),
            write(DRY_RUN, node("4", 4, "m"), node("4", 5, "m")),
        ]);
        let [a, b] = &changes[..] else {
            panic!("{changes:?}")
        };
        assert_eq!((a.writes.len(), b.writes.len()), (3, 1));
        assert_eq!(a.before, node("1", 1, "m"));
        assert_eq!(a.after, Some(node("4", 4, "m")));
    }
}

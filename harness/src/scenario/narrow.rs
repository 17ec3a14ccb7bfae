//! A scenario's text, cut down to one point of one of its sweeps.

use std::path::Path;

use serde_json::json;

use super::{
    Scenario,
    yaml::{self, Spellings},
};

impl Scenario {
    /// The text of a scenario that tries only `point` of the sweep at the end of these arms.
    /// `folder` leads from where it is to be saved to this one's. `None` if an `include` hides
    /// the sweep.
    pub(crate) fn narrowed(&self, arms: &[String], point: &str, folder: &Path) -> Option<String> {
        let mut spellings = Spellings::default();
        let mut root = spellings.value_of(&yaml::parse_one(&self.source).ok()?);
        let mut steps = root.as_object_mut()?.shift_remove("steps")?;

        let mut last = steps.as_array_mut()?.last_mut()?;
        for name in arms {
            let all = last.pointer_mut("/branch/arms")?.as_object_mut()?;
            all.retain(|key, _| spellings.put_back(key.clone()) == *name);
            last = all.values_mut().next()?.as_array_mut()?.last_mut()?;
        }
        let step = last.as_object_mut()?;
        step.shift_remove("expect");
        let sweep = step.get_mut("sweep")?.as_object_mut()?;
        sweep.retain(|key, _| !["ignore", "maxPoints", "seed", "only"].contains(&key.as_str()));
        sweep.shift_insert(0, "only".to_owned(), point.into());

        root["title"] = format!("It recovers from {point}").into();
        root["folder"] = json!(folder.to_str()?);
        root["steps"] = steps;
        Some(spellings.put_back(yaml::write(&root)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::{scenario::Source, testing::scenario};

    #[test]
    fn it_keeps_one_arm_and_every_spelling() {
        let whole = scenario(
            "steps:
- branch:
    arms:
      other: [restart: {}]
      1.30:
      - sweep: {maxPoints: 3, steps: [exec: {command: [echo, 1.30, yes, '0644', 'a: b']}]}
        expect: {findings: 2}",
        )
        .unwrap();
        let text = whole
            .narrowed(&["1.30".to_owned()], "crash at x #2", Path::new("."))
            .unwrap();
        let narrow =
            Scenario::from_source("it".to_owned(), Source::new("it.scenario.yaml", text)).unwrap();

        let command = ["echo", "1.30", "yes", "0644", "a: b"];
        let sweep = json!({"only": "crash at x #2", "steps": [{"exec": {"command": command}}]});
        assert_eq!(
            Value::from(&narrow.steps[0]),
            json!({"branch": {"arms": {"1.30": [{"sweep": sweep}]}}})
        );
    }
}

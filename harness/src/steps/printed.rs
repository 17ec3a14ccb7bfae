//! The objects in what a program printed.

use serde_json::{Deserializer, Value};

use crate::scenario::{
    Source,
    yaml::{self, Duplicates, Node},
};

/// The map or list that it printed as JSON or YAML. Several documents make a list.
pub(super) fn object_in(stdout: &str) -> Option<Value> {
    let json: Result<Vec<Value>, _> = Deserializer::from_str(stdout).into_iter().collect();
    let mut documents = json.ok().or_else(|| yaml_documents(stdout))?;
    if !documents.iter().all(|it| it.is_object() || it.is_array()) {
        return None;
    }
    if documents.len() > 1 {
        return Some(documents.into());
    }
    documents.pop()
}

/// The Secrets among other text, as in what `helm install --dry-run` prints.
pub(super) fn secrets_in(stdout: &str) -> Vec<Value> {
    let parts = stdout
        .split("\n---")
        .filter(|part| part.contains("kind: Secret"));
    let documents = parts.map(|part| part.split("\nNOTES:").next().unwrap_or(part));
    documents.filter_map(yaml_documents).flatten().collect()
}

fn yaml_documents(text: &str) -> Option<Vec<Value>> {
    let documents = yaml::parse(&Source::new("", text), Duplicates::LastWins).ok()?;
    Some(documents.iter().map(Node::to_json).collect())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("kind: A\napiVersion: v1\n", Some(json!({"kind": "A", "apiVersion": "v1"})))]
    #[case("---\n# Source: a.yaml\nmode: 0644\n", Some(json!({"mode": 420})))]
    #[case("- a\n- b\n", Some(json!(["a", "b"])))]
    #[case("a: 1\n---\n---\na: 2\n", Some(json!([{"a": 1}, {"a": 2}])))]
    #[case("{\"a\": 1}\n{\"a\": 2}\n", Some(json!([{"a": 1}, {"a": 2}])))]
    #[case("configmap/a created\n", None)]
    #[case("7", None)]
    #[case("a: [", None)]
    #[case("", None)]
    fn any_yaml_or_json_is_the_object(#[case] stdout: &str, #[case] expected: Option<Value>) {
        assert_eq!(object_in(stdout), expected);
    }

    #[test]
    fn a_secret_is_found_among_other_text() {
        let stdout = "NAME: a: b\n---\nkind: Secret\ndata: {a: Yg==}\n\nNOTES:\nRun: this: now";
        assert_eq!(
            secrets_in(stdout),
            [json!({"kind": "Secret", "data": {"a": "Yg=="}})]
        );
    }
}

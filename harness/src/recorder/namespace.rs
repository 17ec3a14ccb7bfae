//! The namespace that a script has chosen with `kubectl config set-context`.
//!
//! Each step has a kubeconfig of its own, so each later call has to be told.

use std::{fs, io, path::Path};

use serde_json::Value;

use super::{
    arguments::{Arguments, PathArgument},
    input::Input,
    protocol::{Call, Program},
};
use crate::{model::Json, scenario::yaml};

/// Takes the namespace, and then kubectl's arguments.
pub(super) const KUBECTL_IN_NAMESPACE: &str =
    r#"kubectl config set-context --current --namespace "$0" >/dev/null && exec kubectl "$@""#;

pub(super) fn chosen_in(kubeconfig: &Path) -> Option<String> {
    let config = yaml::maps_in(&fs::read_to_string(kubeconfig).ok()?)?.pop()?;
    let mut contexts = config["contexts"].items().iter();
    let current = contexts.find(|it| it["name"] == config["current-context"])?;
    let namespace = current["context"]["namespace"].as_str()?;
    (namespace != "default").then(|| namespace.to_owned())
}

/// Adds it as a flag where that means the same. Returns it if it has to go in the kubeconfig, since
/// with the flag kubectl refuses a manifest that names another.
pub(super) fn hand_to(
    call: &mut Call,
    inputs: &[(PathArgument, Input)],
    namespace: String,
) -> Option<String> {
    let arguments = Arguments::new(call.program, &call.arguments);
    let has_own = arguments.value_of(&["-n", "--namespace"]).is_some()
        || (call.program == Program::Helm && call.env.contains_key("HELM_NAMESPACE"));
    if has_own {
        return None;
    }
    let sets = inputs.iter().map(|(_, input)| &input.files);
    let texts = sets.flat_map(|files| files.names().filter_map(|name| files.text(name)));
    let mut texts = texts.chain(call.stdin.as_deref());
    let may_name_another = texts.any(|text| text.contains("namespace"))
        || call.arguments.iter().any(|word| word.contains("://"));
    if call.program == Program::Kubectl && may_name_another {
        return Some(namespace);
    }
    // After every path, whose places among the arguments are already noted.
    let end = call.arguments.iter().take_while(|it| *it != "--").count();
    let flag = format!("--namespace={namespace}");
    call.arguments.insert(end, flag);
    None
}

/// The same kubeconfig of skewer's, in this namespace.
pub(super) fn set(kubeconfig: &str, namespace: Option<&str>) -> io::Result<String> {
    let mut config: Value = serde_json::from_str(kubeconfig)?;
    if let (Some(old), Some(new)) = (
        config.pointer_mut("/contexts/0/context/namespace"),
        namespace,
    ) {
        *old = new.into();
    }
    Ok(config.to_string())
}

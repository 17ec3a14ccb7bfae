//! Installing CRDs, and the other barriers.

use std::fs;

use k8s_openapi::api::{
    core::v1::ConfigMap,
    rbac::v1::{ClusterRoleBinding, RoleRef, Subject},
};
use kube::{
    Api, CustomResourceExt,
    api::{PostParams, WatchParams},
};
use rstest::rstest;
use skewer::{ErrorKind, OwnedCluster};

use crate::common::{Lamp, TestResult, cluster, code, create_lamp, named};

#[rstest]
#[tokio::test]
async fn a_type_and_each_change_to_it_can_be_used_at_once(
    #[future(awt)] cluster: OwnedCluster,
) -> TestResult {
    let client = cluster.client().await?;
    cluster.install::<Lamp>().await?;
    assert_eq!(cluster.journal(), []);
    let lamps = Api::<Lamp>::all(client.clone());
    let _events = lamps.watch(&WatchParams::default(), "0").await?;
    assert_eq!(cluster.journal()[0].status, Some(200));
    kube::discovery::group(&client, "example.com").await?;
    assert_eq!(code(create_lamp(&client, "desk", 61).await), Some(422));

    for limit in 61..64 {
        let mut crd = serde_json::to_value(Lamp::crd())?;
        let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        schema["properties"]["spec"]["properties"]["watts"]["maximum"] = limit.into();
        cluster.install_crd(&serde_json::from_value(crd)?).await?;
        create_lamp(&client, &format!("lamp-{limit}"), limit).await?;
    }
    Ok(())
}

#[rstest]
#[tokio::test]
async fn files_are_installed_and_a_refusal_says_where_and_why(
    #[future(awt)] cluster: OwnedCluster,
) -> TestResult {
    const FILE: &str = "tests/language/lamp-crd.yaml";
    cluster.install_crd_files(FILE).await?;
    create_lamp(&cluster.client().await?, "desk", 40).await?;

    let folder = tempfile::tempdir()?;
    let lamps = fs::read_to_string(FILE)?;
    let same_kind = lamps.replace("lamps", "lights");
    let wrong_type = lamps.replace("integer", "whole");
    for (text, kind, says) in [
        (&*same_kind, ErrorKind::Refused, "is already in use"),
        (&*wrong_type, ErrorKind::Refused, "Unsupported value"),
        (
            "kind: CustomResourceDefinition",
            ErrorKind::Invalid,
            "metadata.name",
        ),
        ("a: b: c", ErrorKind::Invalid, "crd.yaml"),
    ] {
        fs::write(folder.path().join("crd.yaml"), text)?;
        let error = cluster.install_crd_files(folder.path()).await.unwrap_err();
        let said = error.to_string();
        assert_eq!(error.kind(), kind, "{said}");
        assert!(said.contains(says) && said.contains("crd.yaml:1"), "{said}");
    }
    for path in ["no/such/folder", "tests/language/dial.yaml"] {
        let error = cluster.install_crd_files(path).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
        assert!(error.to_string().contains(path), "{error}");
    }
    Ok(())
}

#[rstest]
#[tokio::test]
async fn a_user_has_the_rights_that_are_settled(
    #[future(awt)] cluster: OwnedCluster,
) -> TestResult {
    let maps = Api::<ConfigMap>::default_namespaced(cluster.client_as("robot").await?);
    let bindings = Api::all(cluster.direct_client().await?);
    let binding = ClusterRoleBinding {
        metadata: named("robot"),
        role_ref: serde_json::from_value::<RoleRef>(serde_json::json!({
            "apiGroup": "rbac.authorization.k8s.io",
            "kind": "ClusterRole",
            "name": "cluster-admin",
        }))?,
        subjects: Some(vec![Subject {
            kind: "User".to_owned(),
            name: "robot".to_owned(),
            ..Subject::default()
        }]),
    };
    for _ in 0..5 {
        assert_eq!(code(maps.list(&Default::default()).await), Some(403));
        bindings.create(&PostParams::default(), &binding).await?;
        cluster.settle().await?;
        maps.list(&Default::default()).await?;
        bindings.delete("robot", &Default::default()).await?;
        cluster.settle().await?;
    }
    assert_eq!(cluster.journal()[0].user.as_deref(), Some("robot"));

    let nobody = cluster.client_as("").await.err();
    assert_eq!(nobody.map(|error| error.kind()), Some(ErrorKind::Invalid));
    Ok(())
}

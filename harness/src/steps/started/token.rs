//! A service account's real token, in a file as the kubelet gives it to a pod.

use std::path::PathBuf;

use http::Method;
use serde_json::{Value, json};
use tokio::fs;

use super::lifecycle::find;
use crate::{
    actors::{Launch, Workspace},
    api::{Connection, Login, Request},
    model::{Json, escape, service_account},
    record::Outcome,
    steps::{Client, Pass, StepError, StepResult},
    support::Poll,
};

/// A day, which no step's limit exceeds.
const LIFETIME_SECONDS: u32 = 24 * 60 * 60;

pub(super) struct Token {
    namespace: String,
    account: String,
    file: PathBuf,
    text: String,
    /// A token lasts ten minutes at least, so one that is to end sooner is bound to this Secret.
    anchor: Option<String>,
}

impl Token {
    /// `None` unless the step runs as a service account.
    pub async fn issue(
        client: &Client<'_>,
        workspace: &Workspace,
        is_rotated: bool,
    ) -> Result<Option<Self>, StepError> {
        let user = client.caller.identity.user.as_deref();
        let Some((namespace, account)) = user.and_then(service_account) else {
            return Ok(None);
        };
        let folder = workspace.new_folder().await?;
        let authority = &client.testbed.cluster.credentials.authority;
        fs::write(folder.join("ca.crt"), authority.pem()).await?;
        fs::write(folder.join("namespace"), namespace).await?;

        let mut token = Self {
            namespace: namespace.to_owned(),
            account: account.to_owned(),
            file: folder.join("token"),
            text: String::new(),
            anchor: None,
        };
        token.renew(client.direct(), is_rotated).await?;
        Ok(Some(token))
    }

    pub fn hand_to(&self, launch: &mut Launch) {
        launch
            .provided
            .push(("SKEWER_TOKEN_FILE", self.file.to_string_lossy().into()));
        launch.login = Some(Login {
            namespace: self.namespace.clone(),
            token_file: self.file.clone(),
            token: self.anchor.is_none().then(|| self.text.clone()),
        });
    }

    fn collection(&self, resource: &str) -> String {
        format!("/api/v1/namespaces/{}/{resource}", escape(&self.namespace))
    }

    async fn renew(&mut self, direct: &Connection, is_bound: bool) -> Result<(), StepError> {
        let account = format!(
            "{}/{}",
            self.collection("serviceaccounts"),
            escape(&self.account)
        );
        if direct.send(Request::get(&account)).await?.code == 404 {
            return Err(StepError::NoServiceAccount(format!(
                "{}/{}",
                self.namespace, self.account
            )));
        }

        let mut spec = json!({"expirationSeconds": LIFETIME_SECONDS});
        if is_bound {
            let secret = json!({"metadata": {"generateName": "skewer-token-"}});
            let secret: Value = direct
                .demand(Request::post(self.collection("secrets"), &secret))
                .await?;
            spec["boundObjectRef"] =
                json!({"apiVersion": "v1", "kind": "Secret", "name": secret.name()});
            self.anchor = Some(secret.name().to_owned());
        }
        let request = Request::post(format!("{account}/token"), &json!({"spec": spec}));
        self.text = direct.demand(request).await?["status"]["token"]
            .text()
            .to_owned();

        // A reader must never find half of one.
        let draft = self.file.with_extension("new");
        fs::write(&draft, &self.text).await?;
        Ok(fs::rename(draft, &self.file).await?)
    }
}

/// `fault: {rotateToken: NAME}`.
pub(in crate::steps) async fn rotate(
    pass: &Pass<'_>,
    client: &Client<'_>,
    name: &str,
) -> StepResult {
    let program = find(pass, name)?;
    let direct = &pass.testbeds[program.cluster].cluster.direct;
    let no_token = || StepError::NoToken(name.to_owned());
    let mut token = program.token.as_ref().ok_or_else(no_token)?.lock().await;
    let old_anchor = token.anchor.clone().ok_or_else(no_token)?;
    let with_old_token =
        Request::get("/api").header("authorization", &format!("Bearer {}", token.text));

    token.renew(direct, true).await?;
    let anchor = format!("{}/{old_anchor}", token.collection("secrets"));
    direct.demand(Request::new(Method::DELETE, anchor)).await?;
    let refused = async {
        let mut poll = Poll::new();
        while direct.send(with_old_token.clone()).await?.code != 401 {
            poll.pause().await;
        }
        Ok::<_, StepError>(())
    };
    if client.settles() {
        // It remembers a good token for ten seconds.
        client
            .barrier("the server to refuse the old token", refused)
            .await?;
    }
    Ok(vec![Outcome::new(format!(
        "give {name} a new token, and end its old one"
    ))])
}

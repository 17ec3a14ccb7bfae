//! Clients that send the same requests again and again.

use std::sync::{Arc, Mutex};

use tokio::task::JoinSet;

use crate::{
    api::{Connection, Reply, Request},
    proxy::Caller,
    support::{Flag, Locked, Poll},
};

/// Dropping it hangs up on the requests that are in flight.
pub(crate) struct Load {
    clients: JoinSet<()>,
    is_over: Flag,
    first_answers: Arc<Mutex<Vec<Option<Reply>>>>,
    /// Its token works for as long as it is kept.
    _caller: Arc<Caller>,
}

impl Load {
    pub fn start(
        server: Connection,
        caller: Arc<Caller>,
        requests: Vec<Request>,
        concurrency: usize,
    ) -> Self {
        let mut load = Self {
            clients: JoinSet::new(),
            is_over: Flag::default(),
            first_answers: Arc::default(),
            _caller: caller,
        };
        for _ in 0..concurrency {
            let (server, requests) = (server.clone(), requests.clone());
            let (is_over, first_answers) = (load.is_over.clone(), load.first_answers.clone());
            load.clients.spawn(async move {
                let mut poll = Poll::new();
                let rounds = requests.iter().cycle().take_while(|_| !is_over.is_raised());
                for (number, request) in rounds.enumerate() {
                    let reply = server.send(request.clone()).await.ok();
                    let is_served = reply.as_ref().is_some_and(Reply::is_success);
                    if number == 0 {
                        first_answers.locked().push(reply);
                    }
                    // Refusals come at once, and would leave the server no processor time.
                    if !is_served {
                        poll.pause().await;
                    }
                }
            });
        }
        load
    }

    /// One for each client whose first request is over. `None` got no answer.
    pub fn first_answers(&self) -> Vec<Option<Reply>> {
        self.first_answers.locked().clone()
    }

    /// Returns once what has been sent is answered.
    pub async fn finish(self) {
        self.is_over.raise();
        self.clients.join_all().await;
    }
}

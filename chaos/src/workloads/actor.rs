//! One client of one workload: its randomness, its session, and the recording of what it does.

use std::cell::Cell;
use std::net::SocketAddr;
use std::time::Duration;

use fastrand::Rng;
use zookeeper_client::{Client, Connector};

use crate::catalog::Workload;
use crate::clients::{ANSWER_TIME_MAX, Answer, Failure, keeper, within};
use crate::cluster::{FOUNDERS, Ports};
use crate::history::{Call, Micros, Operation, Outcome, Recorder, Reply};

/// A statement costs a node several times as much as a keeper request.
const TABLE_PAUSE_FACTOR: u32 = 5;

/// What the clients of one workload share.
pub struct Scene<'a> {
    pub workload: Workload,
    pub nodes: [Ports; FOUNDERS],
    pub recorder: &'a Recorder,
    /// The mean pause between a client's rounds.
    pub pause: Duration,
    pub is_over: Cell<bool>,
    pub last_id: Cell<i64>,
}

pub struct Actor<'a> {
    scene: &'a Scene<'a>,
    pub client: usize,
    /// Bound clients stay with a node that is cut off, where stale answers would come from.
    pub node: Option<usize>,
    pub random: Rng,
    session: Option<Client>,
    is_final: bool,
}

impl<'a> Actor<'a> {
    pub fn new(scene: &'a Scene<'a>, client: usize, random: Rng) -> Actor<'a> {
        let node = (client < FOUNDERS).then_some(client);
        Actor { scene, client, node, random, session: None, is_final: scene.is_over.get() }
    }

    pub fn is_over(&self) -> bool {
        self.scene.is_over.get()
    }

    pub fn now(&self) -> Micros {
        self.scene.recorder.now()
    }

    /// Unique in the workload, from 1.
    pub fn next_id(&self) -> i64 {
        self.scene.last_id.replace(self.scene.last_id.get() + 1) + 1
    }

    pub fn last_id(&self) -> i64 {
        self.scene.last_id.get()
    }

    pub async fn pause(&mut self) {
        let factor = if self.scene.workload.uses_tables() { TABLE_PAUSE_FACTOR } else { 1 };
        tokio::time::sleep((self.scene.pause * factor).mul_f64(2.0 * self.random.f64())).await;
    }

    /// Binds the client to a random node.
    pub fn move_on(&mut self) {
        self.node = Some(self.random.usize(..FOUNDERS));
    }

    pub fn http(&self) -> SocketAddr {
        self.scene.nodes[self.node.unwrap_or(0)].http()
    }

    /// The client's session, which is replaced once it has ended.
    pub async fn session(&mut self) -> Answer<Client> {
        let session = match self.session.take().filter(|it| !it.state().is_terminated()) {
            Some(session) => session,
            None => self.connect(keeper::connector()).await?,
        };
        Ok(self.session.insert(session).clone())
    }

    /// The session closes once its last handle is dropped.
    pub fn leave_session(&mut self) {
        self.session = None;
    }

    /// A session that the actor does not keep.
    pub async fn connect(&mut self, connector: Connector) -> Answer<Client> {
        let mut servers: Vec<_> = self.scene.nodes.iter().map(Ports::keeper).collect();
        match self.node {
            Some(node) => servers = vec![servers[node]],
            None => self.random.shuffle(&mut servers),
        }
        keeper::connect(connector, &servers).await
    }

    /// Runs and records a request. It must not have been sent yet, so wrap a client's eager call in `async`.
    pub async fn perform<T>(
        &self,
        call: Call,
        request: impl Future<Output = Answer<T>>,
        reply: impl FnOnce(&T) -> Reply,
    ) -> Answer<T> {
        let start = self.now();
        let answer = within(ANSWER_TIME_MAX, request).await;
        let outcome = match &answer {
            Ok(value) => Outcome::Succeeded(reply(value)),
            Err(Failure::Unknown(reason)) if call.is_write() => Outcome::Unknown(reason.clone()),
            Err(failure) => Outcome::Failed(failure.to_string()),
        };
        self.record(start, call, outcome);
        answer
    }

    /// [`Actor::perform`] for a request whose answer is its reply.
    pub async fn ask(&self, call: Call, request: impl Future<Output = Answer<Reply>>) -> Answer<Reply> {
        self.perform(call, request, Reply::clone).await
    }

    /// [`Actor::perform`] for a request of which only the success matters.
    pub async fn tell<T>(&self, call: Call, request: impl Future<Output = Answer<T>>) -> Answer<()> {
        self.perform(call, request, |_| Reply::Done).await.map(drop)
    }

    pub fn record(&self, start: Micros, call: Call, outcome: Outcome) {
        let Actor { scene, client, node, is_final, .. } = *self;
        let (workload, end) = (scene.workload, self.now());
        scene.recorder.record(Operation { workload, client, node, start, end, is_final, call, outcome });
    }

    /// Makes sure of znodes that hold the number 0.
    pub async fn create_all(&mut self, paths: &[&str]) -> Answer<()> {
        let session = self.session().await?;
        for path in paths {
            keeper::create_if_absent(&session, path, b"0").await?;
        }
        Ok(())
    }

    /// Records a synced list of a znode's numbered children.
    pub async fn list_fresh(&mut self, path: &str) -> Answer<Vec<i64>> {
        let session = self.session().await?;
        let request = async {
            session.sync(path).await?;
            keeper::list_numbers(&session, path).await
        };
        self.perform(Call::List { fresh: true }, request, |ids| Reply::members(ids.iter().copied())).await
    }
}

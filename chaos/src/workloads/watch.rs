//! Some clients change znodes while the others watch them.

use std::pin::pin;

use anyhow::Result;
use async_trait::async_trait;
use futures::FutureExt;
use tokio::time::timeout;
use zookeeper_client::{AddWatchMode, Client, EventType, PersistentWatcher};

use super::{Actor, Script};
use crate::clients::keeper::{SEQUENTIAL, parse_number, sequential_child};
use crate::clients::{ANSWER_TIME_MAX, Answer, Failure};
use crate::history::{Call, Outcome, Reply};

const WATCHED: &str = "/watched";
const STREAM: &str = "/stream";

/// Leaves two watchers on one node each, and one that moves between nodes.
fn is_writer(actor: &Actor) -> bool {
    actor.client == 0
}

/// One-shot watches, which clients set again when they reconnect.
pub struct Watch;

async fn change(actor: &mut Actor<'_>) -> Answer<()> {
    let session = actor.session().await?;
    actor.tell(Call::Change, async { Ok(session.set_data(WATCHED, b"", None).await?) }).await
}

/// Sets a watch, and reads until a change shows.
async fn poll_until_changed(actor: &mut Actor<'_>, makes_the_change: bool) -> Answer<()> {
    let session = actor.session().await?;
    let (_, armed, watch) = session.get_and_watch_data(WATCHED).await?;
    let event = pin!(watch.changed());
    let event = event.shared();
    let is_notified = || event.clone().now_or_never().is_some_and(|it| it.event_type == EventType::NodeDataChanged);
    if makes_the_change {
        change(actor).await?;
    }
    loop {
        let request = async {
            let notified_before = is_notified();
            let version = session.get_data(WATCHED).await?.1.version.into();
            Ok(Reply::Polled { version, notified_before, notified_after: is_notified() })
        };
        let reply = actor.ask(Call::Poll { armed: armed.version.into() }, request).await;
        let has_changed = matches!(reply, Ok(Reply::Polled { version, .. }) if version != i64::from(armed.version));
        if has_changed || actor.is_over() || session.state().is_terminated() {
            return reply.map(drop);
        }
        actor.pause().await;
    }
}

#[async_trait(?Send)]
impl Script for Watch {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        Ok(actor.create_all(&[WATCHED]).await?)
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        if !is_writer(actor) {
            return poll_until_changed(actor, false).await;
        }
        actor.node = None;
        // Changes are rarer than reads, so that most connections break while their watch is set.
        for _ in 0..3 {
            actor.pause().await;
        }
        change(actor).await
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        Ok(poll_until_changed(actor, true).await?)
    }
}

/// A persistent, recursive watch on the creation of sequential znodes.
pub struct WatchStream;

async fn append(actor: &Actor<'_>, session: &Client) -> Answer<()> {
    let request = async { Ok(session.create(&format!("{STREAM}/"), b"", &SEQUENTIAL).await?.1.into_i64()) };
    let number = actor.perform(Call::Change, request, |_| Reply::Done).await?;
    Ok(session.delete(&sequential_child(STREAM, number), None).await?)
}

/// Records the next creation, or fails once the connection has broken: events are lost by design meanwhile.
async fn next_creation(
    actor: &Actor<'_>,
    session: &Client,
    watch: &mut PersistentWatcher,
    after: &mut Option<i64>,
) -> Answer<()> {
    let mut is_owed = false;
    loop {
        let Ok(event) = timeout(ANSWER_TIME_MAX, watch.changed()).await else {
            if is_owed {
                actor.record(actor.now(), Call::Event { after: *after }, Outcome::Succeeded(Reply::Done));
                return Err(Failure::unexpected("no event"));
            }
            // The writer may be cut off. A change that this very connection makes must bring an event.
            append(actor, session).await?;
            is_owed = true;
            continue;
        };
        match event.event_type {
            EventType::Session => return Err(Failure::unexpected(event)),
            EventType::NodeCreated => {
                let number = parse_number(event.path.rsplit('/').next().unwrap_or_default())?;
                let call = Call::Event { after: after.replace(number) };
                actor.record(actor.now(), call, Outcome::Succeeded(Reply::Number(number)));
                return Ok(());
            }
            _ => {}
        }
    }
}

#[async_trait(?Send)]
impl Script for WatchStream {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        Ok(actor.create_all(&[STREAM]).await?)
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        if is_writer(actor) {
            actor.node = None;
            let session = actor.session().await?;
            // Several at once, so that events of one commit have an order to keep.
            let answers = futures::future::join_all((0..3).map(|_| append(actor, &session))).await;
            return answers.into_iter().collect();
        }
        let session = actor.session().await?;
        // The client library does not set a persistent watch again when it reconnects, so each round has its own session.
        actor.leave_session();
        let (mut watch, mut after) = (session.watch(STREAM, AddWatchMode::PersistentRecursive).await?, None);
        while !actor.is_over() {
            next_creation(actor, &session, &mut watch, &mut after).await?;
        }
        Ok(())
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        let session = actor.session().await?;
        let mut watch = session.watch(STREAM, AddWatchMode::PersistentRecursive).await?;
        append(actor, &session).await?;
        Ok(next_creation(actor, &session, &mut watch, &mut None).await?)
    }
}

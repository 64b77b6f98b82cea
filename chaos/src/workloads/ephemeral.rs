//! Sessions own an ephemeral each, and then close or fall silent, while other clients list the ephemerals.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use zookeeper_client::SessionState;

use super::{Actor, Script};
use crate::clients::keeper::{self, EPHEMERAL};
use crate::clients::{Answer, Failure};
use crate::history::Call;

const ROOT: &str = "/ephemerals";

pub struct Ephemeral;

async fn live_one_session(actor: &mut Actor<'_>) -> Answer<()> {
    actor.node = None;
    let falls_silent = actor.random.u8(..3) == 0;
    let connector = if falls_silent { keeper::connector().with_detached() } else { keeper::connector() };
    let (session, id) = (actor.connect(connector).await?, actor.next_id());
    let (path, timeout_ms) = (format!("{ROOT}/{id}"), session.session_timeout().as_millis() as u64);
    let create = async { Ok(session.create(&path, b"", &EPHEMERAL).await?) };
    actor.tell(Call::CreateEphemeral { id, timeout_ms }, create).await?;
    // Some sessions outlast their timeout, and a fault or two.
    let touches = if actor.random.u8(..4) == 0 { actor.random.u8(..200) } else { actor.random.u8(..10) };
    for _ in 0..touches {
        if actor.is_over() || session.state().is_terminated() {
            break;
        }
        // A write to another znode, so that it succeeds even if the ephemeral has wrongly gone.
        let _recorded = actor.tell(Call::Touch { id }, keeper::set_number(&session, ROOT, id, None)).await;
        actor.pause().await;
    }
    if falls_silent {
        return Ok(());
    }
    let mut states = session.state_watcher();
    let close = async {
        drop(session);
        while !states.state().is_terminated() {
            states.changed().await;
        }
        match states.state() {
            SessionState::Closed => Ok(()),
            state => Err(Failure::Unknown(format!("the session ended as {state}"))),
        }
    };
    actor.tell(Call::CloseSession { id }, close).await
}

#[async_trait(?Send)]
impl Script for Ephemeral {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        Ok(actor.create_all(&[ROOT]).await?)
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        if actor.client.is_multiple_of(2) {
            actor.list_fresh(ROOT).await.map(drop)
        } else {
            live_one_session(actor).await
        }
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        let left = actor.list_fresh(ROOT).await?;
        ensure!(left.is_empty(), "the ephemerals {left:?} remain");
        Ok(())
    }
}

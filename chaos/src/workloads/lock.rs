//! ZooKeeper's lock recipe. The sequence number of a holder's ephemeral is its fencing token.

use anyhow::Result;
use async_trait::async_trait;
use zookeeper_client::{Client, MultiWriteResult};

use super::{Actor, Script};
use crate::clients::keeper::{EPHEMERAL_SEQUENTIAL, list_numbers, sequential_child};
use crate::clients::{Answer, Failure};
use crate::history::{Call, Reply};

const ROOT: &str = "/lock";
const RESOURCE: &str = "/locked-resource";

pub struct Lock;

async fn acquire(session: &Client) -> Answer<i64> {
    let token = session.create(&format!("{ROOT}/"), b"", &EPHEMERAL_SEQUENTIAL).await?.1.into_i64();
    loop {
        let line = list_numbers(session, ROOT).await?;
        let ahead = match line.iter().position(|it| *it == token) {
            Some(0) => return Ok(token),
            Some(place) => sequential_child(ROOT, line[place - 1]),
            None => return Err(Failure::Refused("the session lost its place in the line".into())),
        };
        if let (Some(_), watch) = session.check_and_watch_stat(&ahead).await? {
            watch.changed().await;
        }
    }
}

async fn write(actor: &mut Actor<'_>, token: i64) -> Answer<Reply> {
    let session = actor.session().await?;
    let request = async {
        let mut multi = session.new_multi_writer();
        multi.add_check_version(&sequential_child(ROOT, token), 0)?;
        multi.add_set_data(RESOURCE, token.to_string().as_bytes(), None)?;
        match &multi.commit().await?[..] {
            [_, MultiWriteResult::SetData { stat }] => Ok(Reply::Number(stat.version.into())),
            results => Err(Failure::unexpected(results)),
        }
    };
    actor.ask(Call::FencedWrite { token }, request).await
}

async fn hold(actor: &mut Actor<'_>) -> Answer<()> {
    let session = actor.session().await?;
    let token = actor.perform(Call::Acquire, acquire(&session), |token| Reply::Number(*token)).await?;
    let held = async {
        write(actor, token).await?;
        Ok(session.delete(&sequential_child(ROOT, token), None).await?)
    };
    let held: Answer<()> = held.await;
    // A holder that has not noticed its loss: it writes on, in a new session if need be.
    if held.is_err() || actor.random.u8(..4) == 0 {
        actor.pause().await;
        let _recorded = write(actor, token).await;
    }
    held
}

#[async_trait(?Send)]
impl Script for Lock {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        Ok(actor.create_all(&[ROOT, RESOURCE]).await?)
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        // After an error it may have a znode in the line, which only the end of its session surely removes.
        hold(actor).await.inspect_err(|_| actor.leave_session())
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        Ok(self.act(actor).await?)
    }
}

//! Writes, compare-and-sets and synced reads of one znode at a time.

use anyhow::Result;
use async_trait::async_trait;
use zookeeper_client::{Client, Stat};

use super::{Actor, Script};
use crate::clients::{Answer, keeper};
use crate::history::{Call, Micros, Reply};

const ROOT: &str = "/register";
/// The checker's memory grows with the square of one key's operations, so the clients move on to a new key.
const KEY_LIFETIME: Micros = 30_000_000;

pub struct Register;

fn path(key: u64) -> String {
    format!("{ROOT}/{key}")
}

async fn read(actor: &Actor<'_>, session: &Client, key: u64) -> Answer<(i64, Stat)> {
    let request = async {
        session.sync(ROOT).await?;
        keeper::get_number(session, &path(key)).await
    };
    actor.perform(Call::Read { key }, request, |(value, _)| Reply::Number(*value)).await
}

#[async_trait(?Send)]
impl Script for Register {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        Ok(actor.create_all(&[ROOT]).await?)
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        let (session, key) = (actor.session().await?, actor.now() / KEY_LIFETIME);
        let path = path(key);
        if session.check_stat(&path).await?.is_none() {
            keeper::create_if_absent(&session, &path, b"0").await?;
        }
        // Reads come first and in a row, or a client on a stale node would be stuck in a write.
        let mut seen = read(actor, &session, key).await?;
        while actor.random.u8(..3) > 0 {
            actor.pause().await;
            seen = read(actor, &session, key).await?;
        }
        let ((from, stat), value) = (seen, actor.next_id());
        let (call, version) = match actor.random.bool() {
            true => (Call::Write { key, value }, None),
            // No value is written twice, so an equal version means an equal value.
            false => (Call::CompareAndSet { key, from, to: value }, Some(stat.version)),
        };
        actor.tell(call, keeper::set_number(&session, &path, value, version)).await
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        let session = actor.session().await?;
        session.sync(ROOT).await?;
        for key in keeper::list_numbers(&session, ROOT).await? {
            read(actor, &session, key as u64).await?;
        }
        Ok(())
    }
}

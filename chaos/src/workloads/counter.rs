//! Increments a number by compare-and-set.

use anyhow::Result;
use async_trait::async_trait;
use zookeeper_client::Stat;

use super::{Actor, Script};
use crate::clients::{Answer, keeper};
use crate::history::{Call, Reply};

const PATH: &str = "/counter";

pub struct Counter;

async fn count(actor: &mut Actor<'_>) -> Answer<(i64, Stat)> {
    let session = actor.session().await?;
    let request = async {
        session.sync(PATH).await?;
        keeper::get_number(&session, PATH).await
    };
    actor.perform(Call::Count, request, |(count, _)| Reply::Number(*count)).await
}

#[async_trait(?Send)]
impl Script for Counter {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        Ok(actor.create_all(&[PATH]).await?)
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        let (count, stat) = count(actor).await?;
        let session = actor.session().await?;
        actor.tell(Call::Increment, keeper::set_number(&session, PATH, count + 1, Some(stat.version))).await
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        count(actor).await?;
        Ok(())
    }
}

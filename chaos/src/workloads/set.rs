//! Creates znodes with unique names, and lists them.

use anyhow::Result;
use async_trait::async_trait;

use super::{Actor, Script};
use crate::clients::Answer;
use crate::clients::keeper::PERSISTENT;
use crate::history::Call;

const ROOT: &str = "/set";

pub struct Set;

#[async_trait(?Send)]
impl Script for Set {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        Ok(actor.create_all(&[ROOT]).await?)
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        if actor.random.u8(..10) == 0 {
            return actor.list_fresh(ROOT).await.map(drop);
        }
        let (session, id) = (actor.session().await?, actor.next_id());
        actor
            .tell(Call::Add { id }, async { Ok(session.create(&format!("{ROOT}/{id}"), b"", &PERSISTENT).await?) })
            .await
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        actor.list_fresh(ROOT).await?;
        Ok(())
    }
}

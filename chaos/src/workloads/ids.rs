//! Takes sequence numbers. Their znodes are deleted again, so the counter has to survive by itself.

use anyhow::Result;
use async_trait::async_trait;

use super::{Actor, Script};
use crate::clients::Answer;
use crate::clients::keeper::{SEQUENTIAL, sequential_child};
use crate::history::{Call, Reply};

const ROOT: &str = "/ids";

pub struct Ids;

#[async_trait(?Send)]
impl Script for Ids {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        Ok(actor.create_all(&[ROOT]).await?)
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        let session = actor.session().await?;
        let request = async { Ok(session.create(&format!("{ROOT}/"), b"", &SEQUENTIAL).await?.1.into_i64()) };
        let id = actor.perform(Call::TakeId, request, |id| Reply::Number(*id)).await?;
        Ok(session.delete(&sequential_child(ROOT, id), None).await?)
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        Ok(self.act(actor).await?)
    }
}

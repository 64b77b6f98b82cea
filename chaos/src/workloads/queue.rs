//! ZooKeeper's queue recipe: an item is a sequential znode, and belongs to whoever deletes it.

use anyhow::Result;
use async_trait::async_trait;

use super::{Actor, Script};
use crate::clients::keeper::{SEQUENTIAL, get_number, list_numbers, sequential_child};
use crate::clients::{Answer, Failure};
use crate::history::{Call, Reply};

const ROOT: &str = "/queue";

pub struct Queue;

#[async_trait(?Send)]
impl Script for Queue {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        Ok(actor.create_all(&[ROOT]).await?)
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        let session = actor.session().await?;
        if actor.random.u8(..5) < 2 {
            let id = actor.next_id();
            let request =
                async { Ok(session.create(&format!("{ROOT}/"), id.to_string().as_bytes(), &SEQUENTIAL).await?) };
            return actor.tell(Call::Enqueue { id }, request).await;
        }
        let Some(head) = list_numbers(&session, ROOT).await?.first().map(|it| sequential_child(ROOT, *it)) else {
            return Ok(());
        };
        let (id, _) = get_number(&session, &head).await?;
        let request = async { Ok(session.delete(&head, None).await?) };
        actor.perform(Call::Dequeue { id }, request, |()| Reply::Number(id)).await
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        let session = actor.session().await?;
        let request = async {
            session.sync(ROOT).await?;
            let paths: Vec<_> =
                list_numbers(&session, ROOT).await?.iter().map(|it| sequential_child(ROOT, *it)).collect();
            let items = futures::future::try_join_all(paths.iter().map(|path| get_number(&session, path))).await?;
            Ok::<_, Failure>(Reply::members(items.iter().map(|(id, _)| *id)))
        };
        actor.ask(Call::List { fresh: true }, request).await?;
        Ok(())
    }
}

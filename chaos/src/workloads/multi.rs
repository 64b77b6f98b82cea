//! Sets several znodes in one multi, some of which are made to fail at their last step, and reads them in turn.

use anyhow::Result;
use async_trait::async_trait;
use futures::future::try_join_all;

use super::{Actor, Script};
use crate::clients::{Answer, keeper};
use crate::history::{Call, Reply};

const PATHS: [&str; 3] = ["/multi-a", "/multi-b", "/multi-c"];

pub struct Multi;

/// Reads the first znode again at the end, so that a lag of any of them shows.
async fn read_each(actor: &mut Actor<'_>) -> Answer<()> {
    let (session, first) = (actor.session().await?, actor.random.usize(..PATHS.len()));
    let request = async {
        let paths = PATHS.iter().cycle().skip(first).take(PATHS.len() + 1);
        let znodes = try_join_all(paths.map(|path| keeper::get_number(&session, path))).await?;
        Ok(Reply::Versions(znodes.iter().map(|(value, stat)| (stat.version.into(), *value)).collect()))
    };
    actor.ask(Call::ReadEach, request).await.map(drop)
}

#[async_trait(?Send)]
impl Script for Multi {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        Ok(actor.create_all(&PATHS).await?)
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        if actor.random.bool() {
            return read_each(actor).await;
        }
        let (session, id, is_doomed) = (actor.session().await?, actor.next_id(), actor.random.u8(..4) == 0);
        let request = async {
            let mut multi = session.new_multi_writer();
            for path in PATHS {
                multi.add_set_data(path, id.to_string().as_bytes(), None)?;
            }
            if is_doomed {
                multi.add_delete("/multi-absent", None)?;
            }
            Ok(multi.commit().await?)
        };
        actor.tell(Call::Multi { id, is_doomed }, request).await
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        actor.session().await?.sync(PATHS[0]).await?;
        Ok(read_each(actor).await?)
    }
}

//! Asks every replica for merges, while one client follows the table's log and election in the keeper.

use std::cell::Cell;

use anyhow::Result;
use async_trait::async_trait;
use zookeeper_client::{Client, Error};

use super::table::Table;
use super::{Actor, Script};
use crate::clients::{Answer, Failure, keeper};
use crate::history::{Call, Merge, Outcome, Reply};

const TABLE: Table = Table::new("merged", 1, 1);

#[derive(Default)]
pub struct Merges {
    /// The next log entry to read.
    next: Cell<i64>,
}

impl Merges {
    /// Records the new merges, and then who has led since the election last changed.
    async fn follow(&self, actor: &mut Actor<'_>) -> Answer<()> {
        let (session, log) = (actor.session().await?, format!("{}/log", TABLE.keeper_path()));
        let names = session.list_children(&log).await?;
        let indexes = names.iter().map(|name| keeper::parse_number(name.trim_start_matches("log-")));
        let mut indexes = indexes.collect::<Answer<Vec<_>>>()?;
        indexes.retain(|index| *index >= self.next.get());
        indexes.sort_unstable();
        let mut until = 0;
        for index in indexes {
            let start = actor.now();
            let (data, stat) = session.get_data(&format!("{log}/log-{index:010}")).await?;
            if let Some(merge) = parse_merge(&String::from_utf8_lossy(&data), index as u64, stat.czxid)? {
                actor.record(start, Call::ReadMerge, Outcome::Succeeded(Reply::Merge(merge)));
            }
            until = stat.czxid;
            self.next.set(index + 1);
        }
        actor.ask(Call::ReadLeader, read_leader(&session, until)).await.map(drop)
    }
}

/// The session has seen `until`, so the election that it reads is at least that new.
async fn read_leader(session: &Client, until: i64) -> Answer<Reply> {
    let election = format!("{}/leader_election", TABLE.keeper_path());
    let (candidates, stat) = session.get_children(&election).await?;
    let first = candidates.iter().min().ok_or(Error::NoNode)?;
    let (replica, _) = session.get_data(&format!("{election}/{first}")).await?;
    Ok(Reply::Leader { replica: String::from_utf8_lossy(&replica).into(), since: stat.pzxid, until })
}

/// None for another kind of entry.
fn parse_merge(entry: &str, index: u64, zxid: i64) -> Answer<Option<Merge>> {
    let Some((head, body)) = entry.split_once("\nmerge\n") else { return Ok(None) };
    let merge = || {
        let replica = head.lines().find_map(|line| line.strip_prefix("source replica: "))?.into();
        let (sources, rest) = body.split_once("\ninto\n")?;
        let (sources, into) = (sources.lines().map(String::from).collect(), rest.lines().next()?.into());
        Some(Merge { index, zxid, replica, sources, into })
    };
    merge().map(Some).ok_or_else(|| Failure::unexpected(entry))
}

#[async_trait(?Send)]
impl Script for Merges {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        TABLE.create(actor).await
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        if actor.client == super::CLIENTS - 1 {
            self.follow(actor).await
        } else if actor.random.u8(..4) == 0 {
            TABLE.optimize(actor).await
        } else {
            TABLE.insert(actor).await
        }
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        actor.session().await?.sync("/").await?;
        Ok(self.follow(actor).await?)
    }
}

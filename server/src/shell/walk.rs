//! Visits a subtree, parents first and children by name.

use futures::{StreamExt, stream};
use zookeeper_client::{Client, Error};

/// So that a large tree does not cost a round trip for each znode.
pub const REQUESTS_IN_FLIGHT: usize = 256;

pub struct Visit {
    pub path: String,
    pub depth: usize,
    pub children: Result<Vec<String>, Error>,
}

pub struct Walk<'a> {
    client: &'a Client,
    /// The next one is last.
    pending: Vec<Visit>,
}

impl Walk<'_> {
    pub async fn start<'a>(client: &'a Client, path: &str) -> Result<Walk<'a>, Error> {
        let children = Ok(client.list_children(path).await?);
        Ok(Walk { client, pending: vec![Visit { path: path.into(), depth: 0, children }] })
    }

    /// Leaves out znodes that are deleted meanwhile.
    pub async fn next(&mut self) -> Option<Visit> {
        let mut visit = self.pending.pop()?;
        if let Ok(names) = &mut visit.children {
            names.sort_unstable();
            let (client, parent, depth) = (self.client, visit.path.trim_end_matches('/'), visit.depth + 1);
            let visits = stream::iter(names.iter().rev()).map(async |name| {
                let path = format!("{parent}/{name}");
                Visit { children: client.list_children(&path).await, path, depth }
            });
            let visits: Vec<_> = visits.buffered(REQUESTS_IN_FLIGHT).collect().await;
            self.pending.extend(visits.into_iter().filter(|visit| visit.children != Err(Error::NoNode)));
        }
        Some(visit)
    }
}

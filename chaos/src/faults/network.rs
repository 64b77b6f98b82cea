//! Links between nodes are cut or slowed. Clients still reach every node.

use std::time::Duration;

use anyhow::Result;

use super::{EVERY_NODE, Effect, Strike};
use crate::catalog::{node_name, node_names};
use crate::cluster::{FOUNDERS, Link, Links};

const DELAY_MS: std::ops::Range<u64> = 10..400;

fn links(mut link: impl FnMut(usize, usize) -> Link) -> Links {
    std::array::from_fn(|from| std::array::from_fn(|to| if from == to { Link::Clear } else { link(from, to) }))
}

fn cut_where(is_cut: impl Fn(usize, usize) -> bool) -> Links {
    links(|from, to| if is_cut(from, to) { Link::Cut } else { Link::Clear })
}

impl Strike<'_> {
    pub(super) async fn halves(&mut self) -> Result<Effect> {
        let mut nodes = EVERY_NODE;
        self.random.shuffle(&mut nodes);
        let (few, many) = nodes.split_at(FOUNDERS / 2);
        let description = format!("cut {} from {}", node_names(few), node_names(many));
        self.impose(cut_where(|from, to| few.contains(&from) != few.contains(&to)), description).await
    }

    pub(super) async fn isolate_leader(&mut self) -> Result<Effect> {
        let Some(leader) = self.cluster.leader().await else {
            return Ok(Effect { is_real: false, description: "found no leader".into() });
        };
        let description = format!("isolated the leader {}", node_name(leader));
        self.impose(cut_where(|from, to| from == leader || to == leader), description).await
    }

    pub(super) async fn bridge(&mut self) -> Result<Effect> {
        let bridge = self.random.usize(..FOUNDERS);
        let description = format!("left only the links of {}", node_name(bridge));
        self.impose(cut_where(|from, to| from != bridge && to != bridge), description).await
    }

    pub(super) async fn one_way(&mut self) -> Result<Effect> {
        let (node, is_deaf) = (self.victim().await, self.random.bool());
        let description = format!("cut all that {} {}", node_name(node), if is_deaf { "receives" } else { "sends" });
        self.impose(cut_where(|from, to| node == if is_deaf { to } else { from }), description).await
    }

    pub(super) async fn delay(&mut self) -> Result<Effect> {
        let slow = links(|_, _| Link::Slow(Duration::from_millis(self.random.u64(DELAY_MS))));
        self.impose(slow, format!("delayed each link by {} to {} ms", DELAY_MS.start, DELAY_MS.end)).await
    }

    async fn impose(&self, links: Links, description: String) -> Result<Effect> {
        let network = &self.cluster.network;
        let hindered = network.hindered();
        network.set_links(links);
        self.hold().await;
        network.set_links(Links::default());
        Ok(Effect { is_real: network.hindered() > hindered, description })
    }
}

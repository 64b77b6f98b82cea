//! `CREATE CLUSTER` and `DROP CLUSTER`, each after those words.

use rafthouse_types::{Result, bail};

use super::cursor::Parser;
use super::lexer::Token;
use super::{ClusterChange, CreateMode, Expr, Literal};

impl Parser<'_> {
    pub fn create_cluster(&mut self, mode: CreateMode) -> Result<ClusterChange> {
        let mode = if mode == CreateMode::Create && self.eat("IF NOT EXISTS") { CreateMode::IfNotExists } else { mode };
        let name = self.name_or_string("a cluster name")?;
        Ok(ClusterChange::Create { name, mode, shards: self.bracketed_list(Self::shard)? })
    }

    pub fn drop_cluster(&mut self) -> Result<ClusterChange> {
        let if_exists = self.eat("IF EXISTS");
        Ok(ClusterChange::Drop { name: self.name_or_string("a cluster name")?, if_exists })
    }

    fn shard(&mut self) -> Result<(Vec<String>, u32)> {
        self.expect("SHARD")?;
        let nodes = self.bracketed_list(|parser| parser.name_or_string("a node's name"))?;
        match self.after("WEIGHT", Self::expression)? {
            None => Ok((nodes, 1)),
            Some(Expr::Literal(Literal::UInt(weight))) if let Ok(weight) = weight.try_into() => Ok((nodes, weight)),
            Some(other) => bail!(BAD_ARGUMENTS, "A shard's weight is a number from 0 to {}, not {other}", u32::MAX),
        }
    }

    pub fn name_or_string(&mut self, what: &str) -> Result<String> {
        if matches!(self.peek(0), Token::String(_)) { self.string(what) } else { self.name(what) }
    }
}

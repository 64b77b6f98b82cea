//! The partition commands of `ALTER TABLE`; `CHECK`, `DETACH` and `ATTACH` after their first word; and the switch of merges.

use rafthouse_types::{Result, bail};

use super::cursor::Parser;
use super::lexer::{Symbol, Token};
use super::{
    AttachTable, Check, Chore, DetachTable, PartitionAction, PartitionCommand, Parts, SwitchMerges, TableKind,
    unsupported,
};

impl Parser<'_> {
    pub fn partition_command(&mut self) -> Result<Option<PartitionCommand>> {
        let (parts, action) = if let Some(parts) = self.parts_after("DROP DETACHED")? {
            (parts, PartitionAction::DropDetached)
        } else if let Some(parts) = self.parts_after("DROP")? {
            (parts, PartitionAction::Drop)
        } else if let Some(parts) = self.parts_after("DETACH")? {
            (parts, PartitionAction::Detach)
        } else if let Some(parts) = self.parts_after("ATTACH")? {
            if let Parts::Named(_) = parts {
                self.refuse_after("ATTACH PART ...", &["FROM"])?;
            }
            (parts, self.after("FROM", Self::table_name)?.map_or(PartitionAction::Attach, PartitionAction::AttachFrom))
        } else if self.eat("REPLACE PARTITION") {
            let parts = self.one_partition("REPLACE")?;
            self.expect("FROM")?;
            (parts, PartitionAction::ReplaceFrom(self.table_name()?))
        } else if self.eat("MOVE PARTITION") {
            let parts = self.one_partition("MOVE")?;
            (
                parts,
                self.after("TO TABLE", Self::table_name)?
                    .map_or_else(|| self.relocation(), |it| Ok(PartitionAction::MoveTo(it)))?,
            )
        } else if self.eat("MOVE PART") {
            (self.part_name()?, self.relocation()?)
        } else if self.eat("FREEZE") {
            let parts = self.after("PARTITION", |parser| parser.one_partition("FREEZE"))?.unwrap_or(Parts::All);
            (parts, PartitionAction::Freeze(self.after("WITH NAME", Self::backup_name)?))
        } else if self.eat("UNFREEZE") {
            let parts = self.after("PARTITION", |parser| parser.one_partition("UNFREEZE"))?.unwrap_or(Parts::All);
            self.expect("WITH NAME")?;
            (parts, PartitionAction::Unfreeze(self.backup_name()?))
        } else {
            return Ok(None);
        };
        Ok(Some(PartitionCommand { action, parts }))
    }

    fn relocation(&mut self) -> Result<PartitionAction> {
        self.refuse_after("MOVE ...", &["TO SHARD"])?;
        let named = self.destination_kind().ok_or_else(|| self.expected("TO DISK or TO VOLUME"))?;
        Ok(PartitionAction::Relocate(named(self.string("a name in quotes")?)))
    }

    /// Consumes nothing unless `PART` or `PARTITION` follows `verb`.
    pub fn parts_after(&mut self, verb: &str) -> Result<Option<Parts>> {
        Ok(Some(if self.eat(&format!("{verb} PART")) {
            self.part_name()?
        } else if self.eat(&format!("{verb} PARTITION")) {
            if self.eat("ALL") { Parts::All } else { Parts::Partition(self.partition()?) }
        } else {
            return Ok(None);
        }))
    }

    fn part_name(&mut self) -> Result<Parts> {
        self.string("a part's name in quotes").map(Parts::Named)
    }

    fn one_partition(&mut self, verb: &str) -> Result<Parts> {
        if self.at("ALL") {
            bail!(SUPPORT_IS_DISABLED, "{verb} takes no PARTITION ALL");
        }
        self.partition().map(Parts::Partition)
    }

    fn backup_name(&mut self) -> Result<String> {
        self.string("a backup's name in quotes")
    }

    pub fn check(&mut self) -> Result<Check> {
        if !self.eat("TABLE") {
            return Err(self.other_of_family("CHECK", "TABLE"));
        }
        let table = self.table_name()?;
        let parts = match self.after("PART", Self::part_name)? {
            Some(part) => part,
            None => self.after("PARTITION", |parser| parser.one_partition("CHECK TABLE"))?.unwrap_or(Parts::All),
        };
        Ok(Check { table, parts })
    }

    pub fn detach(&mut self) -> Result<DetachTable> {
        self.refuse_after("DETACH", &["DATABASE", "TEMPORARY TABLE"])?;
        let kind = self.table_kind().ok_or_else(|| self.unknown_object("DETACH"))?;
        let (if_exists, name, cluster) = (self.eat("IF EXISTS"), self.table_name()?, self.on_cluster()?);
        let permanently = self.eat("PERMANENTLY");
        // The table is closed when the statement returns, with this word or without.
        self.eat_any(&["SYNC", "NO DELAY"]);
        Ok(DetachTable { kind, name, if_exists, cluster, permanently })
    }

    pub fn attach(&mut self) -> Result<AttachTable> {
        self.refuse_after("ATTACH", &["DATABASE"])?;
        if !matches!(self.table_kind(), Some(TableKind::Any | TableKind::View)) {
            return Err(self.unknown_object("ATTACH"));
        }
        let (if_not_exists, name, cluster) = (self.eat("IF NOT EXISTS"), self.table_name()?, self.on_cluster()?);
        self.refuse_after("ATTACH TABLE ...", &["UUID", "FROM", "AS"])?;
        if self.is_symbol(0, Symbol::LParen) || self.at("ENGINE") {
            return Err(unsupported("ATTACH TABLE with a definition"));
        }
        Ok(AttachTable { name, if_not_exists, cluster })
    }

    /// After the word `SYSTEM`.
    pub fn switch_merges(&mut self) -> Result<Option<SwitchMerges>> {
        let stops = self.at("STOP");
        let verb = if stops { "STOP" } else { "START" };
        let Some(chore) = Chore::ALL.into_iter().find(|chore| self.eat(&format!("{verb} {}", chore.keywords()))) else {
            return Ok(None);
        };
        let cluster = self.on_cluster()?;
        self.refuse_after("SYSTEM ... MERGES", &["ON VOLUME"])?;
        let is_named = matches!(self.peek(0), Token::Word(_) | Token::Quoted(_));
        let table = (is_named && !self.at("SETTINGS") && !self.at("FORMAT")).then(|| self.table_name()).transpose()?;
        let cluster = if cluster.is_some() { cluster } else { self.on_cluster()? };
        Ok(Some(SwitchMerges { stops, chore, table, cluster }))
    }
}

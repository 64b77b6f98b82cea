//! `ALTER TABLE` and `DELETE FROM`, each after its first word.

use rafthouse_types::{Result, bail};

use super::cursor::{Parser, is_one_of, is_reserved};
use super::lexer::{Symbol, Token};
use super::{
    Alter, AlterCommand, ColumnChange, ColumnDefinition, ColumnPosition, ColumnProperty, DefineCommand, Delete, Expr,
    Mutate, MutateCommand, Partition,
};

/// The first words of ClickHouse's commands.
const VERBS: &[&str] = &[
    "ADD",
    "ALTER",
    "APPLY",
    "ATTACH",
    "CLEAR",
    "DETACH",
    "DROP",
    "FETCH",
    "FORGET",
    "FREEZE",
    "MATERIALIZE",
    "MODIFY",
    "MOVE",
    "REMOVE",
    "REPLACE",
    "REWRITE",
    "UNFREEZE",
];

impl Parser<'_> {
    pub fn alter(&mut self) -> Result<Alter> {
        if !self.eat_any(&["TABLE", "TEMPORARY TABLE"]) {
            return Err(self.other_of_family("ALTER", "TABLE"));
        }
        let (table, cluster) = (self.table_name()?, self.on_cluster()?);
        Ok(Alter { table, cluster, commands: self.list(Self::bracketed_command)? })
    }

    /// The brackets may be left out.
    pub fn bracketed_command(&mut self) -> Result<AlterCommand> {
        let is_bracketed = self.eat_symbol(Symbol::LParen);
        let command = self.alter_command()?;
        if is_bracketed { self.expect_symbol(Symbol::RParen).map(|()| command) } else { Ok(command) }
    }

    pub fn delete(&mut self) -> Result<Delete> {
        self.expect("FROM")?;
        let (table, cluster, partition) = (self.table_name()?, self.on_cluster()?, self.in_partition()?);
        Ok(Delete { table, cluster, partition, condition: self.mutation_condition()? })
    }

    fn alter_command(&mut self) -> Result<AlterCommand> {
        if let Some(command) = self.index_command()? {
            Ok(AlterCommand::Define(command))
        } else if let Some(command) = self.define_command()? {
            Ok(AlterCommand::Define(command))
        } else if let Some(command) = self.mutate_command()? {
            Ok(AlterCommand::Mutate(command))
        } else if let Some(command) = self.partition_command()? {
            Ok(AlterCommand::Partition(command))
        } else if VERBS.iter().any(|verb| self.at(verb)) {
            Err(self.other_of_family("ALTER TABLE ...", "a command"))
        } else {
            Err(self.expected("ADD COLUMN, UPDATE, DELETE or another command"))
        }
    }

    fn define_command(&mut self) -> Result<Option<DefineCommand>> {
        Ok(Some(if self.eat("ADD COLUMN") {
            let if_not_exists = self.eat("IF NOT EXISTS");
            let name = self.column_name()?;
            let column = self.altered_column(name, false)?;
            DefineCommand::AddColumn { column, if_not_exists, position: self.column_position()? }
        } else if self.eat("DROP COLUMN") {
            self.column_change(|_, _| Ok(ColumnChange::Drop))?
        } else if self.eat("RENAME COLUMN") {
            self.column_change(|parser, _| parser.expect("TO").and(parser.column_name()).map(ColumnChange::Rename))?
        } else if self.eat("COMMENT COLUMN") {
            self.column_change(|parser, _| parser.string("a comment in quotes").map(ColumnChange::Comment))?
        } else if self.eat_any(&["MODIFY COLUMN", "ALTER COLUMN"]) {
            self.column_change(Self::modification)?
        } else if self.eat("MODIFY SETTING") {
            DefineCommand::ModifySettings(self.list(Self::setting)?)
        } else if self.eat("RESET SETTING") {
            DefineCommand::ResetSettings(self.list(|parser| parser.name("the name of a setting"))?)
        } else if self.eat("MODIFY ORDER BY") {
            DefineCommand::ModifyOrderBy(self.key()?)
        } else if self.eat("MODIFY QUERY") {
            DefineCommand::ModifyQuery(self.stored_query()?)
        } else if self.eat("MODIFY TTL") {
            DefineCommand::ModifyTtl(self.list(Self::ttl_rule)?)
        } else if self.eat("REMOVE TTL") {
            DefineCommand::RemoveTtl
        } else if self.eat("MODIFY COMMENT") {
            DefineCommand::ModifyComment(self.string("a comment in quotes")?)
        } else {
            return Ok(None);
        }))
    }

    fn column_change(&mut self, change: fn(&mut Self, &str) -> Result<ColumnChange>) -> Result<DefineCommand> {
        let (if_exists, name) = (self.eat("IF EXISTS"), self.column_name()?);
        Ok(DefineCommand::Column { change: change(self, &name)?, name, if_exists })
    }

    fn modification(&mut self, name: &str) -> Result<ColumnChange> {
        self.refuse_after("MODIFY COLUMN ...", &["MODIFY SETTING", "RESET SETTING", "ADD ENUM VALUES"])?;
        if self.eat("REMOVE") {
            let property = ColumnProperty::ALL.into_iter().find(|property| self.eat(property.keyword()));
            let unknown = || self.other_of_family("MODIFY COLUMN ... REMOVE", "DEFAULT, COMMENT or another property");
            return property.map(ColumnChange::Remove).ok_or_else(unknown);
        }
        self.eat("TYPE");
        if self.word(0).is_none() && !matches!(self.peek(0), Token::Quoted(_)) {
            return Err(self.expected("a type, DEFAULT, COMMENT or another property"));
        }
        let keeps_type = ["COMMENT", "CODEC", "TTL", "FIRST", "AFTER"].iter().any(|word| self.at(word));
        Ok(ColumnChange::Modify(self.altered_column(name.into(), keeps_type)?, self.column_position()?))
    }

    fn altered_column(&mut self, name: String, keeps_type: bool) -> Result<ColumnDefinition> {
        let mut key_columns = Vec::new();
        let column = self.column_after_name(name, keeps_type, &mut key_columns)?;
        if !key_columns.is_empty() {
            bail!(BAD_ARGUMENTS, "ALTER cannot make column {} part of the primary key", column.name);
        }
        Ok(column)
    }

    pub fn column_position(&mut self) -> Result<Option<ColumnPosition>> {
        if self.eat("FIRST") {
            return Ok(Some(ColumnPosition::First));
        }
        self.after("AFTER", |parser| parser.column_name().map(ColumnPosition::After))
    }

    fn mutate_command(&mut self) -> Result<Option<MutateCommand>> {
        let (action, partition) = if self.eat("UPDATE") {
            let (assignments, partition) = (self.list(Self::column_assignment)?, self.in_partition()?);
            (Mutate::Update { assignments, condition: self.mutation_condition()? }, partition)
        } else if self.eat("DELETE") {
            let partition = self.in_partition()?;
            (Mutate::Delete(self.mutation_condition()?), partition)
        } else if let Some(action) = self.index_mutation()? {
            (action, self.in_partition()?)
        } else if self.eat("CLEAR COLUMN") {
            (Mutate::ClearColumn { if_exists: self.eat("IF EXISTS"), name: self.column_name()? }, self.in_partition()?)
        } else if self.eat("MATERIALIZE TTL") {
            (Mutate::MaterializeTtl, self.in_partition()?)
        } else if self.eat("MATERIALIZE COLUMN") {
            (Mutate::MaterializeColumn(self.column_name()?), self.in_partition()?)
        } else {
            return Ok(None);
        };
        Ok(Some(MutateCommand { action, partition }))
    }

    fn column_assignment(&mut self) -> Result<(String, Expr)> {
        let name = self.column_name()?;
        self.expect_symbol(Symbol::Eq)?;
        Ok((name, self.expression()?))
    }

    fn mutation_condition(&mut self) -> Result<Expr> {
        self.expect("WHERE")?;
        self.expression()
    }

    fn in_partition(&mut self) -> Result<Option<Partition>> {
        self.refuse(&["IN PARTITION ALL"])?;
        self.after("IN PARTITION", Self::partition)
    }

    /// Whether an `IN` starts the clause `IN PARTITION`, and is not the operator before a column of that name.
    pub fn at_in_partition(&mut self) -> bool {
        self.at("IN PARTITION")
            && match self.peek(2) {
                Token::Symbol(symbol) => matches!(symbol, Symbol::LParen | Symbol::Minus),
                Token::Word(word) => is_one_of(word, &["ALL"]) || !is_reserved(word),
                Token::End => false,
                _ => true,
            }
    }
}

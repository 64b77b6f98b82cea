//! Skip indexes and the commands on them, and `SAMPLE`.

use rafthouse_types::{Result, bail, error};

use super::cursor::Parser;
use super::lexer::{Symbol, Token};
use super::{Alter, AlterCommand, DefineCommand, IndexDefinition, Literal, Mutate, Ratio, Sample, Statement};

impl Parser<'_> {
    /// Whether an element of a table's definition is an index, and not a column named `index`.
    pub fn at_index(&mut self) -> bool {
        let (mut ahead, mut depth) = (2, 0);
        while self.at("INDEX") && !self.is_symbol(1, Symbol::Comma) {
            match self.peek(ahead) {
                Token::Symbol(Symbol::Comma | Symbol::RParen | Symbol::RBracket) if depth == 0 => break,
                Token::Symbol(Symbol::LParen | Symbol::LBracket) => depth += 1,
                Token::Symbol(Symbol::RParen | Symbol::RBracket) => depth -= 1,
                Token::End | Token::TooLong | Token::Invalid(_) => break,
                _ => {}
            }
            ahead += 1;
            if depth == 0 && self.is_word(ahead, "TYPE") {
                return self.word(ahead + 1).is_some();
            }
        }
        false
    }

    /// After `INDEX`.
    pub fn index_definition(&mut self) -> Result<IndexDefinition> {
        let name = self.name("the name of an index")?;
        self.index_after_name(name, false)
    }

    fn index_after_name(&mut self, name: String, is_statement: bool) -> Result<IndexDefinition> {
        let key = self.key()?;
        if is_statement && !self.at("TYPE") {
            bail!(INCORRECT_QUERY, "CREATE INDEX needs a TYPE, such as minmax or bloom_filter");
        }
        self.expect("TYPE")?;
        let kind = self.engine()?;
        let granularity = self.after("GRANULARITY", |parser| match *parser.peek(0) {
            Token::Number(Literal::UInt(granules)) => {
                parser.take();
                Ok(granules)
            }
            _ => Err(parser.expected("a number of granules")),
        })?;
        Ok(IndexDefinition { name, key, kind, granularity: granularity.unwrap_or(1) })
    }

    /// After `CREATE INDEX`.
    pub fn create_index(&mut self) -> Result<Statement> {
        let (if_not_exists, name) = (self.eat("IF NOT EXISTS"), self.name("the name of an index")?);
        self.on_table(|parser| {
            Ok(DefineCommand::AddIndex { index: parser.index_after_name(name, true)?, if_not_exists, position: None })
        })
    }

    /// After `DROP INDEX`.
    pub fn drop_index(&mut self) -> Result<Statement> {
        let (if_exists, name) = self.index_name()?;
        self.on_table(|_| Ok(DefineCommand::DropIndex { name, if_exists }))
    }

    fn on_table(&mut self, command: impl FnOnce(&mut Self) -> Result<DefineCommand>) -> Result<Statement> {
        self.expect("ON")?;
        let (table, cluster) = (self.table_name()?, self.on_cluster()?);
        Ok(Statement::Alter(Alter { table, cluster, commands: vec![AlterCommand::Define(command(self)?)] }))
    }

    fn index_name(&mut self) -> Result<(bool, String)> {
        Ok((self.eat("IF EXISTS"), self.name("the name of an index")?))
    }

    pub fn index_command(&mut self) -> Result<Option<DefineCommand>> {
        Ok(Some(if self.eat("ADD INDEX") {
            let (if_not_exists, index) = (self.eat("IF NOT EXISTS"), self.index_definition()?);
            DefineCommand::AddIndex { index, if_not_exists, position: self.column_position()? }
        } else if self.eat("DROP INDEX") {
            self.index_name().map(|(if_exists, name)| DefineCommand::DropIndex { name, if_exists })?
        } else if self.eat("MODIFY SAMPLE BY") {
            DefineCommand::ModifySampleBy(Some(self.key()?))
        } else if self.eat("REMOVE SAMPLE BY") {
            DefineCommand::ModifySampleBy(None)
        } else {
            return Ok(None);
        }))
    }

    pub fn index_mutation(&mut self) -> Result<Option<Mutate>> {
        Ok(Some(if self.eat("MATERIALIZE INDEX") {
            self.index_name().map(|(if_exists, name)| Mutate::MaterializeIndex { name, if_exists })?
        } else if self.eat("CLEAR INDEX") {
            self.index_name().map(|(if_exists, name)| Mutate::ClearIndex { name, if_exists })?
        } else {
            return Ok(None);
        }))
    }

    /// After `SAMPLE`.
    pub fn sample(&mut self) -> Result<Sample> {
        Ok(Sample { size: self.ratio()?, offset: self.after("OFFSET", Self::ratio)? })
    }

    fn ratio(&mut self) -> Result<Ratio> {
        let above = self.decimal()?;
        let below = if self.eat_symbol(Symbol::Div) { self.decimal()? } else { Some((1, 1)) };
        let ratio = above.zip(below).and_then(|((a, b), (c, d))| {
            Some(Ratio { numerator: a.checked_mul(d)?, denominator: b.checked_mul(c).filter(|&it| it != 0)? })
        });
        ratio.ok_or_else(|| error!(ARGUMENT_OUT_OF_BOUND, "A sample needs a ratio of 64-bit integers, and not by 0"))
    }

    /// A number as the fraction that its digits spell, unless that is too long.
    fn decimal(&mut self) -> Result<Option<(u64, u64)>> {
        let text = str::from_utf8(self.text(0)).unwrap_or_default();
        let is_decimal = text.bytes().all(|byte| byte.is_ascii_digit() || b".eE+-".contains(&byte));
        if !is_decimal || !matches!(self.peek(0), Token::Number(_)) {
            return Err(self.expected("a sample's ratio or number of rows"));
        }
        self.take();
        Ok(fraction(text))
    }
}

fn fraction(decimal: &str) -> Option<(u64, u64)> {
    let (mantissa, exponent) = decimal.split_once(['e', 'E']).unwrap_or((decimal, "0"));
    let (whole, part) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (digits, exponent): (u64, i32) = ([whole, part].concat().parse().ok()?, exponent.parse().ok()?);
    let below = exponent.min(0).unsigned_abs().checked_add(part.len().try_into().ok()?)?;
    Some((digits.checked_mul(10_u64.checked_pow(exponent.max(0) as u32)?)?, 10_u64.checked_pow(below)?))
}

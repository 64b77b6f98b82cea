//! `SELECT` and its clauses as text.

use std::fmt::{self, Display, Formatter};

use super::query::Bare;
use super::{Name, clause, flag, joined, list, string};
use crate::parser::{
    Constraint, Cte, Frame, FrameBound, FrameUnits, GroupBy, JoinKind, Joined, LimitBy, Matched, Matcher, OrderBy,
    Relation, RelationSource, Select, SetOperation, SimpleSelect, Strictness, Subtotals, Transformer, Window,
};

macro_rules! keywords {
    ($($kind:ident { $($variant:ident $keyword:literal),* })*) => {$(
        impl $kind {
            pub fn keyword(self) -> &'static str {
                match self {
                    $(Self::$variant => $keyword,)*
                }
            }
        }
    )*};
}

keywords! {
    SetOperation { Union "UNION", Intersect "INTERSECT", Except "EXCEPT" }
    JoinKind { Inner "INNER", Left "LEFT", Right "RIGHT", Full "FULL" }
    Strictness { All "ALL", Any "ANY", Semi "SEMI", Anti "ANTI", Asof "ASOF" }
    Subtotals { Rollup "ROLLUP", Cube "CUBE" }
    FrameUnits { Rows "ROWS", Range "RANGE", Groups "GROUPS" }
}

/// `(a, b)`, or nothing.
fn names(names: &[String]) -> impl Display {
    fmt::from_fn(move |out| match names {
        [] => Ok(()),
        _ => write!(out, "({})", joined(names.iter().map(|name| Name(name)), ", ")),
    })
}

impl Display for Select {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let operand = |out: &mut Formatter<'_>, select: &Select| match select {
            Select::Simple(select) if select.settings.is_empty() => select.fmt(out),
            _ => write!(out, "({select})"),
        };
        match self {
            Select::Simple(select) => select.fmt(out),
            Select::Compound(first, rest) => {
                operand(out, first)?;
                rest.iter().try_for_each(|(operator, select)| {
                    let quantifier = operator.distinct.map(|distinct| if distinct { "DISTINCT" } else { "ALL" });
                    write!(out, " {}{} ", operator.operation.keyword(), clause(" ", quantifier))?;
                    operand(out, select)
                })
            }
        }
    }
}

impl Display for SimpleSelect {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let ctes = self.ctes.iter().map(|cte| cte as &dyn Display);
        let with: Vec<_> = ctes.chain(self.with.iter().map(|expr| expr as &dyn Display)).collect();
        if let Some(with) = list(&with) {
            write!(out, "WITH {with} ")?;
        }
        write!(out, "SELECT {}{}", flag("DISTINCT ", self.distinct), joined(&self.columns, ", "))?;
        clause(" FROM ", self.from.as_ref()).fmt(out)?;
        joined(&self.joins, "").fmt(out)?;
        clause(" PREWHERE ", self.prewhere.as_ref()).fmt(out)?;
        clause(" WHERE ", self.filter.as_ref()).fmt(out)?;
        clause(" GROUP BY ", self.group_by.as_ref()).fmt(out)?;
        clause(" WITH ", self.subtotals.map(Subtotals::keyword)).fmt(out)?;
        out.write_str(flag(" WITH TOTALS", self.with_totals))?;
        clause(" HAVING ", self.having.as_ref()).fmt(out)?;
        for (index, (name, window)) in self.windows.iter().enumerate() {
            write!(out, "{}{} AS ({window})", if index == 0 { " WINDOW " } else { ", " }, Name(name))?;
        }
        clause(" QUALIFY ", self.qualify.as_ref()).fmt(out)?;
        clause(" ORDER BY ", list(&self.order_by)).fmt(out)?;
        if let Some(columns) = &self.interpolate {
            let column = |(name, expr): &(String, _)| {
                format!("{}{}", Name(name), clause(" AS ", Option::as_ref(expr).map(Bare)))
            };
            let columns: Vec<_> = columns.iter().map(column).collect();
            write!(out, " INTERPOLATE{}", clause(" ", list(&columns).map(|columns| format!("({columns})"))))?;
        }
        clause(" LIMIT ", self.limit_by.as_ref()).fmt(out)?;
        clause(" LIMIT ", self.limit.as_ref()).fmt(out)?;
        clause(" OFFSET ", self.offset.as_ref()).fmt(out)?;
        out.write_str(flag(" WITH TIES", self.with_ties))?;
        clause(" SETTINGS ", list(&self.settings)).fmt(out)
    }
}

impl Display for Cte {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{}{} AS ({})", Name(&self.name), names(&self.columns), self.query)
    }
}

impl Display for Relation {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.source {
            RelationSource::Table(table) => table.fmt(out),
            RelationSource::Function { name, arguments } => write!(out, "{}({})", Name(name), joined(arguments, ", ")),
            RelationSource::Subquery(select) => write!(out, "({select})"),
        }?;
        write!(out, "{}{}", clause(" AS ", self.alias.as_deref().map(Name)), names(&self.columns))?;
        write!(out, "{}{}", super::flag(" FINAL", self.is_final), clause(" SAMPLE ", self.sample))
    }
}

/// With the space before it.
impl Display for Joined {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let join = match self {
            Joined::Table(join) => join,
            Joined::Arrays { keeps_empty, arrays } => {
                return write!(out, "{} ARRAY JOIN {}", flag(" LEFT", *keeps_empty), joined(arrays, ", "));
            }
        };
        let strictness = clause(" ", (join.strictness != Strictness::All).then(|| join.strictness.keyword()));
        let (kind, relation) = (join.kind.keyword(), &join.relation);
        match &join.constraint {
            Constraint::Cross => write!(out, " CROSS JOIN {relation}"),
            Constraint::On(condition) => write!(out, "{strictness} {kind} JOIN {relation} ON {condition}"),
            Constraint::Using(columns) => write!(out, "{strictness} {kind} JOIN {relation} USING {}", names(columns)),
            Constraint::Natural => write!(out, " NATURAL{strictness} {kind} JOIN {relation}"),
        }
    }
}

impl Display for GroupBy {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            GroupBy::All => out.write_str("ALL"),
            GroupBy::Keys(keys) => joined(keys, ", ").fmt(out),
            GroupBy::Sets(sets) => {
                let sets = sets.iter().map(|set| format!("({})", joined(set, ", ")));
                write!(out, "GROUPING SETS ({})", joined(sets, ", "))
            }
        }
    }
}

impl OrderBy {
    /// What follows the key.
    pub fn direction(&self) -> impl Display {
        let nulls = clause(" NULLS ", self.nulls_first.map(|first| if first { "FIRST" } else { "LAST" }));
        fmt::from_fn(move |out| write!(out, " {}{nulls}", if self.descending { "DESC" } else { "ASC" }))
    }
}

impl Display for OrderBy {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.key {
            Some(key) => key.fmt(out),
            None => out.write_str("ALL"),
        }?;
        self.direction().fmt(out)?;
        let Some(fill) = &self.fill else { return Ok(()) };
        out.write_str(" WITH FILL")?;
        let parts = [(" FROM ", &fill.from), (" TO ", &fill.to), (" STEP ", &fill.step)];
        parts.iter().try_for_each(|(keyword, expr)| clause(keyword, expr.as_ref().map(Bare)).fmt(out))
    }
}

impl Display for LimitBy {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{}{} BY ", self.limit, clause(" OFFSET ", self.offset.as_ref()))?;
        if self.keys.is_empty() { out.write_str("ALL") } else { joined(&self.keys, ", ").fmt(out) }
    }
}

/// The inside of a window's brackets, given the text of its parts.
pub fn window_text(
    base: Option<String>,
    partition: &[String],
    order: &[String],
    frame: Option<Frame<String>>,
) -> String {
    let parts = [
        base,
        list(partition).map(|keys| format!("PARTITION BY {keys}")),
        list(order).map(|keys| format!("ORDER BY {keys}")),
        frame.map(|Frame { units, start, end }| format!("{} BETWEEN {start} AND {end}", units.keyword())),
    ];
    joined(parts.iter().flatten(), " ").to_string()
}

impl Display for Window {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let partition: Vec<_> = self.partition_by.iter().map(ToString::to_string).collect();
        let order: Vec<_> = self.order_by.iter().map(ToString::to_string).collect();
        let frame =
            self.frame.as_ref().map(|frame| frame.try_map(|offset| Ok(Bare(offset).to_string()))).transpose()?;
        out.write_str(&window_text(self.base.as_deref().map(|name| Name(name).to_string()), &partition, &order, frame))
    }
}

impl Display for FrameBound<String> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let offset = self.offset().map_or("UNBOUNDED", String::as_str);
        match self {
            FrameBound::Preceding(_) => write!(out, "{offset} PRECEDING"),
            FrameBound::Current => out.write_str("CURRENT ROW"),
            FrameBound::Following(_) => write!(out, "{offset} FOLLOWING"),
        }
    }
}

impl Display for Matcher {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.qualifier.iter().try_for_each(|part| write!(out, "{}.", Name(part)))?;
        match &self.columns {
            Matched::All => out.write_str("*"),
            Matched::Pattern(pattern) => write!(out, "COLUMNS({})", string(pattern)),
            Matched::Listed(columns) => write!(out, "COLUMNS({})", joined(columns, ", ")),
        }?;
        self.transformers.iter().try_for_each(|transformer| match transformer {
            Transformer::Except { strict, names: excepted } => {
                write!(out, " EXCEPT {}{}", flag("STRICT ", *strict), names(excepted))
            }
            Transformer::ExceptPattern(pattern) => write!(out, " EXCEPT {}", string(pattern)),
            Transformer::Replace { strict, replacements } => {
                write!(out, " REPLACE {}({})", flag("STRICT ", *strict), joined(replacements, ", "))
            }
            Transformer::Apply(function) => write!(out, " APPLY({function})"),
        })
    }
}

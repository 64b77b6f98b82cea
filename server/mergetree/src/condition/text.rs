//! A condition as `EXPLAIN` shows it. Values are their stored numbers, as in ClickHouse.

use std::ops::Bound;

use rafthouse_types::Value;

use super::KeyCondition;

impl KeyCondition {
    /// Leaves out the atoms that are not `usable`. `names` are those of the key's elements.
    pub fn text(&self, names: &[String], usable: &dyn Fn(&Self) -> bool) -> String {
        let joined = |connective: &str, operands: &[Self]| {
            let useful = operands.iter().filter(|operand| operand.narrows(usable));
            match &useful.map(|operand| operand.text(names, usable)).collect::<Vec<_>>()[..] {
                [] => "false".into(),
                [only] => only.clone(),
                all => format!("{connective}({})", all.join(", ")),
            }
        };
        match self {
            Self::Unknown => "true".into(),
            _ if !self.narrows(usable) => "true".into(),
            Self::And(operands) => joined("and", operands),
            Self::Or(operands) => joined("or", operands),
            Self::Not(operand) => format!("not{}", operand.text(names, usable)),
            Self::Range { key, low, high } => {
                let low = match low {
                    Bound::Included(value) => format!("[{}", literal(value)),
                    Bound::Excluded(value) => format!("({}", literal(value)),
                    Bound::Unbounded => "(-Inf".into(),
                };
                let high = match high {
                    Bound::Included(value) => format!("{}]", literal(value)),
                    Bound::Excluded(value) => format!("{})", literal(value)),
                    Bound::Unbounded => "+Inf)".into(),
                };
                format!("({} in {low}, {high})", names[*key])
            }
            Self::Set { key, values } => format!("({} in {}-element set)", names[*key], values.len()),
            Self::IsNull { key } => format!("({} is NULL)", names[*key]),
            Self::HasItem { key, values } => format!("({} meets {}-element set)", names[*key], values.len()),
            Self::HasText { key, fragment } => format!("({} has '{}')", names[*key], fragment.text.escape_ascii()),
            Self::Passes { key, .. } => format!("({} passes a test)", names[*key]),
        }
    }
}

fn literal(value: &Value) -> String {
    match value {
        Value::Null => "NULL".into(),
        Value::UInt(number) => number.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Wide(number) => number.to_string(),
        Value::Float(number) => format!("{number:?}"),
        Value::String(bytes) => format!("'{}'", bytes.escape_ascii()),
        Value::List(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
    }
}

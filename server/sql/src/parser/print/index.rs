//! Skip indexes and samples as text.

use std::fmt::{self, Display, Formatter};

use super::query::Bare;
use super::{Name, clause};
use crate::parser::{IndexDefinition, Ratio, Sample};

/// What follows `INDEX`.
impl Display for IndexDefinition {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{} {} TYPE {} GRANULARITY {}", Name(&self.name), Bare(&self.key), self.kind, self.granularity)
    }
}

impl Display for Sample {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.size, clause(" OFFSET ", self.offset))
    }
}

impl Display for Ratio {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.numerator, clause(" / ", Some(self.denominator).filter(|&it| it != 1)))
    }
}

//! The streaming histogram of Ben-Haim and Tom-Tov (JMLR 11, 2010): the nearest two centres become one, until few
//! enough are left.

use std::{cmp::Reverse, collections::BinaryHeap};

use arrow::{array::ArrayRef, buffer::ScalarBuffer};
use rafthouse_types::{
    DataType, Result, Value, bail, nested,
    row_binary::{read_array, read_varint, write_varint},
};

use super::{
    Call, Plan,
    each::Algorithm,
    encoding::lists,
    states::{Form, vector_bytes},
};
use crate::number;

const MAX_BINS: u64 = 250;

pub fn plan(call: &Call) -> Result<Plan> {
    let bins = match *call.parameters {
        [Value::UInt(0)] => bail!(BAD_ARGUMENTS, "A histogram needs at least one bin"),
        [Value::UInt(bins @ ..=MAX_BINS)] => bins as usize,
        [Value::UInt(_)] => bail!(PARAMETER_OUT_OF_BOUND, "A histogram may have at most {MAX_BINS} bins"),
        [_] => bail!(UNSUPPORTED_PARAMETER, "The number of a histogram's bins must be a positive integer"),
        _ => bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "Function histogram takes one parameter, the number of bins"),
    };
    Ok(Histogram { bins }.plan(DataType::array(DataType::tuple(vec![DataType::Float64; 3]))).unstored())
}

struct Histogram {
    bins: usize,
}

#[derive(Clone, Copy)]
struct Centre {
    mean: f64,
    weight: f64,
}

impl Centre {
    fn absorb(&mut self, other: Self) {
        self.weight += other.weight;
        self.mean += other.weight * (other.mean - self.mean) / self.weight;
    }
}

struct State {
    centres: Vec<Centre>,
    least: f64,
    greatest: f64,
}

impl Default for State {
    fn default() -> Self {
        Self { centres: Vec::new(), least: f64::INFINITY, greatest: f64::NEG_INFINITY }
    }
}

impl State {
    fn push(&mut self, centre: Centre, bins: usize) {
        self.centres.push(centre);
        if self.centres.len() >= 2 * bins {
            self.centres = reduced(std::mem::take(&mut self.centres), bins);
        }
    }
}

/// At most `bins` centres, in order. Of equal gaps, the lowest closes first.
fn reduced(mut centres: Vec<Centre>, bins: usize) -> Vec<Centre> {
    centres.sort_by(|a, b| a.mean.total_cmp(&b.mean));
    let count = centres.len();
    // Each centre's neighbours among those that are left. One that has been absorbed has no weight.
    let (mut below, mut above): (Vec<_>, Vec<_>) = (0..count).map(|at| (at.checked_sub(1), at + 1)).unzip();
    // A gap is never negative, so its bits are ordered as it is.
    let gap = |centres: &[Centre], at: usize, next: usize| {
        centres.get(next).map(|next| Reverse(((next.mean - centres[at].mean).abs().to_bits(), at)))
    };
    let mut gaps: BinaryHeap<_> = (0..count).filter_map(|at| gap(&centres, at, at + 1)).collect();
    let mut left = count;
    while left > bins
        && let Some(nearest @ Reverse((_, at))) = gaps.pop()
    {
        let next = above[at];
        if centres[at].weight == 0.0 || gap(&centres, at, next) != Some(nearest) {
            continue;
        }
        let absorbed = std::mem::replace(&mut centres[next], Centre { mean: 0.0, weight: 0.0 });
        centres[at].absorb(absorbed);
        above[at] = above[next];
        if let Some(link) = below.get_mut(above[at]) {
            *link = Some(at);
        }
        gaps.extend([Some(at), below[at]].into_iter().flatten().filter_map(|at| gap(&centres, at, above[at])));
        left -= 1;
    }
    centres.retain(|centre| centre.weight > 0.0);
    centres
}

impl Algorithm for Histogram {
    type State = State;
    type Batch = ScalarBuffer<f64>;

    fn prepare(&self, args: &[ArrayRef]) -> Result<Self::Batch> {
        Ok(number::values(&args[0]))
    }

    /// A value that is not finite shows in the bounds, and fails the result.
    fn add(&self, state: &mut State, values: &Self::Batch, row: usize) {
        let mean = values[row];
        if mean.is_finite() {
            state.push(Centre { mean, weight: 1.0 }, self.bins);
            (state.least, state.greatest) = (state.least.min(mean), state.greatest.max(mean));
        } else {
            state.greatest = f64::INFINITY;
        }
    }

    fn write(&self, state: &mut State, _: Form, out: &mut Vec<u8>) -> Result<()> {
        write_varint(out, state.centres.len() as u64);
        let centres = state.centres.iter().flat_map(|centre| [centre.mean, centre.weight]);
        out.extend([state.least, state.greatest].into_iter().chain(centres).flat_map(f64::to_le_bytes));
        Ok(())
    }

    fn read(&self, state: &mut State, _: Form, input: &mut &[u8]) -> Result<()> {
        let count = read_varint(input)?;
        let mut float = || read_array(input).map(f64::from_le_bytes);
        (state.least, state.greatest) = (state.least.min(float()?), state.greatest.max(float()?));
        for _ in 0..count {
            state.push(Centre { mean: float()?, weight: float()? }, self.bins);
        }
        Ok(())
    }

    fn results(&self, states: &mut [State]) -> Result<ArrayRef> {
        let (mut lengths, mut columns) = (Vec::new(), [Vec::new(), Vec::new(), Vec::new()]);
        for state in states {
            if state.greatest == f64::INFINITY {
                bail!(INCORRECT_DATA, "A histogram cannot hold an infinity or a NaN");
            }
            let mut centres = reduced(state.centres.clone(), self.bins);
            centres.dedup_by(|next, kept| {
                let is_same = kept.mean + (10.0 * (kept.mean + next.mean) * f64::EPSILON).abs() >= next.mean;
                if is_same {
                    kept.absorb(*next);
                }
                is_same
            });
            for (index, own) in centres.iter().enumerate() {
                // A bin ends halfway to its neighbour, where the density is taken to be between the two.
                let edge = |neighbour: Option<&Centre>, bound: f64| match neighbour {
                    Some(other) => ((own.mean + other.mean) / 2.0, (other.weight + own.weight * 3.0) / 4.0),
                    None => (bound, own.weight),
                };
                let low = edge(centres[..index].last(), state.least);
                let high = edge(centres.get(index + 1), state.greatest);
                let bin = [low.0, high.0, (low.1 + high.1) / 2.0];
                columns.iter_mut().zip(bin).for_each(|(column, number)| column.push(number));
            }
            lengths.push(centres.len());
        }
        let bins = columns[0].len();
        lists(lengths, nested::tuple(columns.map(number::array::<f64>).into(), bins))
    }

    fn heap_bytes(state: &State) -> usize {
        vector_bytes(&state.centres)
    }
}

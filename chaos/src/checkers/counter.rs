//! A count lies between the increments acknowledged before it and those that may have happened, and never falls.

use super::{Completions, Judgement, violation};
use crate::history::{Call, Operation};

pub fn check(operations: &[&Operation]) -> Judgement {
    let possible: Vec<_> = operations.iter().filter(|it| it.call == Call::Increment && !it.failed()).collect();
    let mut completions = Completions::of(operations);
    let (mut acknowledged, mut latest, mut highest) = (0, None, None::<&Operation>);
    for &read in operations {
        let Some(count) = read.number() else { continue };
        for earlier in completions.before(read) {
            if earlier.call == Call::Increment {
                acknowledged += 1;
                latest = Some(earlier);
            } else if earlier.number() > highest.and_then(Operation::number) {
                highest = Some(earlier);
            }
        }
        let most = possible.partition_point(|it| it.start <= read.end) as i64;
        if !(acknowledged..=most).contains(&count) {
            let explanation = format!("the count is {count}, after {acknowledged} to {most} increments");
            return violation(explanation, latest.into_iter().chain([read]));
        }
        if let Some(highest) = highest.filter(|it| it.number() > Some(count)) {
            return violation("the count fell", [highest, read]);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;
    use crate::history::Reply;

    #[test]
    fn a_count_must_stay_within_its_bounds_and_never_fall() {
        let history = |first, second| {
            let count = |start, count| ok(start, start + 1, Call::Count, Reply::Number(count));
            let up = Call::Increment;
            [done(0, 1, up), unknown(2, 3, up), failed(4, 5, up), count(6, first), count(8, second)]
        };
        assert_accepts(check, &history(1, 2));
        assert_rejects(check, &history(0, 1), "is 0, after 1 to 2", &[0, 6]);
        assert_rejects(check, &history(1, 3), "is 3, after 1 to 2", &[0, 8]);
        assert_rejects(check, &history(2, 1), "fell", &[6, 8]);
    }
}

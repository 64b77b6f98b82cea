//! Watches are complete and in order.

use super::{Judgement, require, violation};
use crate::history::{Call, Operation, Reply};

/// A session hears of a change before it can read it, hears of none that it cannot read, and never reads backwards.
pub fn check_polls(operations: &[&Operation]) -> Judgement {
    let mut has_fired = false;
    for &poll in operations {
        let (Call::Poll { armed }, Some(&Reply::Polled { version, notified_before, notified_after })) =
            (poll.call, poll.reply())
        else {
            continue;
        };
        if version < armed {
            return violation(format!("the session read version {armed}, and then {version}"), [poll]);
        } else if version > armed && !notified_after {
            return violation(format!("version {version} was read before the watch on version {armed} fired"), [poll]);
        } else if version == armed && notified_before {
            return violation(format!("the watch on version {armed} fired, but a later read shows no change"), [poll]);
        }
        has_fired |= notified_after;
    }
    require(has_fired, "watch")
}

/// While a connection lasts, its persistent watch reports each sequential child, once and in order.
pub fn check_events(operations: &[&Operation]) -> Judgement {
    for &event in operations {
        if matches!(event.call, Call::Event { .. }) && event.reply() == Some(&Reply::Done) {
            return violation("an acknowledged change brought no event on an unbroken connection", [event]);
        }
        if let (Call::Event { after: Some(after) }, Some(number)) = (event.call, event.number())
            && after.checked_add(1) != Some(number)
        {
            return violation(format!("the event for child {number} followed that for child {after}"), [event]);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;

    #[test]
    fn missed_and_false_events_and_backward_reads_are_rejected() {
        let poll = |version, notified_before, notified_after| {
            [ok(0, 1, Call::Poll { armed: 5 }, Reply::Polled { version, notified_before, notified_after })]
        };
        assert_accepts(check_polls, &poll(6, false, true));
        assert_accepts(check_polls, &poll(5, false, true));
        assert_rejects(check_polls, &poll(6, false, false), "before the watch", &[0]);
        assert_rejects(check_polls, &poll(5, true, true), "no change", &[0]);
        assert_rejects(check_polls, &poll(4, false, false), "and then 4", &[0]);
        assert_rejects(check_polls, &poll(5, false, false), "no watch", &[]);
    }

    #[test]
    fn skipped_repeated_and_swapped_events_are_rejected() {
        let event = |after, number| [ok(0, 1, Call::Event { after }, Reply::Number(number))];
        assert_accepts(check_events, &event(None, 9));
        assert_accepts(check_events, &event(Some(8), 9));
        assert_rejects(check_events, &[done(0, 1, Call::Event { after: None })], "no event", &[0]);
        for number in [7, 8, 10] {
            assert_rejects(check_events, &event(Some(8), number), "followed", &[0]);
        }
    }
}

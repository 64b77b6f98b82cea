//! How long each session has been silent, as one leader counts it. A new leader starts every count from zero.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::op::{SessionId, Zxid};

#[derive(Default)]
pub(super) struct Expiry {
    /// By id and generation, so that resuming a session restarts its count.
    silence: BTreeMap<(SessionId, Zxid), Duration>,
}

impl Expiry {
    /// Takes each session's id, generation and timeout, and returns those that have expired.
    pub fn advance(
        &mut self,
        elapsed: Duration,
        sessions: impl Iterator<Item = (SessionId, Zxid, Duration)>,
        heard: &BTreeSet<SessionId>,
    ) -> Vec<SessionId> {
        let mut expired = Vec::new();
        let count = |(id, generation, timeout)| {
            let before = self.silence.get(&(id, generation)).filter(|_| !heard.contains(&id));
            let silence = before.map_or(Duration::ZERO, |before| *before + elapsed);
            if silence > timeout {
                expired.push(id);
            }
            ((id, generation), silence)
        };
        self.silence = sessions.map(count).collect();
        expired
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_session_that_is_neither_heard_nor_resumed_expires() {
        let mut expiry = Expiry::default();
        let mut second = |generation_of_3, heard: &[SessionId]| {
            let sessions = [(1, 1), (2, 2), (3, generation_of_3)].map(|(id, at)| (id, at, Duration::from_secs(2)));
            expiry.advance(Duration::from_secs(1), sessions.into_iter(), &heard.iter().copied().collect())
        };
        assert!([second(3, &[]), second(3, &[]), second(9, &[2])].iter().all(Vec::is_empty));
        assert_eq!(second(9, &[]), [1]);
    }
}

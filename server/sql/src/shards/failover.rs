//! Which replica of a shard to ask next, and what to say when none is left.

use std::collections::VecDeque;

use rafthouse_replication::Member;
use rafthouse_replication::shards::Shard;
use rafthouse_types::{Code, Error, Result, error};

const LOST: &[Code] = &[Code::NETWORK_ERROR, Code::SOCKET_TIMEOUT];
const MISSING: &[Code] = &[Code::UNKNOWN_TABLE, Code::UNKNOWN_DATABASE, Code::TABLE_IS_DROPPED];
const DAMAGED: &[Code] = &[Code::CHECKSUM_DOESNT_MATCH, Code::CORRUPTED_DATA];
const UNFIT: &[Code] =
    &[Code::ABORTED, Code::TABLE_IS_READ_ONLY, Code::NO_ZOOKEEPER, Code::UNKNOWN_FORMAT_VERSION, STALE];

/// What a replica answers if it is not current.
pub const STALE: Code = Code::ALL_REPLICAS_ARE_STALE;

#[derive(Clone)]
pub struct Attempt {
    pub member: Member,
    /// Otherwise the replica has little time for its first word, since another may be quicker.
    pub is_patient: bool,
    pub accepts_stale: bool,
}

pub struct Failover {
    pub shard: u32,
    /// The first is the one at hand.
    attempts: VecDeque<Attempt>,
    falls_back_to_stale: bool,
    /// The latest of each node.
    failures: Vec<(String, Error)>,
}

impl Failover {
    /// This node comes first, and those that have no keeper session last. `turn` spreads the load among the others.
    pub fn new(shard: &Shard, own_name: &str, turn: u64, falls_back_to_stale: bool) -> Self {
        let mut replicas = shard.replicas.clone();
        let active = replicas.iter().filter(|member| member.is_active).count();
        replicas.sort_by_key(|member| !member.is_active);
        replicas[..active].rotate_left(turn as usize % active.max(1));
        replicas.sort_by_key(|member| member.name != own_name);
        let attempt = |member: Member| Attempt { is_patient: member.name == own_name, member, accepts_stale: false };
        let attempts = replicas.into_iter().map(attempt).collect();
        Self { shard: shard.number, attempts, falls_back_to_stale, failures: Vec::new() }
    }

    pub fn attempt(&self) -> Option<&Attempt> {
        self.attempts.front()
    }

    /// Says where an error arose.
    pub fn blame(&self, cause: Error) -> Error {
        let node = self.attempt().map_or("no node", |attempt| &attempt.member.name);
        cause.context(format_args!("Shard {}, on {node}", self.shard))
    }

    /// Moves on from the attempt at hand. Gives the error back if any replica would fail with it.
    pub fn note(&mut self, cause: Error) -> Result<()> {
        if ![LOST, MISSING, DAMAGED, UNFIT].iter().any(|codes| codes.contains(&cause.code)) {
            return Err(self.blame(cause));
        }
        let Some(attempt) = self.attempts.pop_front() else { return Err(cause) };
        if is_lost(&cause) && !attempt.is_patient && attempt.member.is_active {
            self.attempts.push_back(Attempt { is_patient: true, ..attempt.clone() });
        } else if cause.code == STALE && !attempt.accepts_stale && self.falls_back_to_stale {
            self.attempts.push_back(Attempt { is_patient: true, accepts_stale: true, ..attempt.clone() });
        }
        self.failures.retain(|(node, _)| *node != attempt.member.name);
        self.failures.push((attempt.member.name, cause));
        Ok(())
    }

    /// Once no attempt is left: whether `skip_unavailable_shards` covers the reasons.
    pub fn may_skip(&self) -> bool {
        self.first_of(DAMAGED).is_none()
    }

    /// Once no attempt is left.
    pub fn failure(&self) -> Error {
        if self.failures.is_empty() {
            return error!(ALL_CONNECTION_TRIES_FAILED, "All nodes of shard {} have been removed", self.shard);
        }
        let all_miss = self.failures.iter().all(|(_, cause)| MISSING.contains(&cause.code));
        let code = self.first_of(DAMAGED).or(self.first_of(&[STALE])).or(self.first_of(MISSING).filter(|_| all_miss));
        let reasons: Vec<_> = self.failures.iter().map(|(node, cause)| format!("{node}: {}", cause.message)).collect();
        let message = format!("No replica of shard {} is available. {}", self.shard, reasons.join("; "));
        Error::new(code.unwrap_or(Code::ALL_CONNECTION_TRIES_FAILED), message)
    }

    fn first_of(&self, codes: &[Code]) -> Option<Code> {
        self.failures.iter().map(|(_, cause)| cause.code).find(|code| codes.contains(code))
    }
}

/// Whether the error leaves open what the replica has done.
pub fn is_lost(cause: &Error) -> bool {
    LOST.contains(&cause.code)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The nodes in capitals are active, and this one is `C`.
    fn failover(nodes: &str, turn: u64, falls_back_to_stale: bool) -> Failover {
        let member = |name: char| Member {
            name: name.into(),
            shard: 2,
            host: String::new(),
            http_port: 0,
            tcp_port: 0,
            peer_address: String::new(),
            is_active: name.is_uppercase(),
        };
        let shard = Shard { number: 2, weight: 1, replicas: nodes.chars().map(member).collect() };
        Failover::new(&shard, "C", turn, falls_back_to_stale)
    }

    /// The nodes asked, with `!` where stale rows would do, and the code at the end.
    fn played(mut failover: Failover, answer: impl Fn(&Attempt) -> Code) -> (String, Code) {
        let mut asked = String::new();
        while let Some(attempt) = failover.attempt() {
            asked += &format!("{}{}", attempt.member.name, if attempt.accepts_stale { "!" } else { "" });
            if let Err(cause) = failover.note(Error::new(answer(attempt), "no")) {
                return (asked, cause.code);
            }
        }
        (asked, failover.failure().code)
    }

    #[test]
    fn this_node_is_asked_first_and_the_inactive_last() {
        for (nodes, turn, order) in [("aBCD", 0, "CBDa"), ("aBD", 0, "BDa"), ("aBD", 3, "DBa"), ("a", 5, "a")] {
            let outcome = played(failover(nodes, turn, true), |_| Code::UNKNOWN_TABLE);
            assert_eq!(outcome, (order.into(), Code::UNKNOWN_TABLE));
        }
    }

    #[test]
    fn only_a_silent_active_node_gets_a_second_chance() {
        let outcome = played(failover("aBD", 0, true), |_| Code::SOCKET_TIMEOUT);
        assert_eq!(outcome, ("BDaBD".into(), Code::ALL_CONNECTION_TRIES_FAILED));
    }

    #[test]
    fn a_stale_replica_is_taken_only_after_all_others_and_if_allowed() {
        let answer = |attempt: &Attempt| if attempt.accepts_stale { Code::ILLEGAL_DIVISION } else { STALE };
        assert_eq!(played(failover("BC", 0, true), answer), ("CBC!".into(), Code::ILLEGAL_DIVISION));
        assert_eq!(played(failover("BC", 0, false), answer), ("CB".into(), STALE));
    }

    #[test]
    fn damage_is_never_skipped() {
        let mut failover = failover("ab", 0, true);
        failover.note(error!(NETWORK_ERROR, "no")).unwrap();
        assert!(failover.may_skip());
        failover.note(error!(CHECKSUM_DOESNT_MATCH, "no")).unwrap();
        assert_eq!((failover.may_skip(), failover.failure().code), (false, Code::CHECKSUM_DOESNT_MATCH));
    }
}

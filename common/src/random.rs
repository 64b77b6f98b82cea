//! Randomness for identities and session passwords, passed in so that a simulation can seed it.

pub trait Random: Send + Sync + 'static {
    fn fill(&self, bytes: &mut [u8]);

    fn next_u64(&self) -> u64 {
        let mut bytes = [0; 8];
        self.fill(&mut bytes);
        u64::from_le_bytes(bytes)
    }
}

/// The operating system's generator, which is fit for secrets.
pub struct SystemRandom;

impl Random for SystemRandom {
    fn fill(&self, bytes: &mut [u8]) {
        cfg_select! {
            simulation => crate::simulation::world().fill(bytes),
            _ => getrandom::fill(bytes).expect("the operating system supplies random bytes"),
        }
    }
}

//! How each kind of server answers.

use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use smartdelay::engine::Time;

use super::world::{Server, World};

pub struct ServerState {
    dice: Xoshiro256PlusPlus,
    /// When a bucket will be full again, or a writing server has answered all tries so far.
    free_at: Time,
    /// A whole second, and the tries in it.
    window: (u64, u32),
    written: Duration,
}

impl ServerState {
    pub fn new(seed: u64) -> Self {
        Self {
            dice: Xoshiro256PlusPlus::seed_from_u64(seed),
            free_at: Time::ZERO,
            window: (0, 0),
            written: Duration::ZERO,
        }
    }

    /// When a try that begins `now` ends, and whether it passes.
    pub fn answer(&mut self, world: &World, now: Time) -> (Time, bool) {
        let passes = match world.server {
            Server::Healthy => true,
            Server::Down { until, .. } => now >= until,
            Server::Flaky(share) => !self.dice.random_bool(share),
            Server::Bucket { interval, size } => {
                let has_token = self.free_at + interval <= now + interval * size;
                if has_token {
                    self.free_at = self.free_at.max(now) + interval;
                }
                has_token
            }
            Server::Window(allowed) => {
                if self.window.0 != now.as_secs() {
                    self.window = (now.as_secs(), 0);
                }
                self.window.1 += 1;
                self.window.1 <= allowed
            }
            Server::Writing(needed) => {
                self.written += now.saturating_sub(self.free_at);
                self.free_at = self.free_at.max(now) + world.takes;
                return (self.free_at, self.written >= needed);
            }
        };
        (now + world.takes, passes)
    }
}

//! The real engine on a virtual clock, in random worlds. docs/engine.md says how to run a million.
//!
//! A seed makes a [`world::World`]: options, checks that flap, hang and answer late, and perhaps a
//! death or a signal. [`driver::simulate`] runs it and keeps a trace, and each property holds the
//! trace against the world. A failure names its seed, and `SIMULATION_SEED=N` runs that one alone.

/// Ends a property with a complaint, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($complaint:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($complaint)+));
        }
    }};
}

/// Makes a quick test of each property, and one long test that tries them all on each run.
macro_rules! test_each {
    ($make_world:expr, $($property:ident,)+) => {
        mod quick {
            use crate::world;
            $(#[test]
            fn $property() {
                crate::check($make_world, 5_000, &[super::$property]);
            })+
        }

        #[test]
        #[ignore = "takes minutes"]
        fn a_million_runs() {
            crate::check($make_world, 1_000_000, &[$($property),+]);
        }
    };
}

mod driver;
mod noticing;
mod waits;
mod workers;
mod world;

use self::driver::{Trace, simulate};
use self::world::World;

/// The error is a complaint.
type Verdict = Result<(), String>;

/// Runs the worlds of the first seeds, and shows the first that breaks one of the `properties`.
fn check(make_world: fn(u64) -> World, runs: u64, properties: &[fn(&World, &Trace) -> Verdict]) {
    let seeds = match std::env::var("SIMULATION_SEED") {
        Ok(seed) => seed.parse().map(|seed| seed..seed + 1).unwrap(),
        Err(_) => 0..runs,
    };
    for seed in seeds {
        let world = make_world(seed);
        let trace = simulate(&world);
        // Nothing else can be said of a run that has not ended.
        let ended = trace.outcome.as_ref().ok_or("it hangs or spins".to_owned());
        if let Err(complaint) = ended.and_then(|_| {
            properties
                .iter()
                .try_for_each(|holds| holds(&world, &trace))
        }) {
            panic!("{world:#?}\n{trace}\nseed {seed}: {complaint}");
        }
    }
}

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
    ($($make_world:ident)::+, $($property:ident,)+) => {
        const MAKE_WORLD: fn(u64) -> World = crate::$($make_world)::+;

        mod quick {
            $(#[test]
            fn $property() {
                crate::check(super::MAKE_WORLD, 5_000, &[super::$property]);
            })+
        }

        #[test]
        #[ignore = "takes minutes"]
        fn a_million_runs() {
            crate::check(MAKE_WORLD, 1_000_000, &[$($property),+]);
        }
    };
}

mod crowd;
mod drain;
mod driver;
mod fail_if;
mod noticing;
mod outage;
mod retry_for;
mod services;
mod waits;
mod warm_up;
mod workers;
mod world;

use self::driver::{Trace, simulate};
use self::world::World;

/// The error is a complaint.
type PropertyResult = Result<(), String>;

/// A world that one of the machines can be run in.
trait Simulated: std::fmt::Debug {
    type Trace;
    /// A world holds about this many runs, so that fewer worlds are tried.
    const RUNS: u64 = 1;

    fn simulate(&self) -> Self::Trace;
    fn has_ended(trace: &Self::Trace) -> bool;
    fn show(trace: &Self::Trace) -> String;
}

impl Simulated for World {
    type Trace = Trace;

    fn simulate(&self) -> Trace {
        simulate(self)
    }

    fn has_ended(trace: &Trace) -> bool {
        trace.outcome.is_some()
    }

    fn show(trace: &Trace) -> String {
        trace.to_string()
    }
}

type Property<W> = fn(&W, &<W as Simulated>::Trace) -> PropertyResult;

/// Runs the worlds of the first seeds, and shows the first that breaks one of the `properties`.
fn check<W: Simulated>(make_world: fn(u64) -> W, runs: u64, properties: &[Property<W>]) {
    let seeds = match std::env::var("SIMULATION_SEED") {
        Ok(seed) => seed.parse().map(|seed| seed..seed + 1).unwrap(),
        Err(_) => 0..runs / W::RUNS,
    };
    for seed in seeds {
        let world = make_world(seed);
        let trace = world.simulate();
        let result = match W::has_ended(&trace) {
            true => properties
                .iter()
                .try_for_each(|holds| holds(&world, &trace)),
            // Nothing else can be said of such a run.
            false => Err("it hangs or spins".into()),
        };
        if let Err(complaint) = result {
            panic!("{world:#?}\n{}\nseed {seed}: {complaint}", W::show(&trace));
        }
    }
}

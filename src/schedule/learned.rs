//! Delays placed where earlier runs say that readiness is likely.
//!
//! The runs become a density over time, with no shape assumed, so a warm and a cold start can both stand in
//! it. Attempts are then spaced by the square root of its hazard rate, which gives the fewest attempts for
//! a given mean lag.

use std::ops::Range;
use std::time::Duration;

use libm::{exp, log};

use super::{Bounds, SHORTEST_DELAY, scale};

/// Fewer runs say too little.
const FEWEST_RUNS: usize = 3;
/// What a run weighs against the one after it. Ten runs after a change, the old ones hold a fifth.
const MEMORY: f64 = 0.85;
/// The width of a cell of the density, in natural logarithms of time.
const CELL: f64 = 0.01;
/// How far each run is blurred, in cells: the floor on the spread.
const BLUR: f64 = 6.0;
/// The mean lag aimed for, as a share of the mean time to readiness.
const LAG_SHARE: f64 = 0.031;
/// The most lag aimed for, in `--delay`s. The default schedule has about 4.5.
const LAG_DELAYS: f64 = 3.0;
/// Once readiness is overdue, a delay is at most this many times the one before.
const GROWTH: f64 = 1.3;
/// Readiness is overdue once this share of the density has gone by.
const OVERDUE: f64 = 0.25;
/// The density ends where only this much is left. Its hazard is mere noise from there on.
const REMNANT: f64 = 0.002;

/// One run became ready after `failed` and no later than `passed`, both counted from its start.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Readiness {
    pub failed: Duration,
    pub passed: Duration,
}

/// A point on the rising curve of attempts due. An attempt is made wherever that passes a whole number.
#[derive(Clone)]
struct Mark {
    seconds: f64,
    due: f64,
}

#[derive(Clone)]
pub(super) struct Learned {
    marks: Vec<Mark>,
    overdue_from: f64,
    /// The number of the last attempt aimed for. Jitter makes attempts early, and must not repeat them.
    aimed: f64,
    last: Duration,
}

impl Learned {
    pub(super) fn fit(past: &[Readiness], delay: Duration) -> Option<Self> {
        // A run that passed at once says nothing about runs that have to wait.
        let waited = |run: &Readiness| !run.failed.is_zero() && run.passed >= SHORTEST_DELAY;
        let waits: Vec<Readiness> = past.iter().copied().filter(waited).collect();
        if past.len() < FEWEST_RUNS {
            return None;
        }
        let grid = Grid::around(&waits)?;

        let (mut marks, mut left, mut due) = (
            vec![Mark {
                seconds: 0.0,
                due: 0.0,
            }],
            1.0,
            0.0,
        );
        let (mut mean, mut lag, mut overdue_from) = (0.0, 0.0, 0.0);
        for (cell, mass) in grid.density(&waits).into_iter().enumerate() {
            let (start, end) = (grid.edge(cell), grid.edge(cell + 1));
            let rate = (mass / left / (end - start)).sqrt();
            if rate > 0.0 {
                lag += mass / (2.0 * rate);
            }
            due += rate * (end - start);
            mean += mass * end;
            marks.push(Mark { seconds: end, due });
            if left > 1.0 - OVERDUE {
                overdue_from = end;
            }
            left -= mass;
            if left < REMNANT {
                break;
            }
        }
        // Lag falls in step with the rate of attempts, so one factor brings it to the aim.
        let factor = lag / (mean * LAG_SHARE).min(delay.as_secs_f64() * LAG_DELAYS);
        marks.iter_mut().for_each(|mark| mark.due *= factor);
        Some(Self {
            marks,
            overdue_from,
            aimed: 0.0,
            last: delay,
        })
    }

    pub(super) fn next(&mut self, elapsed: Duration, bounds: Bounds) -> Duration {
        let now = elapsed.as_secs_f64();
        let aim = self
            .read(now, |m| (m.seconds, m.due))
            .map(|due| due.floor().max(self.aimed) + 1.0);
        let gap = aim
            .and_then(|aim| self.read(aim, |m| (m.due, m.seconds)))
            .map(|at| (at - now).max(0.0));
        let backoff = scale(self.last, GROWTH);
        self.last = bounds.clamp(match (aim, gap.map(Duration::from_secs_f64)) {
            (Some(aim), Some(gap))
                if gap <= bounds.max && (now < self.overdue_from || gap <= backoff) =>
            {
                self.aimed = aim;
                gap
            }
            (_, Some(gap)) if now < self.overdue_from => gap,
            _ => backoff,
        });
        self.last
    }

    /// Reads the curve at `x`, along whichever axis `point` puts first. `None` past its end.
    fn read(&self, x: f64, point: impl Fn(&Mark) -> (f64, f64)) -> Option<f64> {
        let after = self.marks.partition_point(|mark| point(mark).0 <= x);
        let ((x0, y0), (x1, y1)) = (point(&self.marks[after - 1]), point(self.marks.get(after)?));
        Some(y0 + (y1 - y0) * (x - x0) / (x1 - x0))
    }
}

/// Cells that widen with time, so that the fit is the same at any scale.
struct Grid {
    first: f64,
    cells: usize,
}

impl Grid {
    fn around(runs: &[Readiness]) -> Option<Self> {
        let passed = || runs.iter().map(|run| run.passed);
        let (first, last) = (
            passed().min()?.as_secs_f64() / 32.0,
            passed().max()?.as_secs_f64() * 2.0,
        );
        Some(Self {
            first,
            cells: (log(last / first) / CELL) as usize,
        })
    }

    fn edge(&self, cell: usize) -> f64 {
        self.first * exp(cell as f64 * CELL)
    }

    fn span(&self, run: &Readiness) -> Range<usize> {
        let cell = |time: Duration| (log(time.as_secs_f64() / self.first) / CELL) as usize;
        cell(run.failed.min(run.passed))..cell(run.passed) + 1
    }

    /// The chance of readiness in each cell. Sums to 1.
    fn density(&self, runs: &[Readiness]) -> Vec<f64> {
        // A run only bounds its readiness. Spread evenly over those bounds at first, it then leans
        // towards where the other runs lie.
        let even: Vec<f64> = (0..self.cells).map(|cell| self.edge(cell)).collect();
        self.spread(runs, &self.spread(runs, &even))
    }

    fn spread(&self, runs: &[Readiness], prior: &[f64]) -> Vec<f64> {
        let mut density = vec![0.0; self.cells];
        for (age, run) in (0..).zip(runs.iter().rev()) {
            let span = self.span(run);
            let weight = MEMORY.powi(age) / prior[span.clone()].iter().sum::<f64>();
            span.for_each(|cell| density[cell] += weight * prior[cell]);
        }
        blur(&density)
    }
}

/// Smooths with a normal kernel, and scales the sum to 1.
fn blur(density: &[f64]) -> Vec<f64> {
    let reach = (4.0 * BLUR) as usize;
    let kernel: Vec<f64> = (0..=reach)
        .map(|away| exp(-0.5 * (away as f64 / BLUR).powi(2)))
        .collect();
    let around = |cell: usize| cell.saturating_sub(reach)..(cell + reach + 1).min(density.len());
    let smooth: Vec<f64> = (0..density.len())
        .map(|cell| {
            around(cell)
                .map(|other| density[other] * kernel[cell.abs_diff(other)])
                .sum()
        })
        .collect();
    let total: f64 = smooth.iter().sum();
    smooth.into_iter().map(|mass| mass / total).collect()
}

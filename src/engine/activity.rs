//! Whether a task is under way.

use super::run::Run;
use super::{Order, Task, Time};
use crate::model::Cut;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Activity {
    #[default]
    Idle,
    Running {
        began: Time,
    },
    /// It has been told to stop, and has not answered yet.
    Cancelled {
        began: Time,
        cut: Cut,
    },
}

impl Activity {
    /// Orders the task to start, as part of the attempt with this number.
    pub(super) fn start(task: Task, attempt: u64, run: &mut Run) -> Self {
        run.order(Order::Start { task, attempt });
        Self::Running {
            began: run.clock.now(),
        }
    }

    /// Orders the task to stop, unless it is idle or has had that order.
    pub(super) fn cancel(self, task: Task, cut: Cut, run: &mut Run) -> Self {
        let began = match self {
            Self::Running { began } => began,
            // An interrupted command may take its time, but only within the run's limits.
            Self::Cancelled {
                began,
                cut: Cut::Interrupted,
            } if cut != Cut::Interrupted => began,
            _ => return self,
        };
        run.order(Order::Cancel(task, cut));
        Self::Cancelled { began, cut }
    }

    /// When the task began, if it is under way.
    pub(super) fn began(self) -> Option<Time> {
        match self {
            Self::Idle => None,
            Self::Running { began } | Self::Cancelled { began, .. } => Some(began),
        }
    }

    pub(super) fn is_idle(self) -> bool {
        self == Self::Idle
    }
}

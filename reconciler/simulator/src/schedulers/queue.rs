//! One group's queue on a system that reserves nothing: the oldest job that fits goes first.

use std::collections::{BTreeMap, VecDeque};

use super::pool::Task;
use crate::Resources;

/// Jobs of one size wait together, so that many that do not fit are passed over in one step.
#[derive(Clone, Default)]
pub struct Queue(BTreeMap<Resources, VecDeque<Task>>);

impl Queue {
    pub fn push(&mut self, task: Task) {
        self.0.entry(task.need).or_default().push_back(task);
    }

    pub fn oldest_within(&self, room: Resources) -> Option<&Task> {
        let narrow = self.0.iter().take_while(|(need, _)| need.cores <= room.cores);
        let fitting = narrow.filter(|(need, _)| need.fits(room));
        fitting.filter_map(|(_, tasks)| tasks.front()).min_by_key(|task| (task.submit, task.job))
    }

    /// Removes what [`Queue::oldest_within`] gave.
    pub fn remove(&mut self, task: &Task) {
        let Some(tasks) = self.0.get_mut(&task.need) else { return };
        tasks.pop_front();
        if tasks.is_empty() {
            self.0.remove(&task.need);
        }
    }
}

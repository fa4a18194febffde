//! The most recently used rows of a kernel matrix.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::error::Result;

/// A least-recently-used cache of rows.
pub struct Cache {
    /// For each row held, its values and when it was last used.
    rows: BTreeMap<usize, (Rc<Vec<f64>>, u64)>,
    by_age: BTreeMap<u64, usize>,
    clock: u64,
    capacity: usize,
}

impl Cache {
    /// A cache of `capacity` rows, but at least the two that a step needs.
    pub fn new(capacity: usize) -> Self {
        Self {
            rows: BTreeMap::new(),
            by_age: BTreeMap::new(),
            clock: 0,
            capacity: capacity.max(2),
        }
    }

    /// Row `index`, from `compute` unless it is held.
    pub fn get(
        &mut self,
        index: usize,
        compute: impl FnOnce() -> Result<Vec<f64>>,
    ) -> Result<Rc<Vec<f64>>> {
        self.clock += 1;
        self.by_age.insert(self.clock, index);
        if let Some((row, used)) = self.rows.get_mut(&index) {
            self.by_age.remove(&std::mem::replace(used, self.clock));
            return Ok(row.clone());
        }
        if self.rows.len() == self.capacity
            && let Some((_, oldest)) = self.by_age.pop_first()
        {
            self.rows.remove(&oldest);
        }
        let row = Rc::new(compute()?);
        self.rows.insert(index, (row.clone(), self.clock));
        Ok(row)
    }
}

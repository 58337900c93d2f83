//! What each node did, collected for EXPLAIN ANALYZE from whichever threads ran it.

use std::sync::Arc;

use bennu_plan::Actual;
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::decision::Decision;
use crate::node::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Whole,
    /// A scan's path, or one of those in a union.
    Branch(usize),
    Lookup,
}

/// Nodes and scans are told apart by address, so their plan must outlive this.
#[derive(Debug, Default)]
pub(crate) struct Profile {
    actual: Mutex<HashMap<(usize, Part), Actual>>,
    /// Those that the statement's programs followed.
    decisions: Mutex<Vec<Decision>>,
}

impl Profile {
    pub fn add_decision(&self, decision: &Decision) {
        self.decisions.lock().push(decision.clone());
    }

    pub fn decision(&self, node: &Arc<Node>) -> Option<Decision> {
        self.decisions.lock().iter().find(|decision| Arc::ptr_eq(&decision.node, node)).cloned()
    }

    pub fn add<T>(&self, owner: &T, part: Part, more: Actual) {
        let mut all = self.actual.lock();
        let sum = all.entry((std::ptr::from_ref(owner).addr(), part)).or_default();
        sum.read += more.read;
        sum.returned += more.returned;
        sum.loops += more.loops;
        sum.time = sum.time.into_iter().chain(more.time).reduce(|a, b| a + b);
    }

    pub fn get<T>(&self, owner: &T, part: Part) -> Actual {
        self.actual
            .lock()
            .get(&(std::ptr::from_ref(owner).addr(), part))
            .copied()
            .unwrap_or_default()
    }
}

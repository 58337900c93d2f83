//! From the binder's logical plan to the operator tree, in one pass from the root down.
//!
//! Each node is planned for what its consumer wants of it: conditions to enforce, variables to
//! provide, and an order and a row count that it may be able to exploit.

mod aggregate;
mod expression;
mod join;
mod join_order;
mod membership;
mod relation;
mod row_list;
mod statement;
mod variables;

use std::collections::BTreeMap;
use std::sync::Arc;

use bennu_table::Oid;
use foldhash::HashMap;

pub(crate) use self::statement::{Change, Conflict, Plan, Program, Write};
use crate::execution::Frame;
use crate::node::{Count, Node, Operation, SortKey};
use crate::scalar::{Label, Scalar, Subquery, Variable, Variables};

/// A condition that has grown past this many parts is not pushed through more expressions.
const MAX_SUBSTITUTED_SIZE: usize = 500;

/// Folded constants may take this much memory, and so many times that of the statement's literals.
const FREE_CONSTANT_BYTES: usize = 1 << 20;
const CONSTANT_GROWTH: usize = 32;

pub(crate) struct Planner {
    /// For row estimates and constant expressions. Nothing that it says is relied on later.
    frame: Frame,
    variables: HashMap<String, Variable>,
    labels: Vec<Label>,
    subqueries: Vec<Arc<Subquery>>,
    /// The names of recursive queries, by number.
    work_tables: Vec<String>,
    /// How many calls of volatile functions have been met.
    volatile_calls: usize,
    /// By how many bytes folding may still make the constants grow, since the plan is kept.
    growth_allowance: usize,
    has_join_order: bool,
    locked_tables: Vec<Oid>,
    warnings: Vec<String>,
    /// The tables that hints name, each with whether it has been met.
    hinted_tables: BTreeMap<String, bool>,
}

/// What a consumer wants of a node.
#[derive(Clone, Default)]
struct Want {
    /// To be enforced. None is volatile.
    conditions: Vec<Scalar>,
    /// Read above the node, not counting `conditions`.
    needed: Variables,
    order: Vec<SortKey>,
    /// How many rows, in that order, the consumer is likely to take.
    limit: Option<Count>,
    /// Whether it never takes more.
    is_limit_firm: bool,
}

impl Want {
    fn only(needed: impl IntoIterator<Item = Variable>) -> Self {
        Self { needed: needed.into_iter().collect(), ..Self::default() }
    }

    fn need<'a>(&mut self, scalars: impl IntoIterator<Item = &'a Scalar>) {
        scalars.into_iter().for_each(|scalar| scalar.add_variables(&mut self.needed));
    }

    /// Takes out the conditions that must be tested above the node, which has to provide for them.
    fn hold_back(&mut self, mut is_held: impl FnMut(&Scalar) -> bool) -> Above {
        let conditions: Vec<_> = self.conditions.extract_if(.., |each| is_held(each)).collect();
        self.leave_above(conditions)
    }

    fn leave_above(&mut self, conditions: Vec<Scalar>) -> Above {
        if conditions.is_empty() {
            return Above::default();
        }
        let needed = self.needed.clone();
        self.need(&conditions);
        self.is_limit_firm = false;
        Above { conditions, needed }
    }

    /// Forgets the order, and with it a limit that was counted in that order.
    fn drop_order(&mut self) {
        if !self.order.is_empty() {
            (self.order, self.limit) = (Vec::new(), None);
        }
    }
}

/// Conditions to be tested on a node's rows, and the variables needed after that.
#[derive(Default)]
struct Above {
    conditions: Vec<Scalar>,
    needed: Variables,
}

impl Above {
    fn over(self, node: impl Into<Arc<Node>>) -> Arc<Node> {
        if self.conditions.is_empty() {
            return node.into();
        }
        let filter = Operation::Filter(self.conditions);
        Arc::new(Node::new(filter, vec![node.into()], &self.needed).passing_order(true))
    }
}

/// Whether a scalar over `computed` variables may be restated over what they are computed from.
fn can_restate(scalar: &Scalar, computed: &[(Variable, Scalar)]) -> bool {
    let used = scalar.variables();
    let mut definitions = computed.iter().filter(|(variable, _)| used.contains(variable));
    definitions.all(|(_, definition)| {
        let is_small = definition.operands().is_empty() || scalar.size() < MAX_SUBSTITUTED_SIZE;
        is_small
            && !scalar.has_subquery()
            && !definition.has_subquery()
            && !definition.is_volatile()
    })
}

fn restate(scalar: &Scalar, computed: &[(Variable, Scalar)]) -> Scalar {
    scalar.substitute(&|wanted| {
        let found = computed.iter().find(|(variable, _)| *variable == wanted);
        found.map(|(_, definition)| definition.clone())
    })
}

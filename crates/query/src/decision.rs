//! How one execution runs an operator tree: access paths, join methods, and the route of each node.
//!
//! EXPLAIN prints a decision and both routes follow one, so they cannot disagree. A node is
//! vectorised, and so run by DataFusion, when it has too many rows to take one at a time.

use std::sync::Arc;

use crate::execution::Frame;
use crate::node::{Count, Join, JoinKind, Node, Operation, SetCall};
use crate::scalar::Scalar;
use crate::scan::ScanDecision;

/// Costs are in rows passed over by a scan. This is one row passing through an operator.
pub(crate) const ROW_COST: f64 = 5.0;
/// Deciding on and starting a scan for one outer row.
pub(crate) const PROBE_COST: f64 = 300.0;
/// With this few outer rows a matching key wins, as a matching index does on a small table.
const FEW_PROBES: f64 = 100.0;
const MAX_UNVECTORISED_ROWS: f64 = 2_000.0;
const MAX_UNVECTORISED_COST: f64 = 100_000.0;
/// The rows assumed where nothing is known.
const SOME_ROWS: f64 = 100.0;
const FILTER_SHARE: f64 = 0.3;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Deciding {
    /// Whether outer variables and the results of subqueries are yet to be known.
    pub is_estimate: bool,
    /// Whether to vectorise every node that can be.
    pub vectorises_all: bool,
}

impl Deciding {
    pub const ESTIMATE: Self = Self { is_estimate: true, vectorises_all: false };
    pub const NOW: Self = Self { is_estimate: false, vectorises_all: false };

    /// Whether a scalar over no column of the node itself can be evaluated yet.
    pub fn knows(self, scalar: &Scalar) -> bool {
        !self.is_estimate
            || !scalar
                .any(&mut |part| matches!(part, Scalar::Variable(_)) || part.subquery().is_some())
    }

    /// The number of rows that a limit takes, skipped ones included.
    pub fn rows_taken(self, count: &Count, frame: &mut Frame) -> Option<u64> {
        let is_known = |scalar: &Scalar| self.knows(scalar) && !scalar.is_volatile();
        let (skip, fetch) = count.scalars().all(is_known).then(|| count.evaluate(frame).ok())??;
        Some(skip.saturating_add(fetch?))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Decision {
    pub node: Arc<Node>,
    pub method: Method,
    /// For a join that runs its right side for each row, the second is only an estimate.
    pub inputs: Vec<Decision>,
    pub rows: f64,
    /// With that of its inputs.
    pub cost: f64,
    /// Whether rows come in the order that its consumer wants.
    pub is_ordered: bool,
    pub is_vectorised: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Method {
    Plain,
    Scan(Arc<ScanDecision>),
    AlreadySorted,
    /// A join that holds one side in memory.
    Hold(Held),
    /// A join that runs its right side for each left row.
    Repeat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Held {
    Left,
    Right,
}

pub(crate) fn decide(node: &Arc<Node>, frame: &mut Frame, deciding: Deciding) -> Decision {
    let inputs: Vec<Decision> = match &node.operation {
        Operation::Join(_) => {
            let left = decide(&node.inputs[0], frame, deciding);
            return decide_join(node, left, frame, deciding);
        }
        Operation::Recursive { .. } => {
            vec![
                decide(&node.inputs[0], frame, deciding),
                decide(&node.inputs[1], frame, Deciding::ESTIMATE),
            ]
        }
        _ => node.inputs.iter().map(|input| decide(input, frame, deciding)).collect(),
    };
    let input_rows: f64 = inputs.iter().map(|input| input.rows).sum();
    let is_input_ordered = inputs.first().is_some_and(|input| input.is_ordered);
    let is_large = deciding.vectorises_all || input_rows > MAX_UNVECTORISED_ROWS;
    let mut decision = Decision {
        node: node.clone(),
        method: Method::Plain,
        rows: input_rows,
        cost: inputs.iter().map(|input| input.cost).sum(),
        is_ordered: node.passes_order && is_input_ordered,
        is_vectorised: inputs.iter().any(|input| input.is_vectorised),
        inputs,
    };
    let Decision { method, rows, cost, is_ordered, is_vectorised, .. } = &mut decision;
    match &node.operation {
        Operation::Scan(scan) => {
            let chosen = scan.decide(frame, deciding);
            (*rows, *cost, *is_ordered) =
                (chosen.rows_taken(), chosen.choice.cost, chosen.is_ordered);
            *is_vectorised = deciding.vectorises_all
                || *rows > MAX_UNVECTORISED_ROWS
                || *cost > MAX_UNVECTORISED_COST;
            *method = Method::Scan(Arc::new(chosen));
        }
        Operation::Cells(scan) => (*rows, *is_ordered) = (scan.estimate(frame), scan.is_ordered),
        Operation::Values { rows: values, .. } => *rows = values.len() as f64,
        Operation::Step { number, .. } => {
            *rows = frame.execution.step(*number).map_or(SOME_ROWS, |kept| kept.len() as f64);
        }
        Operation::WorkTable { number, .. } => {
            *rows = frame.work_table(*number).map_or(10.0, |kept| kept.len() as f64);
        }
        Operation::System(scan) => *rows = if scan.key().is_some() { 10.0 } else { SOME_ROWS },
        Operation::Filter(_) => {
            *rows *= FILTER_SHARE;
            *is_vectorised = computes_batches(node, *is_vectorised, deciding);
        }
        Operation::Project(_) => *is_vectorised = computes_batches(node, *is_vectorised, deciding),
        Operation::Union(_) | Operation::Join(_) => {}
        Operation::Sort { .. } if is_input_ordered => *method = Method::AlreadySorted,
        Operation::Sort { .. } => *is_vectorised |= is_large,
        Operation::Limit(count) => {
            *rows = deciding
                .rows_taken(count, frame)
                .map_or(input_rows, |taken| input_rows.min(taken as f64));
        }
        Operation::Aggregate { keys, calls } => {
            *rows = if keys.is_empty() { 1.0 } else { input_rows.min(input_rows.sqrt() * 10.0) };
            *is_vectorised = (*is_vectorised || is_large) && keys.len() + calls.len() > 0;
            *cost += input_rows * ROW_COST;
        }
        Operation::Window(window) => {
            *is_vectorised = !window.calls.iter().any(|call| call.has_computed_frame())
        }
        Operation::Recursive { .. } => (*rows, *is_vectorised) = (input_rows + SOME_ROWS, false),
        Operation::Expand { calls, .. } => {
            *rows *= calls.iter().map(|call| set_size(call, frame)).fold(0.0, f64::max);
            // It passes an order on only to a sort of its own.
            (*is_ordered, *is_vectorised) = (node.passes_order, false);
        }
        Operation::Lock(_) => *is_vectorised = false,
    }
    decision.cost += decision.rows * ROW_COST;
    decision
}

fn set_size(call: &SetCall, frame: &mut Frame) -> f64 {
    let is_known =
        |argument: &Scalar| Deciding::ESTIMATE.knows(argument) && !argument.is_volatile();
    let known = call
        .arguments
        .iter()
        .map(|argument| is_known(argument).then(|| argument.evaluate(frame).ok())?);
    let values = known
        .collect::<Option<Vec<_>>>()
        .and_then(|known| call.function.call(&known, &*frame.execution.context).ok());
    values.and_then(|values| values.size_hint().1).map_or(SOME_ROWS, |count| count as f64)
}

/// Batches are computed a column at a time, in parallel and ahead of need, all of which would show
/// in the results of a function like `nextval`.
fn computes_batches(node: &Node, is_given_batches: bool, deciding: Deciding) -> bool {
    if is_given_batches { !is_volatile(node) } else { deciding.vectorises_all && !is_lazy(node) }
}

fn is_volatile(node: &Node) -> bool {
    node.operation.scalars().into_iter().any(Scalar::is_volatile)
}

/// Whether a node's rows must be made only as they are asked for, which batches cannot promise.
fn is_lazy(node: &Node) -> bool {
    let mut is_lazy = false;
    node.visit(&mut |node| {
        is_lazy |= matches!(node.operation, Operation::Lock(_) | Operation::Recursive { .. })
            || is_volatile(node)
    });
    is_lazy
}

pub(crate) fn decide_join(
    node: &Arc<Node>,
    mut left: Decision,
    frame: &mut Frame,
    deciding: Deciding,
) -> Decision {
    let Operation::Join(join) = &node.operation else { return decide(node, frame, deciding) };
    let Join { kind, keys, residual, is_lateral, limit } = join;
    let outcome = |matches: f64| match kind {
        JoinKind::Inner => matches,
        JoinKind::Left | JoinKind::Full => matches.max(left.rows),
        JoinKind::Semi | JoinKind::Anti => left.rows / 2.0,
    };

    let repeated = node.inputs.get(if *is_lateral { 1 } else { 2 });
    let repeated = repeated
        .map(|right| decide(right, frame, Deciding::ESTIMATE))
        .filter(|right| *is_lateral || right.is_keyed());
    let known_rows = repeated.as_ref().map(|right| outcome(left.rows * right.rows));
    let repeating = repeated.zip(known_rows).map(|(right, rows)| {
        let can_stop = left.is_ordered || !node.passes_order;
        let taken =
            limit.as_ref().filter(|_| can_stop).and_then(|limit| deciding.rows_taken(limit, frame));
        let probes = left.rows * taken.map_or(1.0, |taken| (taken as f64 / rows.max(1.0)).min(1.0));
        (probes, probes * (PROBE_COST + right.cost), right)
    });

    let holding = match &repeating {
        Some((probes, ..)) if *is_lateral || *probes <= FEW_PROBES => None,
        _ => Some(decide(&node.inputs[1], frame, deciding)),
    };
    let holding = holding.map(|right| {
        let pairs = left.rows * right.rows;
        let (compared, matches) = match keys.is_empty() {
            true => (pairs, pairs),
            false => (left.rows + right.rows, pairs.min(left.rows.max(right.rows))),
        };
        let rows = known_rows
            .unwrap_or(outcome(matches * if residual.is_empty() { 1.0 } else { FILTER_SHARE }));
        (rows, right.cost + compared * ROW_COST, compared, right)
    });

    let (method, rows, own_cost, is_vectorised, right) = match (repeating, holding) {
        (Some((_, cost, right)), holding)
            if holding.as_ref().is_none_or(|holding| cost < holding.1) =>
        {
            (Method::Repeat, known_rows.unwrap_or(0.0), cost, false, right)
        }
        (_, Some((rows, cost, compared, right))) => {
            let is_vectorised = deciding.vectorises_all
                || left.is_vectorised
                || right.is_vectorised
                || compared > MAX_UNVECTORISED_ROWS * 5.0
                || *kind == JoinKind::Full;
            let may_swap = is_vectorised || *kind == JoinKind::Inner;
            // Holding the right side keeps the left's order, which people expect of small joins.
            let held = if may_swap && left.rows.max(SOME_ROWS) * 2.0 < right.rows {
                Held::Left
            } else {
                Held::Right
            };
            (Method::Hold(held), rows, cost, is_vectorised, right)
        }
        (_, None) => return decide(node, frame, deciding),
    };
    // Batches would be read far ahead of the few probes that a limit needs.
    if let (Method::Repeat, Method::Scan(_), Some(_)) = (&method, &left.method, limit) {
        left.is_vectorised &= deciding.vectorises_all;
    }
    let follows_left = matches!(method, Method::Repeat | Method::Hold(Held::Right));
    Decision {
        node: node.clone(),
        is_ordered: node.passes_order && left.is_ordered && follows_left && !is_vectorised,
        method,
        rows,
        cost: left.cost + own_cost + rows * ROW_COST,
        is_vectorised,
        inputs: vec![left, right],
    }
}

impl Decision {
    /// Whether it ends in a scan whose spans an outer row will narrow.
    pub fn is_keyed(&self) -> bool {
        match (&self.method, &self.inputs[..]) {
            (Method::Scan(scan), _) => scan.is_keyed(),
            (_, [input]) => input.is_keyed(),
            _ => false,
        }
    }

    /// Whether it is expected to finish soon enough to run on the connection's own thread.
    pub fn is_short(&self) -> bool {
        self.cost <= 2.0 * MAX_UNVECTORISED_COST && !self.any(&|decision| decision.is_vectorised)
    }

    pub fn any(&self, test: &impl Fn(&Decision) -> bool) -> bool {
        test(self) || self.inputs.iter().any(|input| input.any(test))
    }
}

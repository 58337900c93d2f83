//! EXPLAIN: the decisions of one execution, as a tree of lines.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bennu_binder::OutputColumn;
use bennu_plan::{Actual, Explained};
use bennu_syntax::ExplainOptions;
use bennu_table::{RowLock, Transaction, Wait};
use bennu_types::{NullsOrder, Result, SortOrder, Type, Value, quote_identifier};

use crate::cache::Compiled;
use crate::client::Tag;
use crate::decision::{Deciding, Decision, Method, decide};
use crate::execution::{Execution, Frame};
use crate::node::{AggregateCall, Count, Join, JoinKind, Lock, Operation, SortKey};
use crate::planner::{Change, Conflict, Plan, Planner, Program};
use crate::profile::{Part, Profile};
use crate::rows::Rows;
use crate::scalar::{Printer, Scalar};
use crate::statement::{self, Outcome, Results};

pub(crate) fn columns() -> Arc<[OutputColumn]> {
    [OutputColumn { name: "QUERY PLAN".to_owned(), ty: Type::Text, origin: None }].into()
}

pub(crate) async fn run(
    compiled: &Compiled,
    options: ExplainOptions,
    mut execution: Execution,
    transaction: &mut Transaction,
) -> Result<Outcome> {
    execution.profile = options.analyze.then(Profile::default);
    let execution = Arc::new(execution);
    let plan = Planner::plan_statement(&compiled.bound, &execution)?;
    plan.warnings.iter().for_each(|warning| execution.warn_once(warning.clone()));
    let started = Instant::now();
    if options.analyze
        && let Outcome::Rows(mut results) =
            statement::run(compiled, &plan, &execution, transaction).await?
    {
        while results.rows.next().await?.is_some() {}
    }
    let time = (options.analyze && options.summary).then(|| started.elapsed());

    // Scans that a limit has stopped report what they read as their threads let go of them.
    while Arc::strong_count(&execution) > 1 {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }

    let mut tree = Explainer::new(&plan, &execution).statement();
    trim(&mut tree, options);
    let mut lines = if options.json { vec![tree.json(time)] } else { tree.lines() };
    if let Some(time) = time.filter(|_| !options.json) {
        lines.push(format!("Execution Time: {:.3} ms", time.as_secs_f64() * 1000.0));
    }
    let rows = Rows::of(1, lines.into_iter().map(|line| [Value::text(line)])).into();
    Ok(Outcome::Rows(Results::new(columns(), rows, Some(Tag::Plain("EXPLAIN")))))
}

/// The plan of a statement that has run, decided once more from its snapshot and its parameters.
pub(crate) fn lines(plan: &Plan, execution: &Arc<Execution>) -> Vec<String> {
    Explainer::new(plan, execution).statement().lines()
}

fn trim(tree: &mut Explained, options: ExplainOptions) {
    tree.rows = tree.rows.filter(|_| options.costs);
    if let Some(actual) = &mut tree.actual {
        actual.time = options.timing.then(|| actual.time.unwrap_or_default());
    }
    tree.inputs.iter_mut().for_each(|input| trim(input, options));
}

struct Explainer<'a> {
    plan: &'a Plan,
    execution: &'a Execution,
    frame: Frame,
    printer: Printer<'a>,
    shown_subqueries: BTreeSet<usize>,
}

impl<'a> Explainer<'a> {
    fn new(plan: &'a Plan, execution: &'a Arc<Execution>) -> Self {
        let mut tables = plan.labels.iter().filter_map(|label| label.table.as_deref());
        let own_table = tables.next().filter(|first| tables.all(|other| other == *first));
        let printer =
            Printer { labels: &plan.labels, parameters: &execution.parameters, own_table };
        let frame = Frame::new(execution.clone(), plan.labels.len());
        Self { plan, execution, frame, printer, shown_subqueries: BTreeSet::new() }
    }

    fn statement(&mut self) -> Explained {
        let mut tree = self.program(&self.plan.body);
        for (number, step) in self.plan.steps.iter().enumerate() {
            let inputs = vec![self.program(step)];
            tree.inputs.push(Explained {
                inputs,
                ..Explained::new("WITH", format!("QUERY {}", number + 1))
            });
        }
        tree
    }

    fn program(&mut self, program: &Program) -> Explained {
        let followed =
            self.execution.profile.as_ref().and_then(|profile| profile.decision(&program.source));
        let deciding = Deciding { is_estimate: true, ..crate::route::deciding(self.execution) };
        let decision =
            followed.unwrap_or_else(|| decide(&program.source, &mut self.frame, deciding));
        let source = self.node(&decision);
        let Some(write) = &program.write else { return source };
        let (operation, preposition) = match &write.change {
            Change::Insert(Conflict::Upsert { .. } | Conflict::Duplicate { .. }) => {
                ("UPSERT", "INTO ")
            }
            Change::Insert(_) => ("INSERT", "INTO "),
            Change::Update { .. } => ("UPDATE", ""),
            Change::Delete { .. } => ("DELETE", "FROM "),
        };
        let mut line = Explained::new(
            operation,
            format!("{preposition}{}", quote_identifier(&write.table.name)),
        );
        match &write.change {
            Change::Insert(Conflict::Nothing { .. }) => {
                line.detail("ON CONFLICT", "DO NOTHING".to_owned())
            }
            Change::Insert(Conflict::Duplicate { assignments, inserts }) => {
                let update = if *inserts { "UPDATE" } else { "UPDATE_ONLY" };
                line.detail(
                    "ON DUPLICATE KEY",
                    if assignments.is_empty() { "IGNORE" } else { update }.to_owned(),
                )
            }
            Change::Insert(Conflict::Update { .. }) => {
                line.detail("ON CONFLICT", "DO UPDATE".to_owned())
            }
            _ => {}
        }
        line.inputs.push(source);
        self.add_subqueries(&mut line, write.own_scalars());
        line
    }

    fn node(&mut self, decision: &Decision) -> Explained {
        let node = &decision.node;
        let actual =
            self.execution.profile.as_ref().map(|profile| profile.get(&**node, Part::Whole));
        let mut inputs: Vec<_> = decision.inputs.iter().map(|input| self.node(input)).collect();
        let mut line = match (&node.operation, &decision.method) {
            (Operation::Scan(scan), Method::Scan(chosen)) => {
                scan.explain(chosen, actual, self.printer, self.execution)
            }
            (Operation::Cells(scan), _) => {
                let line = scan.explain(actual, self.printer, &mut self.frame);
                Explained { rows: Some(decision.rows), ..line }
            }
            (Operation::Project(_), _) | (_, Method::AlreadySorted) => inputs.remove(0),
            _ => {
                let from_inputs =
                    inputs.iter().filter_map(|input| input.actual).map(|actual| actual.returned);
                let actual = actual.map(|actual| Actual {
                    read: from_inputs.reduce(|a, b| a + b).unwrap_or(actual.returned),
                    ..actual
                });
                Explained { rows: Some(decision.rows), actual, inputs, ..self.heading(decision) }
            }
        };
        if !matches!((&node.operation, &decision.method), (Operation::Join(_), Method::Repeat)) {
            self.add_subqueries(&mut line, node.operation.scalars());
        }
        line
    }

    fn add_subqueries<'s>(
        &mut self,
        line: &mut Explained,
        scalars: impl IntoIterator<Item = &'s Scalar>,
    ) {
        let mut subqueries = Vec::new();
        scalars
            .into_iter()
            .for_each(|scalar| scalar.visit(&mut |part| subqueries.extend(part.subquery())));
        for subquery in subqueries {
            if self.shown_subqueries.insert(subquery.number) {
                let decision = decide(&subquery.node, &mut self.frame, Deciding::ESTIMATE);
                let runs = if subquery.outer.is_empty() { "ONCE" } else { "FOR EACH ROW" };
                let heading =
                    Explained::new("SUBQUERY", format!("{} ({runs})", subquery.number + 1));
                line.inputs.push(Explained { inputs: vec![self.node(&decision)], ..heading });
            }
        }
    }

    fn heading(&self, decision: &Decision) -> Explained {
        let printer = self.printer;
        match &decision.node.operation {
            Operation::Values { .. } => Explained::new("VALUES", ""),
            Operation::Step { number, .. } => {
                Explained::new("READ", format!("WITH QUERY {}", number + 1))
            }
            Operation::WorkTable { .. } => Explained::new("READ", "LAST ROUND"),
            Operation::System(scan) => Explained::new("READ", scan.view.name),
            Operation::Filter(conjuncts) => {
                Explained::new("FILTER", format!("BY {}", printer.conjunction(conjuncts)))
            }
            Operation::Join(join) => self.join(join, decision),
            Operation::Aggregate { keys, calls } => {
                let calls: Vec<_> = calls.iter().map(|call| self.aggregate(call)).collect();
                let mut line = Explained::new("AGGREGATE", calls.join(", "));
                line.detail("GROUP BY", printer.list(keys.iter().map(|(_, key)| key)));
                line
            }
            Operation::Window(window) => {
                let calls: Vec<_> = window.calls.iter().map(|call| call.function.name()).collect();
                let mut line = Explained::new("WINDOW", calls.join(", "));
                line.detail("PARTITION BY", printer.list(&window.partition));
                line.detail("ORDER BY", self.order(&window.order));
                line
            }
            Operation::Sort { keys, .. } => {
                Explained::new("SORT", format!("BY {}", self.order(keys)))
            }
            Operation::Limit(Count { skip, fetch }) => {
                let fetch = fetch.as_ref().map_or("ALL".to_owned(), |fetch| printer.print(fetch));
                let skip = skip.as_ref().map(|skip| format!(" OFFSET {}", printer.print(skip)));
                Explained::new("LIMIT", fetch + &skip.unwrap_or_default())
            }
            Operation::Union(_) => Explained::new("UNION ALL", ""),
            Operation::Recursive { is_distinct, .. } => {
                Explained::new("RECURSIVE UNION", if *is_distinct { "" } else { "ALL" })
            }
            Operation::Expand { calls, .. } => {
                let calls = calls.iter().map(|call| {
                    format!("{}({})", call.function.name(), printer.list(&call.arguments))
                });
                Explained::new("EXPAND", calls.collect::<Vec<_>>().join(", "))
            }
            Operation::Lock(lock) => Explained::new("LOCK ROWS", lock_words(lock)),
            Operation::Scan(_) | Operation::Cells(_) | Operation::Project(_) => {
                Explained::default()
            }
        }
    }

    fn join(&self, join: &Join, decision: &Decision) -> Explained {
        let operation = match &decision.method {
            Method::Repeat if decision.inputs[1].is_keyed() => "LOOKUP JOIN",
            Method::Hold(_) if !join.keys.is_empty() => "HASH JOIN",
            _ => "NESTED LOOP JOIN",
        };
        let mut line = Explained::new(
            operation,
            match join.kind {
                JoinKind::Inner => "",
                JoinKind::Left => "(LEFT)",
                JoinKind::Full => "(FULL)",
                JoinKind::Semi => "(SEMI)",
                JoinKind::Anti => "(ANTI)",
            },
        );
        if let Method::Hold(_) = decision.method {
            let conditions: Vec<_> = join.keys.iter().map(|key| key.as_condition()).collect();
            line.detail("ON", self.printer.conjunction(conditions.iter().chain(&join.residual)));
        }
        line
    }

    fn aggregate(&self, call: &AggregateCall) -> String {
        let distinct = if call.is_distinct { "DISTINCT " } else { "" };
        let arguments = if call.function.arguments().is_empty() {
            "*".to_owned()
        } else {
            self.printer.list(&call.arguments)
        };
        format!("{}({distinct}{arguments})", call.function.name())
    }

    fn order(&self, keys: &[SortKey]) -> String {
        let key = |key: &SortKey| {
            self.printer.print(&key.value)
                + match (key.order, key.nulls) {
                    (SortOrder::Ascending, NullsOrder::Last) => "",
                    (SortOrder::Ascending, NullsOrder::First) => " NULLS FIRST",
                    (SortOrder::Descending, NullsOrder::First) => " DESC",
                    (SortOrder::Descending, NullsOrder::Last) => " DESC NULLS LAST",
                }
        };
        keys.iter().map(key).collect::<Vec<_>>().join(", ")
    }
}

fn lock_words(lock: &Lock) -> String {
    let strength = match lock.lock {
        RowLock::KeyShare => "KEY SHARE",
        RowLock::Share => "SHARE",
        RowLock::NoKeyUpdate => "NO KEY UPDATE",
        RowLock::Update => "UPDATE",
    };
    let wait = match lock.wait {
        Wait::Block => "",
        Wait::SkipLocked => " SKIP LOCKED",
        Wait::NoWait => " NOWAIT",
    };
    format!("FOR {strength}{wait}")
}

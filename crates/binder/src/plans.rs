//! Constructors of DataFusion's nodes and expressions.
//!
//! They take each schema as given. DataFusion's own builders would derive every type again and
//! normalise names that are already unique, at many times the cost of binding.

use std::sync::Arc;

use arrow::datatypes::{FieldRef, Fields};
use bennu_functions::from_datafusion;
use bennu_types::Result;
use datafusion_common::{
    Column, DFSchema, DFSchemaRef, JoinConstraint, JoinType, NullEquality, ScalarValue, Spans,
    TableReference,
};
use datafusion_expr::{
    Aggregate, EmptyRelation, Expr, Extension, Filter, Join, LogicalPlan, Operator, Projection,
    Sort, SortExpr, Subquery, TableScan, Values, Window, binary_expr,
};

use crate::expression::SetCall;
use crate::nodes::Scanned;
use crate::{Expand, Expansion, Source};

pub(crate) fn schema(fields: impl IntoIterator<Item = FieldRef>) -> Result<DFSchemaRef> {
    let fields: Fields = fields.into_iter().collect();
    let schema = DFSchema::from_unqualified_fields(fields, std::collections::HashMap::new());
    schema.map(Arc::new).map_err(from_datafusion)
}

pub(crate) fn fields(plan: &LogicalPlan) -> impl Iterator<Item = FieldRef> + use<'_> {
    plan.schema().fields().iter().cloned()
}

pub(crate) fn has_field(plan: &LogicalPlan, field: &FieldRef) -> bool {
    plan.schema().fields().iter().any(|own| own.name() == field.name())
}

pub(crate) fn column(field: &FieldRef) -> Expr {
    Expr::Column(Column::new_unqualified(field.name()))
}

pub(crate) fn outer_column(field: &FieldRef) -> Expr {
    Expr::OuterReferenceColumn(Arc::clone(field), Column::new_unqualified(field.name()))
}

pub(crate) fn boolean(truth: bool) -> Expr {
    Expr::Literal(ScalarValue::Boolean(Some(truth)), None)
}

pub(crate) fn bigint(number: i64) -> Expr {
    Expr::Literal(ScalarValue::Int64(Some(number)), None)
}

/// Joins the terms with AND or OR in a balanced tree, so that a long list does not nest deeply.
pub(crate) fn connect(mut terms: Vec<Expr>, connective: Operator) -> Expr {
    if terms.len() <= 1 {
        return terms.pop().unwrap_or_else(|| boolean(connective == Operator::And));
    }
    let later = terms.split_off(terms.len().div_ceil(2));
    binary_expr(connect(terms, connective), connective, connect(later, connective))
}

/// An expression that yields the column `field`.
fn named(expr: Expr, field: &FieldRef) -> Expr {
    match &expr {
        Expr::Column(column) if column.name == *field.name() => expr,
        _ => expr.alias(field.name()),
    }
}

fn name_all(outputs: Vec<(Expr, FieldRef)>) -> (Vec<Expr>, Vec<FieldRef>) {
    outputs.into_iter().map(|(expr, field)| (named(expr, &field), field)).unzip()
}

pub(crate) fn one_row() -> LogicalPlan {
    let schema = Arc::new(DFSchema::empty());
    LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: true, schema })
}

pub(crate) fn scan(
    name: &str,
    source: Source,
    fields: impl IntoIterator<Item = FieldRef>,
) -> Result<LogicalPlan> {
    let projected_schema = schema(fields)?;
    Ok(LogicalPlan::TableScan(TableScan {
        table_name: TableReference::bare(name),
        source: Arc::new(Scanned { source, schema: Arc::clone(projected_schema.inner()) }),
        projection: None,
        projected_schema,
        filters: Vec::new(),
        fetch: None,
        skip: None,
        statistics_requests: Box::default(),
    }))
}

pub(crate) fn values(
    values: Vec<Vec<Expr>>,
    fields: impl IntoIterator<Item = FieldRef>,
) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Values(Values { schema: schema(fields)?, values }))
}

pub(crate) fn filter(input: LogicalPlan, predicate: Option<Expr>) -> LogicalPlan {
    match predicate {
        Some(predicate) => LogicalPlan::Filter(Filter::new(predicate, Arc::new(input))),
        None => input,
    }
}

/// Adds no node if the input already has exactly these columns.
pub(crate) fn project(input: LogicalPlan, outputs: Vec<(Expr, FieldRef)>) -> Result<LogicalPlan> {
    let given = input.schema().fields().iter().map(|field| field.name());
    if given.eq(outputs.iter().map(|(_, field)| field.name())) {
        return Ok(input);
    }
    let (exprs, fields) = name_all(outputs);
    let projection = Projection::try_new_with_schema(exprs, Arc::new(input), schema(fields)?);
    projection.map(LogicalPlan::Projection).map_err(from_datafusion)
}

/// The input's columns, and more.
pub(crate) fn extend(input: LogicalPlan, added: Vec<(Expr, FieldRef)>) -> Result<LogicalPlan> {
    if added.is_empty() {
        return Ok(input);
    }
    let outputs = fields(&input).map(|field| (column(&field), field)).chain(added).collect();
    project(input, outputs)
}

pub(crate) fn join(
    left: LogicalPlan,
    right: LogicalPlan,
    join_type: JoinType,
    filter: Option<Expr>,
) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Join(Join {
        schema: schema(fields(&left).chain(fields(&right)))?,
        left: Arc::new(left),
        right: Arc::new(right),
        on: Vec::new(),
        filter,
        join_type,
        join_constraint: JoinConstraint::On,
        null_equality: NullEquality::NullEqualsNothing,
        null_aware: false,
        null_aware_value_keys: 0,
    }))
}

pub(crate) fn aggregate(
    input: LogicalPlan,
    keys: Vec<(Expr, FieldRef)>,
    calls: Vec<(Expr, FieldRef)>,
) -> Result<LogicalPlan> {
    let ((keys, key_fields), (calls, call_fields)) = (name_all(keys), name_all(calls));
    let schema = schema(key_fields.into_iter().chain(call_fields))?;
    let aggregate = Aggregate::try_new_with_schema(Arc::new(input), keys, calls, schema);
    aggregate.map(LogicalPlan::Aggregate).map_err(from_datafusion)
}

pub(crate) fn window(input: LogicalPlan, calls: Vec<(Expr, FieldRef)>) -> Result<LogicalPlan> {
    let (window_expr, added) = name_all(calls);
    let schema = schema(fields(&input).chain(added))?;
    Ok(LogicalPlan::Window(Window { input: Arc::new(input), window_expr, schema }))
}

pub(crate) fn expand(
    input: LogicalPlan,
    calls: Vec<SetCall>,
    ordinality: Option<FieldRef>,
) -> Result<LogicalPlan> {
    let added = calls.iter().map(|call| &call.field).chain(&ordinality).cloned();
    let schema = schema(fields(&input).chain(added))?;
    let expansion = |SetCall { function, arguments, field, .. }| Expansion {
        function,
        arguments,
        column: field.name().clone(),
    };
    let (calls, ordinality) =
        (calls.into_iter().map(expansion).collect(), ordinality.map(|field| field.name().clone()));
    let node = Expand { input: Arc::new(input), calls, ordinality, schema };
    Ok(LogicalPlan::Extension(Extension { node: Arc::new(node) }))
}

pub(crate) fn sort(input: LogicalPlan, expr: Vec<SortExpr>) -> LogicalPlan {
    if expr.is_empty() {
        return input;
    }
    LogicalPlan::Sort(Sort { expr, input: Arc::new(input), fetch: None })
}

/// `outer` are the columns of enclosing queries that the plan uses, in any order and repeated.
pub(crate) fn subquery<'a>(
    plan: LogicalPlan,
    outer: impl Iterator<Item = &'a FieldRef>,
) -> Subquery {
    let mut outer: Vec<&FieldRef> = outer.collect();
    outer.sort_by_key(|field| field.name());
    outer.dedup_by_key(|field| field.name());
    let outer_ref_columns = outer.into_iter().map(outer_column).collect();
    Subquery { subquery: Arc::new(plan), outer_ref_columns, spans: Spans::new() }
}

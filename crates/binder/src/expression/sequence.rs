//! `NEXT VALUE FOR`, `NEXT n VALUES FOR` and `CURRENT VALUE FOR`.
//!
//! Unlike `nextval`, they step a sequence once for a row of a select list or of VALUES, however
//! often the row names it. Each is bound as a call; where a row has several, one column that is
//! computed beforehand then takes their place.

use arrow::datatypes::FieldRef;
use bennu_functions::{Function, SequenceStep, from_datafusion, resolve_function};
use bennu_syntax::SequenceValue;
use bennu_types::{Result, Type, Value};
use datafusion_common::JoinType;
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_expr::{Expr, LogicalPlan};

use super::Typed;
use super::literal::constant;
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::NOWHERE;
use crate::plans;
use crate::query::Rows;

/// What one row asks of a sequence that it steps.
struct Draw {
    sequence: Expr,
    /// How many values each NEXT wants.
    counts: Vec<Expr>,
    /// Counting those of CURRENT.
    uses: usize,
}

/// The sequence of such a call, and its count unless it is CURRENT.
fn operands(expr: &Expr) -> Option<(&Expr, Option<&Expr>)> {
    let Expr::ScalarFunction(call) = expr else { return None };
    SequenceStep::of(Function::of(&call.func)?)?;
    Some((call.args.first()?, call.args.get(1)))
}

fn draws<'e>(row: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Draw>> {
    let mut draws: Vec<Draw> = Vec::new();
    let mut note = |expr: &Expr| {
        if let Some((sequence, count)) = operands(expr) {
            let counts = Vec::from_iter(count.cloned());
            match draws.iter_mut().find(|draw| draw.sequence == *sequence) {
                Some(draw) => {
                    draw.counts.extend(counts);
                    draw.uses += 1;
                }
                None => draws.push(Draw { sequence: sequence.clone(), counts, uses: 1 }),
            }
        }
        Ok(TreeNodeRecursion::Continue)
    };
    for expr in row {
        expr.apply(&mut note).map_err(from_datafusion)?;
    }
    draws.retain(|draw| !draw.counts.is_empty());
    Ok(draws)
}

fn is_shared(draws: &[Draw]) -> bool {
    draws.iter().any(|draw| draw.uses > 1)
}

impl Binder<'_> {
    pub(super) fn sequence_value(&mut self, written: &SequenceValue) -> Result<Typed> {
        let name = written.sequence()?;
        let location = name.location.unwrap_or(NOWHERE);
        let oid = self.sequence(&name).map_err(|error| error.at(location))?;
        let mut arguments = vec![constant(&Value::text(oid.0.to_string()), Type::Text, location)?];
        // A column's default steps its sequence by itself, whichever statement asks for it.
        if self.level().clause == Clause::Check && written.count.is_none() {
            let function = if written.is_next { "nextval" } else { "currval" };
            return self.scalar_call(function, arguments, location);
        }
        if !written.is_next {
            return self.apply(&SequenceStep::Current.function(), arguments, location);
        }
        let count = match written.count {
            Some(count) => self.expression(count)?,
            None => constant(&Value::Int8(1), Type::Int8, location)?,
        };
        arguments.push(self.require(count, Type::Int8, "NEXT VALUES")?);
        self.apply(&SequenceStep::Next.function(), arguments, location)
    }

    /// The rows of a query, with one value for each sequence in the select list.
    pub fn share_sequence_values(&mut self, mut rows: Rows) -> Result<Rows> {
        if self.effects == 0 {
            return Ok(rows);
        }
        let draws = draws(rows.targets.iter().map(|target| &target.value.expr))?;
        if is_shared(&draws) {
            let exprs = rows.targets.iter_mut().map(|target| &mut target.value.expr);
            let columns = self.draw_beforehand(draws, exprs, plans::column)?;
            rows.input = plans::extend(rows.input, columns)?;
        }
        Ok(rows)
    }

    /// The plan of a VALUES list that was bound since `mark`, with one value for each sequence in
    /// each row.
    pub fn values_plan(
        &mut self,
        mut rows: Vec<Vec<Expr>>,
        fields: Vec<FieldRef>,
        mark: usize,
    ) -> Result<LogicalPlan> {
        if self.effects == 0 {
            return plans::values(rows, fields);
        }
        let by_row = rows.iter().map(draws).collect::<Result<Vec<_>>>()?;
        if !by_row.iter().any(|draws| is_shared(draws)) {
            return plans::values(rows, fields);
        }
        // The rows that share nothing draw beforehand too, so that values rise from row to row.
        let mut columns = Vec::new();
        for (row, draws) in rows.iter_mut().zip(by_row) {
            columns.extend(self.draw_beforehand(draws, row.iter_mut(), plans::outer_column)?);
        }
        let enclosing = self.references_since(mark).map(|reference| &reference.field);
        let outer = enclosing.chain(columns.iter().map(|(_, field)| field));
        let values = plans::subquery(plans::values(rows, fields.clone())?, outer);
        let drawn = plans::extend(plans::one_row(), columns)?;
        let joined = plans::join(drawn, LogicalPlan::Subquery(values), JoinType::Inner, None)?;
        plans::project(joined, fields.into_iter().map(|it| (plans::column(&it), it)).collect())
    }

    /// Makes a column of each draw, and has the row refer to these.
    fn draw_beforehand<'e>(
        &mut self,
        draws: Vec<Draw>,
        row: impl Iterator<Item = &'e mut Expr>,
        refer: fn(&FieldRef) -> Expr,
    ) -> Result<Vec<(Expr, FieldRef)>> {
        let (mut sequences, mut columns) = (Vec::new(), Vec::new());
        for Draw { sequence, counts, .. } in draws {
            let most = resolve_function("greatest", &vec![Type::Int8; counts.len()])?.expr(counts);
            let call = SequenceStep::Next.function().expr(vec![sequence.clone(), most]);
            sequences.push(sequence);
            columns.push((call, self.new_field("nextval", Type::Int8)));
        }
        let replace = |expr: Expr| {
            let position = operands(&expr)
                .and_then(|(sequence, _)| sequences.iter().position(|own| own == sequence));
            Ok(match position {
                Some(position) => Transformed::yes(refer(&columns[position].1)),
                None => Transformed::no(expr),
            })
        };
        for expr in row {
            *expr = std::mem::take(expr).transform_down(replace).map_err(from_datafusion)?.data;
        }
        Ok(columns)
    }
}

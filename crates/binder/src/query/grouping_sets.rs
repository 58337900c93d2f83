//! GROUP BY's list, with GROUPING SETS, ROLLUP and CUBE.
//!
//! The input is read once, and each row is paired with the number of each set. That number is a
//! group key, and the other keys are NULL in the sets that lack them. An empty set has its one
//! group even without input, so it is paired by an outer join with a row that no aggregate sees.

use std::collections::BTreeSet;

use arrow::datatypes::FieldRef;
use bennu_syntax::Marker;
use bennu_types::{Result, Type};
use datafusion_common::JoinType;
use datafusion_expr::expr::Case;
use datafusion_expr::{Expr, LogicalPlan, lit};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::Target;
use super::order::SelectList;
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::error;
use crate::expression::row_fields;
use crate::plans;

const MAX_SETS: usize = 4096;
const MAX_CUBE_ELEMENTS: usize = 12;

/// Positions in the select list.
type Keys = BTreeSet<usize>;

pub(super) struct Grouping {
    /// The keys of all the sets, as they were first written.
    pub keys: Vec<usize>,
    /// A plain GROUP BY has one.
    sets: Vec<Keys>,
}

fn check_count(sets: usize) -> Result<()> {
    if sets <= MAX_SETS {
        return Ok(());
    }
    Err(error!(STATEMENT_TOO_COMPLEX, "too many grouping sets present (maximum {MAX_SETS})"))
}

/// The elements of `ROLLUP (...)` or `CUBE (...)`, which the parser takes for calls.
fn elements<'e>(ast: &'e ast::Expr, keyword: &str) -> Option<Vec<&'e ast::Expr>> {
    let ast::Expr::Function(ast::Function {
        name,
        args: FunctionArguments::List(list),
        filter: None,
        over: None,
        within_group,
        ..
    }) = ast
    else {
        return None;
    };
    let is_plain = within_group.is_empty()
        && list.duplicate_treatment.is_none()
        && list.clauses.is_empty()
        && !list.args.is_empty();
    let elements = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(element)) => Some(element),
        _ => None,
    });
    (is_plain && name.to_string().eq_ignore_ascii_case(keyword)).then(|| elements.collect())?
}

impl Grouping {
    fn numbers(&self, is_wanted: impl Fn(&Keys) -> bool) -> Vec<Expr> {
        self.sets
            .iter()
            .zip(0_i32..)
            .filter(|(set, _)| is_wanted(set))
            .map(|(_, number)| lit(number))
            .collect()
    }

    /// The test for the sets that have a key, unless all do.
    pub fn presence(&self, key: usize, number: Option<&FieldRef>) -> Option<Expr> {
        let (number, numbers) = (number?, self.numbers(|set| set.contains(&key)));
        (numbers.len() < self.sets.len()).then(|| plans::column(number).in_list(numbers, false))
    }

    /// The value of `GROUPING(arguments)`: a bit for each argument that the set lacks.
    pub fn absences(
        &self,
        arguments: &[Expr],
        targets: &[Target],
        number: Option<&FieldRef>,
    ) -> Result<Expr> {
        let key_of =
            |argument: &Expr| self.keys.iter().find(|&&key| targets[key].value.expr == *argument);
        let Some(keys) = arguments.iter().map(key_of).collect::<Option<Vec<_>>>() else {
            let rule = "must be grouping expressions of the associated query level";
            return Err(error!(GROUPING_ERROR, "arguments to GROUPING {rule}"));
        };
        let Some(number) = number else { return Ok(lit(0_i32)) };
        let bits =
            |set: &Keys| keys.iter().fold(0, |bits, key| bits << 1 | i32::from(!set.contains(key)));
        let arms = self
            .sets
            .iter()
            .zip(0_i32..)
            .map(|(set, number)| (Box::new(lit(number)), Box::new(lit(bits(set)))));
        Ok(Expr::Case(Case::new(Some(Box::new(plans::column(number))), arms.collect(), None)))
    }
}

impl Binder<'_> {
    pub(super) fn group_by(
        &mut self,
        list: &mut SelectList,
        asts: &[ast::Expr],
    ) -> Result<Grouping> {
        let is_distinct = matches!(asts, [ast::Expr::Identifier(first), ..] if Marker::of(first) == Some(Marker::Distinct));
        let (mut keys, mut sets) = (Vec::new(), vec![Keys::new()]);
        for ast in &asts[usize::from(is_distinct)..] {
            let more =
                self.in_clause(Clause::GroupBy, |binder| binder.sets_of(list, ast, &mut keys))?;
            check_count(sets.len() * more.len())?;
            if let [only] = &more[..] {
                sets.iter_mut().for_each(|set| set.extend(only));
            } else {
                sets =
                    sets.iter().flat_map(|set| more.iter().map(move |other| set | other)).collect();
            }
        }
        let mut seen = BTreeSet::new();
        sets.retain(|set| !is_distinct || seen.insert(set.clone()));
        Ok(Grouping { keys, sets })
    }

    fn sets_of(
        &mut self,
        list: &mut SelectList,
        ast: &ast::Expr,
        all: &mut Vec<usize>,
    ) -> Result<Vec<Keys>> {
        let mut sets = Vec::new();
        if let ast::Expr::GroupingSets(members) = ast {
            for member in members.iter().flatten() {
                sets.extend(self.sets_of(list, member, all)?);
                check_count(sets.len())?;
            }
        } else if let Some(elements) = elements(ast, "rollup") {
            check_count(elements.len() + 1)?;
            sets.push(Keys::new());
            for element in elements {
                sets.insert(0, &sets[0] | &self.keys_of(list, element, all)?);
            }
        } else if let Some(elements) = elements(ast, "cube") {
            if elements.len() > MAX_CUBE_ELEMENTS {
                return Err(error!(
                    TOO_MANY_COLUMNS,
                    "CUBE is limited to {MAX_CUBE_ELEMENTS} elements"
                ));
            }
            sets.push(Keys::new());
            for element in elements {
                let keys = self.keys_of(list, element, all)?;
                sets = sets.into_iter().flat_map(|set| [&set | &keys, set]).collect();
            }
        } else if matches!(ast, ast::Expr::Rollup(_)) {
            sets.push(Keys::new());
        } else {
            sets.push(self.keys_of(list, ast, all)?);
        }
        Ok(sets)
    }

    /// Of equal entries of the select list, the first stands for all.
    fn keys_of(
        &mut self,
        list: &mut SelectList,
        ast: &ast::Expr,
        all: &mut Vec<usize>,
    ) -> Result<Keys> {
        let mut keys = Keys::new();
        if let Some(fields) = row_fields(ast) {
            for field in fields {
                keys.extend(self.keys_of(list, field, all)?);
            }
            return Ok(keys);
        }
        let entry = self.entry(list, ast, "GROUP BY")?;
        let value = &list.targets[entry].value;
        self.check_key(&value.expr).map_err(|error| error.at(value.location))?;
        let is_same = |&key: &usize| {
            key == entry
                || list.targets[key].value.expr == value.expr
                    && !matches!(value.expr, Expr::Literal(..))
        };
        keys.insert(all.iter().copied().find(is_same).unwrap_or_else(|| {
            all.push(entry);
            entry
        }));
        Ok(keys)
    }

    /// Pairs each row with each set, if there are several, and gives the column of its number.
    pub(super) fn repeat_for_sets(
        &mut self,
        input: LogicalPlan,
        grouping: &Grouping,
    ) -> Result<(LogicalPlan, Option<FieldRef>)> {
        if grouping.sets.len() == 1 {
            return Ok((input, None));
        }
        let (number, is_real) =
            (self.new_field("grouping_set", Type::Int4), self.new_field("is_row", Type::Bool));
        let numbers = grouping.numbers(|_| true).into_iter().map(|number| vec![number]).collect();
        let numbers = plans::values(numbers, [number.clone()])?;
        let input = plans::extend(input, vec![(plans::boolean(true), is_real.clone())])?;
        let empty = grouping.numbers(Keys::is_empty);
        if empty.is_empty() {
            return Ok((plans::join(numbers, input, JoinType::Inner, None)?, Some(number)));
        }
        for (call, _) in &mut self.level_mut().aggregates {
            if let Expr::AggregateFunction(call) = call {
                let own = call.params.filter.take();
                let both =
                    own.into_iter().fold(plans::column(&is_real), |real, own| real.and(*own));
                call.params.filter = Some(Box::new(both));
            }
        }
        let is_kept = plans::column(&is_real).or(plans::column(&number).in_list(empty, false));
        Ok((
            plans::filter(plans::join(numbers, input, JoinType::Left, None)?, Some(is_kept)),
            Some(number),
        ))
    }
}

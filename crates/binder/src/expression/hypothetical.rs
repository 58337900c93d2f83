//! `rank(x) WITHIN GROUP (ORDER BY key)` and its kin, as counts of the rows that sort before `x`.

use bennu_functions::resolve_aggregate;
use bennu_types::{Result, Type};
use datafusion_expr::{Expr, Operator, binary_expr};

use super::Typed;
use super::call::Call;
use crate::binder::Binder;
use crate::errors::{error, refuse, type_name};
use crate::plans;

pub(super) fn is_hypothetical(name: &str) -> bool {
    matches!(name, "rank" | "dense_rank" | "percent_rank" | "cume_dist")
}

impl Binder<'_> {
    /// `mark` and `effects` are from before `direct`, `keys` and `filter` were bound.
    pub(super) fn hypothetical_call(
        &mut self,
        call: &Call,
        [direct, keys]: [Vec<Typed>; 2],
        filter: Option<Expr>,
        (mark, effects): (usize, usize),
    ) -> Result<Typed> {
        let (name, location) = (call.name.as_str(), call.location);
        if direct.len() != keys.len() {
            let types: Vec<_> = direct.iter().chain(&keys).map(|it| type_name(it.ty)).collect();
            let types = types.join(", ");
            return Err(error!(UNDEFINED_FUNCTION, "function {name}({types}) does not exist")
                .with_hint("Give one argument for each key of the ORDER BY."));
        }
        refuse([(self.effects > effects, "a volatile key of a hypothetical-set aggregate")])?;

        // Only cume_dist counts the peers of the added row.
        let mut precedes = plans::boolean(name == "cume_dist");
        let mut fields = Vec::new();
        for ((added, key), written) in direct.into_iter().zip(keys).zip(call.within_group).rev() {
            let mut pair = self.unify("WITHIN GROUP", vec![key, added])?;
            let added = self.comparable(pair.swap_remove(1))?.expr;
            let key = self.sort_key(pair.swap_remove(0), written)?;
            fields.push((String::new(), key.value.clone()));
            let order = self.sort_expr(key)?;
            let compare = |operator| binary_expr(order.expr.clone(), operator, added.clone());
            let (null, known) =
                if order.nulls_first { (&order.expr, &added) } else { (&added, &order.expr) };
            precedes = compare(if order.asc { Operator::Lt } else { Operator::Gt })
                .or(null.clone().is_null().and(known.clone().is_not_null()))
                .or(compare(Operator::IsNotDistinctFrom).and(precedes));
        }
        let precedes =
            plans::connect(filter.iter().cloned().chain([precedes]).collect(), Operator::And);

        self.context.levels[self.innermost_level(mark)].clause.allow_aggregate()?;
        let used = self.context.references[mark..].to_vec();
        let before = if name == "dense_rank" {
            let row = self.record(fields, location)?;
            resolve_aggregate("count", &[row.ty])?.expr(
                vec![row.expr],
                true,
                Some(precedes),
                vec![],
            )
        } else {
            count_where(Some(precedes))?
        };
        let before = self.add_aggregate(call, before, Type::Int8, mark, effects)?;
        let one = || Typed::new(plans::bigint(1), Type::Int8, location);
        if matches!(name, "rank" | "dense_rank") {
            return self.operate("+", before, one());
        }
        let mark = self.mark();
        self.context.references.extend(used);
        let all = self.add_aggregate(call, count_where(filter)?, Type::Int8, mark, effects)?;
        let (part, whole) = match name {
            "cume_dist" => (self.operate("+", before, one())?, self.operate("+", all, one())?),
            _ => (before, self.scalar_call("greatest", vec![all, one()], location)?),
        };
        let (part, whole) = (self.coerce(part, Type::Float8)?, self.coerce(whole, Type::Float8)?);
        self.operate("/", part, whole)
    }
}

fn count_where(filter: Option<Expr>) -> Result<Expr> {
    Ok(resolve_aggregate("count", &[])?.expr(Vec::new(), false, filter, Vec::new()))
}

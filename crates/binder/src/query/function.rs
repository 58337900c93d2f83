//! Functions in FROM, alone or side by side in `ROWS FROM`.

use bennu_functions::{Class, SetFunction, class_of};
use bennu_syntax::{Marker, Name, data_type, identifier};
use bennu_types::{Result, SqlError, Type};
use datafusion_expr::LogicalPlan;
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::{Derived, Named, Rows, Target};
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{NOWHERE, error, refuse};
use crate::expression::{Call, Member, SetCall, Typed};
use crate::plans;
use crate::scope::{Item, ItemKind};

type Definitions = Vec<(String, Type)>;

/// The columns of `AS name (column type, ...)`, if the alias has that form.
fn definitions(alias: Option<&ast::TableAlias>) -> Result<Option<Definitions>> {
    let has_types =
        |alias: &&ast::TableAlias| alias.columns.iter().any(|column| column.data_type.is_some());
    let Some(alias) = alias.filter(has_types) else { return Ok(None) };
    let mut definitions = Definitions::new();
    for column in &alias.columns {
        let name = identifier(&column.name);
        let Some(ty) = &column.data_type else {
            return Err(error!(SYNTAX_ERROR, "syntax error: column \"{name}\" has no type"));
        };
        if definitions.iter().any(|(earlier, _)| *earlier == name) {
            return Err(error!(
                DUPLICATE_COLUMN,
                "column name \"{name}\" specified more than once"
            ));
        }
        definitions.push((name, data_type(ty)?));
        super::select::check_target_count(definitions.len())?;
    }
    Ok(Some(definitions))
}

/// `function` is `None` for one that returns no set.
fn check_definitions(function: Option<&SetFunction>, is_defined: bool) -> Result<()> {
    let has_named_results = function.is_some_and(|it| it.columns().len() > 1);
    let rule = match (function.is_some_and(SetFunction::needs_columns), is_defined) {
        (true, false) => "is required for functions returning \"record\"",
        (false, true) if has_named_results => "is redundant for a function with OUT parameters",
        (false, true) => "is only allowed for functions returning \"record\"",
        _ => return Ok(()),
    };
    Err(error!(SYNTAX_ERROR, "a column definition list {rule}"))
}

fn calls<'q>(named: &Named, arguments: &'q [FunctionArg]) -> Result<Vec<Call<'q>>> {
    if !Marker::RowsFrom.begins(named.name) {
        return Ok(vec![Call::new(named.name, arguments)?]);
    }
    let calls = arguments.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Function(call)))
            if call.over.is_none() && matches!(call.args, ast::FunctionArguments::List(_)) =>
        {
            Call::read(call)
        }
        _ => Err(error!(SYNTAX_ERROR, "syntax error: ROWS FROM takes calls of functions")),
    });
    calls.collect()
}

impl Binder<'_> {
    pub(super) fn function_item(
        &mut self,
        named: &Named,
        arguments: &[FunctionArg],
    ) -> Result<LogicalPlan> {
        let mut calls = calls(named, arguments)?;
        let first = calls.first().ok_or_else(|| SqlError::internal("ROWS FROM has no call"))?;
        self.check_schema(named.name).map_err(|error| error.at(first.location))?;
        refuse([(named.as_of.is_some(), "AS OF after a function")])?;
        if first.name == "cells" && calls.len() == 1 {
            return self.cells_item(named, first).map_err(|error| error.at(first.location));
        }
        let defined = definitions(named.alias).map_err(|error| error.at(first.location))?;
        if defined.is_some() && (named.with_ordinality || calls.len() > 1) {
            let form = if calls.len() > 1 {
                "ROWS FROM() with multiple functions cannot have"
            } else {
                "WITH ORDINALITY cannot be used with"
            };
            return Err(error!(SYNTAX_ERROR, "{form} a column definition list").at(first.location));
        }
        let alias = named.alias.filter(|alias| Marker::of(&alias.name).is_none());
        let name = alias.map_or_else(|| first.name.clone(), |alias| identifier(&alias.name));
        let of_table = match &mut calls[..] {
            [only] if defined.is_none() => self.populated_columns(only)?,
            _ => None,
        };
        let (mut sets, mut targets) = (Vec::new(), Vec::new());
        for call in &calls {
            let label = if calls.len() == 1 { &name } else { &call.name };
            let bind = |binder: &mut Self| {
                binder.function_columns(
                    call,
                    label,
                    defined.as_ref().or(of_table.as_ref()),
                    &mut sets,
                )
            };
            targets.extend(
                self.in_level(Clause::FromFunction, bind)
                    .map_err(|error| error.at(call.location))?,
            );
            super::check_target_count(targets.len())?;
        }
        refuse([(
            calls.len() > 1 && sets.len() < calls.len(),
            "ROWS FROM with a function that returns no set",
        )])?;
        let ordinality = (named.with_ordinality && !sets.is_empty())
            .then(|| self.new_field("ordinality", Type::Int8));
        if named.with_ordinality {
            let number = ordinality.as_ref().map_or(plans::bigint(1), plans::column);
            targets.push(Target::new(
                "ordinality".to_owned(),
                Typed::new(number, Type::Int8, NOWHERE),
            ));
        }
        let input = if sets.is_empty() {
            plans::one_row()
        } else {
            plans::expand(plans::one_row(), sets, ordinality)?
        };
        let kind = ItemKind::Function {
            is_scalar: targets.len() == 1 && defined.is_none() && of_table.is_none(),
        };
        let Derived { plan, attributes } = self.finish(Rows { input, targets })?;
        self.add_item(
            Item::new(Some(name), kind, attributes),
            named.alias.filter(|_| defined.is_none()),
        )?;
        Ok(plan)
    }

    /// Turns `json_populate_record(NULL::table, json)` and its kin into the `json_to_record` that
    /// they mean, and gives the table's columns.
    fn populated_columns(&mut self, call: &mut Call) -> Result<Option<Definitions>> {
        let name = call.name.split_once("_populate_");
        let (
            Some((format @ ("json" | "jsonb"), shape @ ("record" | "recordset"))),
            [(None, base), _],
        ) = (name, &call.arguments[..])
        else {
            return Ok(None);
        };
        let ast::Expr::Cast { expr, data_type: ast::DataType::Custom(table, _), .. } = &**base
        else {
            return Ok(None);
        };
        let is_null = matches!(&**expr, ast::Expr::Value(it) if it.value == ast::Value::Null);
        // A view would have to keep the table's columns from changing.
        let (Ok(table), true, None) =
            (self.names.table(&Name::from_ast(table)?), is_null, &self.dependencies)
        else {
            return Ok(None);
        };
        call.name = format!("{format}_to_{shape}");
        call.arguments.remove(0);
        Ok(Some(table.visible_columns().iter().map(|it| (it.name.clone(), it.ty)).collect()))
    }

    /// `label` is for a lone column that has no name of its own.
    fn function_columns(
        &mut self,
        call: &Call,
        label: &str,
        defined: Option<&Definitions>,
        sets: &mut Vec<SetCall>,
    ) -> Result<Vec<Target>> {
        let mut label = label.to_owned();
        let value = match class_of(&call.name) {
            Some(Class::Aggregate) => {
                return Clause::FromFunction.allow_aggregate().map(|()| Vec::new());
            }
            Some(Class::Window) => return Clause::FromFunction.allow_window().map(|()| Vec::new()),
            Some(Class::Scalar) | None => {
                let value = self.plain_call(call)?;
                check_definitions(None, defined.is_some() && value.ty != Type::Record)?;
                value
            }
            Some(Class::SetReturning) => {
                let (mut function, arguments, passed) = self.set_function(call)?;
                refuse([(
                    function.columns().iter().any(|column| column.1 == Type::Record)
                        && (passed.is_none() || defined.is_some() || arguments.len() > 1),
                    "a set of records in FROM",
                )])?;
                check_definitions(Some(&function), defined.is_some())?;
                if let Some(columns) = defined {
                    function = function.with_columns(columns.clone());
                }
                if let [(own, _)] = function.columns()
                    && !own.is_empty()
                {
                    label.clone_from(own);
                }
                let (ty, members) = (function.returns(), Member::of_results(&function).or(passed));
                let field = self.new_field(&label, ty);
                let value =
                    Typed { members, ..Typed::new(plans::column(&field), ty, call.location) };
                sets.push(SetCall { function, arguments, field, location: call.location });
                value
            }
        };
        if value.ty == Type::Record {
            return value.expanded();
        }
        Ok(vec![Target::new(
            label,
            Typed { declared: value.declared || defined.is_some(), ..value },
        )])
    }
}

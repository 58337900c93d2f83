//! Calls with OVER, and the windows that they run over.

use arrow::datatypes::FieldRef;
use bennu_functions::{Class, is_ordered_set, resolve_aggregate, resolve_window};
use bennu_syntax::{Exclusion, identifier};
use bennu_types::{Result, SqlError};
use datafusion_expr::expr::{WindowFunction, WindowFunctionParams};
use datafusion_expr::{Expr, SortExpr, WindowFrame, WindowFunctionDefinition};
use sqlparser::ast;

use super::call::{Call, types};
use super::frame::Frame;
use super::{Member, Typed};
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{error, start};
use crate::plans;
use crate::query::check_target_count;

pub(crate) struct WindowCall {
    pub function: WindowFunction,
    pub field: FieldRef,
}

/// An entry of the WINDOW clause, with what it inherits filled in.
pub(crate) struct NamedWindow {
    name: String,
    specification: ast::WindowSpec,
}

/// A bound window.
struct Over {
    partition_by: Vec<Expr>,
    order_by: Vec<SortExpr>,
    frame: Option<Frame>,
}

impl WindowCall {
    pub fn new(
        fun: WindowFunctionDefinition,
        partition_by: Vec<Expr>,
        order_by: Vec<SortExpr>,
        field: FieldRef,
    ) -> WindowCall {
        let params = WindowFunctionParams {
            args: Vec::new(),
            partition_by,
            window_frame: WindowFrame::new((!order_by.is_empty()).then_some(false)),
            order_by,
            filter: None,
            null_treatment: None,
            distinct: false,
        };
        WindowCall { function: WindowFunction { fun, params }, field }
    }

    pub fn into_output(self) -> (Expr, FieldRef) {
        (Expr::WindowFunction(Box::new(self.function)), self.field)
    }
}

pub(super) fn windowing(message: &str) -> SqlError {
    error!(WINDOWING_ERROR, "{message}")
}

impl Binder<'_> {
    pub fn define_windows(&mut self, definitions: &[ast::NamedWindowDefinition]) -> Result<()> {
        for ast::NamedWindowDefinition(written, definition) in definitions {
            let name = identifier(written);
            if self.level().named_windows.iter().any(|known| known.name == name) {
                let error = error!(WINDOWING_ERROR, "window \"{name}\" is already defined");
                return Err(error.at(start(written.span)));
            }
            let specification = match definition {
                ast::NamedWindowExpr::NamedWindow(other) => self.named_window(other)?.clone(),
                ast::NamedWindowExpr::WindowSpec(specification) => self.inherit(specification)?,
            };
            // A window that no call uses must be valid too.
            self.over(&specification)?;
            self.level_mut().named_windows.push(NamedWindow { name, specification });
        }
        Ok(())
    }

    fn named_window(&self, written: &ast::Ident) -> Result<&ast::WindowSpec> {
        let name = identifier(written);
        let found = self.level().named_windows.iter().find(|known| known.name == name);
        found.map(|found| &found.specification).ok_or_else(|| {
            error!(UNDEFINED_OBJECT, "window \"{name}\" does not exist").at(start(written.span))
        })
    }

    fn inherit(&self, own: &ast::WindowSpec) -> Result<ast::WindowSpec> {
        let ast::WindowSpec { window_name, partition_by, order_by, window_frame } = own;
        let Some(written) = window_name else { return Ok(own.clone()) };
        let (base, name) = (self.named_window(written)?, identifier(written));
        let problem = if !partition_by.is_empty() {
            format!("cannot override PARTITION BY clause of window \"{name}\"")
        } else if !Exclusion::split(order_by).0.is_empty() && !base.order_by.is_empty() {
            format!("cannot override ORDER BY clause of window \"{name}\"")
        } else if base.window_frame.is_some() {
            format!("cannot copy window \"{name}\" because it has a frame clause")
        } else {
            return Ok(ast::WindowSpec {
                window_name: None,
                partition_by: base.partition_by.clone(),
                order_by: base.order_by.iter().chain(order_by).cloned().collect(),
                window_frame: window_frame.clone(),
            });
        };
        Err(windowing(&problem).at(start(written.span)))
    }

    pub(super) fn window_call(
        &mut self,
        call: &Call,
        class: Class,
        over: &ast::WindowType,
    ) -> Result<Typed> {
        call.check_star()?;
        let unimplemented = |message| Err(error!(FEATURE_NOT_SUPPORTED, "{message}"));
        if !call.within_group.is_empty() || is_ordered_set(&call.name) {
            return Err(error!(
                FEATURE_NOT_SUPPORTED,
                "OVER is not supported for ordered-set aggregate {}", call.name
            ));
        } else if call.distinct {
            return unimplemented("DISTINCT is not implemented for window functions");
        } else if !call.order_by.is_empty() {
            return unimplemented("aggregate ORDER BY is not implemented for window functions");
        } else if call.filter.is_some() && class == Class::Window {
            return unimplemented("FILTER is not implemented for non-aggregate window functions");
        }
        self.level().clause.allow_window()?;
        let (mark, effects) = (self.mark(), self.effects);
        let arguments = self.arguments(call)?;
        self.check_within_window(mark)?;
        let members = Member::passed_through(&call.name, &arguments);
        let (function, arguments, ty) = if class == Class::Window {
            let window = resolve_window(&call.name, &types(&arguments))?;
            let arguments = self.pass(arguments, window.arguments())?;
            (WindowFunctionDefinition::WindowUDF(window.udf()), arguments, window.returns())
        } else {
            let aggregate = resolve_aggregate(&call.name, &types(&arguments))?;
            let mut arguments = self.pass(arguments, aggregate.arguments())?;
            arguments.extend(call.star.then(|| plans::boolean(true)));
            (
                WindowFunctionDefinition::AggregateUDF(aggregate.udf()),
                arguments,
                aggregate.returns(),
            )
        };
        let filter = self.call_filter(call)?;
        let specification = match over {
            ast::WindowType::NamedWindow(name) => self.named_window(name)?.clone(),
            ast::WindowType::WindowSpec(specification) => self.inherit(specification)?,
        };
        let Over { partition_by, order_by, frame } =
            self.repeated(|binder| binder.over(&specification))?;
        let field = self.new_field(&call.name, ty);
        let mut bound = WindowCall::new(function, partition_by, order_by, field);
        bound.function.params.args = arguments;
        let uses_frame = class == Class::Aggregate || call.name.ends_with("_value");
        if let Some(Frame { bounds, operands }) =
            frame.filter(|frame| uses_frame || frame.operands.is_empty())
        {
            bound.function.params.window_frame = bounds;
            bound.function.params.args.extend(operands);
        }
        bound.function.params.filter = filter.map(Box::new);

        let mut known = self.level().windows.iter();
        let field = match known.find(|it| self.effects == effects && it.function == bound.function)
        {
            Some(same) => same.field.clone(),
            None => {
                let field = bound.field.clone();
                self.level_mut().windows.push(bound);
                super::check_call_count(self.level().windows.len(), "window calls")?;
                field
            }
        };
        let result = self.refer(self.depth(), &field, call.location);
        Ok(Typed { members, ..Typed::new(result, ty, call.location) })
    }

    fn check_within_window(&self, mark: usize) -> Result<()> {
        let level = self.level();
        for reference in self.references_since(mark) {
            let error = if level.windows.iter().any(|call| call.field == reference.field) {
                windowing("window function calls cannot be nested")
            } else if level.set_calls.iter().any(|call| call.field == reference.field) {
                let message = "window function calls cannot contain set-returning function calls";
                error!(FEATURE_NOT_SUPPORTED, "{message}")
            } else {
                continue;
            };
            return Err(error.at(reference.location));
        }
        Ok(())
    }

    fn over(&mut self, specification: &ast::WindowSpec) -> Result<Over> {
        check_target_count(specification.partition_by.len() + specification.order_by.len())?;
        self.in_clause(Clause::WindowDefinition, |binder| {
            let mut partition_by = Vec::new();
            for key in binder.expressions(&specification.partition_by)? {
                partition_by.push(binder.comparable(key)?.expr);
            }
            let mut keys = Vec::new();
            let (order_by, exclusion) = Exclusion::split(&specification.order_by);
            for key in order_by {
                let value = binder.expression(&key.expr)?;
                keys.push(binder.sort_key(value, key)?);
            }
            let frame = specification.window_frame.as_ref();
            let frame = frame.map(|frame| binder.frame(frame, exclusion, &mut keys)).transpose()?;
            let order_by = keys.into_iter().map(|key| binder.sort_expr(key));
            Ok(Over { partition_by, order_by: order_by.collect::<Result<_>>()?, frame })
        })
    }
}

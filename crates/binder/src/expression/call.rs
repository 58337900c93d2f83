//! Calls of functions by name.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use bennu_functions::{
    Class, Function, SetFunction, class_of, resolve_function, resolve_set_function,
};
use bennu_syntax::{Name, identifier, parse_name};
use bennu_types::{Location, Result, SqlError, Type, Value};
use datafusion_expr::Expr;
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause};

use super::literal::constant;
use super::{Typed, unparenthesized};
use crate::binder::Binder;
use crate::errors::{NOWHERE, error, refuse, start};

/// The functions whose first argument names a sequence.
const SEQUENCE_FUNCTIONS: [&str; 3] = ["nextval", "currval", "setval"];

/// The functions that return one of their arguments, with its type's modifier.
const CHOOSING_FUNCTIONS: [&str; 4] = ["coalesce", "greatest", "least", "nullif"];

/// A call as it was written.
pub(super) struct Call<'e> {
    pub name: String,
    pub location: Location,
    pub arguments: Vec<&'e ast::Expr>,
    /// Whether the argument list is `(*)`.
    pub star: bool,
    pub distinct: bool,
    pub order_by: &'e [ast::OrderByExpr],
    pub filter: Option<&'e ast::Expr>,
}

/// A set-returning function in a select list.
pub(crate) struct SetCall {
    pub function: Arc<SetFunction>,
    pub arguments: Vec<Expr>,
    pub field: FieldRef,
    pub location: Location,
}

pub(super) fn types(values: &[Typed]) -> Vec<Type> {
    values.iter().map(|value| value.ty).collect()
}

/// A function's name, with its schema unless that is `pg_catalog`, where all functions are.
pub(crate) fn function_name(name: &ast::ObjectName) -> Result<(String, Location)> {
    let name = Name::from_ast(name)?;
    let location = name.location.unwrap_or(NOWHERE);
    Ok(match name.schema.as_deref() {
        None | Some("pg_catalog") => (name.name, location),
        Some(_) => (name.to_string(), location),
    })
}

pub(crate) fn plain_arguments(arguments: &[FunctionArg]) -> Result<Vec<&ast::Expr>> {
    let plain = arguments.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        FunctionArg::Unnamed(_) => Err(SqlError::unsupported("a reference to a whole row")),
        FunctionArg::Named { .. } | FunctionArg::ExprNamed { .. } => {
            Err(SqlError::unsupported("a named argument"))
        }
    });
    plain.collect()
}

impl<'e> Call<'e> {
    fn read(function: &'e ast::Function) -> Result<Self> {
        let ast::Function {
            name,
            uses_odbc_syntax,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over: _,
        } = function;
        refuse([
            (*uses_odbc_syntax, "an ODBC call"),
            (*parameters != ast::FunctionArguments::None, "a second list of arguments"),
            (!within_group.is_empty(), "WITHIN GROUP"),
            (null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
        ])?;
        let (name, location) = function_name(name)?;
        let filter = filter.as_deref();
        let arguments = Vec::new();
        let mut call =
            Call { name, location, arguments, star: false, distinct: false, order_by: &[], filter };
        let ast::FunctionArgumentList { duplicate_treatment, args, clauses } = match args {
            ast::FunctionArguments::None => return Ok(call),
            ast::FunctionArguments::Subquery(_) => return Err(SqlError::unsupported("an array")),
            ast::FunctionArguments::List(list) => list,
        };
        call.distinct = *duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
        call.star = matches!(args[..], [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]);
        if call.star && call.distinct {
            return Err(error!(SYNTAX_ERROR, "syntax error at or near \"*\""));
        }
        if !call.star {
            call.arguments = plain_arguments(args)?;
        }
        match &clauses[..] {
            [] => {}
            [FunctionArgumentClause::OrderBy(keys)] => call.order_by = keys,
            _ => return Err(SqlError::unsupported("a clause other than ORDER BY in a call")),
        }
        Ok(call)
    }

    pub(super) fn check_is_plain(&self) -> Result<()> {
        let name = &self.name;
        let written = match self {
            Call { star: true, .. } => &format!("{name}(*)"),
            Call { distinct: true, .. } => "DISTINCT",
            Call { order_by: [_, ..], .. } => "ORDER BY",
            Call { filter: Some(_), .. } => "FILTER",
            _ => return Ok(()),
        };
        Err(error!(
            WRONG_OBJECT_TYPE,
            "{written} specified, but {name} is not an aggregate function"
        ))
    }
}

impl Binder<'_> {
    pub(super) fn function(&mut self, function: &ast::Function) -> Result<Typed> {
        let call = Call::read(function).map_err(|error| {
            error.at(function
                .name
                .0
                .first()
                .and_then(|part| part.as_ident())
                .map_or(NOWHERE, |name| start(name.span)))
        })?;
        let name = &call.name;
        if let [.., schema, _] = &function.name.0[..]
            && let Some(schema) = schema.as_ident().map(identifier).filter(|it| it != "pg_catalog")
        {
            self.names.schema(&schema).map_err(|error| error.at(call.location))?;
        }
        let bound = match (class_of(name), &function.over) {
            (None, None) if name == "grouping" => self.grouping_call(&call),
            (Some(Class::Aggregate), None) => self.aggregate_call(&call),
            (Some(class @ (Class::Aggregate | Class::Window)), Some(over)) => {
                self.window_call(&call, class, over)
            }
            (Some(Class::Window), None) => {
                Err(error!(WRONG_OBJECT_TYPE, "window function {name} requires an OVER clause"))
            }
            (Some(_), Some(_)) => Err(error!(
                WRONG_OBJECT_TYPE,
                "OVER specified, but {name} is not a window function nor an aggregate function"
            )),
            (Some(Class::SetReturning), None) => self.set_call(&call),
            (Some(Class::Scalar), None) | (None, _) => self.plain_call(&call),
        };
        bound.map_err(|error| error.at(call.location))
    }

    fn plain_call(&mut self, call: &Call) -> Result<Typed> {
        let name = call.name.as_str();
        let set_calls = self.level().set_calls.len();
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for argument in &call.arguments {
            arguments.push(match arguments.is_empty() && SEQUENCE_FUNCTIONS.contains(&name) {
                true => self.sequence_argument(argument)?,
                false => self.expression(argument)?,
            });
        }
        let bound = match (name, &arguments[..]) {
            ("coalesce" | "greatest" | "least", []) | ("nullif", [] | [_]) => {
                return Err(error!(SYNTAX_ERROR, "syntax error at or near \")\""));
            }
            ("current_timestamp" | "localtimestamp" | "localtime", [digits]) => {
                self.clock_with_precision(name, digits)?
            }
            _ => self.scalar_call(name, arguments, call.location)?,
        };
        if name == "coalesce" {
            self.forbid_set_calls_since(set_calls, "COALESCE")?;
        }
        call.check_is_plain()?;
        Ok(bound)
    }

    pub fn scalar_call(
        &mut self,
        name: &str,
        arguments: Vec<Typed>,
        location: Location,
    ) -> Result<Typed> {
        let function = resolve_function(name, &types(&arguments))?;
        let candidates = if name == "nullif" { &arguments[..1] } else { &arguments[..] };
        let declared =
            CHOOSING_FUNCTIONS.contains(&name) && candidates.iter().all(|it| it.declared);
        Ok(Typed { declared, ..self.apply(&function, arguments, location)? })
    }

    pub(super) fn apply(
        &mut self,
        function: &Arc<Function>,
        arguments: Vec<Typed>,
        location: Location,
    ) -> Result<Typed> {
        let arguments = self.pass(arguments, function.arguments())?;
        self.note_volatility(function.volatility());
        Ok(Typed::new(function.expr(arguments), function.returns(), location))
    }

    /// Casts arguments to the types that an overload takes.
    pub fn pass(&mut self, arguments: Vec<Typed>, types: &[Type]) -> Result<Vec<Expr>> {
        let pairs = arguments.into_iter().zip(types);
        pairs.map(|(argument, &ty)| Ok(self.coerce(argument, ty)?.expr)).collect()
    }

    fn clock_with_precision(&mut self, name: &str, digits: &Typed) -> Result<Typed> {
        let Expr::Literal(datafusion_common::ScalarValue::Int32(Some(given @ 0..)), _) =
            digits.expr
        else {
            return Err(error!(SYNTAX_ERROR, "the precision of {name} must be a whole number"));
        };
        let now = self.scalar_call(name, Vec::new(), digits.location)?;
        let kept = Some(given.min(6) as u8);
        let ty = match now.ty {
            Type::Time(_) => Type::Time(kept),
            Type::Timestamp(_) => Type::Timestamp(kept),
            _ => Type::TimestampTz(kept),
        };
        self.cast_explicitly(now, ty)
    }

    /// A sequence that a literal names is looked up now, so that the call outlives a rename and a
    /// change of the search path. One that is named by a value of type text is looked up per row.
    fn sequence_argument(&mut self, argument: &ast::Expr) -> Result<Typed> {
        let operand = match unparenthesized(argument) {
            ast::Expr::Cast { expr, data_type, .. } if is_regclass(data_type) => {
                unparenthesized(expr)
            }
            other => other,
        };
        let ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::SingleQuotedString(text),
            span,
        }) = operand
        else {
            return self.expression(operand);
        };
        let location = start(*span);
        let name = parse_name(text).map_err(crate::errors::unlocated);
        let sequence = name.and_then(|name| self.sequence(&Name { location: None, ..name }));
        let oid = sequence.map_err(|error| error.at(location))?;
        constant(&Value::text(oid.0.to_string()), Type::Text, location)
    }

    pub fn resolve_set_call(
        &mut self,
        name: &str,
        arguments: Vec<Typed>,
    ) -> Result<(Arc<SetFunction>, Vec<Expr>)> {
        let function = resolve_set_function(name, &types(&arguments))?;
        let arguments = self.pass(arguments, function.arguments())?;
        Ok((function, arguments))
    }

    /// Calls side by side would have to advance in step, so each must be within the next.
    fn set_call(&mut self, call: &Call) -> Result<Typed> {
        call.check_is_plain()?;
        self.level().clause.allow_set_function()?;
        let earlier = self.level().set_calls.len();
        let arguments = self.expressions(call.arguments.iter().copied())?;
        let (function, arguments) = self.resolve_set_call(&call.name, arguments)?;
        let (ty, location) = (function.returns(), call.location);
        let mut known = self.level().set_calls.iter();
        let same =
            known.find(|it| it.function.name() == function.name() && it.arguments == arguments);
        let field = match same {
            Some(same) => same.field.clone(),
            None => {
                refuse([(earlier > 0, "more than one set-returning function in a select list")])?;
                let field = self.new_field(&call.name, ty);
                let call = SetCall { function, arguments, field: field.clone(), location };
                self.level_mut().set_calls.push(call);
                field
            }
        };
        Ok(Typed::new(self.refer(self.depth(), &field, location), ty, location))
    }

    /// For constructs that evaluate their parts only when they need them.
    pub(super) fn forbid_set_calls_since(&self, count: usize, construct: &str) -> Result<()> {
        let Some(call) = self.level().set_calls.get(count) else { return Ok(()) };
        Err(error!(FEATURE_NOT_SUPPORTED, "set-returning functions are not allowed in {construct}")
            .with_hint(
                "You might be able to move the set-returning function into a LATERAL FROM item.",
            )
            .at(call.location))
    }
}

fn is_regclass(ty: &ast::DataType) -> bool {
    let name = ty.to_string().to_ascii_lowercase().replace('"', "");
    matches!(name.as_str(), "regclass" | "pg_catalog.regclass")
}

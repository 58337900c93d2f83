//! Calls of functions by name.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::datatypes::FieldRef;
use bennu_functions::{
    APPROX_COUNT_DISTINCT, Class, Function, SetFunction, Slot, arrange_arguments, class_of,
    is_leading, resolve_function, resolve_set_function, resolve_variadic, takes_literal_as_text,
};
use bennu_syntax::{Marker, Name, SequenceValue, identifier, parse_name};
use bennu_types::{Location, Result, SqlError, Type, Value};
use datafusion_expr::Expr;
use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, FunctionArgOperator as Arrow, FunctionArgumentClause,
    Spanned,
};

use super::coerce::misfit;
use super::literal::constant;
use super::{Member, Members, Typed, unparenthesized};
use crate::binder::Binder;
use crate::errors::{NOWHERE, error, refuse, start, type_name};
use crate::system::system_schema;

/// The functions whose first argument names a sequence.
const SEQUENCE_FUNCTIONS: [&str; 3] = ["nextval", "currval", "setval"];

/// The functions that return one of their arguments, with its type's modifier.
const CHOOSING_FUNCTIONS: [&str; 4] = ["coalesce", "greatest", "least", "nullif"];

/// A call as it was written.
pub(crate) struct Call<'e> {
    pub name: String,
    pub location: Location,
    /// Each with its name, if it has one.
    pub arguments: Vec<(Option<String>, Cow<'e, ast::Expr>)>,
    pub is_variadic: bool,
    pub within_group: &'e [ast::OrderByExpr],
    /// Whether the argument list is `(*)`.
    pub star: bool,
    pub distinct: bool,
    pub order_by: &'e [ast::OrderByExpr],
    pub filter: Option<&'e ast::Expr>,
}

/// A call of a set-returning function.
pub(crate) struct SetCall {
    pub function: Arc<SetFunction>,
    pub arguments: Vec<Expr>,
    pub field: FieldRef,
    pub location: Location,
}

pub(super) fn types(values: &[Typed]) -> Vec<Type> {
    values.iter().map(|value| value.ty).collect()
}

/// A function's name, with its schema unless that is the one where it is built in.
fn function_name(name: &ast::ObjectName) -> Result<(String, Location)> {
    let name = Name::from_ast(name)?;
    let location = name.location.unwrap_or(NOWHERE);
    Ok(match name.schema.as_deref() {
        None | Some("pg_catalog") => (name.name, location),
        Some("information_schema") if name.name.starts_with("_pg_") => (name.name, location),
        Some(_) => (name.to_string(), location),
    })
}

impl<'e> Call<'e> {
    pub fn new(name: &ast::ObjectName, written: &'e [FunctionArg]) -> Result<Self> {
        let (name, location) = function_name(name)?;
        let star = matches!(written, [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]);
        let (mut arguments, mut is_variadic) = (Vec::with_capacity(written.len()), false);
        for argument in written.iter().filter(|_| !star) {
            let (name, value) = match argument {
                FunctionArg::Unnamed(value) => (None, value),
                FunctionArg::Named {
                    name,
                    arg,
                    operator: Arrow::RightArrow | Arrow::Assignment,
                } => (Some(identifier(name)), arg),
                _ => return Err(SqlError::unsupported("VALUE between arguments")),
            };
            let value = match value {
                FunctionArgExpr::Expr(value) => {
                    let array = Marker::Variadic.inside(value);
                    is_variadic = array.is_some();
                    Cow::Borrowed(array.unwrap_or(value))
                }
                FunctionArgExpr::QualifiedWildcard(table) => {
                    Cow::Owned(ast::Expr::QualifiedWildcard(table.clone(), AttachedToken::empty()))
                }
                _ => return Err(error!(SYNTAX_ERROR, "syntax error at or near \"*\"")),
            };
            arguments.push((name, value));
        }
        Ok(Call {
            name,
            location,
            arguments,
            is_variadic,
            within_group: &[],
            star,
            distinct: false,
            order_by: &[],
            filter: None,
        })
    }

    pub fn read(function: &'e ast::Function) -> Result<Self> {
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
            (null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
        ])?;
        let ast::FunctionArguments::List(ast::FunctionArgumentList {
            duplicate_treatment,
            args,
            clauses,
        }) = args
        else {
            return Call::new(name, &[]);
        };
        let distinct = *duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
        let mut call =
            Call { within_group, distinct, filter: filter.as_deref(), ..Call::new(name, args)? };
        if call.name == APPROX_COUNT_DISTINCT && call.arguments.len() == 1 {
            (call.name, call.distinct) = ("count".to_owned(), true);
        }
        if call.star && call.distinct {
            return Err(error!(SYNTAX_ERROR, "syntax error at or near \"*\""));
        }
        match &clauses[..] {
            [] => {}
            [FunctionArgumentClause::OrderBy(keys)] => call.order_by = keys,
            _ => return Err(SqlError::unsupported("a clause other than ORDER BY in a call")),
        }
        Ok(call)
    }

    pub fn check_is_plain(&self) -> Result<()> {
        let name = &self.name;
        let written = match self {
            Call { star: true, .. } => &format!("{name}(*)"),
            Call { distinct: true, .. } => "DISTINCT",
            Call { within_group: [_, ..], .. } => "WITHIN GROUP",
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
        if let ast::FunctionArguments::Subquery(query) = &function.args {
            return self.array_subquery(query);
        } else if let Some(written) = SequenceValue::of(function) {
            return self.sequence_value(&written);
        } else if Marker::Variadic.begins(&function.name) {
            return Err(error!(SYNTAX_ERROR, "syntax error at or near \"VARIADIC\"")
                .at(start(function.name.span())));
        }
        let call = Call::read(function).map_err(|error| {
            error.at(function
                .name
                .0
                .first()
                .and_then(|part| part.as_ident())
                .map_or(NOWHERE, |name| start(name.span)))
        })?;
        let name = &call.name;
        self.check_schema(&function.name).map_err(|error| error.at(call.location))?;
        let bound = match (class_of(name), &function.over) {
            (None, None) if name == "grouping" => self.grouping_call(&call),
            (class, None)
                if is_leading(name) && (class.is_none() || !call.within_group.is_empty()) =>
            {
                self.leading_call(&call)
            }
            (Some(Class::Aggregate | Class::Window), None) if !call.within_group.is_empty() => {
                self.ordered_set_call(&call)
            }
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

    /// Fails if a function's name is qualified by a schema that does not exist.
    pub fn check_schema(&self, function: &ast::ObjectName) -> Result<()> {
        let [.., schema, _] = &function.0[..] else { return Ok(()) };
        let schema = schema.as_ident().map(identifier).filter(|it| system_schema(it).is_none());
        schema.map_or(Ok(()), |schema| self.names.schema(&schema).map(drop))
    }

    /// The arguments in the order of the function's parameters.
    pub(super) fn arguments(&mut self, call: &Call) -> Result<Vec<Typed>> {
        let mut values = Vec::with_capacity(call.arguments.len());
        let is_positional = call.arguments.iter().all(|(name, _)| name.is_none());
        for (_, argument) in &call.arguments {
            let value = match values.is_empty() && SEQUENCE_FUNCTIONS.contains(&call.name.as_str())
            {
                true => self.sequence_argument(argument)?,
                false => self.expression(argument)?,
            };
            // JDBC passes the result of `{? = call f(?)}` as a parameter of type void.
            if is_positional && value.ty == Type::Void && matches!(value.expr, Expr::Placeholder(_))
            {
                continue;
            }
            values.push(value);
        }
        if is_positional {
            return Ok(values);
        }
        let names = call.arguments.iter().map(|(name, _)| name.as_deref());
        let slots = arrange_arguments(&call.name, &names.zip(types(&values)).collect::<Vec<_>>())?;
        let fill = |slot| match slot {
            Slot::Given(position) => Ok(values[position].clone()),
            Slot::Default(value, ty) => constant(&value, ty, call.location),
        };
        slots.into_iter().map(fill).collect()
    }

    pub fn plain_call(&mut self, call: &Call) -> Result<Typed> {
        let name = call.name.as_str();
        let set_calls = self.level().set_calls.len();
        let arguments = self.arguments(call)?;
        let bound = match (name, &arguments[..]) {
            ("coalesce" | "greatest" | "least", []) | ("nullif", [] | [_]) => {
                return Err(error!(SYNTAX_ERROR, "syntax error at or near \")\""));
            }
            ("current_timestamp" | "localtimestamp" | "localtime", [digits]) => {
                self.clock_with_precision(name, digits)?
            }
            (_, [only]) if is_literal_text(name, only) => {
                let text = self.settle(only.clone())?;
                self.scalar_call(name, vec![text], call.location)?
            }
            _ if call.is_variadic => {
                self.apply(&resolve_variadic(name, &types(&arguments))?, arguments, call.location)?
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
        let function = resolve_function(name, &types(&arguments)).map_err(|error| match name {
            "coalesce" | "greatest" | "least" => error.at(misfit(&arguments)),
            _ => error,
        })?;
        let candidates = if name == "nullif" { &arguments[..1] } else { &arguments[..] };
        let declared =
            CHOOSING_FUNCTIONS.contains(&name) && candidates.iter().all(|it| it.declared);
        let members = Member::shared_by(candidates).filter(|_| CHOOSING_FUNCTIONS.contains(&name));
        Ok(Typed { declared, members, ..self.apply(&function, arguments, location)? })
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

    /// The function and the arguments of a set-returning call, and the fields of records that it
    /// only passes on.
    pub fn set_function(&mut self, call: &Call) -> Result<(Arc<SetFunction>, Vec<Expr>, Members)> {
        call.check_is_plain()?;
        let arguments = self.arguments(call)?;
        let members = Member::passed_through(&call.name, &arguments);
        let (function, arguments) = self.resolve_set_call(&call.name, arguments)?;
        Ok((function, arguments, members))
    }

    fn set_call(&mut self, call: &Call) -> Result<Typed> {
        self.level().clause.allow_set_function()?;
        let (function, arguments, passed) = self.set_function(call)?;
        if function.name() == "unnest" && arguments.len() > 1 {
            let types: Vec<_> = function.arguments().iter().copied().map(type_name).collect();
            return Err(error!(
                UNDEFINED_FUNCTION,
                "function unnest({}) does not exist",
                types.join(", ")
            )
            .with_hint("Several arrays can be unnested together only in FROM."));
        }
        let (ty, members, location) =
            (function.returns(), Member::of_results(&function).or(passed), call.location);
        let mut known = self.level().set_calls.iter();
        let same =
            known.find(|it| it.function.name() == function.name() && it.arguments == arguments);
        let field = match same {
            Some(same) => same.field.clone(),
            None => {
                let field = self.new_field(&call.name, ty);
                let call = SetCall { function, arguments, field: field.clone(), location };
                self.level_mut().set_calls.push(call);
                super::check_call_count(self.level().set_calls.len(), "set-returning calls")?;
                field
            }
        };
        Ok(Typed {
            members,
            ..Typed::new(self.refer(self.depth(), &field, location), ty, location)
        })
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

fn is_literal_text(function: &str, argument: &Typed) -> bool {
    matches!(&argument.expr, Expr::Literal(datafusion_common::ScalarValue::Utf8(Some(text)), _)
        if argument.ty == Type::Unknown && takes_literal_as_text(function, text))
}

fn is_regclass(ty: &ast::DataType) -> bool {
    let name = ty.to_string().to_ascii_lowercase().replace('"', "");
    matches!(name.as_str(), "regclass" | "pg_catalog.regclass")
}

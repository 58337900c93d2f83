//! Calls, and the functions and operators that SQL writes with keywords.

use bennu_functions::{
    Class, class_of, resolve_aggregate, resolve_function, resolve_set_function, resolve_window,
    takes_literal_as_text,
};
use bennu_syntax::{Marker, Name, SequenceValue, identifier};
use bennu_types::{RegKind, Result, SqlError, Type, quote_identifier};
use sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
    OrderBySort, TrimWhereField, WindowFrameBound, WindowType,
};

use super::constant::{Parent, Printed, Shape, types};
use super::{Printer, commas, spaced};
use crate::names::parts;

/// These look like calls but are syntax, so their names are keywords.
const KEYWORDS: [&str; 7] =
    ["coalesce", "greatest", "least", "nullif", "grouping", "rollup", "cube"];

/// The types that a call takes and gives.
fn signature(name: &str, given: &[Type]) -> Option<(Vec<Type>, Type)> {
    match class_of(name)? {
        Class::Scalar => {
            resolve_function(name, given).map(|it| (it.arguments().into(), it.returns()))
        }
        Class::Aggregate => {
            resolve_aggregate(name, given).map(|it| (it.arguments().into(), it.returns()))
        }
        Class::Window => {
            resolve_window(name, given).map(|it| (it.arguments().into(), it.returns()))
        }
        Class::SetReturning => {
            resolve_set_function(name, given).map(|it| (it.arguments().into(), it.returns()))
        }
    }
    .ok()
}

/// From which position a function takes values of any type, strings without one included.
fn untyped_from(name: &str) -> usize {
    match name {
        "concat_ws" | "format" => 1,
        _ if name == "concat" || name.contains("_build_") => 0,
        _ => usize::MAX,
    }
}

/// What follows a sort key.
pub(super) fn direction(key: &ast::OrderByExpr) -> String {
    let (sort, is_descending) = match &key.options.sort {
        None | Some(OrderBySort::Asc) => (String::new(), Some(false)),
        Some(OrderBySort::Desc) => (" DESC".to_owned(), Some(true)),
        Some(OrderBySort::Using(operator)) => (format!(" USING {operator}"), None),
    };
    sort + match key.options.nulls_first {
        nulls_first if nulls_first == is_descending => "",
        Some(true) => " NULLS FIRST",
        Some(false) => " NULLS LAST",
        None => "",
    }
}

impl Printer<'_> {
    pub(super) fn call_or_keywords(&mut self, ast: &Expr) -> Result<Printed> {
        match ast {
            _ if let Some(array) = Marker::Variadic.inside(ast) => {
                Ok(Printed::closed(format!("VARIADIC {}", self.expression(array)?.text), None))
            }
            Expr::Function(function) => match SequenceValue::of(function) {
                Some(value) => self.sequence_value(&value),
                None => self.function(function),
            },
            Expr::Like { negated, any, expr, pattern, escape_char }
            | Expr::ILike { negated, any, expr, pattern, escape_char } => {
                let case = if matches!(ast, Expr::ILike { .. }) { "*" } else { "" };
                let symbol = format!("{}~~{case}", if *negated { "!" } else { "" });
                if *any {
                    return self.quantified(expr, &symbol, "ANY", pattern);
                }
                let (text, pattern) = match escape_char {
                    Some(escape) => (expr, self.call("like_escape", [&**pattern, escape])?),
                    None => (expr, self.expression(pattern)?),
                };
                self.expression(text).map(|text| self.operate(text, &symbol, pattern))
            }
            Expr::SimilarTo { negated, expr, pattern, escape_char } => {
                let arguments = [&**pattern].into_iter().chain(escape_char.as_deref());
                let (text, pattern) =
                    (self.expression(expr)?, self.call("similar_to_escape", arguments)?);
                Ok(self.operate(text, if *negated { "!~" } else { "~" }, pattern))
            }
            Expr::AtTimeZone { timestamp, time_zone } => {
                let (sides, ty) = self.arguments("timezone", [&**time_zone, timestamp])?;
                let sides = sides.into_iter().rev().map(|side| self.operand(side, Parent::Other));
                Ok(Printed::closed(format!("({})", spaced(sides, " AT TIME ZONE ")), ty))
            }
            Expr::Extract { field, expr, .. } => {
                let field = match field {
                    ast::DateTimeField::Custom(name) => identifier(name),
                    keyword => keyword.to_string().to_ascii_lowercase(),
                };
                let arguments = vec![Printed::untyped(Some(&field)), self.expression(expr)?];
                let (arguments, ty) = self.among_keywords("extract", arguments);
                Ok(Printed::closed(format!("EXTRACT({field} FROM {})", arguments[1].text), ty))
            }
            Expr::Position { expr, r#in } => {
                let (sides, ty) = self.arguments("position", [&**r#in, expr])?;
                let text = format!("POSITION(({}) IN ({}))", sides[1].text, sides[0].text);
                Ok(Printed::closed(text, ty))
            }
            Expr::Substring { expr, substring_from, substring_for, special, shorthand } => {
                let one = Expr::value(ast::Value::Number("1".to_owned(), false));
                let from = substring_from.as_deref().or(substring_for.as_ref().map(|_| &one));
                let arguments =
                    [Some(&**expr), from, substring_for.as_deref()].into_iter().flatten();
                match (shorthand, special) {
                    (true, _) => self.call("substr", arguments),
                    (_, true) => self.call("substring", arguments),
                    _ => self.with_keywords("substring", &["", " FROM ", " FOR "], arguments),
                }
            }
            Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                let arguments = [&**expr, overlay_what, overlay_from].into_iter();
                let arguments = arguments.chain(overlay_for.as_deref());
                self.with_keywords("overlay", &["", " PLACING ", " FROM ", " FOR "], arguments)
            }
            Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
                let more = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                self.trim(trim_where.as_ref().unwrap_or(&TrimWhereField::Both), expr, more)
            }
            Expr::Collate { expr, collation } => {
                let (value, name) = (self.expression(expr)?, Name::from_ast(collation)?.name);
                let value = self.typed(value, Some(Type::Text));
                let (ty, value) = (value.ty, self.operand(value, Parent::Other));
                let text = format!("{value} COLLATE {}", quote_identifier(&name));
                Ok(self.operation(text, ty, Shape::Open))
            }
            Expr::QualifiedWildcard(name, _) => Ok(Printed::closed(self.whole_row(name)?, None)),
            _ => self.as_written(ast),
        }
    }

    fn sequence_value(&mut self, value: &SequenceValue) -> Result<Printed> {
        let name = value.sequence()?;
        let written = spaced(parts(&name).map(|part| quote_identifier(part)), ".");
        let current = self.relation_literal(&written).map(|it| it.to_text(&self.names.style));
        let sequence = match current.unwrap_or(written) {
            // Bare, these would begin a locking clause.
            word if word == "update" || word == "share" => format!("\"{word}\""),
            name => name,
        };
        let text = match value.count {
            Some(count) => format!("NEXT {count} VALUES FOR {sequence}"),
            None if value.is_next => format!("NEXT VALUE FOR {sequence}"),
            None => format!("CURRENT VALUE FOR {sequence}"),
        };
        Ok(Printed::closed(text, Some(Type::Int8)))
    }

    fn whole_row(&mut self, item: &ast::ObjectName) -> Result<String> {
        self.columns_seen += 1;
        Ok(format!("{}.*", self.item_name(&Name::from_ast(item)?.name)))
    }

    fn arguments<'e>(
        &mut self,
        name: &str,
        asts: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<(Vec<Printed>, Option<Type>)> {
        self.expressions(asts).map(|arguments| self.among_keywords(name, arguments))
    }

    /// The arguments as the function takes them, and the type of its result.
    fn resolved(&self, name: &str, mut arguments: Vec<Printed>) -> (Vec<Printed>, Option<Type>) {
        if let ("nextval" | "currval" | "setval", [sequence, ..]) = (name, &mut arguments[..]) {
            *sequence = self.typed(sequence.clone(), Some(Type::Reg(RegKind::Class)));
            return (arguments, Some(Type::Int8));
        }
        if let [only] = &mut arguments[..]
            && let Shape::Untyped(Some(text)) = &only.shape
            && takes_literal_as_text(name, text)
        {
            *only = self.typed(only.clone(), Some(Type::Text));
        }
        let Some((taken, ty)) = types(&arguments).and_then(|given| signature(name, &given)) else {
            return (arguments, None);
        };
        let pass = |(position, argument)| match position < untyped_from(name) {
            true => self.passed(argument, taken.get(position).copied()),
            false => argument,
        };
        (arguments.into_iter().enumerate().map(pass).collect(), Some(ty.unconstrained()))
    }

    /// As [`Self::resolved`] for a function written with keywords, which shows no casts.
    fn among_keywords(&self, name: &str, given: Vec<Printed>) -> (Vec<Printed>, Option<Type>) {
        let (passed, ty) = self.resolved(name, given.clone());
        let shown = given.into_iter().zip(passed).map(|(own, passed)| self.typed(own, passed.ty));
        (shown.collect(), ty)
    }

    fn call<'e>(
        &mut self,
        name: &str,
        asts: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Printed> {
        let (arguments, ty) = self.expressions(asts).map(|given| self.resolved(name, given))?;
        Ok(Printed::closed(format!("{}({})", quote_identifier(name), commas(arguments)), ty))
    }

    fn with_keywords<'e>(
        &mut self,
        name: &str,
        keywords: &[&str],
        asts: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Printed> {
        let (arguments, ty) = self.arguments(name, asts)?;
        let pieces = keywords.iter().zip(&arguments).flat_map(|(word, it)| [*word, &it.text]);
        Ok(Printed::closed(format!("{}({})", name.to_uppercase(), spaced(pieces, "")), ty))
    }

    fn trim<'e>(
        &mut self,
        side: &TrimWhereField,
        text: &'e Expr,
        characters: impl Iterator<Item = &'e Expr>,
    ) -> Result<Printed> {
        let (arguments, ty) = self.arguments("btrim", [text].into_iter().chain(characters))?;
        let characters = arguments.get(1).map(|it| format!(" {}", it.text)).unwrap_or_default();
        Ok(Printed::closed(format!("TRIM({side}{characters} FROM {})", arguments[0].text), ty))
    }

    /// A function's name and its list of arguments, which `before` and `after` are also inside.
    pub(super) fn invocation(
        &mut self,
        name: &ast::ObjectName,
        list: &[FunctionArg],
        [before, after]: [&str; 2],
    ) -> Result<Printed> {
        let (written, mut arguments) = (Name::from_ast(name)?, Vec::new());
        for argument in list {
            let (label, value) = match argument {
                FunctionArg::Unnamed(value) => (None, value),
                FunctionArg::Named { name, arg, .. } => (Some(name.to_string()), arg),
                FunctionArg::ExprNamed { name, arg, .. } => (Some(name.to_string()), arg),
            };
            let value = match value {
                FunctionArgExpr::Expr(ast) => self.expression(ast)?,
                FunctionArgExpr::QualifiedWildcard(item) => {
                    Printed::closed(self.whole_row(item)?, None)
                }
                _ => continue,
            };
            arguments.push(match label {
                Some(label) => Printed::closed(format!("{label} => {}", value.text), None),
                None => value,
            });
        }
        let name = written.name.as_str();
        let is_star = arguments.len() < list.len();
        let (arguments, ty) = self.resolved(name, arguments);
        let arguments = if is_star { "*".to_owned() } else { commas(arguments) };
        let name = match written.schema.filter(|schema| schema != "pg_catalog") {
            Some(schema) => format!("{}.{}", quote_identifier(&schema), quote_identifier(name)),
            None if KEYWORDS.contains(&name) => name.to_uppercase(),
            None => quote_identifier(name).into_owned(),
        };
        Ok(Printed::closed(format!("{name}({before}{arguments}{after})"), ty))
    }

    fn function(&mut self, function: &ast::Function) -> Result<Printed> {
        let name = Name::from_ast(&function.name)?.name;
        let list = match &function.args {
            FunctionArguments::None => {
                let ty = signature(&name, &[]).map(|(_, ty)| ty);
                return Ok(Printed::closed(name.to_uppercase(), ty));
            }
            FunctionArguments::Subquery(query) => {
                let (query, ty) = self.subquery(query)?;
                return Ok(Printed::closed(format!("ARRAY({query})"), ty.and_then(Type::array)));
            }
            FunctionArguments::List(list) => list,
        };
        if let ("current_timestamp" | "localtimestamp" | "localtime", [digits]) =
            (name.as_str(), &list.args[..])
        {
            return Ok(Printed::closed(format!("{}({digits})", name.to_uppercase()), None));
        }
        let is_distinct = list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
        let order = match &list.clauses[..] {
            [] => String::new(),
            [FunctionArgumentClause::OrderBy(keys)] => format!(" {}", self.order(keys)?),
            _ => return Err(SqlError::unsupported("printing this clause of a call")),
        };
        let around = [if is_distinct { "DISTINCT " } else { "" }, &order];
        let Printed { mut text, mut ty, .. } =
            self.invocation(&function.name, &list.args, around)?;
        if !function.within_group.is_empty() {
            text += &format!(" WITHIN GROUP ({})", self.order(&function.within_group)?);
            ty = None;
        }
        if let Some(filter) = &function.filter {
            text += &format!(" FILTER (WHERE {})", self.condition(filter)?.text);
        }
        match &function.over {
            Some(WindowType::NamedWindow(name)) => {
                text += &format!(" OVER {}", quote_identifier(&identifier(name)));
            }
            Some(WindowType::WindowSpec(window)) => {
                text += &format!(" OVER {}", self.window(window)?)
            }
            None => {}
        }
        Ok(Printed::closed(text, ty))
    }

    /// A key of a sort or a group.
    pub(super) fn key(&self, value: Printed) -> String {
        match value.shape {
            Shape::Column(_) | Shape::Untyped(_) | Shape::Constant => value.text,
            Shape::Closed if !value.text.starts_with('\n') => format!("({})", value.text),
            _ if self.is_pretty() => format!("({})", value.text),
            _ => value.text,
        }
    }

    fn order(&mut self, keys: &[ast::OrderByExpr]) -> Result<String> {
        let values = self.expressions(keys.iter().map(|key| &key.expr))?;
        let keys = values.into_iter().zip(keys).map(|(it, key)| self.key(it) + &direction(key));
        Ok(format!("ORDER BY {}", commas(keys)))
    }

    pub(super) fn window(&mut self, window: &ast::WindowSpec) -> Result<String> {
        let base = window.window_name.as_ref().map(identifier);
        let mut clauses: Vec<_> = base.iter().map(|name| quote_identifier(name).into()).collect();
        if !window.partition_by.is_empty() {
            let keys = self.expressions(&window.partition_by)?;
            clauses
                .push(format!("PARTITION BY {}", commas(keys.into_iter().map(|it| self.key(it)))));
        }
        let (order_by, exclusion) = bennu_syntax::Exclusion::split(&window.order_by);
        if !order_by.is_empty() {
            clauses.push(self.order(order_by)?);
        }
        if let Some(ast::WindowFrame { units, start_bound, end_bound }) = &window.window_frame {
            let start = self.frame_bound(start_bound)?;
            clauses.push(match end_bound {
                Some(end) => format!("{units} BETWEEN {start} AND {}", self.frame_bound(end)?),
                None => format!("{units} {start}"),
            });
        }
        clauses.extend(exclusion.map(|exclusion| exclusion.clause().to_owned()));
        Ok(format!("({})", clauses.join(" ")))
    }

    fn frame_bound(&mut self, bound: &WindowFrameBound) -> Result<String> {
        Ok(match bound {
            WindowFrameBound::Preceding(Some(by)) => self.expression(by)?.text + " PRECEDING",
            WindowFrameBound::Following(Some(by)) => self.expression(by)?.text + " FOLLOWING",
            plain => plain.to_string(),
        })
    }
}

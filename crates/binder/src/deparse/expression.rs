//! Operators, tests and the other expressions that are not calls.

use std::ops::ControlFlow;

use bennu_functions::{common_type, comparison_type, resolve_operator};
use bennu_syntax::{declared_type, identifier, location};
use bennu_types::{Result, SqlError, Type, quote_identifier};
use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, Expr, InTarget, Subscript, UnaryOperator, VisitMut,
    VisitorMut,
};

use super::constant::{Parent, Printed, Shape, type_name, types};
use super::query::Labels;
use super::trace::place;
use super::{Printer, commas, spaced};
use crate::expression::{signed_number, unparenthesized};

const BOOLEAN: Option<Type> = Some(Type::Bool);

fn symbol(op: &BinaryOperator) -> String {
    match op {
        BinaryOperator::PGCustomBinaryOperator(parts) => parts.last().cloned().unwrap_or_default(),
        BinaryOperator::NotEq => "<>".to_owned(),
        _ => op.to_string(),
    }
}

/// The types in which an operator takes its operands, and that of its result.
fn signature(symbol: &str, left: Option<Type>, right: Option<Type>) -> [Option<Type>; 3] {
    let is_comparison = matches!(symbol, "=" | "<>" | "<" | "<=" | ">" | ">=");
    match left.zip(right) {
        Some((left, right)) if is_comparison => {
            let common = comparison_type(left, right, symbol).ok();
            [common, common, BOOLEAN]
        }
        Some((left, right)) if let Ok(found) = resolve_operator(symbol, Some(left), right) => {
            let argument = |position: usize| found.arguments().get(position).copied();
            [argument(0), argument(1), Some(found.returns().unconstrained())]
        }
        _ => [None, None, BOOLEAN.filter(|_| is_comparison)],
    }
}

impl Printer<'_> {
    pub(super) fn expressions<'e>(
        &mut self,
        asts: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<Printed>> {
        asts.into_iter().map(|ast| self.expression(ast)).collect()
    }

    pub(super) fn condition(&mut self, ast: &Expr) -> Result<Printed> {
        self.expression(ast).map(|value| self.typed(value, BOOLEAN))
    }

    pub(super) fn expression(&mut self, ast: &Expr) -> Result<Printed> {
        if let Some((digits, _)) = signed_number(ast) {
            return Ok(self.number(&digits));
        }
        match ast {
            Expr::Identifier(name) => Ok(self.name(&[name])),
            Expr::CompoundIdentifier(parts) => Ok(self.name(&parts.iter().collect::<Vec<_>>())),
            Expr::Value(literal) => Ok(literal_of(&literal.value)),
            Expr::TypedString(typed) => {
                let (ty, narrowed) = declared_type(&typed.data_type)?;
                Ok(self.narrowed(self.cast(literal_of(&typed.value.value), ty), ty, narrowed))
            }
            Expr::Nested(inner) => self.expression(inner),
            Expr::Cast { expr, data_type: name, .. } => {
                let (ty, narrowed) = declared_type(name)?;
                self.written_cast(expr, ty).map(|value| self.narrowed(value, ty, narrowed))
            }
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right),
            Expr::UnaryOp { op, expr } => self.unary(op, expr),
            Expr::IsNull(operand) => self.test(operand, "IS NULL"),
            Expr::IsNotNull(operand) => self.test(operand, "IS NOT NULL"),
            Expr::IsTrue(operand) => self.test(operand, "IS TRUE"),
            Expr::IsNotTrue(operand) => self.test(operand, "IS NOT TRUE"),
            Expr::IsFalse(operand) => self.test(operand, "IS FALSE"),
            Expr::IsNotFalse(operand) => self.test(operand, "IS NOT FALSE"),
            Expr::IsUnknown(operand) => self.test(operand, "IS UNKNOWN"),
            Expr::IsNotUnknown(operand) => self.test(operand, "IS NOT UNKNOWN"),
            Expr::IsDistinctFrom(left, right) => self.distinct(left, right),
            Expr::IsNotDistinctFrom(left, right) => {
                self.distinct(left, right).map(|test| self.negated_if(test, true))
            }
            Expr::Between { expr, negated, low, high } => self.between(expr, *negated, low, high),
            Expr::In { expr, target: InTarget::List(list), negated, .. } => {
                self.in_list(expr, list, *negated)
            }
            Expr::In { expr, target: InTarget::Subquery(query), negated, .. } => {
                let test = self.against_subquery(expr, "=", "IN", query)?;
                Ok(self.negated_if(test, *negated))
            }
            Expr::AnyOp { left, compare_op, right, .. } => {
                self.quantified(left, &symbol(compare_op), "ANY", right)
            }
            Expr::AllOp { left, compare_op, right } => {
                self.quantified(left, &symbol(compare_op), "ALL", right)
            }
            Expr::Exists { subquery, negated } => {
                let text = format!("(EXISTS ({}))", self.subquery(subquery)?.0);
                Ok(self.negated_if(Printed { text, ty: BOOLEAN, shape: Shape::Subquery }, *negated))
            }
            Expr::Subquery(query) => {
                let (text, ty) = self.subquery(query)?;
                Ok(Printed { text: format!("({text})"), ty, shape: Shape::Subquery })
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Expr::Tuple(fields) => {
                Ok(Printed::closed(format!("ROW({})", commas(self.expressions(fields)?)), None))
            }
            Expr::Array(array) => self.expressions(&array.elem).map(|items| self.array(items)),
            Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            _ => self.call_or_keywords(ast),
        }
    }

    /// A query within an expression, and the type of its first column.
    pub(super) fn subquery(&mut self, query: &ast::Query) -> Result<(String, Option<Type>)> {
        let (text, types) = self.whole_query(query, Labels::Unseen)?;
        Ok((text, types.first().copied().flatten()))
    }

    fn name(&mut self, parts: &[&ast::Ident]) -> Printed {
        let at = parts.first().and_then(|first| location(first.span)).map(place);
        if let Some([column]) = at.and_then(|at| self.trace.columns.get(&at)).map(Vec::as_slice) {
            return self.column(&column.clone());
        }
        self.columns_seen += 1;
        let parts: Vec<_> = parts.iter().map(|part| identifier(part)).collect();
        let text = match &parts[..] {
            [item] => self.item_name(item),
            _ => spaced(parts.iter().map(|part| quote_identifier(part)), "."),
        };
        Printed::closed(text, None)
    }

    /// A cast of `ARRAY[...]` is one of each element.
    fn written_cast(&mut self, operand: &Expr, ty: Type) -> Result<Printed> {
        let (Expr::Array(array), Type::Array(element)) = (unparenthesized(operand), ty) else {
            return self.expression(operand).map(|value| self.cast(value, ty));
        };
        let items = self.expressions(&array.elem)?;
        let items = commas(items.into_iter().map(|item| self.cast(item, element.ty())));
        let suffix = if items.is_empty() { format!("::{}", type_name(ty)) } else { String::new() };
        Ok(Printed::closed(format!("ARRAY[{items}]{suffix}"), Some(ty)))
    }

    fn array(&self, items: Vec<Printed>) -> Printed {
        let (items, element) = self.unified(items);
        Printed::closed(format!("ARRAY[{}]", commas(items)), element.and_then(Type::array))
    }

    fn binary(&mut self, left: &Expr, op: &BinaryOperator, right: &Expr) -> Result<Printed> {
        if !matches!(op, BinaryOperator::And | BinaryOperator::Or) {
            let (left, right) = (self.expression(left)?, self.expression(right)?);
            return Ok(self.operate(left, &symbol(op), right));
        }
        let (mut operands, mut first) = (vec![right], left);
        while let Expr::BinaryOp { left, op: inner, right } = unparenthesized(first)
            && inner == op
        {
            operands.push(right);
            first = left;
        }
        let mut printed = vec![self.condition(first)?];
        for operand in operands.into_iter().rev() {
            printed.push(self.condition(operand)?);
        }
        let is_and = *op == BinaryOperator::And;
        // BETWEEN is two conditions, which join those that follow it.
        if let Expr::Between { negated, .. } = unparenthesized(first)
            && *negated != is_and
            && !self.is_pretty()
        {
            let both = &mut printed[0].text;
            *both = both[1..both.len() - 1].to_owned();
        }
        Ok(self.connected(printed, is_and))
    }

    fn connected(&self, operands: Vec<Printed>, is_and: bool) -> Printed {
        let (word, parent, shape) = match is_and {
            true => (" AND ", Parent::And, Shape::And),
            false => (" OR ", Parent::Or, Shape::Or),
        };
        let operands = operands.into_iter().map(|operand| self.operand(operand, parent));
        self.operation(spaced(operands, word), BOOLEAN, shape)
    }

    pub(super) fn operate(&self, left: Printed, symbol: &str, right: Printed) -> Printed {
        self.infix(left, symbol, symbol, right)
    }

    fn infix(&self, left: Printed, symbol: &str, words: &str, right: Printed) -> Printed {
        let [to_left, to_right, ty] = signature(symbol, left.ty, right.ty);
        let rank = match symbol {
            "+" | "-" => Some(1),
            "*" | "/" | "%" => Some(2),
            _ => None,
        };
        let side = |value, to, is_left| {
            let value =
                if symbol == "%" { self.passed(value, to) } else { self.operated(value, to) };
            self.operand(value, Parent::Operator { rank, is_left })
        };
        let pieces = [side(left, to_left, true), words.to_owned(), side(right, to_right, false)];
        self.operation(spaced(pieces, " "), ty, Shape::Operator(rank))
    }

    fn unary(&mut self, op: &UnaryOperator, operand: &Expr) -> Result<Printed> {
        if *op == UnaryOperator::Not {
            return self.condition(operand).map(|value| self.negated_if(value, true));
        }
        let (symbol, value) = (op.to_string(), self.expression(operand)?);
        let found = value.ty.and_then(|ty| resolve_operator(&symbol, None, ty).ok());
        let value = self.operated(value, found.as_ref().map(|found| found.arguments()[0]));
        let text = format!("{symbol} {}", self.operand(value, Parent::Other));
        Ok(self.operation(text, found.map(|found| found.returns()), Shape::Operator(None)))
    }

    fn negated_if(&self, value: Printed, is_negated: bool) -> Printed {
        if !is_negated {
            return value;
        }
        self.operation(spaced(["NOT", &self.operand(value, Parent::Not)], " "), BOOLEAN, Shape::Not)
    }

    fn test(&mut self, operand: &Expr, words: &str) -> Result<Printed> {
        let value = self.expression(operand)?;
        let text = format!("{} {words}", self.operand(value, Parent::Other));
        Ok(self.operation(text, BOOLEAN, Shape::Test))
    }

    fn distinct(&mut self, left: &Expr, right: &Expr) -> Result<Printed> {
        let (left, right) = (self.expression(left)?, self.expression(right)?);
        Ok(self.infix(left, "=", "IS DISTINCT FROM", right))
    }

    fn between(&mut self, value: &Expr, negated: bool, low: &Expr, high: &Expr) -> Result<Printed> {
        let (value, [to_low, to_high]) =
            (self.expression(value)?, if negated { ["<", ">"] } else { [">=", "<="] });
        let (low, high) = (self.expression(low)?, self.expression(high)?);
        let tests =
            vec![self.operate(value.clone(), to_low, low), self.operate(value, to_high, high)];
        Ok(self.connected(tests, !negated))
    }

    /// A list without columns is an array, in the type that it has in common with the operand.
    fn in_list(&mut self, operand: &Expr, list: &[Expr], negated: bool) -> Result<Printed> {
        let (symbol, quantifier) = if negated { ("<>", "ALL") } else { ("=", "ANY") };
        let (value, seen) = (self.expression(operand)?, self.columns_seen);
        let mut items = self.expressions(list)?;
        if items.len() == 1 {
            return Ok(self.operate(value, symbol, items.remove(0)));
        }
        let all = types(&items).zip(value.ty).map(|(items, own)| [vec![own], items].concat());
        let common = all.and_then(|all| common_type("", &all).ok()).map(Type::unconstrained);
        if let Some(array) = common.and_then(Type::array).filter(|_| self.columns_seen == seen) {
            let items = commas(items.into_iter().map(|item| self.passed(item, common)));
            let array = Printed::closed(format!("ARRAY[{items}]"), Some(array));
            return Ok(self.against_array(value, symbol, quantifier, array));
        }
        let (value, not) = (self.operand(value, Parent::Other), if negated { "NOT " } else { "" });
        Ok(self.operation(format!("{value} {not}IN ({})", commas(items)), BOOLEAN, Shape::Open))
    }

    pub(super) fn quantified(
        &mut self,
        left: &Expr,
        symbol: &str,
        quantifier: &str,
        right: &Expr,
    ) -> Result<Printed> {
        match (right, symbol, quantifier) {
            (Expr::Subquery(query), "=", "ANY") => self.against_subquery(left, symbol, "IN", query),
            (Expr::Subquery(query), ..) => {
                self.against_subquery(left, symbol, &format!("{symbol} {quantifier}"), query)
            }
            _ => {
                let (value, array) = (self.expression(left)?, self.expression(right)?);
                Ok(self.against_array(value, symbol, quantifier, array))
            }
        }
    }

    fn against_array(&self, value: Printed, symbol: &str, each: &str, array: Printed) -> Printed {
        let element = array.ty.map(Type::scalar);
        let [to_left, to_element, _] = signature(symbol, value.ty, element);
        let array = match (&array.shape, element, to_element) {
            // A subquery here would be taken for a set of rows.
            (Shape::Subquery, ..) if let Some(ty) = array.ty => {
                Printed::closed(format!("{}::{}", array.text, type_name(ty)), Some(ty))
            }
            (Shape::Untyped(_), ..) | (_, Some(Type::Varchar(_)), Some(Type::Text)) => {
                self.passed(array, to_element.and_then(Type::array))
            }
            _ => array,
        };
        let value = self.operand(self.operated(value, to_left), Parent::Other);
        self.operation(format!("{value} {symbol} {each} ({})", array.text), BOOLEAN, Shape::Open)
    }

    fn against_subquery(
        &mut self,
        left: &Expr,
        symbol: &str,
        words: &str,
        query: &ast::Query,
    ) -> Result<Printed> {
        let (value, (query, ty)) = (self.expression(left)?, self.subquery(query)?);
        let [to, ..] = signature(symbol, value.ty, ty);
        let value = self.operand(self.operated(value, to), Parent::Other);
        let text = format!("({value} {words} ({query}))");
        Ok(Printed { text, ty: BOOLEAN, shape: Shape::Subquery })
    }

    fn case(
        &mut self,
        operand: Option<&Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&Expr>,
    ) -> Result<Printed> {
        let (outer, inner) = (self.line(0), self.line(4));
        self.indented(4, |printer| {
            let operand = operand.map(|ast| printer.expression(ast)).transpose()?;
            let operand = operand.map(|value| printer.typed(value, Some(Type::Text)));
            // ELSE comes first in the choice of a type.
            let mut results = printer.expressions(otherwise)?;
            results.resize(1, Printed::untyped(None));
            results.extend(printer.expressions(branches.iter().map(|branch| &branch.result))?);
            let (results, ty) = printer.unified(results);
            let mut lines =
                vec![spaced(["CASE"].into_iter().chain(operand.as_ref().map(AsRef::as_ref)), " ")];
            for (branch, result) in branches.iter().zip(&results[1..]) {
                let test = printer.expression(&branch.condition)?;
                let ty = operand.as_ref().map_or(BOOLEAN, |it| signature("=", it.ty, test.ty)[1]);
                lines.push(spaced(
                    ["WHEN", &printer.typed(test, ty).text, "THEN", &result.text],
                    " ",
                ));
            }
            lines.push(spaced(["ELSE", &results[0].text], " "));
            Ok(Printed::closed(format!("{outer}{}{outer}END", lines.join(&inner)), ty))
        })
    }

    /// Subscripts and fields. The dots straight after a name are part of that name.
    fn access(&mut self, root: &Expr, mut chain: &[AccessExpr]) -> Result<Printed> {
        let mut value = match root {
            Expr::Identifier(first) => {
                let mut parts = vec![first];
                while let [AccessExpr::Dot(Expr::Identifier(part)), rest @ ..] = chain {
                    parts.push(part);
                    chain = rest;
                }
                self.name(&parts)
            }
            _ => self.expression(root)?,
        };
        if !matches!((&value.shape, chain), (Shape::Column(_), [AccessExpr::Subscript(_), ..])) {
            value.text = format!("({})", value.text);
        }
        for step in chain {
            let mut bound = |ast: Option<&Expr>| self.expressions(ast).map(commas);
            let (text, ty) = match step {
                AccessExpr::Dot(Expr::Identifier(field)) => {
                    (format!(".{}", quote_identifier(&identifier(field))), None)
                }
                AccessExpr::Dot(other) => (format!(".{other}"), None),
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    let jsonb = value.ty.filter(|&ty| ty == Type::Jsonb);
                    let index = self.expression(index)?;
                    let index = self.typed(index, jsonb.map(|_| Type::Text));
                    (format!("[{}]", index.text), value.ty.and_then(Type::element).or(jsonb))
                }
                AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, .. }) => {
                    let (low, high) = (bound(lower_bound.as_ref())?, bound(upper_bound.as_ref())?);
                    (format!("[{low}:{high}]"), value.ty.filter(|ty| ty.is_array()))
                }
            };
            value = Printed::closed(value.text + &text, ty);
        }
        Ok(value)
    }

    /// A form that has no spelling of its own here keeps the parser's, around printed operands.
    pub(super) fn as_written(&mut self, ast: &Expr) -> Result<Printed> {
        struct Operands<'p, 'a>(&'p mut Printer<'a>, bool);
        impl VisitorMut for Operands<'_, '_> {
            type Break = SqlError;

            fn pre_visit_expr(&mut self, ast: &mut Expr) -> ControlFlow<SqlError> {
                if std::mem::replace(&mut self.1, true) {
                    match self.0.expression(ast).map(|it| self.0.operand(it, Parent::Other)) {
                        Ok(text) => *ast = Expr::Identifier(ast::Ident::new(text)),
                        Err(error) => return ControlFlow::Break(error),
                    }
                }
                ControlFlow::Continue(())
            }
        }
        let mut copy = ast.clone();
        match copy.visit(&mut Operands(self, false)) {
            ControlFlow::Break(error) => Err(error),
            ControlFlow::Continue(()) => Ok(self.operation(copy.to_string(), None, Shape::Open)),
        }
    }
}

fn literal_of(literal: &ast::Value) -> Printed {
    let constant = |text, ty| Printed { text, ty: Some(ty), shape: Shape::Constant };
    match literal {
        ast::Value::SingleQuotedString(text) => Printed::untyped(Some(text)),
        ast::Value::Null => Printed::untyped(None),
        ast::Value::Boolean(truth) => constant(truth.to_string(), Type::Bool),
        ast::Value::NationalStringLiteral(text) => {
            constant(format!("{}::bpchar", bennu_types::quote_literal(text)), Type::Char(None))
        }
        other => Printed::closed(other.to_string(), None),
    }
}

//! Queries, laid out in PostgreSQL's lines and indents.

use bennu_functions::common_type;
use bennu_syntax::{Marker, Name, identifier, location};
use bennu_types::{Result, SqlError, Type, quote_identifier};
use sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, LimitClause,
    NamedWindowExpr, OrderByKind, SelectItem, SelectItemQualifiedWildcardKind, SetExpr,
    SetQuantifier,
};

use super::call::direction;
use super::constant::{Printed, Shape};
use super::from::alias;
use super::trace::{TracedColumn, place};
use super::{Printer, commas, spaced};
use crate::expression::{label, signed_number, unparenthesized};

/// How much further in than its query an expression or a subquery begins its lines.
pub(super) const INDENT: usize = 8;

/// What becomes of the names of a query's columns.
#[derive(Clone, Copy)]
pub(super) enum Labels<'a> {
    Given(&'a [String]),
    Seen,
    Unseen,
}

/// A printed query, in which a bare string or NULL may still await the type of its column.
#[derive(Default)]
struct Output {
    pieces: Vec<(Printed, Option<usize>)>,
    columns: Vec<Column>,
}

#[derive(Clone)]
struct Column {
    label: String,
    value: Printed,
    /// Present if the value is a column of FROM.
    source: Option<TracedColumn>,
}

impl Output {
    fn push(&mut self, text: impl Into<String>) {
        self.pieces.push((Printed::closed(text.into(), None), None));
    }
}

fn refuse<T>(what: &str) -> Result<T> {
    Err(SqlError::unsupported(format_args!("printing {what}")))
}

/// A query in brackets with nothing around it is that query.
fn innermost(mut query: &ast::Query) -> &ast::Query {
    while let (SetExpr::Query(inner), false) = (&*query.body, has_clauses(query)) {
        query = inner;
    }
    query
}

fn has_clauses(query: &ast::Query) -> bool {
    query.with.is_some()
        || query.order_by.is_some()
        || query.limit_clause.is_some()
        || query.fetch.is_some()
        || !query.locks.is_empty()
}

impl Printer<'_> {
    /// A query, and the types of its columns.
    pub(super) fn whole_query(
        &mut self,
        query: &ast::Query,
        labels: Labels,
    ) -> Result<(String, Vec<Option<Type>>)> {
        let mut output = self.query(query, labels)?;
        let settled = |ty| if ty == Type::Unknown { Type::Text } else { ty };
        let types: Vec<_> = output.columns.iter().map(|it| it.value.ty.map(settled)).collect();
        self.give_types(&mut output, &types);
        Ok((spaced(output.pieces.iter().map(|(piece, _)| piece), ""), types))
    }

    fn give_types(&self, output: &mut Output, types: &[Option<Type>]) {
        for (piece, column) in &mut output.pieces {
            let Some(ty) = column.take().and_then(|column| types.get(column)) else { continue };
            *piece = self.typed(piece.clone(), *ty);
        }
        output.columns.iter_mut().zip(types).for_each(|(column, ty)| column.value.ty = *ty);
    }

    fn query(&mut self, query: &ast::Query, labels: Labels) -> Result<Output> {
        let query = innermost(query);
        let select = if let SetExpr::Select(select) = &*query.body { Some(select) } else { None };
        let outer_items = self.with_items.len();
        self.open_scope(select.map_or(&[], |select| &select.from))?;
        let with = query.with.as_ref().map(|with| self.with(with)).transpose()?;
        let mut output = match select {
            Some(select) => self.select(select, labels)?,
            None => self.compound(&query.body, labels)?,
        };
        output.pieces.splice(..0, with.map(|with| (Printed::closed(with, None), None)));
        let tail = self.tail(query, &output.columns, select.is_some())?;
        output.push(tail);
        self.scopes.pop();
        self.with_items.truncate(outer_items);
        Ok(output)
    }

    fn with(&mut self, with: &ast::With) -> Result<String> {
        self.with_items.extend(with.cte_tables.iter().map(|item| identifier(&item.alias.name)));
        let items = with.cte_tables.iter().map(|item| {
            let manner = item.materialized.as_ref().map(|it| format!("{it} ")).unwrap_or_default();
            let line = self.line(INDENT);
            let query = self.indented(INDENT, |it| it.whole_query(&item.query, Labels::Seen))?.0;
            Ok(format!("{} AS {manner}({line}{query}{line})", alias(&item.alias)?))
        });
        let items = commas(items.collect::<Result<Vec<_>>>()?);
        Ok(format!(
            " WITH {}{items}{}",
            if with.recursive { "RECURSIVE " } else { "" },
            self.line(0)
        ))
    }

    /// The body of a query that is not one SELECT, or one side of such a body.
    fn compound(&mut self, body: &SetExpr, labels: Labels) -> Result<Output> {
        match body {
            SetExpr::Select(select) => {
                self.open_scope(&select.from)?;
                let output = self.select(select, labels);
                self.scopes.pop();
                output
            }
            SetExpr::Query(query) => {
                let query = innermost(query);
                let mut output = self.query(query, labels)?;
                if has_clauses(query) || matches!(*query.body, SetExpr::SetOperation { .. }) {
                    output.pieces.insert(0, (Printed::closed("(".into(), None), None));
                    output.push(")");
                }
                Ok(output)
            }
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let unseen = if let Labels::Given(_) = labels { labels } else { Labels::Unseen };
                let (mut left, mut right) =
                    (self.compound(left, labels)?, self.compound(right, unseen)?);
                let common = |(left, right): (&Column, &Column)| {
                    common_type("", &[left.value.ty?, right.value.ty?]).ok()
                };
                let types: Vec<_> = left.columns.iter().zip(&right.columns).map(common).collect();
                self.give_types(&mut left, &types);
                self.give_types(&mut right, &types);
                let all = if *set_quantifier == SetQuantifier::All { " ALL" } else { "" };
                left.push(format!("{line}{op}{all}{line}", line = self.line(0)));
                left.pieces.append(&mut right.pieces);
                Ok(left)
            }
            SetExpr::Values(values) => self.values(values, labels),
            _ => refuse("this kind of query"),
        }
    }

    fn values(&mut self, values: &ast::Values, labels: Labels) -> Result<Output> {
        let rows = values.rows.iter().map(|row| self.expressions(row.iter()));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        let column =
            |position: usize| self.unified(rows.iter().map(|it| it[position].clone()).collect());
        let columns: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(column).collect();
        let row = |row: usize| format!("({})", spaced(columns.iter().map(|it| &it.0[row]), ","));
        let (mut output, text) = (Output::default(), commas((0..rows.len()).map(row)));
        output.columns.extend(columns.iter().zip(1..).map(|((_, ty), number)| {
            let value = Printed::closed(String::new(), *ty);
            Column { label: format!("column{number}"), value, source: None }
        }));
        match labels {
            Labels::Given(given) if output.columns.iter().map(|it| &it.label).ne(given) => {
                let renamed = output.columns.iter().zip(given);
                let renamed =
                    renamed.map(|(own, new)| format!("{} AS {}", own.label, quote_identifier(new)));
                let renamed = commas(renamed);
                output.push(format!(" SELECT {renamed} FROM ( VALUES {text}) \"*VALUES*\""));
            }
            _ => output.push(format!(" VALUES {text}")),
        }
        Ok(output)
    }

    fn select(&mut self, select: &ast::Select, labels: Labels) -> Result<Output> {
        let from =
            select.from.iter().map(|joined| self.joined(joined)).collect::<Result<Vec<_>>>()?;
        let lines: Vec<_> = (0..5).map(|more| self.line(more)).collect();
        self.indented(INDENT, |printer| {
            let (mut output, mut entries) = (Output::default(), Vec::new());
            for item in &select.projection {
                printer.select_item(item, &mut output.columns, &mut entries)?;
            }
            output.push(" SELECT");
            for hint in &select.optimizer_hints {
                output.push(format!(" /*+ {} */", hint.text.trim()));
            }
            match &select.distinct {
                None | Some(ast::Distinct::All) => {}
                Some(ast::Distinct::Distinct) => output.push(" DISTINCT"),
                Some(ast::Distinct::On(keys)) => {
                    let keys = keys.iter().map(|key| printer.sort_key(key, &output.columns));
                    let keys = commas(keys.collect::<Result<Vec<_>>>()?);
                    output.push(format!(" DISTINCT ON ({keys})"));
                }
            }
            for (position, (value, column)) in entries.into_iter().enumerate() {
                let separator = if value.text.starts_with('\n') { "" } else { &lines[4] };
                output.push(if position == 0 { " ".to_owned() } else { format!(",{separator}") });
                let name = column.and_then(|at| needed_label(&value, at, &output.columns, labels));
                output.pieces.push((value, column));
                output.push(name.map(|name| format!(" AS {name}")).unwrap_or_default());
            }
            if !from.is_empty() {
                output.push(format!("{}FROM {}", lines[3], from.join(&format!(",{}", lines[4]))));
            }
            let clauses = printer.later_clauses(select, &output.columns)?;
            for (more, keyword, text) in clauses.into_iter().filter(|clause| !clause.2.is_empty()) {
                output.push(spaced([&lines[more], keyword, &text], ""));
            }
            Ok(output)
        })
    }

    /// Each with its indent and keyword, and an empty text if the query lacks it.
    fn later_clauses(
        &mut self,
        select: &ast::Select,
        columns: &[Column],
    ) -> Result<[(usize, &'static str, String); 4]> {
        let mut condition = |ast: &Option<Expr>| {
            ast.as_ref().map_or(Ok(String::new()), |ast| self.condition(ast).map(|it| it.text))
        };
        let (selection, having) = (condition(&select.selection)?, condition(&select.having)?);
        let GroupByExpr::Expressions(keys, _) = &select.group_by else {
            return refuse("GROUP BY ALL");
        };
        let (distinct, keys) = match &keys[..] {
            [Expr::Identifier(first), rest @ ..] if Marker::of(first).is_some() => {
                ("DISTINCT ", rest)
            }
            all => ("", all),
        };
        let keys = format!("{distinct}{}", self.group_keys(keys, columns)?);
        let windows = select.named_window.iter().map(|ast::NamedWindowDefinition(name, window)| {
            let window = match window {
                NamedWindowExpr::WindowSpec(window) => self.window(window)?,
                NamedWindowExpr::NamedWindow(other) => format!("({other})"),
            };
            Ok(format!("{} AS {window}", quote_identifier(&identifier(name))))
        });
        let windows = commas(windows.collect::<Result<Vec<_>>>()?);
        Ok([
            (2, "WHERE ", selection),
            (2, "GROUP BY ", keys),
            (1, "HAVING ", having),
            (2, "WINDOW ", windows),
        ])
    }

    /// Adds the item's columns, and what is printed for them, each with the column that it is.
    fn select_item(
        &mut self,
        item: &SelectItem,
        columns: &mut Vec<Column>,
        entries: &mut Vec<(Printed, Option<usize>)>,
    ) -> Result<()> {
        let (span, written) = match item {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                let label = match item {
                    SelectItem::ExprWithAlias { alias, .. } => identifier(alias),
                    _ => label(expr),
                };
                let value = self.expression(expr)?;
                let is_several = value.text.ends_with(").*");
                entries.push((value.clone(), Some(columns.len()).filter(|_| !is_several)));
                columns.push(Column { label, value, source: self.traced(expr) });
                return Ok(());
            }
            SelectItem::Wildcard(options) => (Some(options.wildcard_token.0.span), "*".to_owned()),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) => {
                let first = name.0.first().and_then(|part| part.as_ident()).map(|part| part.span);
                (first, format!("{}.*", self.item_name(&Name::from_ast(name)?.name)))
            }
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(row), _) => {
                (None, format!("({}).*", self.expression(row)?.text))
            }
            SelectItem::ExprWithAliases { .. } => return refuse("several aliases"),
        };
        let traced = span.and_then(location).and_then(|at| self.trace.columns.get(&place(at)));
        let (traced, first) = (traced.cloned().unwrap_or_default(), columns.len());
        for source in traced {
            let value = self.column(&source);
            columns.push(Column { label: source.label.clone(), value, source: Some(source) });
        }
        let mut texts: Vec<_> = columns[first..].iter().map(|column| &column.value.text).collect();
        texts.sort_unstable();
        // Columns that share a name cannot be told apart but by `*`.
        if texts.is_empty() || texts.windows(2).any(|pair| pair[0] == pair[1]) {
            entries.push((Printed::closed(written, None), None));
        } else {
            entries.extend((first..columns.len()).map(|at| (columns[at].value.clone(), Some(at))));
        }
        Ok(())
    }

    fn traced(&self, ast: &Expr) -> Option<TracedColumn> {
        let first = match unparenthesized(ast) {
            Expr::Identifier(name) => name,
            Expr::CompoundIdentifier(parts) => parts.first()?,
            _ => return None,
        };
        self.trace.columns.get(&place(location(first.span)?))?.first().cloned()
    }

    /// The entry of the select list that a number or a bare name stands for.
    fn entry(ast: &Expr, columns: &[Column]) -> Option<usize> {
        match (unparenthesized(ast), signed_number(ast)) {
            (_, Some((digits, _))) => digits.parse::<usize>().ok()?.checked_sub(1),
            (Expr::Identifier(name), _) => {
                columns.iter().position(|it| it.label == identifier(name))
            }
            _ => None,
        }
    }

    fn sort_key(&mut self, ast: &Expr, columns: &[Column]) -> Result<String> {
        self.key_of(Self::entry(ast, columns), ast, columns)
    }

    fn key_of(&mut self, entry: Option<usize>, ast: &Expr, columns: &[Column]) -> Result<String> {
        let (value, source) = match entry.map(|at| (at, columns.get(at))) {
            // A second copy of a subquery would not count as the same key.
            Some((_, Some(column)))
                if !column.value.is_constant() && !column.value.text.contains("( SELECT") =>
            {
                (column.value.clone(), column.source.clone())
            }
            Some((at, _)) => return Ok((at + 1).to_string()),
            None => (self.expression(ast)?, self.traced(ast)),
        };
        if value.is_constant() {
            return Ok(format!("({}::{})", value.text, value.ty.unwrap_or(Type::Text)));
        }
        // A bare name would be taken for the entry of the select list that has it.
        let is_other = |it: &Column| it.value.text != value.text && it.label == value.text;
        match (source, self.scopes.last_mut()) {
            (Some(source), Some(scope)) if columns.iter().any(is_other) => {
                scope.qualifies_columns = true;
                Ok(self.column(&source).text)
            }
            _ => Ok(self.key(value)),
        }
    }

    fn group_keys<'e>(
        &mut self,
        keys: impl IntoIterator<Item = &'e Expr>,
        columns: &[Column],
    ) -> Result<String> {
        let keys = keys.into_iter().map(|key| self.group_key(key, columns));
        keys.collect::<Result<Vec<_>>>().map(commas)
    }

    fn group_key(&mut self, key: &Expr, columns: &[Column]) -> Result<String> {
        match key {
            Expr::Tuple(keys) => Ok(format!("({})", self.group_keys(keys, columns)?)),
            Expr::Rollup(sets) if sets.is_empty() => Ok("()".to_owned()),
            Expr::GroupingSets(sets) => {
                Ok(format!("GROUPING SETS ({})", self.group_keys(sets.iter().flatten(), columns)?))
            }
            Expr::Function(ast::Function { name, args: FunctionArguments::List(list), .. })
                if let name @ ("ROLLUP" | "CUBE") = &*name.to_string().to_uppercase() =>
            {
                let keys = list.args.iter().filter_map(|argument| match argument {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(key)) => Some(key),
                    _ => None,
                });
                Ok(format!("{name}({})", self.group_keys(keys, columns)?))
            }
            _ => {
                let entry = Self::entry(key, columns).filter(|_| self.traced(key).is_none());
                self.key_of(entry, key, columns)
            }
        }
    }

    /// ORDER BY and what follows it.
    fn tail(&mut self, query: &ast::Query, columns: &[Column], is_select: bool) -> Result<String> {
        let lines = [self.line(1), self.line(2)];
        self.indented(INDENT, |printer| {
            let mut text = String::new();
            if let Some(OrderByKind::Expressions(keys)) = query.order_by.as_ref().map(|it| &it.kind)
            {
                let keys = keys.iter().map(|key| match Self::entry(&key.expr, columns) {
                    Some(at) if !is_select => Ok(format!("{}{}", at + 1, direction(key))),
                    _ => Ok(printer.sort_key(&key.expr, columns)? + &direction(key)),
                });
                text +=
                    &format!("{}ORDER BY {}", lines[1], commas(keys.collect::<Result<Vec<_>>>()?));
            }
            let (limit, offset) = match &query.limit_clause {
                Some(LimitClause::LimitOffset { limit, offset, .. }) => {
                    (limit.as_ref(), offset.as_ref())
                }
                _ => (None, None),
            };
            if let Some(offset) = offset {
                text += &format!("{}OFFSET {}", lines[0], printer.expression(&offset.value)?.text);
            }
            let tied = limit.and_then(|limit| Marker::WithTies.inside(limit));
            let fetch = query.fetch.as_ref();
            if limit.is_some() || fetch.is_some() {
                let count = tied.or(limit).or(fetch.and_then(|fetch| fetch.quantity.as_ref()));
                let count =
                    count.map_or(Ok("1".into()), |it| printer.expression(it).map(|it| it.text))?;
                text += &match tied.is_some() || fetch.is_some_and(|fetch| fetch.with_ties) {
                    true => format!("{}FETCH FIRST ({count}) ROWS WITH TIES", lines[0]),
                    false => format!("{}LIMIT {count}", lines[0]),
                };
            }
            text.extend(query.locks.iter().map(|lock| lines[0].clone() + &printer.lock(lock)));
            Ok(text)
        })
    }

    fn lock(&self, lock: &ast::LockClause) -> String {
        let is_weak = lock.of.as_ref().is_some_and(|of| Marker::WeakLock.begins(of));
        let strength = match (&lock.lock_type, is_weak) {
            (ast::LockType::Update, true) => "NO KEY UPDATE".to_owned(),
            (ast::LockType::Share, true) => "KEY SHARE".to_owned(),
            (strength, false) => strength.to_string(),
        };
        let item = lock.of.as_ref().and_then(|of| of.0.get(usize::from(is_weak))?.as_ident());
        let item = item.map(|item| format!("OF {}", self.item_name(&identifier(item))));
        let waiting = lock.nonblock.as_ref().map(ToString::to_string);
        spaced([format!("FOR {strength}")].into_iter().chain(item).chain(waiting), " ")
    }
}

/// The name after AS, unless the value would get that name anyway.
fn needed_label(value: &Printed, at: usize, columns: &[Column], labels: Labels) -> Option<String> {
    let label = match labels {
        Labels::Given(given) => given.get(at)?,
        Labels::Seen | Labels::Unseen => &columns[at].label,
    };
    let is_implied = match &value.shape {
        Shape::Column(name) => name == label,
        _ => matches!(labels, Labels::Unseen) && label == "?column?",
    };
    (!is_implied).then(|| quote_identifier(label).into_owned())
}

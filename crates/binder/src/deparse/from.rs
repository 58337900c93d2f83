//! FROM, and the names under which its items and their columns are printed.
//!
//! A relation goes by its present name unless that is taken. Where a join depends on what columns
//! were called, a list of aliases gives them their old names back.

use std::collections::BTreeMap;

use bennu_syntax::{
    Marker, Name, data_type, declared_type, dynamic_definitions, identifier, is_bare_function,
};
use bennu_table::{ColumnNumber, Oid};
use bennu_types::{Result, SqlError, quote_identifier};
use sqlparser::ast::{
    self, FunctionArg, JoinConstraint, JoinOperator, TableAlias, TableFactor, TableWithJoins,
};

use super::constant::{Printed, Shape, type_name};
use super::query::{INDENT, Labels};
use super::trace::{Place, TracedColumn, place};
use super::{Printer, commas, spaced};
use crate::names::current_columns;

/// The items of one query.
#[derive(Default)]
pub(super) struct Scope {
    /// What the text calls each, and what it is printed as.
    items: Vec<(String, String)>,
    relations: BTreeMap<Place, PrintedRelation>,
    pub qualifies_columns: bool,
}

struct PrintedRelation {
    name: String,
    aliases: Option<Vec<String>>,
}

/// What is in a FROM clause, apart from its subqueries.
#[derive(Default)]
struct Survey<'q> {
    factors: Vec<&'q TableFactor>,
    using: Vec<String>,
    /// Whether any column's name could matter to a join.
    joins_by_any_name: bool,
}

fn constraint(join: &ast::Join) -> Result<(&'static str, &JoinConstraint)> {
    Ok(match &join.join_operator {
        JoinOperator::Join(on) | JoinOperator::Inner(on) => ("JOIN", on),
        JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => ("LEFT JOIN", on),
        JoinOperator::Right(on) | JoinOperator::RightOuter(on) => ("RIGHT JOIN", on),
        JoinOperator::FullOuter(on) => ("FULL JOIN", on),
        JoinOperator::CrossJoin(on) => ("CROSS JOIN", on),
        _ => return Err(SqlError::unsupported("printing this kind of join")),
    })
}

fn alias_of(factor: &TableFactor) -> Option<&TableAlias> {
    match factor {
        TableFactor::Table { alias, .. }
        | TableFactor::Derived { alias, .. }
        | TableFactor::Function { alias, .. }
        | TableFactor::UNNEST { alias, .. }
        | TableFactor::NestedJoin { alias, .. } => alias.as_ref(),
        _ => None,
    }
}

/// As in `FROM current_date`.
fn is_keyword_call(name: &ast::ObjectName) -> bool {
    matches!(&name.0[..], [only] if only.as_ident().is_some_and(is_bare_function))
}

fn names(names: &[ast::ObjectName]) -> Result<Vec<String>> {
    names.iter().map(|name| Ok(Name::from_ast(name)?.name)).collect()
}

fn quoted_list(names: &[String]) -> String {
    format!("({})", commas(names.iter().map(|name| quote_identifier(name))))
}

/// A name with its list of columns, if it has one.
pub(super) fn alias(alias: &TableAlias) -> Result<String> {
    let columns = alias.columns.iter().map(|column| {
        let name = quote_identifier(&identifier(&column.name)).into_owned();
        let ty = column.data_type.as_ref().map(data_type).transpose()?;
        Ok(ty.map_or(name.clone(), |ty| format!("{name} {}", type_name(ty))))
    });
    let columns = commas(columns.collect::<Result<Vec<_>>>()?);
    let name = match Marker::of(&alias.name) {
        Some(_) => "AS ".to_owned(),
        None => quote_identifier(&identifier(&alias.name)).into_owned(),
    };
    Ok(if columns.is_empty() { name } else { format!("{name}({columns})") })
}

impl<'q> Survey<'q> {
    fn add(&mut self, joined: &'q TableWithJoins) -> Result<()> {
        for factor in
            [&joined.relation].into_iter().chain(joined.joins.iter().map(|it| &it.relation))
        {
            self.factors.push(factor);
            if let TableFactor::NestedJoin { table_with_joins, alias } = factor {
                self.joins_by_any_name |= alias.is_some();
                self.add(table_with_joins)?;
            }
        }
        for join in &joined.joins {
            match constraint(join)?.1 {
                JoinConstraint::Using(list) | JoinConstraint::UsingAlias(list, _) => {
                    self.using.extend(names(list)?);
                }
                JoinConstraint::Natural => self.joins_by_any_name = true,
                _ => {}
            }
        }
        Ok(())
    }
}

impl Printer<'_> {
    /// Names the items of a query, which is done before any of it is printed.
    pub(super) fn open_scope(&mut self, from: &[TableWithJoins]) -> Result<()> {
        let mut survey = Survey::default();
        from.iter().try_for_each(|joined| survey.add(joined))?;
        let qualifies_columns = !self.scopes.is_empty() || survey.factors.len() != 1;
        let (mut scope, mut relations) =
            (Scope { qualifies_columns, ..Scope::default() }, Vec::new());
        for &factor in &survey.factors {
            let name = match factor {
                TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => {
                    Some(Name::from_ast(name)?)
                }
                _ => None,
            };
            let at = name.as_ref().and_then(|name| name.location).map(place);
            let written =
                alias_of(factor).map(|it| identifier(&it.name)).or(name.map(|it| it.name));
            match (at.filter(|at| self.trace.relations.contains_key(at)), written) {
                (Some(at), Some(written)) => relations.push((at, written, alias_of(factor))),
                (None, Some(written)) => scope.items.push((written.clone(), written)),
                (_, None) => {}
            }
        }
        for (at, written, alias) in relations {
            let traced = &self.trace.relations[&at];
            let stem = self.own_name(traced.oid).filter(|_| alias.is_none()).unwrap_or(&written);
            let is_free = |name: &String| {
                let mut items = self.scopes.iter().chain([&scope]).flat_map(|scope| &scope.items);
                items.all(|(_, printed)| printed != name)
            };
            let numbered = (1..).map(|number| format!("{stem}_{number}"));
            let name =
                [stem.to_owned()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
            let is_listed = alias.is_some_and(|alias| !alias.columns.is_empty());
            let aliases =
                self.aliases(traced.oid, &traced.labels, is_listed, &survey).or_else(|| {
                    let columns = alias.filter(|_| is_listed)?.columns.iter();
                    Some(columns.map(|column| identifier(&column.name)).collect())
                });
            scope.items.push((written, name.clone()));
            scope.relations.insert(at, PrintedRelation { name, aliases });
        }
        self.scopes.push(scope);
        Ok(())
    }

    fn own_name(&self, oid: Oid) -> Option<&str> {
        self.names.catalog.relation(oid).map(|relation| relation.name())
    }

    /// What to call each present column of a relation, if their own names will not do.
    fn aliases(
        &self,
        oid: Oid,
        labels: &[(ColumnNumber, String)],
        is_listed: bool,
        survey: &Survey,
    ) -> Option<Vec<String>> {
        let present = current_columns(self.names.catalog.relation(oid)?);
        let matters = |name: &String| survey.joins_by_any_name || survey.using.contains(name);
        let alias = |(name, number): &(String, ColumnNumber)| match labels
            .iter()
            .find(|(own, _)| own == number)
        {
            Some((_, label)) => label.clone(),
            None if matters(name) || labels.iter().any(|(_, label)| label == name) => {
                format!("added_{}_{number}", oid.0)
            }
            None => name.clone(),
        };
        let aliases: Vec<_> = present.iter().map(alias).collect();
        let mut changes = aliases.iter().zip(&present).filter(|(alias, own)| **alias != own.0);
        let is_needed = is_listed || changes.any(|(alias, own)| matters(alias) || matters(&own.0));
        (is_needed && !aliases.is_empty()).then_some(aliases)
    }

    fn printed_relation(&self, at: Place) -> Option<&PrintedRelation> {
        self.scopes.iter().rev().find_map(|scope| scope.relations.get(&at))
    }

    /// The printed name of the nearest item that the text calls so.
    pub(super) fn item_name(&self, written: &str) -> String {
        let mut items = self.scopes.iter().rev().flat_map(|scope| &scope.items);
        let found = items.find(|(own, _)| own == written);
        quote_identifier(found.map_or(written, |(_, printed)| printed)).into_owned()
    }

    pub(super) fn column(&mut self, column: &TracedColumn) -> Printed {
        self.columns_seen += 1;
        let relation = column.relation.and_then(|at| self.printed_relation(at));
        let has_own_names = relation.is_none_or(|it| it.aliases.is_none());
        let origin = column.origin.filter(|_| has_own_names);
        let present = origin.and_then(|(oid, number)| {
            let columns = current_columns(self.names.catalog.relation(oid)?);
            columns.into_iter().find(|(_, own)| *own == number).map(|(name, _)| name)
        });
        let widened = column.widened.clone().filter(|_| has_own_names);
        let name = widened.or(present).unwrap_or_else(|| column.label.clone());
        let item = relation.map(|relation| &relation.name).or(column.item.as_ref());
        let item = item.filter(|_| self.scopes.last().is_some_and(|scope| scope.qualifies_columns));
        let text = spaced(item.into_iter().chain([&name]).map(|part| quote_identifier(part)), ".");
        Printed { text, ty: Some(column.ty), shape: Shape::Column(name) }
    }

    pub(super) fn joined(&mut self, joined: &TableWithJoins) -> Result<String> {
        let mut text = self.factor(&joined.relation, false)?;
        for join in &joined.joins {
            let (keyword, constraint) = constraint(join)?;
            let right = self.factor(&join.relation, true)?;
            let natural = if *constraint == JoinConstraint::Natural { "NATURAL " } else { "" };
            text += &format!("{}{natural}{keyword} {right}", self.line(5));
            match constraint {
                JoinConstraint::On(on) => {
                    let on = self.indented(INDENT, |printer| printer.condition(on))?.text;
                    text +=
                        &if self.is_pretty() { format!(" ON {on}") } else { format!(" ON ({on})") };
                }
                JoinConstraint::Using(list) => {
                    text += &format!(" USING {}", quoted_list(&names(list)?))
                }
                JoinConstraint::UsingAlias(list, alias) => {
                    let (list, alias) = (quoted_list(&names(list)?), identifier(alias));
                    text += &format!(" USING {list} AS {}", quote_identifier(&alias));
                }
                JoinConstraint::Natural | JoinConstraint::None => {}
            }
            if !self.is_pretty() {
                text = format!("({text})");
            }
        }
        Ok(text)
    }

    fn factor(&mut self, factor: &TableFactor, is_right: bool) -> Result<String> {
        let text = match factor {
            TableFactor::Table { name, args: None, .. } if is_keyword_call(name) => {
                name.to_string().to_uppercase()
            }
            TableFactor::Table { name, args: None, version, .. } => {
                let (extras, name) =
                    (self.table_extras(name, version.as_ref())?, Name::from_ast(name)?);
                match name.location.map(place).and_then(|at| self.relation(at, &extras)) {
                    Some(text) => return Ok(text),
                    None => quote_identifier(&name.name).into_owned(),
                }
            }
            TableFactor::Table { name, args: Some(list), with_ordinality, .. } => {
                self.function_item(name, &list.args, *with_ordinality)?
            }
            TableFactor::Function { name, args, with_ordinality, .. } => {
                format!("LATERAL {}", self.function_item(name, args, *with_ordinality)?)
            }
            TableFactor::UNNEST { array_exprs, with_ordinality, .. } => {
                let argument = |ast: &ast::Expr| FunctionArg::Unnamed(ast.clone().into());
                let arguments: Vec<_> = array_exprs.iter().map(argument).collect();
                self.function_item(&ast::Ident::new("unnest").into(), &arguments, *with_ordinality)?
            }
            TableFactor::Derived { lateral, subquery, .. } => {
                let query = self.indented(INDENT, |it| it.whole_query(subquery, Labels::Seen))?.0;
                format!("{}({query})", if *lateral { "LATERAL " } else { "" })
            }
            TableFactor::NestedJoin { table_with_joins, alias }
                if self.is_pretty() && (is_right || alias.is_some()) =>
            {
                format!("({})", self.joined(table_with_joins)?)
            }
            TableFactor::NestedJoin { table_with_joins, .. } => self.joined(table_with_joins)?,
            _ => return Err(SqlError::unsupported("printing this kind of FROM item")),
        };
        Ok(spaced([text].into_iter().chain(alias_of(factor).map(alias).transpose()?), " "))
    }

    /// What stands between a table's name and its alias: dynamic columns, and a time.
    fn table_extras(
        &mut self,
        name: &ast::ObjectName,
        version: Option<&ast::TableVersion>,
    ) -> Result<String> {
        let definitions = dynamic_definitions(name)?.into_iter().map(|it| {
            let parts = it.family.iter().chain([&it.qualifier]).map(|part| quote_identifier(part));
            let (ty, narrowed) = declared_type(it.ty)?;
            let ty = narrowed.map_or_else(|| type_name(ty), |narrowed| narrowed.name_as(ty));
            Ok(format!("{} {ty}", spaced(parts, ".")))
        });
        let definitions = commas(definitions.collect::<Result<Vec<_>>>()?);
        let mut extras =
            if definitions.is_empty() { definitions } else { format!(" ({definitions})") };
        if let Some(ast::TableVersion::ForSystemTimeAsOf(time)) = version {
            extras += &format!(" FOR SYSTEM_TIME AS OF ({})", self.expression(time)?.text);
        }
        Ok(extras)
    }

    fn relation(&self, at: Place, extras: &str) -> Option<String> {
        let (oid, printed) = (self.trace.relations.get(&at)?.oid, self.printed_relation(at)?);
        let (bare, shortest) = (quote_identifier(&printed.name), self.names.shortest_name(oid)?);
        let is_hidden = self.with_items.iter().any(|item| quote_identifier(item) == shortest);
        let name = if is_hidden { self.names.qualified_name(oid)? } else { shortest };
        let is_own = name == bare || name.ends_with(&format!(".{bare}"));
        let name = name + extras;
        Some(match &printed.aliases {
            Some(aliases) => format!("{name} {bare}{}", quoted_list(aliases)),
            None if is_own => name,
            None => format!("{name} {bare}"),
        })
    }

    fn function_item(
        &mut self,
        name: &ast::ObjectName,
        arguments: &[FunctionArg],
        with_ordinality: bool,
    ) -> Result<String> {
        let seen = self.columns_seen;
        let call =
            self.indented(INDENT, |printer| printer.invocation(name, arguments, ["", ""]))?;
        let call = match Marker::RowsFrom.begins(name) {
            true => format!("ROWS FROM{}", &call.text[call.text.find('(').unwrap_or(0)..]),
            false => call.text,
        };
        self.columns_seen = seen;
        Ok(call + if with_ordinality { " WITH ORDINALITY" } else { "" })
    }
}

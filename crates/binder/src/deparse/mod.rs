//! Kept SQL, printed as PostgreSQL prints what it keeps: with today's names, `*` expanded, and the
//! casts spelled out that were implied.
//!
//! The text is bound again, which leaves a [`Trace`] of what its names mean, and its syntax tree is
//! then printed. Whatever is printed means the same as what was written. A cast is added only
//! where the resolver that binding uses would add it; where a type is not known, none is.

mod call;
mod constant;
mod expression;
mod from;
mod query;
mod trace;

use bennu_syntax::{parse_expression, parse_query};
use bennu_table::{StoredSql, Table, View};
use bennu_types::{Result, Type};

pub(crate) use self::trace::Trace;
use crate::Names;
use crate::binder::Binder;
use crate::clause::Clause;
use crate::expression::label;
use crate::parameters::ParameterTypes;
use crate::scope::Item;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Every operation is in brackets.
    Exact,
    /// Most brackets that change nothing are left out.
    Pretty,
}

struct Printer<'a> {
    names: &'a Names,
    sql: &'a StoredSql,
    trace: Trace,
    layout: Layout,
    /// The column at which a line of the current query or CASE begins.
    indent: usize,
    /// The FROM items of the enclosing queries, outermost first.
    scopes: Vec<from::Scope>,
    with_items: Vec<String>,
    /// How many columns have been printed.
    columns_seen: usize,
}

/// An expression of `table`. A bare string takes the type `ty`.
pub fn deparse_expression(
    names: &Names,
    sql: &StoredSql,
    table: &Table,
    ty: Option<Type>,
    layout: Layout,
) -> Result<String> {
    let ast = parse_expression(&sql.text)?;
    let mut printer = Printer::after(names, sql, layout, |binder| {
        let own = sql.relations.iter().find(|referent| referent.oid == table.oid);
        let own = own.zip(names.catalog.table(table.oid)).map(|(referent, table)| -> Item {
            let name = referent.written.last().cloned().unwrap_or_default();
            binder.table_item(table, name, None, referent.columns.clone())
        });
        binder.in_level(Clause::Check, |binder| {
            binder.level_mut().items.extend(own);
            binder.expression(&ast).map(drop)
        })
    })?;
    let printed = printer.expression(&ast)?;
    let value = printer.typed(printed, Some(ty.unwrap_or(Type::Text)));
    // The conversion to a column's type is not shown, but its brackets are.
    let is_converted = ty.zip(value.ty).is_some_and(|(wanted, own)| wanted != own);
    Ok(if is_converted { printer.operand(value, constant::Parent::Other) } else { value.text })
}

pub fn deparse_view(names: &Names, view: &View, layout: Layout) -> Result<String> {
    let ast = parse_query(&view.query.text)?;
    let bind = |binder: &mut Binder| binder.query(&ast).map(drop);
    let labels: Vec<_> = view.columns.iter().map(|column| column.name.clone()).collect();
    let mut printer = Printer::after(names, &view.query, layout, bind)?;
    Ok(printer.whole_query(&ast, query::Labels::Given(&labels))?.0 + ";")
}

/// What an index calls the column of an expression.
pub fn expression_name(sql: &StoredSql) -> String {
    let name = parse_expression(&sql.text).ok().map(|ast| label(&ast));
    name.filter(|name| name != "?column?").unwrap_or_else(|| "expr".to_owned())
}

impl<'a> Printer<'a> {
    fn after(
        names: &'a Names,
        sql: &'a StoredSql,
        layout: Layout,
        bind: impl FnOnce(&mut Binder) -> Result<()>,
    ) -> Result<Self> {
        let trace = Binder::new(names, ParameterTypes::none()).in_stored(sql, |binder| {
            binder.context.trace = Some(Trace::default());
            bind(binder).map(|()| binder.context.trace.take().unwrap_or_default())
        })?;
        let (indent, scopes, with_items, columns_seen) = Default::default();
        Ok(Self { names, sql, trace, layout, indent, scopes, with_items, columns_seen })
    }

    fn is_pretty(&self) -> bool {
        self.layout == Layout::Pretty
    }

    /// A line break, and so many more spaces than the current indent.
    fn line(&self, more: usize) -> String {
        const DEEPEST: usize = 40;
        format!("\n{}", " ".repeat(self.indent.min(DEEPEST) + more))
    }

    fn indented<T>(&mut self, more: usize, print: impl FnOnce(&mut Self) -> T) -> T {
        self.indent += more;
        let printed = print(self);
        self.indent -= more;
        printed
    }
}

/// Joins pieces of text. One that begins a line takes the spaces before it away.
fn spaced<T: AsRef<str>>(pieces: impl IntoIterator<Item = T>, separator: &str) -> String {
    let mut text = String::new();
    for (position, piece) in pieces.into_iter().enumerate() {
        text.push_str(if position > 0 { separator } else { "" });
        if piece.as_ref().starts_with('\n') {
            text.truncate(text.trim_end_matches(' ').len());
        }
        text.push_str(piece.as_ref());
    }
    text
}

fn commas<T: AsRef<str>>(pieces: impl IntoIterator<Item = T>) -> String {
    spaced(pieces, ", ")
}

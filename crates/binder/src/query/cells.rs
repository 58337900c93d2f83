//! `cells(table, ...)` in FROM: a table's cells as rows, declared and dynamic alike.

use std::sync::Arc;

use bennu_syntax::{Name, parse_name};
use bennu_table::Table;
use bennu_types::{Privileges, Result, SqlError, Type};
use datafusion_expr::LogicalPlan;
use sqlparser::ast;

use super::Named;
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{error, refuse};
use crate::expression::Call;
use crate::scope::{Attribute, Content, Item, ItemKind, fields_of};
use crate::{Source, plans};

/// After the table, in the order in which they can be given without their names.
pub const CELLS_ARGUMENTS: [(&str, Type); 4] = [
    ("filter", Type::Text),
    ("versions", Type::Int8),
    ("start_row", Type::Bytea),
    ("stop_row", Type::Bytea),
];

const COLUMNS: [(&str, Type); 5] = [
    ("row_key", Type::Bytea),
    ("family", Type::Text),
    ("qualifier", Type::Text),
    ("version", Type::TimestampTz(None)),
    ("value", Type::Bytea),
];

impl Binder<'_> {
    pub(super) fn cells_item(&mut self, named: &Named, call: &Call) -> Result<LogicalPlan> {
        refuse([
            (named.with_ordinality, "cells() WITH ORDINALITY"),
            // The name in its string would not follow a rename, nor mean the same in a dump.
            (self.dependencies.is_some(), "cells() in a view"),
        ])?;
        let [(None, table), rest @ ..] = &call.arguments[..] else {
            return Err(error!(
                UNDEFINED_FUNCTION,
                "function cells must be given a table's name first"
            ));
        };
        let table = self.cells_table(table)?;
        self.need(table.oid, Privileges::SELECT);
        let mut arguments = [const { None }; CELLS_ARGUMENTS.len()];
        for (place, (name, value)) in rest.iter().enumerate() {
            let by_name = |name: &String| CELLS_ARGUMENTS.iter().position(|(own, _)| own == name);
            let place = name.as_ref().map_or(Some(place), by_name);
            let Some(place) = place.filter(|&place| arguments.get(place) == Some(&None)) else {
                let hint =
                    "After the table it takes filter, versions, start_row and stop_row, each once.";
                return Err(error!(UNDEFINED_FUNCTION, "function cells has no such argument")
                    .with_hint(hint));
            };
            let (name, ty) = CELLS_ARGUMENTS[place];
            arguments[place] = Some(self.in_level(Clause::FromFunction, |binder| {
                let mut value = binder.expression(value)?;
                if ty == Type::Bytea
                    && matches!(value.ty, Type::Text | Type::Varchar(_) | Type::Char(_))
                {
                    let encoding = binder.expression(&ast::Expr::value(
                        ast::Value::SingleQuotedString("UTF8".into()),
                    ))?;
                    value =
                        binder.scalar_call("convert_to", vec![value, encoding], call.location)?;
                }
                Ok(binder.require(value, ty, name)?.expr)
            })?);
        }
        let attribute = |(label, ty): (&str, Type)| {
            let (content, label) = (Content::Field(self.new_field(label, ty)), label.to_owned());
            Attribute { label, ty, declared: true, members: None, origin: None, content }
        };
        let attributes = Vec::from(COLUMNS.map(attribute));
        let name = table.name.clone();
        let source = Source::Cells { table, arguments: Box::new(arguments) };
        let plan = plans::scan(&name, source, fields_of(&attributes))?;
        let kind = ItemKind::Function { is_scalar: false };
        self.add_item(Item::new(Some("cells".to_owned()), kind, attributes), named.alias)?;
        Ok(plan)
    }

    fn cells_table(&mut self, ast: &ast::Expr) -> Result<Arc<Table>> {
        let name = match ast {
            ast::Expr::Value(ast::ValueWithSpan {
                value: ast::Value::SingleQuotedString(text),
                ..
            }) => Name { location: None, ..parse_name(text)? },
            ast::Expr::Cast { expr, .. } | ast::Expr::Nested(expr) => {
                return self.cells_table(expr);
            }
            ast::Expr::Identifier(name) => Name::from_ast(&name.clone().into())?,
            ast::Expr::CompoundIdentifier(parts) => Name::from_ast(&parts.clone().into())?,
            _ => return Err(SqlError::unsupported("cells() of a table whose name is computed")),
        };
        self.names.table(&name).cloned()
    }
}

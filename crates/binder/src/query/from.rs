//! The items of FROM. Binding one gives its plan and adds its names to the current level.

use bennu_syntax::{Marker, identifier, is_bare_function};
use bennu_types::{Result, SqlError};
use datafusion_common::JoinType;
use datafusion_expr::{Expr, LogicalPlan};
use sqlparser::ast::{self, TableFactor};

use super::Derived;
use crate::binder::{Binder, too_complex};

use crate::errors::{error, refuse, start};

use crate::plans;
use crate::scope::{ALL_ITEMS, Item, ItemKind};

/// Each item deepens the plan, which is walked by recursion.
const MAX_ITEMS: usize = 1000;

/// PostgreSQL's limit. Each join lists the columns of all items before it.
const MAX_JOINED_COLUMNS: usize = 32_767;

pub(super) fn bounded_join(
    left: LogicalPlan,
    right: LogicalPlan,
    join_type: JoinType,
    condition: Option<Expr>,
) -> Result<LogicalPlan> {
    if left.schema().fields().len() + right.schema().fields().len() > MAX_JOINED_COLUMNS {
        let message = format!("joins can have at most {MAX_JOINED_COLUMNS} columns");
        return Err(error!(PROGRAM_LIMIT_EXCEEDED, "{message}"));
    }
    plans::join(left, right, join_type, condition)
}

/// A table or function as FROM, UPDATE or DELETE names it.
pub(crate) struct Named<'q> {
    pub name: &'q ast::ObjectName,
    pub alias: Option<&'q ast::TableAlias>,
    /// Present for a function.
    pub arguments: Option<&'q [ast::FunctionArg]>,
    pub with_ordinality: bool,
    pub as_of: Option<&'q ast::Expr>,
}

impl<'q> Named<'q> {
    fn is_bare_function(&self) -> bool {
        matches!(&self.name.0[..], [ast::ObjectNamePart::Identifier(word)] if is_bare_function(word))
    }

    pub fn read(factor: &'q TableFactor) -> Result<Option<Self>> {
        let mut as_of = None;
        let (name, alias, arguments, with_ordinality) = match factor {
            // No table inherits from another, so ONLY and `*` change nothing.
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance: _,
            } => {
                if let Some(ast::TableVersion::ForSystemTimeAsOf(time)) = version {
                    as_of = Some(time);
                }
                refuse([
                    (!with_hints.is_empty() || !index_directives.is_empty(), "a table hint"),
                    (version.is_some() && as_of.is_none(), "this form of AS OF"),
                    (!partitions.is_empty(), "PARTITION"),
                    (json_path.is_some(), "a path after a table's name"),
                    (sample.is_some(), "TABLESAMPLE"),
                    (args.as_ref().is_some_and(|args| args.settings.is_some()), "SETTINGS"),
                ])?;
                (name, alias, args.as_ref().map(|args| &args.args[..]), with_ordinality)
            }
            // A function sees the items before it whether or not it says LATERAL.
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => {
                (name, alias, Some(&args[..]), with_ordinality)
            }
            _ => return Ok(None),
        };
        if arguments.is_some() && name.0.iter().any(|part| part.as_ident().is_none()) {
            return Err(error!(SYNTAX_ERROR, "syntax error at or near \"(\""));
        }
        if *with_ordinality && arguments.is_none() {
            return Err(error!(SYNTAX_ERROR, "syntax error at or near \"WITH\""));
        }
        Ok(Some(Named {
            name,
            alias: alias.as_ref(),
            arguments,
            with_ordinality: *with_ordinality,
            as_of,
        }))
    }
}

/// The names that an alias gives to the first columns.
pub(super) fn column_aliases(alias: &ast::TableAlias) -> Result<Vec<String>> {
    let ast::TableAlias { explicit: _, name: _, columns, at } = alias;
    let has_types = columns.iter().any(|column| column.data_type.is_some());
    refuse([(at.is_some(), "AT after an alias")])?;
    if has_types || Marker::of(&alias.name).is_some() {
        return Err(error!(
            SYNTAX_ERROR,
            "syntax error: only a function can have column definitions"
        )
        .at(start(alias.name.span)));
    }
    Ok(columns.iter().map(|column| identifier(&column.name)).collect())
}

impl Item {
    pub fn aliased(mut self, alias: Option<&ast::TableAlias>) -> Result<Item> {
        let Some(alias) = alias else { return Ok(self) };
        let (name, labels) = (identifier(&alias.name), column_aliases(alias)?);
        let (available, specified) = (self.attributes.len(), labels.len());
        if specified > available {
            let noun =
                if matches!(self.kind, ItemKind::Join) { "join expression" } else { "table" };
            return Err(error!(
                INVALID_COLUMN_REFERENCE,
                "{noun} \"{name}\" has {available} columns available but {specified} columns specified"
            ));
        }
        self.attributes
            .iter_mut()
            .zip(labels)
            .for_each(|(attribute, label)| attribute.label = label);
        Ok(Item { name: Some(name), ..self })
    }
}

impl Binder<'_> {
    /// The product of `first`, whose items the level already has, and the list.
    pub fn from(
        &mut self,
        first: Option<LogicalPlan>,
        list: &[ast::TableWithJoins],
    ) -> Result<LogicalPlan> {
        let mut product = first;
        for joined in list {
            let (mark, second) = (self.mark(), self.level().items.len());
            let right = self.joined(joined)?;
            self.level().check_names(0, second)?;
            product = Some(match product {
                Some(left) => {
                    let right = self.lateral(&left, right, mark);
                    bounded_join(left, right, JoinType::Inner, None)?
                }
                None => right,
            });
        }
        Ok(product.unwrap_or_else(plans::one_row))
    }

    pub(super) fn factor(&mut self, factor: &TableFactor) -> Result<LogicalPlan> {
        if self.level().items.len() >= MAX_ITEMS {
            return Err(too_complex(format!("A FROM clause can have at most {MAX_ITEMS} items.")));
        }
        if let Some(named) = Named::read(factor)? {
            return match named.arguments {
                Some(arguments) => self.function_item(&named, arguments),
                None if named.is_bare_function() => self.function_item(&named, &[]),
                None => self.named_relation(&named),
            };
        }
        match factor {
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                refuse([(sample.is_some(), "TABLESAMPLE")])?;
                let visible = if *lateral { ALL_ITEMS } else { 0..0 };
                let rows = self.seeing(visible, |binder| binder.query(subquery))?;
                let Derived { plan, attributes } = self.finish(rows)?;
                self.add_item(Item::new(None, ItemKind::Query, attributes), alias.as_ref())?;
                Ok(plan)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let first = self.level().items.len();
                let plan = self.nested(|binder| binder.joined(table_with_joins))?;
                if alias.is_some() {
                    let attributes = self.visible_attributes(first..self.level().items.len());
                    for item in &mut self.level_mut().items[first..] {
                        (item.columns_visible, item.name_visible) = (false, false);
                    }
                    self.add_item(Item::new(None, ItemKind::Join, attributes), alias.as_ref())?;
                }
                Ok(plan)
            }

            TableFactor::JsonTable { .. } => Err(SqlError::unsupported("JSON_TABLE")),
            TableFactor::XmlTable { .. } => Err(SqlError::unsupported("XMLTABLE")),
            _ => Err(SqlError::unsupported("this kind of FROM item")),
        }
    }

    pub fn add_item(&mut self, item: Item, alias: Option<&ast::TableAlias>) -> Result<()> {
        self.count_item()?;
        let item = item.aliased(alias)?;
        self.level_mut().items.push(item);
        Ok(())
    }
}

//! Adding a column, and changing its default, its identity or whether it may be null.

use std::sync::Arc;

use bennu_binder::{Purpose, bind_expression};
use bennu_functions::Volatility;
use bennu_syntax::{
    self as syntax, ColumnAction, ColumnDefault, ColumnDefinition, DropBehavior, Generated,
    SequenceOptions, Written, data_type, parse_expression,
};
use bennu_table::{Column, Identity, Oid, RowExpression, StoredSql, Table};
use bennu_types::{Result, SqlError, SqlState, Type, Value, quote_identifier, quote_literal};
use sqlparser::ast::{self, Expr};

use super::Context;
use super::context::{column_position, fail, vanished};
use super::dependency::Item;
use super::wide::{column_name, settle_names};

const MAX_COLUMNS: usize = 1600;
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "ctid", "xmin", "xmax", "cmin", "cmax"];

pub(super) fn check_column_name(name: &str) -> Result<()> {
    if SYSTEM_COLUMNS.contains(&name) {
        return fail(
            SqlState::DUPLICATE_COLUMN,
            format!("column name \"{name}\" conflicts with a system column name"),
        );
    }
    Ok(())
}

pub(super) fn check_column_type(name: &str, ty: Type) -> Result<()> {
    check_view_column_type(name, ty)?;
    match ty.is_storable() {
        true => Ok(()),
        false => Err(SqlError::unsupported(format_args!("storing a value of type {ty}"))),
    }
}

pub(super) fn check_view_column_type(name: &str, ty: Type) -> Result<()> {
    if matches!(ty.scalar(), Type::Unknown | Type::Void | Type::Record) {
        return fail(
            SqlState::INVALID_TABLE_DEFINITION,
            format!("column \"{name}\" has pseudo-type {ty}"),
        );
    }
    Ok(())
}

pub(super) fn check_new_column(table: &Table, definition: &ColumnDefinition) -> Result<()> {
    if table.columns_ever() >= MAX_COLUMNS {
        return fail(
            SqlState::TOO_MANY_COLUMNS,
            format!("tables can have at most {MAX_COLUMNS} columns"),
        );
    }
    check_column_name(&definition.name)?;
    check_column_type(&definition.name, definition.ty)
}

/// Adds a column without its default.
pub(super) fn declare<'t>(
    table: &'t mut Table,
    name: String,
    definition: &ColumnDefinition,
    backfill: &Value,
) -> Result<&'t mut Column> {
    let family = table.add_family(definition.family.as_deref())?;
    let column = table.add_column(name, definition.ty, backfill);
    (column.family, column.narrowed, column.not_null) =
        (family, definition.narrowed, definition.not_null);
    Ok(column)
}

pub(super) fn duplicate_column(relation: &str, column: &str) -> SqlError {
    SqlError::new(
        SqlState::DUPLICATE_COLUMN,
        format!("column \"{column}\" of relation \"{relation}\" already exists"),
    )
}

pub(super) fn require_identity_type(ty: Type) -> Result<()> {
    if !ty.is_integer() {
        return fail(
            SqlState::INVALID_PARAMETER_VALUE,
            "identity column type must be smallint, integer, or bigint",
        );
    }
    Ok(())
}

/// An expression that we wrote ourselves.
pub(super) fn written(text: String) -> Result<Written<Expr>> {
    Ok(Written { ast: Box::new(parse_expression(&text)?), text })
}

impl Context<'_> {
    /// `DEFAULT NULL` is the same as no default.
    fn bind_default(
        &self,
        column: &Column,
        default: &Written<Expr>,
    ) -> Result<(Option<StoredSql>, Volatility)> {
        if matches!(&*default.ast, Expr::Value(literal) if literal.value == ast::Value::Null) {
            return Ok((None, Volatility::Immutable));
        }
        let purpose = Purpose::Default { column: &column.name, ty: column.ty };
        let bound = bind_expression(&self.names(), &default.ast, None, purpose)?;
        let text =
            self.frozen_clock(&default.ast, column.ty)?.unwrap_or_else(|| default.text.clone());
        Ok((Some(bound.stored(text)), bound.volatility))
    }

    /// As a default, `'now'` or `'today'` means the time at which it was written.
    fn frozen_clock(&self, default: &Expr, ty: Type) -> Result<Option<String>> {
        let (literal, ty) = match default {
            Expr::Nested(inner) => return self.frozen_clock(inner, ty),
            Expr::Cast { expr, data_type: name, .. } if matches!(**expr, Expr::Value(_)) => {
                return self.frozen_clock(expr, data_type(name)?);
            }
            Expr::TypedString(typed) => (&typed.value.value, data_type(&typed.data_type)?),
            Expr::Value(literal) => (&literal.value, ty),
            _ => return Ok(None),
        };
        match literal {
            ast::Value::SingleQuotedString(text) if ty.reads_clock(text) => {
                let style = &self.names.style;
                let moment = ty.parse(text, style)?.to_text(style);
                Ok(Some(format!("{}::{ty}", quote_literal(&moment))))
            }
            _ => Ok(None),
        }
    }

    /// The value of an expression without columns, as `column` would hold it.
    pub(super) fn constant(
        &self,
        table: &Table,
        column: &Column,
        expression: &Written<Expr>,
    ) -> Result<Value> {
        let mut column = column.clone();
        column.generation = None;
        (column.default, column.identity) = (self.bind_default(&column, expression)?.0, None);
        self.evaluator.default(&column, table)?.evaluate(&[])
    }

    /// Sets where a column's values come from, and says whether each row gets another one.
    pub(super) async fn give_default(
        &mut self,
        table: &mut Table,
        position: usize,
        default: Option<&ColumnDefault>,
    ) -> Result<bool> {
        let next_value;
        let expression = match default {
            None => return Ok(false),
            Some(ColumnDefault::Identity(identity)) => {
                return self.give_identity(table, position, identity).await.map(|()| true);
            }
            Some(ColumnDefault::Computed(expression)) => {
                return self.give_generation(table, position, expression).map(|()| true);
            }
            Some(ColumnDefault::Expression(expression)) => expression,
            Some(ColumnDefault::Serial) => {
                let sequence = self
                    .create_owned_sequence(table, position, &SequenceOptions::default())
                    .await?;
                let schema = self.catalog().schema(table.schema).ok_or_else(vanished)?.name.clone();
                let name = format!(
                    "{}.{}",
                    quote_identifier(&schema),
                    quote_identifier(&self.relation_name(sequence))
                );
                next_value = written(format!("nextval({}::regclass)", quote_literal(&name)))?;
                &next_value
            }
        };
        let (stored, volatility) = self.bind_default(&table.columns[position], expression)?;
        table.columns[position].default = stored;
        Ok(volatility == Volatility::Volatile)
    }

    async fn give_identity(
        &mut self,
        table: &mut Table,
        position: usize,
        identity: &syntax::Identity,
    ) -> Result<()> {
        require_identity_type(table.columns[position].ty)?;
        let sequence = self.create_owned_sequence(table, position, &identity.options).await?;
        table.columns[position].identity =
            Some(Identity { sequence, always: identity.generated == Generated::Always });
        Ok(())
    }

    /// False if `IF NOT EXISTS` found the column already.
    pub(super) async fn add_column(
        &mut self,
        oid: Oid,
        definition: &ColumnDefinition,
        if_not_exists: bool,
    ) -> Result<bool> {
        let table = self.table(oid)?;
        let family = definition.family.as_ref().unwrap_or(&table.families()[0]);
        if table.position_in(family, &definition.name).is_some() {
            return self
                .skip_if(if_not_exists, duplicate_column(&table.name, &definition.name))
                .map(|()| false);
        }
        check_new_column(&table, definition)?;
        let position = table.visible_columns().len();
        let may_be_null = self.store_column(oid, definition).await?;
        self.rebind_widening_views(oid).await?;
        match definition.default {
            Some(ColumnDefault::Computed(_)) => self.require_no_cells(oid, position).await?,
            _ => self.transaction.adopt_cells(oid, position, &*self.evaluator).await?,
        }
        if definition.not_null && may_be_null {
            self.validate_rows(oid).await?;
        }
        Ok(true)
    }

    /// Says whether the rows are left with NULL in it.
    async fn store_column(&mut self, oid: Oid, definition: &ColumnDefinition) -> Result<bool> {
        let widened = |mut table: Table, backfill: &Value| {
            let name = column_name(&table, definition, true);
            declare(&mut table, name, definition, backfill)?;
            settle_names(&mut table).map(|()| table)
        };
        let mut table = widened(self.draft(oid)?, &Value::Null)?;
        let position = table.visible_columns().len() - 1;
        let varies = self.give_default(&mut table, position, definition.default.as_ref()).await?;
        if table.columns[position].generation.is_some() {
            return self.rewrite(table, |_, _| Ok(())).await.map(|()| false);
        }
        let source = self.values_for(&table, position)?;
        if varies {
            let fill = |_: &[Value], row: &mut [Value]| {
                source.evaluate(&[]).map(|value| row[position] = value)
            };
            return self.rewrite(table, fill).await.map(|()| false);
        }
        let mut backfill = source.evaluate(&[])?;
        definition.narrowed.map_or(Ok(()), |narrowed| narrowed.fit(&mut backfill))?;
        let default = table.columns[position].default.take();
        let mut table = widened(self.draft(oid)?, &backfill)?;
        table.columns[position].default = default;
        self.transaction.put(table).await.map(|()| backfill.is_null())
    }

    /// What fills a new column. A sequence made for it is too new for the evaluator to know.
    fn values_for(&self, table: &Table, position: usize) -> Result<Arc<dyn RowExpression>> {
        let column = &table.columns[position];
        let owned = self.owned_sequences(table.oid);
        let Some(sequence) =
            owned.into_iter().find(|sequence| sequence.owner == Some((table.oid, column.number)))
        else {
            return self.evaluator.default(column, table);
        };
        let (sequences, session) = (self.tables.sequences().clone(), self.session.clone());
        // A sequence's bounds lie within its type, which is the column's.
        Ok(Arc::new(move |_: &[Value]| {
            session.wait(sequences.next(&sequence))?.map(|next| match sequence.ty {
                Type::Int2 => Value::Int2(next as i16),
                Type::Int4 => Value::Int4(next as i32),
                _ => Value::Int8(next),
            })
        }))
    }

    /// Every action but a change of type.
    pub(super) async fn alter_column(
        &mut self,
        oid: Oid,
        name: &str,
        action: &ColumnAction,
    ) -> Result<()> {
        let mut table = self.draft(oid)?;
        let position = column_position(&table, name)?;
        let subject = format!("column \"{name}\" of relation \"{}\"", table.name);
        let unfit = |problem: &str| {
            SqlError::new(
                SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
                format!("{subject} {problem}"),
            )
        };
        let in_key = table.key.iter().any(|part| part.column == table.columns[position].number);
        let column = &mut table.columns[position];
        let is_generated = column.generation.is_some();
        match (action, column.identity) {
            (ColumnAction::SetDefault(_) | ColumnAction::DropDefault, _) if is_generated => {
                return fail(SqlState::SYNTAX_ERROR, format!("{subject} is a generated column"));
            }
            (ColumnAction::SetExpression(expression), _) if is_generated => {
                self.give_generation(&mut table, position, expression)?;
                return self.regenerate(table, position).await;
            }
            (ColumnAction::DropExpression { .. }, _) if is_generated => column.generation = None,
            (ColumnAction::SetExpression(_), _) => return Err(unfit("is not a generated column")),
            (ColumnAction::DropExpression { if_exists }, _) => {
                return self.skip_if(*if_exists, unfit("is not a generated column"));
            }
            (
                ColumnAction::SetDefault(_) | ColumnAction::DropDefault | ColumnAction::DropNotNull,
                Some(_),
            ) => {
                return fail(SqlState::SYNTAX_ERROR, format!("{subject} is an identity column"));
            }
            (ColumnAction::SetDefault(default), None) => {
                column.default = self.bind_default(column, default)?.0
            }
            (ColumnAction::DropDefault, None) => column.default = None,
            (ColumnAction::DropNotNull, None) if in_key => {
                return fail(
                    SqlState::INVALID_TABLE_DEFINITION,
                    format!("column \"{name}\" is in a primary key"),
                );
            }
            (ColumnAction::DropNotNull, None) => column.not_null = false,
            (ColumnAction::SetNotNull, _) if column.not_null => return Ok(()),
            (ColumnAction::SetNotNull, _) => {
                column.not_null = true;
                self.transaction.put(table).await?;
                return self.validate_rows(oid).await;
            }
            (ColumnAction::AddIdentity(_), Some(_)) => {
                return Err(unfit("is already an identity column"));
            }
            (ColumnAction::AddIdentity(identity), None) => {
                require_identity_type(column.ty)?;
                if !column.not_null {
                    return Err(unfit("must be declared NOT NULL before identity can be added"));
                } else if column.stored_sql().is_some() {
                    return Err(unfit("already has a default value"));
                }
                self.give_identity(&mut table, position, identity).await?;
            }
            (ColumnAction::SetIdentity { .. }, None) => {
                return Err(unfit("is not an identity column"));
            }
            (ColumnAction::SetIdentity { generated, options }, Some(identity)) => {
                let always =
                    generated.map_or(identity.always, |generated| generated == Generated::Always);
                column.identity = Some(Identity { always, ..identity });
                self.change_sequence(identity.sequence, options).await?;
            }
            (ColumnAction::DropIdentity { if_exists }, None) => {
                return self.skip_if(*if_exists, unfit("is not an identity column"));
            }
            (ColumnAction::DropIdentity { .. }, Some(identity)) => {
                column.identity = None;
                self.transaction.put(table).await?;
                return self
                    .drop_items(&[Item::Relation(identity.sequence)], DropBehavior::Restrict)
                    .await;
            }
            (ColumnAction::SetType { .. }, _) => {
                return Err(SqlError::internal("types are changed all at once"));
            }
        }
        self.transaction.put(table).await
    }
}

//! What a name in FROM stands for: a WITH item, a table, a view, a sequence or a system relation.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use bennu_syntax::{Name, dynamic_definitions, identifier, parse_query};
use bennu_table::{ColumnNumber, Relation, StoredSql, Table, View};
use bennu_types::{Privileges, Result, SqlError, SqlState, Type};
use datafusion_expr::{LogicalPlan, Operator};

use super::{Derived, Named, Rows, Target};
use crate::binder::{Binder, too_complex};
use crate::clause::Clause;
use crate::errors::{NOWHERE, error};
use crate::expression::{Typed, null};
use crate::scope::{Attribute, Content, Item, ItemKind, fields_of};
use crate::write::WriteTarget;
use crate::{Source, SystemContent, SystemView, plans};

const MAX_NESTED_VIEWS: usize = 100;

/// Stands for a column that was dropped after kept text was written. The text does not use it, but
/// may count it in a list of aliases.
fn dropped(label: String) -> Attribute {
    let content = Content::Merged([].into());
    Attribute { label, ty: Type::Void, declared: false, members: None, origin: None, content }
}

impl Item {
    /// `name` and `columns` are what the text calls the table and its columns.
    pub fn of_table(
        table: &Arc<Table>,
        fields: Vec<FieldRef>,
        name: String,
        alias: Option<String>,
        columns: Vec<(String, ColumnNumber)>,
    ) -> Item {
        let attribute = |(label, number)| match table.position(number) {
            Some(position) => Attribute {
                label,
                ty: table.columns[position].ty,
                declared: true,
                members: None,
                origin: Some((table.oid, number)),
                content: Content::Field(Arc::clone(&fields[position])),
            },
            None => dropped(label),
        };
        let attributes = columns.into_iter().map(attribute).collect();
        let kind = ItemKind::Table { table: Arc::clone(table), fields };
        let item = Item::new(Some(alias.unwrap_or_else(|| name.clone())), kind, attributes);
        Item { relation: Some((table.oid, name)), ..item }
    }

    /// For a table, its definition and the plan's column for each of its columns.
    pub fn table(&self) -> Option<(&Arc<Table>, &[FieldRef])> {
        match &self.kind {
            ItemKind::Table { table, fields } => Some((table, fields)),
            _ => None,
        }
    }

    /// For a table, the names in the plan of its columns, and then of its dynamic ones.
    pub fn row(&self) -> Vec<String> {
        self.row_fields().map(|field| field.name().clone()).collect()
    }
}

impl Binder<'_> {
    pub fn table_item(
        &mut self,
        table: &Arc<Table>,
        name: String,
        alias: Option<String>,
        columns: Vec<(String, ColumnNumber)>,
    ) -> Item {
        let fields = table.columns.iter().map(|column| self.new_field(&column.name, column.ty));
        let fields: Vec<_> = fields.collect();
        for (column, field) in table.columns.iter().zip(&fields) {
            self.note_narrowed(field, column.narrowed);
            if !table.is_in_key(column) {
                self.note_family(field, table.family_of(column));
            }
        }
        Item::of_table(table, fields, name, alias, columns)
    }

    /// The scan of an item that is a table.
    pub fn scan(&self, item: &Item) -> Result<LogicalPlan> {
        let (table, fields) =
            item.table().ok_or_else(|| SqlError::internal("only tables are scanned"))?;
        let alias = item.name.clone().filter(|name| *name != table.name);
        let (hints, as_of) = (self.level().hints.clone(), item.as_of.clone());
        let source = Source::Table { table: Arc::clone(table), alias, hints, as_of };
        let scan = plans::scan(&table.name, source, fields.iter().cloned())?;
        if item.dynamic.is_empty() {
            return Ok(scan);
        }
        let declared = fields.iter().map(|field| (plans::column(field), Arc::clone(field)));
        plans::project(scan, declared.chain(item.cell_reads()).collect())
    }

    pub(super) fn named_relation(&mut self, named: &Named) -> Result<LogicalPlan> {
        let (name, alias) =
            (Name::from_ast(named.name)?, named.alias.map(|it| identifier(&it.name)));
        let found = match named.as_of.is_some() || !dynamic_definitions(named.name)?.is_empty() {
            true => self.widened_table(&name, named, alias),
            false => self.find_named(&name, alias),
        };
        let (plan, item) = found.map_err(|error| error.at(name.location.unwrap_or(NOWHERE)))?;
        self.add_item(item, named.alias)?;
        self.trace_relation(&name);
        Ok(plan)
    }

    /// A table, or a view of one, with dynamic columns or as it was at some time.
    fn widened_table(
        &mut self,
        name: &Name,
        named: &Named,
        alias: Option<String>,
    ) -> Result<(LogicalPlan, Item)> {
        let unfit = || {
            SqlError::unsupported(
                "dynamic columns or AS OF on anything but a table or a plain view of one",
            )
        };
        if self.use_with_item(name)?.is_some() || self.names.system_view(name).is_some() {
            return Err(unfit());
        }
        let found = self.table_behind(named.name, alias).map_err(|error| match error.state {
            SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE => unfit(),
            _ => error,
        });
        let WriteTarget { table, mut item, conditions, acts, .. } = found?;
        self.needs.add(&acts, Privileges::SELECT);
        self.trace_widened(named.name, &item);
        if let Some(time) = named.as_of {
            table.require_own("AS OF on")?;
            let time = self.seeing(0..0, |binder| {
                binder.in_level(Clause::FromFunction, |binder| binder.expression(time))
            })?;
            item.as_of = Some(self.require(time, Type::TimestampTz(None), "AS OF")?.expr);
        }
        let condition = (!conditions.is_empty()).then(|| plans::connect(conditions, Operator::And));
        let plan = plans::filter(self.scan(&item)?, condition);
        Ok((plan, item))
    }

    fn find_named(&mut self, name: &Name, alias: Option<String>) -> Result<(LogicalPlan, Item)> {
        let own_name = name.name.clone();
        if let Some((derived, kind)) = self.use_with_item(name)? {
            return Ok((derived.plan, Item::new(Some(own_name), kind, derived.attributes)));
        }
        if let Some(view) = self.names.system_view(name) {
            self.need_system_view(view);
            return self.system_item(view);
        }
        let found = self.relation(name)?;
        self.need(found.0.oid(), Privileges::SELECT);
        match found {
            (Relation::Table(table), columns) => {
                let item = self.table_item(table, own_name, alias, columns);
                Ok((self.scan(&item)?, item))
            }
            (Relation::View(view), columns) => {
                let Derived { plan, attributes } = self.view(view)?;
                let attribute = |(label, number): (String, ColumnNumber)| match usize::from(number)
                    .checked_sub(1)
                    .and_then(|position| attributes.get(position))
                {
                    Some(own) => {
                        Attribute { label, origin: Some((view.oid, number)), ..own.clone() }
                    }
                    None => dropped(label),
                };
                let attributes = columns.into_iter().map(attribute).collect();
                let item = Item::new(Some(own_name.clone()), ItemKind::Query, attributes);
                Ok((plan, Item { relation: Some((view.oid, own_name)), ..item }))
            }
            (Relation::Sequence(sequence), _) => {
                // The function answers to the current role, even within a view.
                self.needs.add(&[(self.names.role, sequence.oid)], Privileges::SELECT);
                let Derived { plan, attributes } = self.built_in(&format!(
                    "SELECT last_value, 0::bigint AS log_cnt, is_called \
                     FROM pg_get_sequence_data('{}')",
                    sequence.oid.0
                ))?;
                let item = Item::new(Some(own_name.clone()), ItemKind::Query, attributes);
                Ok((plan, Item { relation: Some((sequence.oid, own_name)), ..item }))
            }
            (Relation::Index(..) | Relation::PrimaryKey(_), _) => {
                Err(error!(WRONG_OBJECT_TYPE, "cannot open relation \"{own_name}\"")
                    .with_detail("This operation is not supported for indexes."))
            }
        }
    }

    fn view(&mut self, view: &View) -> Result<Derived> {
        if self.context.trace.is_some() {
            return self.outline(view);
        }
        let rows = self.within_view(view, |binder| binder.query(&parse_query(&view.query.text)?));
        let Rows { input, mut targets } = rows?;
        for (target, column) in targets.iter_mut().zip(&view.columns) {
            target.label.clone_from(&column.name);
        }
        self.finish(Rows { input, targets })
    }

    /// Binds the text of a view.
    pub fn within_view<T>(
        &mut self,
        view: &View,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.views.contains(&view.oid) {
            let message = "infinite recursion detected in rules for relation";
            return Err(error!(INVALID_OBJECT_DEFINITION, "{message} \"{}\"", view.name));
        }
        if self.views.len() >= MAX_NESTED_VIEWS {
            return Err(too_complex(format!("Views can nest at most {MAX_NESTED_VIEWS} deep.")));
        }
        self.views.push(view.oid);
        let bound = self.in_stored(&view.query, bind);
        self.views.pop();
        bound
    }

    /// A view's columns without its query, which is all that printing a use of it needs.
    fn outline(&mut self, view: &View) -> Result<Derived> {
        let columns = view.columns.iter().map(|column| {
            let value = Typed::new(null(column.ty)?, column.ty, NOWHERE);
            Ok(Target::new(column.name.clone(), Typed { declared: true, ..value }))
        });
        self.finish(Rows { input: plans::one_row(), targets: columns.collect::<Result<_>>()? })
    }

    /// A query of our own, which names only what is built in.
    fn built_in(&mut self, text: &str) -> Result<Derived> {
        let query = parse_query(text)?;
        let rows = self.in_stored(&StoredSql::default(), |binder| {
            binder.context.is_built_in = true;
            binder.query(&query)
        })?;
        self.finish(rows)
    }

    fn system_item(&mut self, view: &'static SystemView) -> Result<(LogicalPlan, Item)> {
        let mut attribute = |&(label, ty): &(&str, Type)| {
            let content = Content::Field(self.new_field(label, ty));
            Attribute {
                label: label.to_owned(),
                ty,
                declared: true,
                members: None,
                origin: None,
                content,
            }
        };
        let (Derived { plan, attributes }, system_column) = match view.content {
            SystemContent::Query(text) => (self.built_in(text)?, None),
            SystemContent::Table(columns) | SystemContent::Report(columns) => {
                let attributes: Vec<_> = columns.iter().map(&mut attribute).collect();
                let is_table = matches!(view.content, SystemContent::Table(_));
                let own_id = is_table.then(|| attribute(&("tableoid", Type::Oid)));
                let fields = fields_of(&attributes).chain(fields_of(own_id.as_slice()));
                let plan = plans::scan(view.name, Source::System(view), fields)?;
                (Derived { plan, attributes }, own_id)
            }
        };
        let item = Item::new(Some(view.name.to_owned()), ItemKind::Query, attributes);
        Ok((plan, Item { relation: Some((view.oid, view.name.to_owned())), system_column, ..item }))
    }
}

//! Column families and dynamic columns: declaring them for an item, and finding them by name.
//!
//! `family.column` is tried only where PostgreSQL would find no such table.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, FieldRef};
use bennu_syntax::{DynamicDefinition, declared_type, identifier};
use bennu_table::{CellName, Column, DEFAULT_FAMILY, DynamicColumn, Table};
use bennu_types::{PhoenixType, Result, SqlError};
use datafusion_common::internal_err;
use datafusion_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use sqlparser::ast::Ident;

use crate::binder::Binder;
use crate::errors::{NOWHERE, error};
use crate::plans;
use crate::scope::{Attribute, Content, Item};

const MAX_DYNAMIC_COLUMNS: usize = 10_000;

/// A call that reads a dynamic column. Its arguments are the row's key, and then perhaps a time.
#[derive(Clone, Debug)]
pub struct CellRead {
    pub table: Arc<Table>,
    pub column: DynamicColumn,
}

impl CellRead {
    pub fn of(function: &ScalarUDF) -> Option<&CellRead> {
        function.inner().downcast_ref()
    }
}

impl PartialEq for CellRead {
    fn eq(&self, other: &Self) -> bool {
        (self.table.oid, &self.column) == (other.table.oid, &other.column)
    }
}

impl Eq for CellRead {}

impl Hash for CellRead {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.table.oid, &self.column).hash(state);
    }
}

impl ScalarUDFImpl for CellRead {
    fn name(&self) -> &str {
        "cell"
    }

    fn signature(&self) -> &Signature {
        static ANY: LazyLock<Signature> =
            LazyLock::new(|| Signature::variadic_any(Volatility::Stable));
        &ANY
    }

    fn return_type(&self, _: &[DataType]) -> datafusion_common::Result<DataType> {
        Ok(self.column.ty.arrow())
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> datafusion_common::Result<ColumnarValue> {
        internal_err!("the planner runs the reads of cells itself")
    }
}

/// The label of a column whose qualifier another family's column has too.
fn qualified(family: &str, qualifier: &str) -> String {
    format!("{family}.{qualifier}")
}

fn not_a_table() -> SqlError {
    SqlError::internal("only tables have cells")
}

fn dynamic_column(item: &Item, definition: &DynamicDefinition) -> Result<DynamicColumn> {
    let (table, _) = item.table().ok_or_else(not_a_table)?;
    table.require_own("a dynamic column of")?;
    let (ty, narrowed) = declared_type(definition.ty)?;
    if !ty.is_storable() || ty.needs_catalog() {
        return Err(SqlError::unsupported(format_args!("a dynamic column of type {ty}")));
    }
    let family = table.family(definition.family.as_deref())?.to_owned();
    let name = CellName { family, qualifier: definition.qualifier.clone() };
    Ok(DynamicColumn { name, ty, narrowed })
}

impl Item {
    /// The column at a position of [`Item::row`].
    pub fn column(&self, position: usize) -> Result<Cow<'_, Column>> {
        let declared = self.table().map_or(&[][..], |(table, _)| &table.columns);
        let dynamic = || self.dynamic.get(position - declared.len()).map(|it| it.0.as_column());
        let found = declared.get(position).map(Cow::Borrowed).or_else(|| dynamic().map(Cow::Owned));
        found.ok_or_else(|| SqlError::internal("a write names a column that its table lacks"))
    }

    /// The position in [`Item::row`] of one of its attributes.
    pub fn position(&self, attribute: &Attribute) -> Option<usize> {
        self.row_fields().position(|field| attribute.is_field(field.name()))
    }

    pub fn row_fields(&self) -> impl Iterator<Item = &FieldRef> {
        let declared = self.table().map(|(_, fields)| fields).unwrap_or_default();
        declared.iter().chain(self.dynamic.iter().map(|(_, field)| field))
    }

    pub fn dynamic_columns(&self) -> Vec<DynamicColumn> {
        self.dynamic.iter().map(|(column, _)| column.clone()).collect()
    }

    /// The expressions that compute its dynamic columns from the scan of its table.
    pub fn cell_reads(&self) -> Vec<(Expr, FieldRef)> {
        let Some((table, fields)) = self.table() else { return Vec::new() };
        let key = table.key.iter().filter_map(|part| table.position(part.column));
        let key = key.map(|position| plans::column(&fields[position]));
        let arguments: Vec<_> = key.chain(self.as_of.clone()).collect();
        let read = |(column, field): &(DynamicColumn, FieldRef)| {
            let read = CellRead { table: Arc::clone(table), column: column.clone() };
            (ScalarUDF::new_from_impl(read).call(arguments.clone()), Arc::clone(field))
        };
        self.dynamic.iter().map(read).collect()
    }
}

impl Binder<'_> {
    pub fn note_family(&mut self, field: &FieldRef, family: &str) {
        if family != DEFAULT_FAMILY {
            self.families.insert(field.name().clone(), family.to_owned());
        }
    }

    pub fn note_narrowed(&mut self, field: &FieldRef, narrowed: Option<PhoenixType>) {
        if let Some(PhoenixType::Binary(length)) = narrowed {
            self.binary_lengths.insert(field.name().clone(), length);
        }
    }

    /// Gives a table's item these columns, and returns the position of each in [`Item::row`].
    ///
    /// One that the table declares, or that a view beneath has added, is that very column.
    pub fn add_dynamic(
        &mut self,
        item: &mut Item,
        definitions: &[DynamicDefinition],
    ) -> Result<Vec<usize>> {
        if definitions.is_empty() {
            return Ok(Vec::new());
        }
        if item.dynamic.len() + definitions.len() > MAX_DYNAMIC_COLUMNS {
            let message = format!("{MAX_DYNAMIC_COLUMNS} dynamic columns of one table");
            return Err(error!(TOO_MANY_COLUMNS, "a statement can name at most {message}"));
        }
        let mut uses: BTreeMap<String, usize> = BTreeMap::new();
        let known = item.attributes.iter().map(|attribute| self.qualifier_in(item, attribute));
        for qualifier in known.chain(definitions.iter().map(|it| it.qualifier.as_str())) {
            *uses.entry(qualifier.to_owned()).or_default() += 1;
        }
        let (mut positions, mut named) = (Vec::new(), BTreeSet::new());
        let (inherited, shown) = (item.dynamic.len(), item.attributes.len());
        for definition in definitions {
            let (qualifier, place) =
                (&definition.qualifier, definition.location.unwrap_or(NOWHERE));
            let column = dynamic_column(item, definition).map_err(|error| error.at(place))?;
            if !named.insert(column.name.clone()) {
                let error =
                    error!(DUPLICATE_COLUMN, "column \"{qualifier}\" specified more than once");
                return Err(error.at(place));
            }
            // Kept text may know a column under a name that it no longer has.
            let is_it = |it: &&Attribute| {
                it.label == *qualifier && self.is_in_family(item, it, &column.name.family)
            };
            let same = item.attributes[..shown].iter().find(is_it).filter(|it| it.ty == column.ty);
            let same = same.and_then(|same| item.position(same));
            self.note_widening(item, same.is_none().then_some(&column.name));
            if let Some(position) = same {
                positions.push(position);
                continue;
            }
            let label = match uses[qualifier] {
                1 => qualifier.clone(),
                _ if self.free_bare_name(item, &column.name) => qualifier.clone(),
                _ => qualified(&column.name.family, qualifier),
            };
            let added = self.add_column(item, inherited, column, label);
            positions.push(added.map_err(|error| error.at(place))?);
        }
        Ok(positions)
    }

    /// `name` is that of a cell, unless the text knows the column by its number.
    fn note_widening(&mut self, item: &Item, name: Option<&CellName>) {
        if let Some((table, _)) = item.table().filter(|_| self.views.is_empty()) {
            let declared = name.and_then(|name| table.position_in(&name.family, &name.qualifier));
            let declared = declared.map(|position| table.columns[position].number);
            self.widened.entry(table.oid).or_default().extend(declared);
        }
    }

    /// A shared qualifier alone means the default family's column, so one of another family gives
    /// it up. Says whether the cell of this name is to have it.
    fn free_bare_name(&self, item: &mut Item, name: &CellName) -> bool {
        let Some(table) = item.table().map(|(table, _)| Arc::clone(table)) else { return false };
        let is_default = table.families()[0] == name.family;
        let Some(holder) = item.attributes.iter().position(|it| it.label == name.qualifier) else {
            return is_default;
        };
        let mut others = table.families()[1..].iter().filter(|family| **family != name.family);
        let other = others.find(|family| self.is_in_family(item, &item.attributes[holder], family));
        let Some(other) = other else { return false };
        item.attributes[holder].label = qualified(other, &name.qualifier);
        is_default
    }

    /// An attribute's label, without the family that it has while its qualifier is shared.
    fn qualifier_in<'i>(&self, item: &Item, attribute: &'i Attribute) -> &'i str {
        let label = attribute.label.as_str();
        let mut dots = label.match_indices('.').map(|(at, _)| at);
        let dot = dots.find(|&at| self.is_in_family(item, attribute, &label[..at]));
        dot.map_or(label, |at| &label[at + 1..])
    }

    /// The item's columns that a bare name may mean: those so labelled, or else those of any family.
    pub fn answering_to<'i>(
        &self,
        item: &'i Item,
        name: &str,
    ) -> impl Iterator<Item = &'i Attribute> {
        let is_labelled = item.named(name).next().is_some();
        let is_twin =
            move |it: &&Attribute| it.label.ends_with(name) && self.qualifier_in(item, it) == name;
        let twins = if is_labelled { &[] } else { &item.attributes[..] };
        item.named(name).chain(twins.iter().filter(is_twin))
    }

    /// The first `inherited` of the item's dynamic columns are those of views.
    fn add_column(
        &mut self,
        item: &mut Item,
        inherited: usize,
        column: DynamicColumn,
        label: String,
    ) -> Result<usize> {
        let (table, declared) = item.table().ok_or_else(not_a_table)?;
        let (CellName { family, qualifier }, ty) = (&column.name, column.ty);
        let added =
            || item.dynamic[..inherited].iter().position(|(own, _)| own.name == column.name);
        let known =
            table.position_in(family, qualifier).or_else(|| Some(declared.len() + added()?));
        let position = known.unwrap_or(declared.len() + item.dynamic.len());
        let known_field = known.and_then(|position| item.row_fields().nth(position)).cloned();
        let (field, ty) = match known_field {
            Some(field) => {
                let own = item.column(position)?.ty;
                if own.unconstrained() != ty.unconstrained() {
                    return Err(error!(
                        DATATYPE_MISMATCH,
                        "column \"{qualifier}\" is of type {own}, not {ty}"
                    ));
                } else if item.attributes.iter().any(|attribute| attribute.is_field(field.name())) {
                    return Ok(position);
                }
                (field, own)
            }
            None => {
                let field = self.new_field(qualifier, ty);
                self.note_family(&field, family);
                self.note_narrowed(&field, column.narrowed);
                item.dynamic.push((column, Arc::clone(&field)));
                (field, ty)
            }
        };
        let content = Content::Field(field);
        item.attributes.push(Attribute {
            label,
            ty,
            declared: true,
            members: None,
            origin: None,
            content,
        });
        Ok(position)
    }

    /// Whether an attribute of the item is in the family. Key columns are in none.
    pub fn is_in_family(&self, item: &Item, attribute: &Attribute, family: &str) -> bool {
        let Content::Field(field) = &attribute.content else { return false };
        if let Some(own) = self.families.get(field.name()) {
            return own == family;
        }
        let is_cell = |(table, _): (&Arc<Table>, _)| {
            let column = item.position(attribute).and_then(|position| table.columns.get(position));
            !column.is_some_and(|column| table.is_in_key(column))
        };
        family == DEFAULT_FAMILY && item.table().is_some_and(is_cell)
    }

    /// The item's column that a family and a qualifier name.
    pub fn in_family<'i>(
        &self,
        item: &'i Item,
        family: &str,
        qualifier: &str,
    ) -> Option<&'i Attribute> {
        let label = qualified(family, qualifier);
        let is_named = |it: &&Attribute| it.label == qualifier || it.label == label;
        item.attributes.iter().filter(is_named).find(|it| self.is_in_family(item, it, family))
    }

    /// The nearest items that have the family which `[table.]family` names, and their level.
    pub fn find_family(&self, parts: &[Ident]) -> Option<(usize, Vec<&Item>, String)> {
        let (family, table) = parts.split_last()?;
        let family = identifier(family);
        let has_it =
            |item: &&Item| item.attributes.iter().any(|it| self.is_in_family(item, it, &family));
        let (level, items) = match table {
            [] => self.context.levels.iter().enumerate().rev().find_map(|(position, level)| {
                let items = level.visible_items().filter(|it| it.columns_visible && !it.forbidden);
                let items: Vec<_> = items.filter(has_it).collect();
                (!items.is_empty()).then_some((position, items))
            })?,
            _ => self
                .find_item(table)
                .ok()
                .filter(|it| has_it(&it.1))
                .map(|(level, item)| (level, vec![item]))?,
        };
        Some((level, items, family))
    }
}

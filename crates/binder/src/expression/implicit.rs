//! What a FROM item has besides its columns: its whole row, and for a table `tableoid`.
//!
//! Both are NULL where an outer join has found no row, which the item's witness tells.

use arrow::datatypes::FieldRef;
use bennu_syntax::identifier;
use bennu_types::{Location, Result, Type, Value};
use datafusion_expr::Expr;
use datafusion_expr::expr::Case;
use sqlparser::ast::{Ident, ObjectName};

use super::Typed;
use super::literal::constant;
use crate::binder::Binder;
use crate::errors::{NOWHERE, error, start};
use crate::query::Target;
use crate::scope::{Item, ItemKind};

impl Item {
    /// For an item that an outer join may leave empty, a column that is NULL just then.
    fn witness(&self) -> Option<FieldRef> {
        let key = self
            .table()
            .and_then(|(table, fields)| fields.get(table.position(table.key.first()?.column)?));
        key.or(self.marker.as_ref()).filter(|_| self.nullable).cloned()
    }
}

impl Binder<'_> {
    /// What a name means that is no column's, if anything.
    pub(super) fn implicit_column(&mut self, parts: &[Ident]) -> Result<Option<Target>> {
        let [qualifiers @ .., last] = parts else { return Ok(None) };
        let (name, location) = (identifier(last), start(parts[0].span));
        let value = match qualifiers {
            _ if name == "tableoid" => self.table_oid(qualifiers, location)?,
            [] if self.is_item(&name) => Some(self.whole_row(parts)?),
            _ => None,
        };
        Ok(value.map(|value| Target::new(name, value)))
    }

    fn is_item(&self, name: &str) -> bool {
        let mut visible = self.context.levels.iter().flat_map(|level| level.visible_items());
        visible.any(|item| item.name_visible && item.name.as_deref() == Some(name))
    }

    /// `t.*` as one value.
    pub(super) fn starred_row(&mut self, qualifier: &ObjectName) -> Result<Typed> {
        self.whole_row(
            &qualifier.0.iter().filter_map(|part| part.as_ident().cloned()).collect::<Vec<_>>(),
        )
    }

    fn whole_row(&mut self, parts: &[Ident]) -> Result<Typed> {
        let location = parts.first().map_or(NOWHERE, |first| start(first.span));
        let (level, item) = self.find_item(parts).map_err(|error| error.at(location))?;
        let (attributes, witness) = (item.attributes.clone(), item.witness());
        if let (ItemKind::Function { is_scalar: true }, [only]) = (&item.kind, &attributes[..]) {
            return self.attribute(level, only, location);
        }
        let mut fields = Vec::with_capacity(attributes.len());
        for attribute in attributes {
            let value = self.attribute(level, &attribute, location)?;
            fields.push((attribute.label, value));
        }
        let row = self.record(fields, location)?;
        Ok(self.if_present(row, level, witness))
    }

    fn table_oid(&mut self, qualifiers: &[Ident], location: Location) -> Result<Option<Typed>> {
        let candidates: Vec<(usize, &Item)> = match qualifiers {
            [] => {
                let levels = self.context.levels.iter().enumerate().rev();
                let items = levels
                    .flat_map(|(level, own)| own.visible_items().map(move |item| (level, item)));
                items.filter(|(_, item)| item.columns_visible).collect()
            }
            _ => vec![self.find_item(qualifiers)?],
        };
        let mut tables = candidates
            .into_iter()
            .filter_map(|(level, item)| Some((level, item.table()?.0.oid, item.witness())));
        let Some((level, oid, witness)) = tables.next() else { return Ok(None) };
        if tables.next().is_some_and(|(other, ..)| other == level) {
            return Err(
                error!(AMBIGUOUS_COLUMN, "column reference \"tableoid\" is ambiguous").at(location)
            );
        }
        Ok(Some(self.if_present(
            constant(&Value::Oid(oid.0), Type::Oid, location)?,
            level,
            witness,
        )))
    }

    fn if_present(&mut self, value: Typed, level: usize, witness: Option<FieldRef>) -> Typed {
        let Some(witness) = witness else { return value };
        let is_present = self.refer(level, &witness, value.location).is_not_null();
        let arm = (Box::new(is_present), Box::new(value.expr));
        Typed { expr: Expr::Case(Case::new(None, vec![arm], None)), ..value }
    }
}

//! What the functions that read the catalog are answered with.

use bennu_binder::{Layout as TextLayout, SystemContent, deparse_view};
use bennu_functions::{CatalogReader, Defined, Extent, Secured};
use bennu_kv::{Direction, Reader, Scan, Span};
use bennu_table::{Field, Layout, Object, Oid, Relation, Role, Table, store_error};
use bennu_types::{Privileges, RegKind, Result, SqlError, SqlState, Type, Value};

use super::definition::{self, Definitions};
use super::depend::comments_of;
use super::relations::estimate_rows;
use super::{VIEWS, supplied};
use crate::context::Context;

/// How many rows are read to learn the size of one.
const SAMPLED_ROWS: usize = 128;

fn layout(is_pretty: bool) -> TextLayout {
    if is_pretty { TextLayout::Pretty } else { TextLayout::Exact }
}

impl CatalogReader for Context {
    fn to_object(&self, value: &Value, ty: Type) -> Result<Value> {
        self.names().to_object(value, ty)
    }

    fn find_object(&self, kind: RegKind, name: &str) -> Result<u32> {
        self.names().find_object(kind, name)
    }

    fn find_database(&self, name: &str) -> Result<u32> {
        self.catalog.find_database(name).map(|database| database.oid.0).ok_or_else(|| {
            let message = format!("database \"{name}\" does not exist");
            SqlError::new(SqlState::INVALID_CATALOG_NAME, message)
        })
    }

    fn role_name(&self, role: u32) -> Option<&str> {
        self.catalog.role(Oid(role)).map(|role| role.name.as_str())
    }

    fn privileges(&self, role: u32, kind: Secured, oid: u32) -> Option<(Privileges, Privileges)> {
        let (rights, oid) = (self.catalog.rights(Oid(role), self.session.database), Oid(oid));
        let index = || self.catalog.relation(oid)?.as_index().map(|(table, _)| table.oid);
        match (kind, self.catalog.object(oid)) {
            (Secured::Database, Some(object @ Object::Database(_)))
            | (Secured::Schema, Some(object @ Object::Schema(_)))
            | (Secured::Relation | Secured::Sequence, Some(object @ Object::Sequence(_)))
            | (Secured::Relation, Some(object @ (Object::Table(_) | Object::View(_)))) => {
                Some((rights.privileges(object), rights.grantable(object, object.grants())))
            }
            (Secured::Relation, None) if index().is_some() => {
                let all =
                    Some(Privileges::ALL_OF_TABLE).filter(|_| rights.require_owner(oid).is_ok());
                Some((all.unwrap_or_default(), all.unwrap_or_default()))
            }
            (Secured::Relation | Secured::Schema, None) => {
                let (all, public) = match VIEWS.iter().find(|view| view.oid == oid) {
                    _ if kind == Secured::Schema => self
                        .names()
                        .schema_name(oid)
                        .map(|_| (Privileges::ALL_OF_SCHEMA, Privileges::USAGE))?,
                    view if view?.is_secret() && !rights.has_rights_of(Role::READ_ALL_DATA) => {
                        (Privileges::ALL_OF_TABLE, Privileges::NONE)
                    }
                    _ => (Privileges::ALL_OF_TABLE, Privileges::SELECT),
                };
                Some(if rights.is_superuser() { (all, all) } else { (public, Privileges::NONE) })
            }
            _ => None,
        }
    }

    fn standing(&self, member: u32, role: u32) -> [bool; 4] {
        let (rights, role) = (self.catalog.rights(Oid(member), self.session.database), Oid(role));
        [
            rights.is_member_of(role),
            rights.has_rights_of(role),
            rights.may_become(role),
            rights.admin_of(role).is_some(),
        ]
    }

    fn has_column(&self, relation: u32, column: &Value) -> bool {
        let columns = super::relations::column_names(self, Oid(relation));
        columns.iter().any(|(number, name)| match column.as_str() {
            Some(wanted) => wanted == name,
            None => column.as_i64() == Some(*number),
        })
    }

    fn keywords(&self) -> Vec<(&'static str, u8, bool)> {
        bennu_syntax::keywords().collect()
    }

    fn is_visible(&self, relation: u32) -> Option<bool> {
        self.names().is_visible(Oid(relation))
    }

    fn is_table(&self, relation: u32) -> bool {
        self.catalog.table(Oid(relation)).is_some()
    }

    fn definition(&self, defined: Defined, oid: u32, is_pretty: bool) -> Result<Option<String>> {
        let (names, oid, layout) = (self.names(), Oid(oid), layout(is_pretty));
        let definitions = Definitions::with(&names, oid, layout);
        match defined {
            Defined::Constraint => definitions.map_or(Ok(None), |it| it.constraint(oid)),
            Defined::Index { column } => {
                let index = self.catalog.relation(oid).and_then(Relation::as_index);
                let (Some(definitions), Some((_, index))) = (definitions, index) else {
                    return Ok(None);
                };
                match column {
                    0 => definitions.index(&index).map(Some),
                    number => definitions.index_column(&index, number).map(Some),
                }
            }
            Defined::View => match self.catalog.view(oid) {
                Some(view) if names.schema_name(view.schema).is_some() => {
                    deparse_view(&names, view, layout).map(Some)
                }
                _ => Ok(VIEWS.iter().find_map(|view| match view.content {
                    SystemContent::Query(text) if view.oid == oid => Some(format!(" {text};")),
                    _ => None,
                })),
            },
            Defined::Rule => {
                let name =
                    if is_pretty { names.shortest_name(oid) } else { names.qualified_name(oid) };
                let query = self.definition(Defined::View, oid.0, is_pretty)?;
                Ok(name.zip(query).map(|(name, query)| {
                    format!(
                        "CREATE RULE \"_RETURN\" AS\n    ON SELECT TO {name} DO INSTEAD {query}"
                    )
                }))
            }
        }
    }

    fn expression(&self, tree: &str, is_pretty: bool) -> Result<Option<String>> {
        definition::expression(&self.names(), tree, layout(is_pretty))
    }

    fn comment(&self, class: Option<&str>, oid: u32, column: i32) -> Option<&str> {
        let oid = Oid(oid);
        let holder = self.catalog.table_of(oid).map_or(oid, |table| table.oid);
        let is_wanted = |own: Oid| {
            class.is_none_or(|name| supplied().any(|it| it.view.oid == own && it.view.name == name))
        };
        let mut comments = comments_of(self.catalog.object(holder)?);
        let found = comments.find(|&((class, own, number), _)| {
            own == oid && i32::from(number) == column && is_wanted(class)
        });
        found.map(|(_, text)| text)
    }

    fn size(&self, oid: u32, extent: Extent) -> Result<Option<i64>> {
        let (oid, store) = (Oid(oid), self.session.instance.tables.store());
        let reader = store.reader(&store.snapshot());
        let of_table = |table: &Table, extent| {
            let rows = (extent != Extent::Indexes).then(|| Layout::of_table(table));
            let indexes = table.indexes.iter().filter(|_| extent != Extent::Own);
            let layouts = rows.into_iter().chain(indexes.map(|it| Layout::of_index(table, it)));
            layouts.map(|layout| self.bytes(&*reader, table, &layout)).sum::<Result<i64>>()
        };
        let bytes = match (self.catalog.relation(oid), self.catalog.object(oid)) {
            (Some(Relation::Table(table)), _) => of_table(table, extent)?,
            (Some(Relation::Index(table, index)), _) if extent != Extent::Indexes => {
                self.bytes(&*reader, table, &Layout::of_index(table, index))?
            }
            (None, Some(Object::Database(_))) => {
                let schemas = self.catalog.dependents(oid);
                let objects = schemas.flat_map(|schema| self.catalog.dependents(schema.oid()));
                let tables = objects.filter_map(|object| self.catalog.table(object.oid()));
                tables.map(|table| of_table(table, extent)).sum::<Result<_>>()?
            }
            _ => return Ok(self.is_visible(oid.0).map(|_| 0)),
        };
        Ok(Some(bytes))
    }

    fn sequence_position(&self, oid: u32, any_of: Privileges) -> Result<Option<(i64, bool)>> {
        let sequence = self.catalog.sequence(Oid(oid));
        let Some(sequence) = sequence.filter(|it| self.rights().has_any(it.oid, any_of)) else {
            return Ok(None);
        };
        let position = self.wait(self.session.instance.tables.sequences().position(sequence))??;
        Ok(Some((position.value, position.called)))
    }
}

impl Context {
    /// An estimate of the committed keys and cells before compression, from the first few rows.
    fn bytes(&self, reader: &dyn Reader, table: &Table, layout: &Layout) -> Result<i64> {
        let fields = (0..table.columns.len()).map(Field::Column);
        let fields: Vec<_> = fields.filter(|&field| layout.yields(field)).collect();
        let decoder = layout.decoder(&fields).with_keys();
        for space in layout.spaces() {
            let mut cursor = reader.scan(Scan {
                space,
                spans: vec![Span::all()],
                projection: decoder.projection().clone(),
                filter: None,
                direction: Direction::Forward,
                limit: Some(SAMPLED_ROWS),
            });
            let batch = self.wait(cursor.next(SAMPLED_ROWS))?.map_err(store_error)?;
            let Some(batch) = batch.filter(|batch| batch.rows > 0) else { continue };
            let cells = batch.columns.iter().chain([&batch.keys]).flat_map(|cells| cells.iter());
            let sampled: usize = cells.flatten().map(<[u8]>::len).sum();
            let rows = (estimate_rows(reader, layout) as f64).max(batch.rows as f64);
            return Ok((rows * sampled as f64 / batch.rows as f64) as i64);
        }
        Ok(0)
    }
}

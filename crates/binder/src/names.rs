//! Finding relations by name: through the search path, or, in text that the catalog keeps, through
//! the record of what each name meant when the text was written.

use std::sync::Arc;

use bennu_syntax::Name;
use bennu_table::{Catalog, ColumnNumber, Oid, Relation, RelationUse, Rights, Schema, Table};
use bennu_types::{Privileges, Result, SqlError, Style};

use crate::SystemView;
use crate::binder::Binder;
use crate::errors::{NOWHERE, error};
use crate::system::system_schema;

/// What the names and literals in a session's statements depend on.
#[derive(Clone, Debug)]
pub struct Names {
    pub catalog: Catalog,
    pub database: Oid,
    /// The current role.
    pub role: Oid,
    /// Schemas by name, with `$user` replaced. Those that do not exist or are closed to the role are skipped.
    pub search_path: Arc<[String]>,
    pub style: Style,
    pub system_views: &'static [&'static SystemView],
}

fn located(error: SqlError, name: &Name) -> SqlError {
    error.at(name.location.unwrap_or(NOWHERE))
}

impl Names {
    pub fn rights(&self) -> Rights<'_> {
        self.catalog.rights(self.role, self.database)
    }

    /// The schemas in which a bare name is looked for.
    pub fn searched_schemas(&self) -> impl Iterator<Item = &Arc<Schema>> {
        let (rights, path) = (self.rights(), self.search_path.iter());
        let schemas = path.filter_map(|name| self.catalog.find_schema(self.database, name));
        schemas.filter(move |schema| rights.has_any(schema.oid, Privileges::USAGE))
    }

    /// A relation of any kind. `None` also if the schema does not exist.
    pub fn find_relation(&self, name: &Name) -> Result<Option<Relation<'_>>> {
        self.check_database(name)?;
        let find = |schema: &Arc<Schema>| self.catalog.find_relation(schema.oid, &name.name);
        let Some(schema) = &name.schema else { return Ok(self.searched_schemas().find_map(find)) };
        let Some(schema) = self.catalog.find_schema(self.database, schema) else { return Ok(None) };
        self.rights()
            .require(schema.oid, Privileges::USAGE)
            .map_err(|error| located(error, name))?;
        Ok(find(schema))
    }

    pub fn relation(&self, name: &Name) -> Result<Relation<'_>> {
        self.find_relation(name)?.ok_or_else(|| {
            let is_system = match name.schema.as_deref() {
                Some(schema) => system_schema(schema).is_some(),
                None => name.name.starts_with("pg_"),
            };
            let error = match (self.system_view(name), is_system) {
                (Some(_), _) => SqlError::unsupported(format_args!(
                    "this use of the system relation \"{name}\""
                )),
                (None, true) => {
                    SqlError::unsupported(format_args!("the system relation \"{name}\""))
                }
                (None, false) => error!(UNDEFINED_TABLE, "relation \"{name}\" does not exist"),
            };
            located(error, name)
        })
    }

    pub fn table(&self, name: &Name) -> Result<&Arc<Table>> {
        match self.relation(name)? {
            Relation::Table(table) => Ok(table),
            _ => Err(error!(WRONG_OBJECT_TYPE, "\"{}\" is not a table", name.name)),
        }
    }

    pub fn schema(&self, name: &str) -> Result<&Arc<Schema>> {
        let schema = self.catalog.find_schema(self.database, name);
        schema.ok_or_else(|| error!(INVALID_SCHEMA_NAME, "schema \"{name}\" does not exist"))
    }

    /// The schema in which a relation of this name would be created.
    pub fn creation_schema(&self, name: &Name) -> Result<&Arc<Schema>> {
        self.check_database(name)?;
        let schema = match &name.schema {
            Some(schema) => self.schema(schema),
            None => self.searched_schemas().next().ok_or_else(|| {
                error!(INVALID_SCHEMA_NAME, "no schema has been selected to create in")
            }),
        };
        let allowed = |schema| self.rights().require(schema, Privileges::CREATE);
        schema.and_then(|it| allowed(it.oid).map(|()| it)).map_err(|error| located(error, name))
    }

    pub(crate) fn check_database(&self, name: &Name) -> Result<()> {
        let Some(database) = &name.database else { return Ok(()) };
        if self.catalog.database(self.database).is_some_and(|own| own.name == *database) {
            return Ok(());
        }
        let message = "cross-database references are not implemented";
        Err(located(error!(FEATURE_NOT_SUPPORTED, "{message}: \"{name}\""), name))
    }
}

pub(crate) fn parts(name: &Name) -> impl Iterator<Item = &String> {
    name.database.iter().chain(&name.schema).chain([&name.name])
}

/// The columns that SQL can name, as they are named now.
pub(crate) fn current_columns(relation: Relation) -> Vec<(String, ColumnNumber)> {
    match relation {
        Relation::Table(table) => {
            let columns = table.visible_columns().iter();
            columns.map(|column| (column.name.clone(), column.number)).collect()
        }
        Relation::View(view) => {
            view.columns.iter().map(|column| column.name.clone()).zip(1..).collect()
        }
        _ => Vec::new(),
    }
}

impl<'a> Binder<'a> {
    fn referent(&self, name: &Name) -> Option<&RelationUse> {
        self.context.referents.iter().rev().find(|known| known.written.iter().eq(parts(name)))
    }

    /// The relation that the current text means, with its columns as that text names them.
    pub fn relation(&mut self, name: &Name) -> Result<(Relation<'a>, Vec<(String, ColumnNumber)>)> {
        let names = self.names;
        if let Some(referent) = self.referent(name) {
            let relation = names.catalog.relation(referent.oid);
            let gone = || error!(UNDEFINED_TABLE, "relation \"{name}\" does not exist");
            return Ok((relation.ok_or_else(gone)?, referent.columns.clone()));
        }
        let relation = names.relation(name)?;
        let columns = current_columns(relation);
        self.note_relation(relation.oid(), name, &columns);
        Ok((relation, columns))
    }

    pub fn note_relation(&mut self, oid: Oid, name: &Name, columns: &[(String, ColumnNumber)]) {
        let Some(dependencies) = &mut self.dependencies else { return };
        let written = parts(name).cloned().collect();
        let (columns, used) = (columns.to_vec(), Vec::new());
        let referent = RelationUse { oid, written, columns, used, needs_key: false };
        if !dependencies.referents.contains(&referent) {
            dependencies.referents.push(referent);
        }
    }

    /// The relation that `schema.table` means before a column's name.
    pub fn qualifier(&self, name: &Name) -> Result<Option<Oid>> {
        let bare = Name { name: name.name.clone(), ..Name::default() };
        if let Some(view) = self.names.system_view(name) {
            return Ok(Some(view.oid));
        }
        match self.referent(name).or_else(|| self.referent(&bare)) {
            Some(referent) => Ok(Some(referent.oid)),
            None => Ok(self.names.find_relation(name)?.map(Relation::oid)),
        }
    }

    pub fn sequence(&mut self, name: &Name) -> Result<Oid> {
        if let (Some(schema), None) = (&name.schema, self.referent(name)) {
            self.names.schema(schema)?;
        }
        match self.relation(name)?.0 {
            Relation::Sequence(sequence) => Ok(sequence.oid),
            _ => Err(error!(WRONG_OBJECT_TYPE, "cannot open relation \"{}\"", name.name)
                .with_detail("It is not a sequence.")),
        }
    }
}

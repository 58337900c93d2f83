//! Phoenix's USE, UPDATE STATISTICS and SHOW statements.

use std::sync::Arc;

use bennu_binder::OutputColumn;
use bennu_functions::resolve_operator;
use bennu_syntax::{Listing, Name, Set};
use bennu_table::Relation;
use bennu_types::{Notice, Result, SqlState, Type, Value};

use super::Session;
use crate::client::Tag;
use crate::rows::Rows;
use crate::statement::{Outcome, Results};

/// The first columns of JDBC's `getTables` and `getSchemas`, which Phoenix answers with.
pub(super) fn listing_columns(listing: &Listing) -> Arc<[OutputColumn]> {
    let names: &[&str] = match listing {
        Listing::Tables { .. } => &["table_cat", "table_schem", "table_name", "table_type"],
        Listing::Schemas { .. } => &["table_schem", "table_catalog"],
    };
    text_columns(names)
}

pub(super) fn show_create_columns() -> Arc<[OutputColumn]> {
    text_columns(&["create statement"])
}

fn text_columns(names: &[&str]) -> Arc<[OutputColumn]> {
    let column = |&name: &&str| OutputColumn { name: name.into(), ty: Type::Text, origin: None };
    names.iter().map(column).collect()
}

impl Session {
    /// Makes the schema the whole search path. No schema means the session's first path.
    pub(super) async fn use_schema(&mut self, schema: Option<&String>) -> Result<()> {
        self.start_utility().await?;
        if let Some(schema) = schema {
            self.context().names().schema(schema)?;
        }
        let values = schema.into_iter().cloned().collect();
        self.set(&Set { name: "search_path".to_owned(), values, local: false })
    }

    /// Plans need no statistics, so this only checks the name.
    pub(super) async fn update_statistics(&mut self, relation: &Name) -> Result<()> {
        self.refuse_on_standby("UPDATE STATISTICS")?;
        self.start_utility().await?;
        self.context().names().relation(relation).map(drop)
    }

    pub(super) async fn show_create(&mut self, name: &Name) -> Result<Outcome> {
        self.start_statement().await?;
        let names = self.context().names();
        let text = crate::system::create_statement(&names, names.relation(name)?)?;
        let rows = Rows::of(1, [[Value::text(text)]]).into();
        Ok(Outcome::Rows(Results::new(show_create_columns(), rows, Some(Tag::Plain("SHOW")))))
    }

    /// For a table that is being copied out.
    pub(super) async fn warn_of_dynamic_cells(&mut self, name: &Name) -> Result<()> {
        let table = self.context().names().table(name)?.clone();
        if table.has_dynamic_cells(&*self.open().transaction.reader()).await? {
            let message =
                format!("table \"{}\" has dynamic cells, which COPY leaves out", table.name);
            self.shared.notify(Notice::warning(SqlState::WARNING, message));
        }
        Ok(())
    }

    pub(super) async fn list(&mut self, listing: &Listing) -> Result<Outcome> {
        self.start_statement().await?;
        let context = self.context();
        let names = context.names();
        let (Listing::Tables { pattern, .. } | Listing::Schemas { pattern }) = listing;
        // Phoenix folds names to upper case, so the patterns in its scripts are in upper case.
        let ilike = resolve_operator("~~*", Some(Type::Text), Type::Text)?;
        let pattern = Value::text(pattern.as_deref().unwrap_or("%"));
        let is_wanted = |name: &str| -> Result<bool> {
            let verdict = ilike.call(&[Value::text(name), pattern.clone()], &context)?;
            Ok(verdict.as_bool() == Some(true))
        };
        let database = bennu_functions::Environment::database(&context);
        let mut rows: Vec<Vec<&str>> = Vec::new();
        for own in names.catalog.schemas(names.database) {
            match listing {
                Listing::Schemas { .. } if is_wanted(&own.name)? => {
                    rows.push(vec![&own.name, database]);
                }
                Listing::Tables { schema, .. }
                    if schema.as_ref().is_none_or(|it| *it == own.name) =>
                {
                    for relation in names.catalog.relations(own.oid) {
                        if let Some(kind) = table_type(relation)
                            && is_wanted(relation.name())?
                        {
                            rows.push(vec![database, &own.name, relation.name(), kind]);
                        }
                    }
                }
                _ => {}
            }
        }
        rows.sort_unstable();
        let columns = listing_columns(listing);
        let rows = rows.into_iter().map(|row| row.into_iter().map(Value::text).collect::<Vec<_>>());
        let rows = Rows::of(columns.len(), rows);
        Ok(Outcome::Rows(Results::new(columns, rows.into(), Some(Tag::Plain("SHOW")))))
    }
}

/// Phoenix counts an index among the tables.
fn table_type(relation: Relation) -> Option<&'static str> {
    match relation {
        Relation::Table(table) if table.is_foreign() => Some("FOREIGN TABLE"),
        Relation::Table(_) => Some("TABLE"),
        Relation::View(_) => Some("VIEW"),
        Relation::Index(..) => Some("INDEX"),
        Relation::Sequence(_) | Relation::PrimaryKey(_) => None,
    }
}

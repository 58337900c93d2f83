//! `SHOW CREATE TABLE`: one statement, in Phoenix's form, that makes the same table or view again.
//!
//! Indexes that are no constraint have statements of their own, which `pg_indexes` shows.

use bennu_binder::{Layout, Names, deparse_view};
use bennu_table::{Column, Constraint, Regions, Relation, Table};
use bennu_types::{Result, SortOrder, SqlError, SqlState, quote_identifier, quote_literal};

use super::definition::Definitions;
use super::options;
use crate::ddl::SERVER;

pub(crate) fn create_statement(names: &Names, relation: Relation) -> Result<String> {
    let name = names.shortest_name(relation.oid()).unwrap_or_default();
    let table = match relation {
        Relation::Table(table) => table,
        Relation::View(view) => {
            let query = deparse_view(names, view, Layout::Pretty)?;
            return Ok(format!("CREATE VIEW {name} AS\n{}", query.trim_end_matches(';')));
        }
        _ => {
            let (table, index) = relation.as_index().ok_or_else(|| {
                SqlError::new(
                    SqlState::WRONG_OBJECT_TYPE,
                    format!("\"{}\" is not a table", relation.name()),
                )
            })?;
            return Definitions::of(names, table, Layout::Pretty).index(&index);
        }
    };
    let definitions = Definitions::of(names, table, Layout::Pretty);
    let columns =
        table.visible_columns().iter().map(|column| column_definition(table, column, &definitions));
    let mut members = columns.collect::<Result<Vec<_>>>()?;
    if let Some(foreign) = &table.foreign_name {
        members.push(primary_key(table));
        let (members, foreign) = (members.join(", "), quote_literal(foreign));
        return Ok(format!(
            "CREATE FOREIGN TABLE {name} ({members}) SERVER {SERVER} OPTIONS (table {foreign})"
        ));
    }
    for constraint in table.constraints() {
        let text = match constraint {
            Constraint::NotNull(..) => continue,
            Constraint::PrimaryKey(_) => primary_key(table),
            _ => definitions.constraint(constraint.oid())?.unwrap_or_default(),
        };
        members.push(format!("CONSTRAINT {} {text}", quote_identifier(constraint.name())));
    }
    Ok(format!("CREATE TABLE {name} ({}){}", members.join(", "), table_options(table)?))
}

fn column_definition(table: &Table, column: &Column, definitions: &Definitions) -> Result<String> {
    let names_family = column.family > 0 || table.is_foreign() && !table.is_in_key(column);
    let family = names_family.then(|| table.family_of(column));
    let name = family.into_iter().chain([table.qualifier_of(column)]).map(quote_identifier);
    let mut text = format!("{} {}", name.collect::<Vec<_>>().join("."), options::type_name(column));
    if column.not_null {
        text += " NOT NULL";
    }
    if let Some(default) = &column.default {
        text += &format!(" DEFAULT {}", definitions.sql(default, Some(column.ty))?);
    }
    if let Some(generation) = &column.generation {
        text += &format!(
            " GENERATED ALWAYS AS ({}) STORED",
            definitions.sql(generation, Some(column.ty))?
        );
    }
    if let Some(identity) = column.identity {
        text += &format!(
            " GENERATED {} AS IDENTITY",
            if identity.always { "ALWAYS" } else { "BY DEFAULT" }
        );
    }
    Ok(text)
}

fn primary_key(table: &Table) -> String {
    let parts = table.key.iter().filter_map(|part| {
        let order = if part.order == SortOrder::Descending { " DESC" } else { "" };
        Some(format!("{}{order}", quote_identifier(&table.column(part.column)?.name)))
    });
    format!("PRIMARY KEY ({})", parts.collect::<Vec<_>>().join(", "))
}

fn table_options(table: &Table) -> Result<String> {
    let mut all = options::wide(table);
    if let Regions::Salted(buckets) = table.regions {
        all.insert(0, ("salt_buckets".to_owned(), buckets.to_string()));
    }
    let written = all.iter().map(|(name, value)| {
        let name = match name.rsplit_once('.') {
            Some((family, name)) => format!("{}.{}", quote_identifier(family), name.to_uppercase()),
            None => name.to_uppercase(),
        };
        let is_bare = value.parse::<u32>().is_ok() || ["true", "false"].contains(&value.as_str());
        format!(" {name}={}", if is_bare { value.clone() } else { quote_literal(value) })
    });
    let mut text = written.collect::<Vec<_>>().join(",");
    text.extend(options::split_points(table)?.map(|points| format!(" SPLIT ON ({points})")));
    Ok(text)
}

//! The errors for broken constraints, with PostgreSQL's wording and fields.

use bennu_types::{Quotation, SqlError, SqlState, Value, quote_identifier};

use crate::{
    Catalog, Check, Column, ColumnNumber, ForeignKey, Index, PartSource, Table, layout::position,
};

/// PostgreSQL cuts each value of a failing row to this many bytes.
const LONGEST_SHOWN_VALUE: usize = 64;

/// Why rows are being checked, which decides the wording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occasion {
    Write,
    SchemaChange,
}

/// Makes the errors about one table.
#[derive(Clone, Copy)]
pub(crate) struct Violations<'a> {
    pub catalog: &'a Catalog,
    pub table: &'a Table,
    pub occasion: Occasion,
}

impl<'a> Violations<'a> {
    pub fn of_write(catalog: &'a Catalog, table: &'a Table) -> Self {
        Self { catalog, table, occasion: Occasion::Write }
    }

    fn error(self, state: SqlState, message: String) -> SqlError {
        let schema = self.catalog.schema(self.table.schema).map_or("", |schema| &schema.name);
        SqlError::new(state, message).with_table(schema, &self.table.name)
    }

    fn with_row(self, error: SqlError, row: &[Value]) -> SqlError {
        if self.occasion == Occasion::SchemaChange {
            return error;
        }
        error.with_quotation(Quotation {
            before: "Failing row contains ".into(),
            values: row.iter().take(self.table.visible_columns().len()).cloned().collect(),
            after: ".".into(),
            longest: LONGEST_SHOWN_VALUE,
        })
    }

    pub fn not_null(self, column: &Column, row: &[Value]) -> SqlError {
        let place = format!("column \"{}\" of relation \"{}\"", column.name, self.table.name);
        let message = match self.occasion {
            Occasion::Write => format!("null value in {place} violates not-null constraint"),
            Occasion::SchemaChange => format!("{place} contains null values"),
        };
        let error = self.error(SqlState::NOT_NULL_VIOLATION, message).with_column(&column.name);
        self.with_row(error, row)
    }

    pub fn check(self, check: &Check, row: &[Value]) -> SqlError {
        let (table, name) = (&self.table.name, &check.name);
        let message = match self.occasion {
            Occasion::Write => {
                format!("new row for relation \"{table}\" violates check constraint \"{name}\"")
            }
            Occasion::SchemaChange => {
                format!(
                    "check constraint \"{name}\" of relation \"{table}\" is violated by some row"
                )
            }
        };
        self.with_row(self.error(SqlState::CHECK_VIOLATION, message).with_constraint(name), row)
    }

    /// For a unique index or, without one, the primary key.
    pub fn duplicate(self, index: Option<&Index>, key: &[Value]) -> SqlError {
        let column = |number| quote_identifier(self.column_name(number)).into_owned();
        let (name, parts) = match index {
            Some(index) => {
                let parts = index.parts.iter().map(|part| match &part.source {
                    PartSource::Column(number) => column(*number),
                    PartSource::Expression { sql, .. } => expression_label(&sql.text),
                });
                (&index.name, list(parts))
            }
            None => (
                self.table.primary_key.as_ref().map_or(&self.table.name, |key| &key.name),
                list(self.table.key.iter().map(|key| column(key.column))),
            ),
        };
        let (message, fault) = match self.occasion {
            Occasion::Write => ("duplicate key value violates unique constraint", "already exists"),
            Occasion::SchemaChange => ("could not create unique index", "is duplicated"),
        };
        self.error(SqlState::UNIQUE_VIOLATION, format!("{message} \"{name}\""))
            .with_quotation(quote_key(&parts, key, fault))
            .with_constraint(name)
    }

    fn column_name(self, number: ColumnNumber) -> &'a str {
        &self.table.columns[position(self.table, number)].name
    }

    fn bad_reference(self, key: &ForeignKey) -> SqlError {
        let message = format!(
            "insert or update on table \"{}\" violates foreign key constraint \"{}\"",
            self.table.name, key.name
        );
        self.error(SqlState::FOREIGN_KEY_VIOLATION, message).with_constraint(&key.name)
    }

    pub fn partly_null(self, key: &ForeignKey) -> SqlError {
        let detail = "MATCH FULL does not allow mixing of null and nonnull key values.";
        self.bad_reference(key).with_detail(detail)
    }

    pub fn no_parent(self, key: &ForeignKey, parent: &Table, missing: &[Value]) -> SqlError {
        let fault = format!("is not present in table \"{}\"", parent.name);
        let names = column_names(self.table, &key.columns);
        self.bad_reference(key).with_quotation(quote_key(&names, missing, &fault))
    }

    pub fn still_referenced(self, key: &ForeignKey, parent: &Table, gone: &[Value]) -> SqlError {
        let wording = ("", "is still referenced");
        self.referenced(SqlState::FOREIGN_KEY_VIOLATION, wording, key, parent, gone)
    }

    pub fn restricted(self, key: &ForeignKey, parent: &Table, gone: &[Value]) -> SqlError {
        let wording = ("RESTRICT setting of ", "is referenced");
        self.referenced(SqlState::RESTRICT_VIOLATION, wording, key, parent, gone)
    }

    fn referenced(
        self,
        state: SqlState,
        (setting, fault): (&str, &str),
        key: &ForeignKey,
        parent: &Table,
        gone: &[Value],
    ) -> SqlError {
        let child = &self.table.name;
        let message = format!(
            "update or delete on table \"{}\" violates {setting}foreign key constraint \"{}\" \
             on table \"{child}\"",
            parent.name, key.name
        );
        let names = column_names(parent, &key.parent_columns);
        self.error(state, message)
            .with_quotation(quote_key(&names, gone, &format!("{fault} from table \"{child}\"")))
            .with_constraint(&key.name)
    }
}

fn column_names(table: &Table, columns: &[ColumnNumber]) -> String {
    list(columns.iter().map(|&number| table.columns[position(table, number)].name.clone()))
}

/// PostgreSQL brackets an index expression unless it is a call.
fn expression_label(text: &str) -> String {
    let opens_at_once = text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    let is_enclosed = opens_at_once.starts_with('(') && text.ends_with(')');
    if is_enclosed { text.into() } else { format!("({text})") }
}

fn quote_key(names: &str, key: &[Value], fault: &str) -> Quotation {
    let (before, after) = (format!("Key ({names})="), format!(" {fault}."));
    Quotation { before, values: key.to_vec(), after, longest: usize::MAX }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

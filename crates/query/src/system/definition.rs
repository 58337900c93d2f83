//! Definitions as SQL, spelled as PostgreSQL spells them, since clients take that text apart.

use std::fmt::Write;

use bennu_binder::{Layout, Names, deparse_expression};
use bennu_table::{
    Action, ColumnNumber, Constraint, Deferral, ForeignKey, Index, IndexPart, Oid, PartSource,
    StoredSql, Table,
};
use bennu_types::{NullsOrder, Result, SortOrder, Type, quote_identifier, quote_literal};

use super::members::{constrained_columns, declared_class, is_validated};
use super::options;

/// What a `pg_node_tree` refers to, given the id of a column, a constraint, an index or a view.
#[derive(Clone, Copy, Debug)]
pub(super) enum Tree {
    Default,
    Check,
    Expressions,
    Predicate,
    Query,
}

impl Tree {
    pub fn of(self, oid: Oid) -> String {
        format!("{{{self:?} {}}}", oid.0)
    }

    fn read(text: &str) -> Option<(Self, Oid)> {
        let oid = Oid(text.strip_suffix('}')?.split_once(' ')?.1.parse().ok()?);
        let kinds = [Self::Default, Self::Check, Self::Expressions, Self::Predicate];
        kinds.into_iter().find(|kind| kind.of(oid) == text).map(|kind| (kind, oid))
    }
}

/// Prints the parts of one table.
pub(super) struct Definitions<'a> {
    names: &'a Names,
    table: &'a Table,
    layout: Layout,
}

pub(super) fn expression(names: &Names, tree: &str, layout: Layout) -> Result<Option<String>> {
    let Some((kind, oid)) = Tree::read(tree) else { return Ok(None) };
    let Some(definitions) = Definitions::with(names, oid, layout) else { return Ok(None) };
    let (table, index) = (definitions.table, definitions.table.index(oid));
    let texts: Vec<String> = match kind {
        Tree::Default => {
            let column = table.columns.iter().find(|column| column.oid == oid);
            let sql = column.and_then(|column| Some((column.stored_sql()?, column.ty)));
            sql.iter().map(|(sql, ty)| definitions.sql(sql, Some(*ty))).collect::<Result<_>>()?
        }
        Tree::Check => {
            let checks = table.checks.iter().filter(|check| check.oid == oid);
            checks.map(|check| definitions.condition(&check.condition)).collect::<Result<_>>()?
        }
        Tree::Expressions => {
            let parts = index.iter().flat_map(|index| &index.parts);
            let computed = parts.filter_map(|part| match &part.source {
                PartSource::Expression { sql, .. } => Some(definitions.sql(sql, None)),
                PartSource::Column(_) => None,
            });
            computed.collect::<Result<_>>()?
        }
        Tree::Predicate | Tree::Query => {
            let predicate = index.iter().flat_map(|index| &index.predicate);
            predicate.map(|sql| definitions.condition(sql)).collect::<Result<_>>()?
        }
    };
    Ok((!texts.is_empty()).then(|| texts.join(", ")))
}

fn column_list(table: &Table, columns: &[ColumnNumber]) -> String {
    let columns = columns.iter().filter_map(|&number| table.column(number));
    columns.map(|column| quote_identifier(&column.name)).collect::<Vec<_>>().join(", ")
}

fn action_words(action: Action) -> Option<&'static str> {
    match action {
        Action::NoAction => None,
        Action::Restrict => Some("RESTRICT"),
        Action::Cascade => Some("CASCADE"),
        Action::SetNull => Some("SET NULL"),
        Action::SetDefault => Some("SET DEFAULT"),
    }
}

/// Whether printed SQL is one call, which an index takes without brackets of its own.
fn is_call(text: &str) -> bool {
    let Ok(ast) = bennu_syntax::parse_expression(text) else { return false };
    use sqlparser::ast::Expr::{Extract, Function, Overlay, Position, Substring, Trim};
    matches!(
        ast,
        Function(_)
            | Extract { .. }
            | Overlay { .. }
            | Position { .. }
            | Substring { .. }
            | Trim { .. }
    )
}

impl<'a> Definitions<'a> {
    /// For the table that has this column, index or constraint.
    pub fn with(names: &'a Names, member: Oid, layout: Layout) -> Option<Self> {
        let table = names.catalog.table_of(member)?;
        names.schema_name(table.schema).map(|_| Self { names, table, layout })
    }

    pub fn of(names: &'a Names, table: &'a Table, layout: Layout) -> Self {
        Self { names, table, layout }
    }

    pub fn sql(&self, sql: &StoredSql, ty: Option<Type>) -> Result<String> {
        deparse_expression(self.names, sql, self.table, ty, self.layout)
    }

    fn condition(&self, sql: &StoredSql) -> Result<String> {
        self.sql(sql, Some(Type::Bool))
    }

    fn columns(&self, columns: &[ColumnNumber]) -> String {
        column_list(self.table, columns)
    }

    fn included(&self, index: &Index) -> String {
        match &index.include[..] {
            [] => String::new(),
            columns => format!(" INCLUDE ({})", self.columns(columns)),
        }
    }

    fn part(&self, part: &IndexPart) -> Result<String> {
        match &part.source {
            PartSource::Column(number) => Ok(self.columns(&[*number])),
            PartSource::Expression { sql, .. } => self
                .sql(sql, None)
                .map(|text| if is_call(&text) { text } else { format!("({text})") }),
        }
    }

    /// One of the index's columns, counted from 1.
    pub fn index_column(&self, index: &Index, number: usize) -> Result<String> {
        match index.parts.get(number - 1) {
            Some(part) => self.part(part),
            None => {
                let included = index.include.get(number - 1 - index.parts.len());
                Ok(self.columns(included.copied().as_slice()))
            }
        }
    }

    pub fn index(&self, index: &Index) -> Result<String> {
        let table = match self.layout {
            Layout::Pretty => self.names.shortest_name(self.table.oid),
            Layout::Exact => self.names.qualified_name(self.table.oid),
        };
        let parts = index.parts.iter().enumerate().map(|(position, part)| {
            let class = declared_class(index, position).map(|name| format!(" {name}"));
            let order = match (part.order, part.nulls) {
                (SortOrder::Ascending, NullsOrder::Last) => "",
                (SortOrder::Ascending, NullsOrder::First) => " NULLS FIRST",
                (SortOrder::Descending, NullsOrder::First) => " DESC",
                (SortOrder::Descending, NullsOrder::Last) => " DESC NULLS LAST",
            };
            Ok(format!("{}{}{order}", self.part(part)?, class.unwrap_or_default()))
        });
        let mut text = format!(
            "CREATE {}INDEX {} ON {} USING btree ({}){}{}",
            if index.unique { "UNIQUE " } else { "" },
            quote_identifier(&index.name),
            table.unwrap_or_default(),
            parts.collect::<Result<Vec<_>>>()?.join(", "),
            self.included(index),
            if index.nulls_not_distinct { " NULLS NOT DISTINCT" } else { "" },
        );
        if self.table.index(index.oid).is_some() {
            for (name, value) in options::of_index(self.table, index) {
                let _ = write!(text, " WITH ({name}={})", quote_literal(&value));
            }
        }
        if let Some(predicate) = &index.predicate {
            let _ = write!(text, " WHERE {}", self.condition(predicate)?);
        }
        Ok(text)
    }

    pub fn constraint(&self, oid: Oid) -> Result<Option<String>> {
        let Some(constraint) = self.table.constraint(oid) else { return Ok(None) };
        let columns = self.columns(&constrained_columns(self.table, constraint));
        let text = match constraint {
            Constraint::NotNull(..) => format!("NOT NULL {columns}"),
            Constraint::PrimaryKey(_) => format!("PRIMARY KEY ({columns})"),
            Constraint::Unique(index) => {
                let nulls = if index.nulls_not_distinct { "NULLS NOT DISTINCT " } else { "" };
                format!("UNIQUE {nulls}({columns}){}", self.included(index))
            }
            Constraint::Check(check) => format!("CHECK ({})", self.condition(&check.condition)?),
            Constraint::ForeignKey(key) => {
                format!("FOREIGN KEY ({columns}) {}", self.references(key))
            }
        };
        Ok(Some(if is_validated(constraint) { text } else { text + " NOT VALID" }))
    }

    fn references(&self, key: &ForeignKey) -> String {
        let parent = self.names.catalog.table(key.parent);
        let mut text = format!(
            "REFERENCES {}({}){}",
            self.names.shortest_name(key.parent).unwrap_or_default(),
            parent.map(|parent| column_list(parent, &key.parent_columns)).unwrap_or_default(),
            if key.match_full { " MATCH FULL" } else { "" },
        );
        for (event, action) in [("UPDATE", key.on_update), ("DELETE", key.on_delete)] {
            text.extend(action_words(action).map(|words| format!(" ON {event} {words}")));
        }
        if !key.on_delete_columns.is_empty() {
            let _ = write!(text, " ({})", self.columns(&key.on_delete_columns));
        }
        text + match key.deferral {
            Deferral::NotDeferrable => "",
            Deferral::InitiallyImmediate => " DEFERRABLE",
            Deferral::InitiallyDeferred => " DEFERRABLE INITIALLY DEFERRED",
        }
    }
}

//! What is said about objects of any class: their comments, and what they depend on.
//!
//! pg_dump orders its output by `pg_depend`, and psql finds a sequence's owner there.

use bennu_table::{ColumnNumber, Constraint, Object, Oid, StoredSql, Subject, Table};

use super::declare::{class, relations};
use super::foreign::memberships;
use super::members::constrained_columns;
use super::objects;
use crate::context::Context;

/// A class, an object of it, and a column of that or else zero.
type Address = (Oid, Oid, ColumnNumber);

const NORMAL: char = 'n';
const AUTOMATIC: char = 'a';
const INTERNAL: char = 'i';
const EXTENSION: char = 'e';

relations! { context;
    Table pg_description 2609 for ((class, oid, column), text) in comments(context) => {
        objoid: oid = oid, classoid: oid = class, objsubid: int4 = column, description: text = text,
    }

    Table pg_shdescription 2396 for ((class, oid, _), text) in shared(context).flat_map(comments_of) => {
        objoid: oid = oid, classoid: oid = class, description: text = text,
    }

    Table pg_depend 2608 for (dependent, needed, kind) in dependencies(context) => {
        classid: oid = dependent.0, objid: oid = dependent.1, objsubid: int4 = dependent.2,
        refclassid: oid = needed.0, refobjid: oid = needed.1, refobjsubid: int4 = needed.2,
        deptype: char = kind,
    }
}

pub(super) fn comments_of(object: &Object) -> impl Iterator<Item = (Address, &str)> {
    object.comments().iter().map(move |(subject, text)| {
        let address = match (subject, object) {
            (Subject::Whole, Object::Database(_)) => (class::DATABASE, object.oid(), 0),
            (Subject::Whole, Object::Role(_)) => (class::ROLE, object.oid(), 0),
            (Subject::Whole, Object::Schema(_)) => (class::SCHEMA, object.oid(), 0),
            (Subject::Whole, _) => relation(object.oid(), 0),
            (Subject::Column(number), _) => relation(object.oid(), number),
            (Subject::Index(oid), _) => relation(oid, 0),
            (Subject::Constraint(oid), _) => (class::CONSTRAINT, oid, 0),
        };
        (address, text)
    })
}

/// What belongs to no one database.
fn shared(context: &Context) -> impl Iterator<Item = &Object> {
    context.catalog.objects().filter(|it| matches!(it, Object::Database(_) | Object::Role(_)))
}

fn comments(context: &Context) -> impl Iterator<Item = (Address, &str)> {
    let schemas = context.catalog.dependents(context.session.database);
    schemas.chain(objects(context)).flat_map(comments_of)
}

fn relation(oid: Oid, column: ColumnNumber) -> Address {
    (class::RELATION, oid, column)
}

#[derive(Default)]
struct Dependencies(Vec<(Address, Address, char)>);

fn dependencies(context: &Context) -> Vec<(Address, Address, char)> {
    let mut all = Dependencies::default();
    for object in objects(context) {
        let own = relation(object.oid(), 0);
        all.add(own, (class::SCHEMA, object.parent(), 0), NORMAL);
        match object {
            Object::Table(table) => all.add_table(table),
            Object::View(view) => {
                let rule = (class::RULE, view.oid, 0);
                all.add(rule, own, INTERNAL);
                all.add_sql(rule, &view.query, None);
                let keyed = view.query.relations.iter().filter(|used| used.needs_key);
                let tables = keyed.filter_map(|used| context.catalog.table(used.oid));
                for key in tables.flat_map(|table| &table.primary_key) {
                    all.add(rule, (class::CONSTRAINT, key.oid, 0), NORMAL);
                }
            }
            Object::Sequence(sequence) => {
                let Some((table, number)) = sequence.owner else { continue };
                let column = context.catalog.table(table).and_then(|table| table.column(number));
                let identity = column.and_then(|column| column.identity);
                let is_identity = identity.is_some_and(|it| it.sequence == sequence.oid);
                all.add(
                    own,
                    relation(table, number),
                    if is_identity { INTERNAL } else { AUTOMATIC },
                );
            }
            Object::Database(_) | Object::Schema(_) | Object::Role(_) => {}
        }
    }
    for [member, extension] in memberships(context) {
        all.add((member.0, member.1, 0), (extension.0, extension.1, 0), EXTENSION);
    }
    all.0.sort_unstable();
    all.0.dedup();
    all.0
}

impl Dependencies {
    fn add(&mut self, dependent: Address, needed: Address, kind: char) {
        self.0.push((dependent, needed, kind));
    }

    /// With no columns, the need is of the relation as a whole.
    fn add_columns(&mut self, dependent: Address, of: Oid, columns: &[ColumnNumber], kind: char) {
        for &column in if columns.is_empty() { &[0] } else { columns } {
            self.add(dependent, relation(of, column), kind);
        }
    }

    fn add_sql(&mut self, dependent: Address, sql: &StoredSql, own_table: Option<Oid>) {
        for used in &sql.relations {
            if Some(used.oid) != own_table || !used.used.is_empty() {
                self.add_columns(dependent, used.oid, &used.used, NORMAL);
            }
        }
    }

    fn add_table(&mut self, table: &Table) {
        for column in &table.columns {
            let Some(sql) = column.stored_sql() else { continue };
            let own = (class::DEFAULT, column.oid, 0);
            let kind = if column.generation.is_some() { INTERNAL } else { AUTOMATIC };
            self.add(own, relation(table.oid, column.number), kind);
            self.add_sql(own, sql, Some(table.oid));
        }
        for index in table.indexes.iter().filter(|index| !index.is_constraint) {
            let columns: Vec<_> = index.columns_used(table.oid).collect();
            self.add_columns(relation(index.oid, 0), table.oid, &columns, AUTOMATIC);
        }
        for constraint in table.constraints() {
            let own = (class::CONSTRAINT, constraint.oid(), 0);
            self.add_columns(own, table.oid, &constrained_columns(table, constraint), AUTOMATIC);
            match constraint {
                Constraint::NotNull(..) => {}
                Constraint::PrimaryKey(_) | Constraint::Unique(_) => {
                    self.add(relation(constraint.oid(), 0), own, INTERNAL);
                }
                Constraint::Check(check) => self.add_sql(own, &check.condition, Some(table.oid)),
                Constraint::ForeignKey(key) => {
                    self.add_columns(own, key.parent, &key.parent_columns, NORMAL);
                    self.add(own, relation(key.parent_key, 0), NORMAL);
                }
            }
        }
    }
}

//! What needs what, worked out from the definitions themselves so that it cannot drift from them.

use bennu_binder::Names;
use bennu_syntax::Name;
use bennu_table::{Catalog, ColumnNumber, Constraint, Object, Oid, Relation, Table};
use bennu_types::quote_identifier;

use super::context::{kind_of, noun};

/// Anything that can be dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Item {
    Schema(Oid),
    /// A table, a view or a sequence.
    Relation(Oid),
    Column(Oid, ColumnNumber),
    Default(Oid, ColumnNumber),
    /// An index or a constraint of a table.
    Member(Oid, Oid),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Link {
    /// The dependent goes without a word.
    Automatic,
    /// The dependent goes only by `CASCADE`.
    Guarded,
}

impl Item {
    /// The catalog object that it is, or is part of.
    pub fn holder(self) -> Oid {
        match self {
            Item::Schema(oid) | Item::Relation(oid) => oid,
            Item::Column(table, _) | Item::Default(table, _) | Item::Member(table, _) => table,
        }
    }

    pub fn dependents(self, catalog: &Catalog) -> Vec<(Item, Link)> {
        let mut found = Vec::new();
        if let (Item::Column(_, column), Some(table)) = (self, catalog.table(self.holder())) {
            found.extend(
                members_using(table, column)
                    .map(|member| (Item::Member(table.oid, member), Link::Automatic)),
            );
            found.push((Item::Default(table.oid, column), Link::Automatic));
            let generated = table.columns.iter().filter(|other| {
                other
                    .generation
                    .iter()
                    .flat_map(|sql| sql.columns_used(table.oid))
                    .any(|it| it == column)
            });
            found.extend(generated.map(|it| (Item::Column(table.oid, it.number), Link::Guarded)));
        }
        for object in catalog.dependents(self.holder()) {
            let whole = Item::Relation(object.oid());
            match (self, object) {
                (Item::Schema(_), _) => found.push((whole, Link::Guarded)),
                (Item::Relation(_), Object::Sequence(_)) => found.push((whole, Link::Automatic)),
                (Item::Column(table, column), Object::Sequence(sequence))
                    if sequence.owner == Some((table, column)) =>
                {
                    found.push((whole, Link::Automatic));
                }
                (Item::Relation(_), Object::View(_)) => found.push((whole, Link::Guarded)),
                (Item::Column(table, column), Object::View(view))
                    if view.query.columns_used(table).any(|used| used == column) =>
                {
                    found.push((whole, Link::Guarded));
                }
                (Item::Member(table, member), Object::View(view))
                    if view.query.needs_key_of(table)
                        && matches!(catalog.relation(member), Some(Relation::PrimaryKey(_))) =>
                {
                    found.push((whole, Link::Guarded));
                }
                (Item::Relation(oid), Object::Table(table)) => {
                    found.extend(parts_mentioning(table, oid).map(|part| (part, Link::Guarded)));
                }
                _ => {}
            }
        }
        for (child, key) in catalog.foreign_keys_to(self.holder()) {
            let needs_it = match self {
                Item::Relation(_) => true,
                Item::Column(_, column) => key.parent_columns.contains(&column),
                Item::Member(_, member) => key.parent_key == member,
                Item::Schema(_) | Item::Default(..) => false,
            };
            if needs_it {
                found.push((Item::Member(child.oid, key.oid), Link::Guarded));
            }
        }
        found
    }

    /// What messages call it.
    pub fn describe(self, names: &Names) -> String {
        let catalog = &names.catalog;
        let table = catalog.table(self.holder());
        match self {
            Item::Schema(oid) => {
                format!("schema {}", catalog.schema(oid).map_or("", |schema| &schema.name))
            }
            Item::Relation(oid) => catalog
                .relation(oid)
                .map_or_else(String::new, |found| describe_relation(names, found)),
            Item::Column(oid, number) => {
                let column =
                    table.and_then(|table| table.column(number)).map_or("", |column| &column.name);
                format!("column {column} of {}", Item::Relation(oid).describe(names))
            }
            Item::Default(oid, number) => {
                format!("default value for {}", Item::Column(oid, number).describe(names))
            }
            Item::Member(oid, member) => {
                match table.and_then(|table| table.constraint(member)).map(Constraint::name) {
                    Some(name) => {
                        format!("constraint {name} on {}", Item::Relation(oid).describe(names))
                    }
                    None => Item::Relation(member).describe(names),
                }
            }
        }
    }

    /// As [`Item::describe`], for what another needs: a foreign key needs a constraint's index.
    pub fn describe_as_needed(self, by: Item, names: &Names) -> String {
        match (self, by) {
            (Item::Member(_, index), Item::Member(..)) => Item::Relation(index).describe(names),
            _ => self.describe(names),
        }
    }
}

/// The indexes and constraints of a table that mention one of its columns.
fn members_using(table: &Table, column: ColumnNumber) -> impl Iterator<Item = Oid> {
    let in_key = table.key.iter().any(|part| part.column == column);
    let key = table.primary_key.iter().filter(move |_| in_key).map(|key| key.oid);
    let indexes = table
        .indexes
        .iter()
        .filter(move |index| index.columns_used(table.oid).any(|used| used == column));
    let checks = table
        .checks
        .iter()
        .filter(move |check| check.condition.columns_used(table.oid).any(|used| used == column));
    let foreign_keys = table.foreign_keys.iter().filter(move |key| key.columns.contains(&column));
    key.chain(indexes.map(|index| index.oid))
        .chain(checks.map(|check| check.oid))
        .chain(foreign_keys.map(|key| key.oid))
}

/// The defaults and checks of a table that name another relation, as `nextval` does.
fn parts_mentioning(table: &Table, relation: Oid) -> impl Iterator<Item = Item> {
    let columns = table
        .columns
        .iter()
        .filter(move |column| column.default.as_ref().is_some_and(|sql| sql.mentions(relation)));
    let checks = table.checks.iter().filter(move |check| check.condition.mentions(relation));
    columns
        .map(|column| Item::Default(table.oid, column.number))
        .chain(checks.map(|check| Item::Member(table.oid, check.oid)))
}

/// With its schema, unless the search path finds it.
fn describe_relation(names: &Names, relation: Relation<'_>) -> String {
    let bare = Name { name: relation.name().into(), ..Name::default() };
    let visible =
        matches!(names.find_relation(&bare), Ok(Some(found)) if found.oid() == relation.oid());
    let (noun, name) = (noun(kind_of(relation)), quote_identifier(relation.name()));
    match names.catalog.schema(relation.schema()) {
        Some(schema) if !visible => format!("{noun} {}.{name}", quote_identifier(&schema.name)),
        _ => format!("{noun} {name}"),
    }
}

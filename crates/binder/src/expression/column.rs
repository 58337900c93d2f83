//! Finding the column or FROM item that a name means, from the innermost query outwards.

use arrow::datatypes::FieldRef;
use bennu_functions::resolve_function;
use bennu_syntax::{Name, identifier};
use bennu_types::{Location, Result, SqlError, SqlState};
use datafusion_expr::Expr;
use sqlparser::ast::Ident;

use super::Typed;
use super::literal::is_default_keyword;
use super::suggest::with_nearest_column;
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{NOWHERE, error, start};
use crate::plans;
use crate::query::Target;
use crate::scope::{Attribute, Content, Item, ItemKind, Reference};

const SYSTEM_COLUMNS: [&str; 5] = ["ctid", "xmin", "xmax", "cmin", "cmax"];

/// What a name was found to mean, and the level of the query that has it.
type Found<'a, T> = (usize, &'a T);

fn only_match<'a, T>(
    mut matches: impl Iterator<Item = T> + 'a,
    ambiguous: impl FnOnce() -> SqlError,
) -> Result<Option<T>> {
    let first = matches.next();
    if matches.next().is_some() { Err(ambiguous()) } else { Ok(first) }
}

fn ambiguous_column(name: &str) -> SqlError {
    error!(AMBIGUOUS_COLUMN, "column reference \"{name}\" is ambiguous")
}

fn invalid_reference(name: &str) -> SqlError {
    error!(UNDEFINED_TABLE, "invalid reference to FROM-clause entry for table \"{name}\"")
}

fn out_of_reach(name: &str) -> String {
    format!(
        "There is an entry for table \"{name}\", but it cannot be referenced from this part of the query."
    )
}

impl Binder<'_> {
    pub(super) fn column(&mut self, parts: &[Ident]) -> Result<Typed> {
        Ok(self.labelled_column(parts)?.value)
    }

    pub fn labelled_column(&mut self, parts: &[Ident]) -> Result<Target> {
        let location = parts.first().map_or(NOWHERE, |first| start(first.span));
        let (level, attribute) = match self.find_column(parts) {
            Err(error) if error.state == SqlState::UNDEFINED_COLUMN => {
                return self.implicit_column(parts)?.ok_or(error.at(location));
            }
            found => found.map_err(|error| error.at(location))?,
        };
        let attribute = attribute.clone();
        self.trace_columns(level, std::slice::from_ref(&attribute), location);
        let value = self.attribute(level, &attribute, location)?;
        Ok(Target { label: attribute.label, value, origin: attribute.origin })
    }

    /// The value of a column of the query at `level`.
    pub fn attribute(
        &mut self,
        level: usize,
        attribute: &Attribute,
        location: Location,
    ) -> Result<Typed> {
        if let (Some(dependencies), Some((relation, column))) =
            (&mut self.dependencies, attribute.origin)
        {
            dependencies.uses.entry(relation).or_default().insert(column);
        }
        let expr = match &attribute.content {
            Content::Field(field) => self.refer(level, field, location),
            Content::Merged(sides) => self.merged(level, attribute, sides, location)?,
        };
        Ok(Typed {
            expr,
            ty: attribute.ty,
            declared: attribute.declared,
            members: attribute.members.clone(),
            location,
        })
    }

    fn merged(
        &mut self,
        level: usize,
        attribute: &Attribute,
        sides: &[Attribute],
        location: Location,
    ) -> Result<Expr> {
        let mut values = Vec::with_capacity(sides.len());
        for side in sides {
            let value = self.attribute(level, side, location)?;
            values.push(self.coerce(value, attribute.ty)?.expr);
        }
        match <[Expr; 1]>::try_from(values) {
            Ok([only]) => Ok(only),
            Err(values) => Ok(resolve_function("coalesce", &[attribute.ty; 2])?.expr(values)),
        }
    }

    pub fn refer(&mut self, level: usize, field: &FieldRef, location: Location) -> Expr {
        self.note_read(field);
        self.context.references.push(Reference { level, field: field.clone(), location });
        if level == self.depth() { plans::column(field) } else { plans::outer_column(field) }
    }

    fn find_column(&self, parts: &[Ident]) -> Result<Found<'_, Attribute>> {
        let Some((last, qualifiers)) = parts.split_last() else {
            return Err(SqlError::internal("a column has no name"));
        };
        if qualifiers.is_empty() && is_default_keyword(last) {
            return Err(error!(SYNTAX_ERROR, "DEFAULT is not allowed in this context"));
        }
        if self.level().clause == Clause::Default {
            let message = "cannot use column reference in DEFAULT expression";
            return Err(error!(FEATURE_NOT_SUPPORTED, "{message}"));
        }
        let name = identifier(last);
        if qualifiers.is_empty() {
            return self.find_unqualified(&name);
        }
        let (level, item) = match self.find_item(qualifiers) {
            Ok(found) => found,
            Err(error) => {
                let (level, items, family) = self.find_family(qualifiers).ok_or(error)?;
                let members =
                    items.into_iter().filter_map(|item| self.in_family(item, &family, &name));
                let absent = || error!(UNDEFINED_COLUMN, "column {family}.{name} does not exist");
                return Ok((
                    level,
                    only_match(members, || ambiguous_column(&name))?.ok_or_else(absent)?,
                ));
            }
        };
        match only_match(self.answering_to(item, &name), || ambiguous_column(&name))? {
            Some(attribute) => Ok((level, attribute)),
            None if SYSTEM_COLUMNS.contains(&name.as_str()) && item.table().is_some() => {
                Err(self.undefined_column(&name))
            }
            None => {
                let table = item.display_name();
                let error = error!(UNDEFINED_COLUMN, "column {table}.{name} does not exist");
                Err(with_nearest_column(error, self.all_items(), Some(table), &name))
            }
        }
    }

    fn find_unqualified(&self, name: &str) -> Result<Found<'_, Attribute>> {
        for (position, level) in self.context.levels.iter().enumerate().rev() {
            let items = level.visible_items().filter(|item| item.columns_visible);
            let matches = items.flat_map(|item| {
                self.answering_to(item, name).map(move |attribute| (item, attribute))
            });
            if let Some((item, attribute)) = only_match(matches, || ambiguous_column(name))? {
                check_not_forbidden(item)?;
                return Ok((position, attribute));
            }
        }
        Err(self.undefined_column(name))
    }

    /// Whether the current query's own FROM has such a column.
    pub fn has_own_column(&self, name: &str) -> bool {
        let items = self.level().visible_items().filter(|item| item.columns_visible);
        items.flat_map(|item| &item.attributes).any(|attribute| attribute.label == name)
    }

    fn all_items(&self) -> impl Iterator<Item = &Item> {
        self.context.levels.iter().rev().flat_map(|level| &level.items)
    }

    fn undefined_column(&self, name: &str) -> SqlError {
        if SYSTEM_COLUMNS.contains(&name) && self.all_items().any(|item| item.table().is_some()) {
            return SqlError::unsupported(format_args!("the system column {name}"));
        }
        let error = error!(UNDEFINED_COLUMN, "column \"{name}\" does not exist");
        let has_it = |item: &&Item| item.attributes.iter().any(|attribute| attribute.label == name);
        match self.all_items().find(has_it) {
            Some(item) => error.with_detail(format!(
                "There is a column named \"{name}\" in table \"{}\", but it cannot be referenced \
                 from this part of the query.",
                item.display_name()
            )),
            None => with_nearest_column(error, self.all_items(), None, name),
        }
    }

    /// The item that qualifies a column or `*`.
    pub fn find_item(&self, parts: &[Ident]) -> Result<Found<'_, Item>> {
        let mut folded = parts.iter().rev().map(identifier);
        let (name, schema, database) =
            (folded.next().unwrap_or_default(), folded.next(), folded.next());
        if folded.next().is_some() {
            let dotted = parts.iter().map(identifier).collect::<Vec<_>>().join(".");
            let message = "improper qualified name (too many dotted names)";
            return Err(error!(SYNTAX_ERROR, "{message}: {dotted}"));
        }
        let written = Name { database, schema, name, location: None };
        let name = written.name.as_str();
        let relation = written.schema.is_some().then(|| self.qualifier(&written)).transpose()?;
        let is_meant = |item: &&Item| match relation {
            Some(oid) => oid.is_some() && item.unaliased_relation() == oid,
            None => item.name.as_deref() == Some(name),
        };
        for (position, level) in self.context.levels.iter().enumerate().rev() {
            let matches = level.visible_items().filter(|item| item.name_visible).filter(is_meant);
            let ambiguous = || error!(AMBIGUOUS_ALIAS, "table reference \"{name}\" is ambiguous");
            if let Some(item) = only_match(matches, ambiguous)? {
                check_not_forbidden(item)?;
                return Ok((position, item));
            }
        }
        Err(self.undefined_item(name))
    }

    fn undefined_item(&self, name: &str) -> SqlError {
        if self.all_items().any(|item| item.name.as_deref() == Some(name)) {
            return invalid_reference(name).with_detail(out_of_reach(name));
        }
        let is_aliased = |item: &&Item| item.relation.as_ref().is_some_and(|(_, own)| own == name);
        match self.all_items().find(is_aliased) {
            Some(item) => invalid_reference(name).with_hint(format!(
                "Perhaps you meant to reference the table alias \"{}\".",
                item.display_name()
            )),
            None => error!(UNDEFINED_TABLE, "missing FROM-clause entry for table \"{name}\""),
        }
    }

    /// A column of the current query as `table.column`, given its name in the plan.
    pub fn describe_column(&self, field: &str) -> String {
        let items = self.level().items.iter().filter(|item| !matches!(item.kind, ItemKind::Join));
        let mut described = items.filter_map(|item| {
            let attribute = item.attributes.iter().find(|attribute| attribute.is_field(field))?;
            Some(format!("{}.{}", item.display_name(), attribute.label))
        });
        described.next().unwrap_or_else(|| field.to_owned())
    }
}

fn check_not_forbidden(item: &Item) -> Result<()> {
    if !item.forbidden {
        return Ok(());
    }
    let mut error =
        invalid_reference(item.display_name()).with_detail(out_of_reach(item.display_name()));
    error.state = SqlState::INVALID_COLUMN_REFERENCE;
    Err(error)
}

//! WITH.
//!
//! An item is bound where it is defined. It becomes a [`Step`], which runs once before the rest of
//! the statement, if it writes, calls something volatile, is MATERIALIZED or is used more than
//! once. Any other item, and any that depends on an enclosing query, is put in place of each use.

use std::rc::Rc;

use bennu_syntax::{Name, identifier};
use bennu_types::{Result, SqlError};
use sqlparser::ast::{self, CteAsMaterialized};

use super::Derived;
use super::from::column_aliases;
use super::mentions::{Mentions, in_order};
use super::recursion::misplaced;
use crate::binder::{Binder, too_complex};
use crate::clause::Clause;
use crate::errors::{error, refuse, start};
use crate::scope::{Attribute, ItemKind, Reference, fields_of};
use crate::statement::{Outcome, write_in};
use crate::{Body, Source, Step, plans};

/// Each item that is put in place deepens the plan, which is walked by recursion.
const MAX_ITEMS: usize = 1000;

/// Where a query stands. Only the WITH of a whole statement may write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Position {
    Top,
    View,
    Nested,
}

pub(crate) struct WithItem {
    pub(super) name: String,
    /// How many queries enclose its definition.
    pub(super) levels: usize,
    pub(super) form: Form,
}

pub(super) enum Form {
    InPlace {
        /// The plan and the outer columns that it uses, until the first use takes them.
        bound: Option<(Derived, Vec<Reference>)>,
        definition: Rc<ast::Cte>,
        is_recursive: bool,
        /// False if it is volatile, or reads a recursive item.
        is_repeatable: bool,
    },
    /// A query that would be a step, but has not been used, and need not run unless it is.
    Unused(Derived),
    Step {
        id: usize,
        attributes: Option<Vec<Attribute>>,
    },
    /// A recursive item, as its first term sees it.
    Starting,
    /// A recursive item, as its second term sees it.
    WorkTable {
        name: String,
        attributes: Vec<Attribute>,
        scans: usize,
    },
}

pub(super) fn name_of(item: &ast::Cte) -> String {
    identifier(&item.alias.name)
}

pub(super) fn relabel(attributes: &mut [Attribute], item: &ast::Cte) -> Result<()> {
    let labels = column_aliases(&item.alias)?;
    let (name, available, specified) = (name_of(item), attributes.len(), labels.len());
    if specified > available {
        return Err(error!(
            INVALID_COLUMN_REFERENCE,
            "WITH query \"{name}\" has {available} columns available but {specified} columns specified"
        ));
    }
    attributes.iter_mut().zip(labels).for_each(|(attribute, label)| attribute.label = label);
    Ok(())
}

impl Binder<'_> {
    /// Binds something with the query's WITH items in scope.
    pub fn with<T>(
        &mut self,
        query: &ast::Query,
        position: Position,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let Some(with) = &query.with else { return bind(self) };
        let first = self.context.with_items.len();
        if first + with.cte_tables.len() > MAX_ITEMS {
            return Err(too_complex(format!(
                "A statement can have at most {MAX_ITEMS} WITH items."
            )));
        }
        let mentions = Mentions::of(query);
        for (item, own_mentions) in in_order(with)? {
            let (name, location) = (name_of(item), start(item.alias.name.span));
            if self.context.with_items[first..].iter().any(|earlier| earlier.name == name) {
                let message = format!("WITH query name \"{name}\" specified more than once");
                return Err(error!(DUPLICATE_ALIAS, "{message}").at(location));
            }
            refuse([(item.from.is_some(), "FROM after a WITH item")])?;
            let form = match write_in(&item.query) {
                Some(_) => self.writing_item(item, position, own_mentions > 0),
                None => {
                    self.reading_item(item, own_mentions > 0, mentions.count(&name) - own_mentions)
                }
            };
            let form = form.map_err(|error| error.at(location))?;
            self.context.with_items.push(WithItem {
                name,
                levels: self.context.levels.len(),
                form,
            });
        }
        let bound = bind(self);
        self.context.with_items.truncate(first);
        bound
    }

    fn writing_item(
        &mut self,
        item: &ast::Cte,
        position: Position,
        is_recursive: bool,
    ) -> Result<Form> {
        let misplaced = match position {
            Position::Top => None,
            Position::View => Some("views must not contain data-modifying statements in WITH"),
            Position::Nested => {
                Some("WITH clause containing a data-modifying statement must be at the top level")
            }
        };
        if let Some(message) = misplaced {
            return Err(error!(FEATURE_NOT_SUPPORTED, "{message}"));
        }
        if is_recursive {
            let rule = "must not contain data-modifying statements";
            return Err(error!(INVALID_RECURSION, "recursive query \"{}\" {rule}", name_of(item)));
        }
        let Outcome { body, mut attributes } = self.statement(&item.query, Position::Nested)?;
        relabel(attributes.as_deref_mut().unwrap_or_default(), item)?;
        Ok(Form::Step { id: self.add_step(body), attributes })
    }

    fn add_step(&mut self, body: Body) -> usize {
        let id = self.steps.len();
        self.steps.push(Step { id, body });
        id
    }

    fn reading_item(&mut self, item: &ast::Cte, is_recursive: bool, uses: usize) -> Result<Form> {
        let (mark, effects, scans) = (self.mark(), self.effects, self.work_table_scans());
        let derived = self.item_query(item, is_recursive)?;
        let outer: Vec<Reference> = self.references_since(mark).cloned().collect();
        self.context.references.truncate(mark);
        let is_volatile = self.effects > effects;
        let reads_work_table = self.work_table_scans() > scans;
        let is_dependent = !outer.is_empty() || reads_work_table;
        let runs_once = match item.materialized {
            // A recursion may be endless, and rely on a LIMIT outside it to stop.
            _ if is_recursive => uses > 1,
            Some(CteAsMaterialized::Materialized) => true,
            Some(CteAsMaterialized::NotMaterialized) => is_volatile,
            None => is_volatile || uses > 1,
        };
        if runs_once && !is_dependent {
            return Ok(Form::Unused(derived));
        }
        let (bound, definition) = (Some((derived, outer)), Rc::new(item.clone()));
        let is_repeatable = !is_volatile && !reads_work_table;
        Ok(Form::InPlace { bound, definition, is_recursive, is_repeatable })
    }

    fn item_query(&mut self, item: &ast::Cte, is_recursive: bool) -> Result<Derived> {
        let rows = if is_recursive {
            self.recursion(item, &item.query)?
        } else {
            self.query(&item.query)?
        };
        let mut derived = self.finish(rows)?;
        relabel(&mut derived.attributes, item)?;
        Ok(derived)
    }

    /// The rows of the WITH item that a name in FROM means, if it means one.
    pub(super) fn use_with_item(&mut self, name: &Name) -> Result<Option<(Derived, ItemKind)>> {
        let is_meant = |item: &WithItem| name.schema.is_none() && item.name == name.name;
        let Some(position) = self.context.with_items.iter().rposition(is_meant) else {
            return Ok(None);
        };
        let name = name.name.as_str();
        let WithItem { levels, form, .. } = &mut self.context.with_items[position];
        let (source, attributes, kind) = match form {
            Form::InPlace { .. } => {
                return Ok(Some((self.put_in_place(position)?, ItemKind::WithItem)));
            }
            Form::Unused(derived) => {
                let (plan, attributes) =
                    (std::mem::take(&mut derived.plan), derived.attributes.clone());
                let id = self.add_step(Body::Query(plan));
                self.context.with_items[position].form =
                    Form::Step { id, attributes: Some(attributes.clone()) };
                (Source::Step { id }, attributes, ItemKind::WithItem)
            }
            Form::Step { id, attributes: Some(attributes) } => {
                (Source::Step { id: *id }, attributes.clone(), ItemKind::WithItem)
            }
            Form::Step { attributes: None, .. } => {
                let message = format!("WITH query \"{name}\" does not have a RETURNING clause");
                return Err(error!(FEATURE_NOT_SUPPORTED, "{message}"));
            }
            Form::Starting => return Err(misplaced(name, "within its non-recursive term")),
            Form::WorkTable { scans: 1.., .. } => return Err(misplaced(name, "more than once")),
            Form::WorkTable { name: own, attributes, scans } => {
                if self.context.levels[*levels..].iter().any(|level| level.clause != Clause::From) {
                    return Err(misplaced(name, "within a subquery"));
                }
                *scans += 1;
                (Source::WorkTable { name: own.clone() }, attributes.clone(), ItemKind::WorkTable)
            }
        };
        let attributes = self.renew(&attributes);
        let plan = plans::scan(name, source, fields_of(&attributes))?;
        Ok(Some((Derived { plan, attributes }, kind)))
    }

    /// Each use after the first binds the definition again, seeing only what it saw.
    fn put_in_place(&mut self, position: usize) -> Result<Derived> {
        let WithItem {
            levels,
            form: Form::InPlace { bound, definition, is_recursive, is_repeatable },
            ..
        } = &mut self.context.with_items[position]
        else {
            return Err(SqlError::internal("a WITH item changed its form"));
        };
        if let Some((derived, outer)) = bound.take() {
            self.context.references.extend(outer);
            return Ok(derived);
        }
        let feature =
            "a second use of a WITH item that is volatile and correlated, or reads a recursion";
        refuse([(!*is_repeatable, feature)])?;
        let (levels, definition, is_recursive) = (*levels, Rc::clone(definition), *is_recursive);
        let mark = self.mark();
        let inner_levels = self.context.levels.split_off(levels);
        let later_items = self.context.with_items.split_off(position);
        let derived = self.repeated(|binder| binder.item_query(&definition, is_recursive));
        let outer: Vec<Reference> = self.references_since(mark).cloned().collect();
        self.context.references.splice(mark.., outer);
        self.context.levels.extend(inner_levels);
        self.context.with_items.extend(later_items);
        derived
    }
}

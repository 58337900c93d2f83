//! WITH.
//!
//! An item is bound where it is defined. It becomes a [`Step`], which runs once before the rest of
//! the statement, if it writes, calls something volatile, is MATERIALIZED or is used more than
//! once. Any other item, and any that depends on an enclosing query, is put in place of each use.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::Arc;

use bennu_functions::common_type;
use bennu_syntax::{Name, identifier};
use bennu_types::{Result, SqlError};
use datafusion_expr::{LogicalPlan, RecursiveQuery};
use sqlparser::ast::{self, CteAsMaterialized, SetOperator, Visit, Visitor};

use super::from::column_aliases;
use super::set_operation::{check_widths, keeps_duplicates};
use super::{Derived, Rows, Tail};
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
    name: String,
    /// How many queries enclose its definition.
    levels: usize,
    form: Form,
}

enum Form {
    InPlace {
        /// The plan and the outer columns that it uses, until the first use takes them.
        bound: Option<(Derived, Vec<Reference>)>,
        definition: Rc<ast::Cte>,
        is_recursive: bool,
        is_volatile: bool,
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

/// How often each unqualified relation is named in a piece of SQL, whatever it means there.
#[derive(Default)]
struct Mentions(HashMap<String, usize>);

impl Mentions {
    fn of(query: &ast::Query) -> Mentions {
        let mut mentions = Mentions::default();
        let _ = query.visit(&mut mentions);
        mentions
    }

    fn count(&self, name: &str) -> usize {
        self.0.get(name).copied().unwrap_or(0)
    }

    fn note(&mut self, name: &ast::Ident) {
        *self.0.entry(identifier(name)).or_default() += 1;
    }

    /// The visitor does not treat the name in `TABLE name` as a relation.
    fn note_tables(&mut self, body: &ast::SetExpr) {
        match body {
            ast::SetExpr::Table(table) if table.schema_name.is_none() => {
                table.table_name.iter().for_each(|name| self.note(name));
            }
            ast::SetExpr::SetOperation { left, right, .. } => {
                self.note_tables(left);
                self.note_tables(right);
            }
            _ => {}
        }
    }
}

impl Visitor for Mentions {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        self.note_tables(&query.body);
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, relation: &ast::ObjectName) -> ControlFlow<()> {
        if let [ast::ObjectNamePart::Identifier(name)] = &relation.0[..] {
            self.note(name);
        }
        ControlFlow::Continue(())
    }
}

fn name_of(item: &ast::Cte) -> String {
    identifier(&item.alias.name)
}

/// The items in an order in which each follows those that it uses, with how often each names
/// itself. Without RECURSIVE an item sees only those before it.
fn in_order(with: &ast::With) -> Result<Vec<(&ast::Cte, usize)>> {
    if !with.recursive {
        return Ok(with.cte_tables.iter().map(|item| (item, 0)).collect());
    }
    let describe = |item| (item, name_of(item), Mentions::of(&item.query));
    let mut waiting: Vec<_> = with.cte_tables.iter().map(describe).collect();
    let mut ordered = Vec::with_capacity(waiting.len());
    while !waiting.is_empty() {
        let ready = waiting.iter().position(|(_, own, mentions)| {
            waiting.iter().all(|(_, other, _)| other == own || mentions.count(other) == 0)
        });
        let Some(ready) = ready else {
            let message = "mutual recursion between WITH items is not implemented";
            return Err(error!(FEATURE_NOT_SUPPORTED, "{message}"));
        };
        let (item, name, mentions) = waiting.remove(ready);
        ordered.push((item, mentions.count(&name)));
    }
    Ok(ordered)
}

fn relabel(attributes: &mut [Attribute], item: &ast::Cte) -> Result<()> {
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

fn misplaced(name: &str, place: &str) -> SqlError {
    error!(INVALID_RECURSION, "recursive reference to query \"{name}\" must not appear {place}")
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
        let Outcome { body, mut attributes } =
            self.statement(&item.query, Position::Nested, false)?;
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
        let is_dependent = !outer.is_empty() || self.work_table_scans() > scans;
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
        Ok(Form::InPlace { bound, definition, is_recursive, is_volatile })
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

    fn recursion(&mut self, item: &ast::Cte, query: &ast::Query) -> Result<Rows> {
        let tail = Tail::default().merge(query)?;
        let present = [
            (!tail.order_by.is_empty(), "ORDER BY"),
            (tail.offset.is_some(), "OFFSET"),
            (tail.limit.is_some(), "LIMIT"),
            (!tail.locks.is_empty(), "FOR UPDATE/SHARE"),
        ];
        let is_union = matches!(
            *query.body,
            ast::SetExpr::Query(_) | ast::SetExpr::SetOperation { op: SetOperator::Union, .. }
        );
        if let Some((_, clause)) = present.into_iter().find(|(present, _)| is_union && *present) {
            return Err(error!(
                FEATURE_NOT_SUPPORTED,
                "{clause} in a recursive query is not implemented"
            ));
        }
        self.with(query, Position::Nested, |binder| match &*query.body {
            ast::SetExpr::Query(inner) => binder.nested(|binder| binder.recursion(item, inner)),
            ast::SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } => {
                binder.recursive_union(item, left, right, keeps_duplicates(*set_quantifier)?)
            }
            _ => Err(error!(
                INVALID_RECURSION,
                "recursive query \"{}\" does not have the form non-recursive-term UNION [ALL] recursive-term",
                name_of(item)
            )),
        })
    }

    /// Binds a term of a recursive item, and gives back the form in which the term saw the item.
    fn term(
        &mut self,
        item: &ast::Cte,
        form: Form,
        term: &ast::SetExpr,
    ) -> Result<(Rows, Option<Form>)> {
        let levels = self.context.levels.len();
        self.context.with_items.push(WithItem { name: name_of(item), levels, form });
        let rows = self.branch(term)?;
        Ok((rows, self.context.with_items.pop().map(|item| item.form)))
    }

    /// The first term settles the types, and the second must not widen them.
    fn recursive_union(
        &mut self,
        item: &ast::Cte,
        left: &ast::SetExpr,
        right: &ast::SetExpr,
        all: bool,
    ) -> Result<Rows> {
        let mut first = self.term(item, Form::Starting, left)?.0;
        for target in &mut first.targets {
            let value = self.settle(target.value.clone())?;
            let ty = value.reported_type();
            (target.value, target.origin) = (self.coerce(value, ty)?, None);
        }
        let mut first = self.finish(first)?;
        relabel(&mut first.attributes, item)?;
        let name = self.unique_name(&name_of(item));
        let work_table =
            Form::WorkTable { name: name.clone(), attributes: first.attributes.clone(), scans: 0 };
        let (mut second, work_table) = self.term(item, work_table, right)?;
        if matches!(work_table, Some(Form::WorkTable { scans: 0, .. })) {
            return self.combine([first.into_rows(), second], SetOperator::Union, all);
        }
        check_widths(first.attributes.len(), &second, SetOperator::Union)?;
        for ((target, own), number) in second.targets.iter_mut().zip(&first.attributes).zip(1..) {
            let overall = common_type("UNION", &[own.ty, target.value.reported_type()])?;
            if overall != own.ty {
                return Err(error!(
                    DATATYPE_MISMATCH,
                    "recursive query \"{}\" column {number} has type {} in non-recursive term but type {overall} overall",
                    name_of(item),
                    own.ty
                )
                .with_hint("Cast the output of the non-recursive term to the correct type."));
            }
            target.value = self.coerce(target.value.clone(), overall)?;
        }
        let attributes = self.renew(&first.attributes);
        let plan = LogicalPlan::RecursiveQuery(RecursiveQuery {
            name,
            static_term: Arc::new(first.plan),
            recursive_term: Arc::new(self.finish(second)?.plan),
            is_distinct: !all,
            schema: plans::schema(fields_of(&attributes))?,
        });
        Ok(Derived { plan, attributes }.into_rows())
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
            form: Form::InPlace { bound, definition, is_recursive, is_volatile },
            ..
        } = &mut self.context.with_items[position]
        else {
            return Err(SqlError::internal("a WITH item changed its form"));
        };
        if let Some((derived, outer)) = bound.take() {
            self.context.references.extend(outer);
            return Ok(derived);
        }
        refuse([(*is_volatile, "using a volatile WITH item of a correlated subquery twice")])?;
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

    /// How often the recursive items that are being defined have been used so far.
    pub(super) fn work_table_scans(&self) -> usize {
        self.scanned_work_tables().count()
    }

    pub(super) fn forbid_work_table_since(&self, scans: usize, place: &str) -> Result<()> {
        self.scanned_work_tables()
            .nth(scans)
            .map_or(Ok(()), |item| Err(misplaced(&item.name, place)))
    }

    fn scanned_work_tables(&self) -> impl Iterator<Item = &WithItem> {
        let items = self.context.with_items.iter();
        items.filter(|item| matches!(item.form, Form::WorkTable { scans: 1.., .. }))
    }
}

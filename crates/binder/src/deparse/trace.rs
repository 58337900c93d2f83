//! What binding found the names in a text to mean, by their places in it.

use std::collections::BTreeMap;

use bennu_syntax::Name;
use bennu_table::{ColumnNumber, Oid};
use bennu_types::{Location, Type};
use sqlparser::ast::ObjectName;

use crate::binder::Binder;
use crate::names::current_columns;
use crate::scope::{Attribute, Content, Item, ItemKind};
use crate::write::WriteTarget;

/// A line and a column.
pub(super) type Place = (u32, u32);

pub(super) fn place(location: Location) -> Place {
    (location.line, location.column)
}

#[derive(Default)]
pub(crate) struct Trace {
    /// One for a column's name, and any number for a `*`.
    pub(super) columns: BTreeMap<Place, Vec<TracedColumn>>,
    pub(super) relations: BTreeMap<Place, TracedRelation>,
    /// Where the relation is named that is now at this depth and position among the FROM items.
    open: BTreeMap<(usize, usize), Place>,
    /// For the columns of a table with dynamic ones, by their names in the plan: the label that each
    /// has among today's columns, since a new one may share its qualifier.
    widened: BTreeMap<String, String>,
}

#[derive(Clone)]
pub(super) struct TracedColumn {
    pub label: String,
    pub ty: Type,
    /// What the text calls its FROM item, if the item can be named from here.
    pub item: Option<String>,
    /// Where that item is named, if it is a relation in FROM.
    pub relation: Option<Place>,
    /// Only if that item is the relation itself.
    pub origin: Option<(Oid, ColumnNumber)>,
    /// What it goes by today, if that item is a table with dynamic columns.
    pub widened: Option<String>,
}

pub(super) struct TracedRelation {
    pub oid: Oid,
    /// What the text calls each column.
    pub labels: Vec<(ColumnNumber, String)>,
}

fn has(item: &Item, wanted: &Attribute) -> bool {
    item.named(&wanted.label).any(|own| match (&own.content, &wanted.content) {
        (Content::Field(own), Content::Field(wanted)) => own.name() == wanted.name(),
        (Content::Merged(own), Content::Merged(wanted)) => std::rc::Rc::ptr_eq(own, wanted),
        _ => false,
    })
}

impl Binder<'_> {
    /// Notes the item that was last added to FROM, if it is a relation.
    pub fn trace_relation(&mut self, name: &Name) {
        let (depth, context) = (self.depth(), &mut self.context);
        let (Some(trace), Some(at)) = (&mut context.trace, name.location.map(place)) else {
            return;
        };
        let items = &context.levels[depth].items;
        let Some((item, (oid, _))) = items.last().and_then(|it| Some((it, it.relation.as_ref()?)))
        else {
            return;
        };
        let labels = item.attributes.iter().filter_map(|it| Some((it.origin?.1, it.label.clone())));
        trace.relations.insert(at, TracedRelation { oid: *oid, labels: labels.collect() });
        trace.open.insert((depth, items.len() - 1), at);
    }

    /// Notes today's labels of an item that was made of this name and its dynamic columns.
    pub fn trace_widened(&mut self, name: &ObjectName, item: &Item) {
        if self.context.trace.is_none() {
            return;
        }
        let (catalog, kept) = (&self.names.catalog, self.context.referents.clone());
        for referent in &mut self.context.referents {
            let relation = catalog.relation(referent.oid);
            referent.columns = relation.map(current_columns).unwrap_or_default();
        }
        let today = self.table_behind(name, None);
        self.context.referents = kept;
        let (Ok(WriteTarget { item: today, .. }), Some(trace)) = (today, &mut self.context.trace)
        else {
            return;
        };
        let fields: Vec<_> = item.row_fields().collect();
        for attribute in &today.attributes {
            if let Some(field) = today.position(attribute).and_then(|at| fields.get(at)) {
                trace.widened.insert(field.name().clone(), attribute.label.clone());
            }
        }
    }

    /// Notes what the name or `*` at `location` stands for, among the items of the query at `level`.
    pub fn trace_columns(&mut self, level: usize, attributes: &[Attribute], location: Location) {
        let (Some(trace), levels) = (&mut self.context.trace, &self.context.levels) else { return };
        let traced = |attribute: &Attribute| {
            let items = || levels[level].items.iter().enumerate();
            let holders = || items().filter(|(_, it)| it.name_visible && has(it, attribute));
            let is_join = |item: &Item| matches!(item.kind, ItemKind::Join);
            let found = holders().find(|(_, item)| !is_join(item));
            let (position, item) =
                found.or_else(|| holders().find(|it| it.1.name.is_some())).unzip();
            let own = item.and_then(|item| item.relation.as_ref()).map(|(oid, _)| *oid);
            let relation = own.and(position).and_then(|at| trace.open.get(&(level, at)).copied());
            // A relation is printed under a name that no nearer item has, but other items are not.
            let mut nearer = levels[level + 1..].iter().flat_map(|level| level.visible_items());
            let name = item.and_then(|item| item.name.clone());
            let is_hidden = relation.is_none()
                && nearer.any(|other| other.relation.is_none() && other.name == name);
            let widened = match (&attribute.content, item.and_then(Item::table)) {
                (Content::Field(field), Some(_)) => trace.widened.get(field.name()).cloned(),
                _ => None,
            };
            TracedColumn {
                widened,
                label: attribute.label.clone(),
                ty: attribute.ty,
                item: name.filter(|_| !is_hidden),
                relation,
                origin: attribute.origin.filter(|(oid, _)| Some(*oid) == own),
            }
        };
        let columns = attributes.iter().map(traced).collect();
        trace.columns.insert(place(location), columns);
    }
}

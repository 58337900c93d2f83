//! Which WITH items a query names, found from its text before it is bound.

use std::collections::HashMap;
use std::ops::ControlFlow;

use bennu_syntax::identifier;
use bennu_types::Result;
use sqlparser::ast::{self, Visit, Visitor};

use super::with::name_of;
use crate::errors::error;

/// How often each unqualified relation is named in a piece of SQL, whatever it means there.
#[derive(Default)]
pub(super) struct Mentions(HashMap<String, usize>);

impl Mentions {
    pub fn of(query: &ast::Query) -> Mentions {
        let mut mentions = Mentions::default();
        let _ = query.visit(&mut mentions);
        mentions
    }

    pub fn count(&self, name: &str) -> usize {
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

/// The items in an order in which each follows those that it uses, with how often each names
/// itself. Without RECURSIVE an item sees only those before it.
pub(super) fn in_order(with: &ast::With) -> Result<Vec<(&ast::Cte, usize)>> {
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

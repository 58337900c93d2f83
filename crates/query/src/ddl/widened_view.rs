//! Views that give their table dynamic columns: `ALTER VIEW`, and changes beneath such a view.
//!
//! Unlike its other names, such a column is looked up anew at each use, and means the declared
//! column of its name once there is one. So the view is bound again whenever one may have come.

use bennu_binder::{Layout, Names, bind_view, deparse_view, rebind_view};
use bennu_syntax::{
    AddedColumn, AlterView, RelationKind, ViewAction, WidenedQuery, parse_name, parse_query,
};
use bennu_table::{
    ColumnNumber, Object, Oid, RelationUse, Role, Subject, TableLock, View, ViewColumn,
};
use bennu_types::{Result, SqlError, SqlState};

use super::Context;
use super::column::duplicate_column;
use super::context::{fail, vanished};
use super::dependency::Item;

impl Context<'_> {
    /// The views that are built on a relation, directly or not.
    fn views_above(&self, oid: Oid) -> Vec<Oid> {
        let (catalog, mut found, mut pending) = (self.catalog(), Vec::new(), vec![oid]);
        while let Some(beneath) = pending.pop() {
            for object in catalog.dependents(beneath) {
                if matches!(object, Object::View(_)) && !found.contains(&object.oid()) {
                    found.push(object.oid());
                    pending.push(object.oid());
                }
            }
        }
        found
    }

    /// Fails if a change of the relation has broken such a view, and notes what each now needs.
    pub(super) async fn rebind_widening_views(&mut self, changed: Oid) -> Result<()> {
        for oid in self.views_above(changed) {
            // The view may be another's, in a schema that is closed to this role.
            let names = Names { role: Role::FIRST, ..self.names() };
            let widens = |view: &&View| view.query.relations.iter().any(RelationUse::is_widening);
            let Some(view) = names.catalog.view(oid).map(|view| &**view).filter(widens) else {
                continue;
            };
            let rebound = rebind_view(&names, view).and_then(|query| {
                // A dump has the printed text, in which every name is one of today.
                let printed = deparse_view(&names, view, Layout::Exact)?;
                bind_view(&names, &parse_query(printed.trim_end_matches(';'))?).map(|_| query)
            });
            let query = rebound.map_err(|error| {
                let (changed, view) = (Item::Relation(changed), Item::Relation(oid));
                let (changed, view) = (changed.describe(&names), view.describe(&names));
                let message = format!("cannot alter {changed} because {view} depends on it");
                SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
                    .with_detail(format!("The view would fail: {}.", error.message))
            })?;
            if query != view.query {
                self.transaction.put(View { query, ..view.clone() }).await?;
            }
        }
        Ok(())
    }

    /// For a column whose name changes.
    pub(super) fn require_not_in_widening_view(
        &self,
        oid: Oid,
        column: ColumnNumber,
    ) -> Result<()> {
        let names = self.names();
        let has_it =
            |it: &RelationUse| it.oid == oid && it.is_widening() && it.used.contains(&column);
        let mut views = names.catalog.dependents(oid).filter_map(|it| names.catalog.view(it.oid()));
        let Some(view) = views.find(|view| view.query.relations.iter().any(has_it)) else {
            return Ok(());
        };
        let view = Item::Relation(view.oid).describe(&names);
        let message = format!("cannot rename a column to or from a name that {view} adds");
        fail(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
    }

    pub(super) async fn alter_view(&mut self, statement: &AlterView) -> Result<()> {
        let AlterView { name, if_exists, action } = statement;
        let Some(oid) = self.open(name, *if_exists, TableLock::AccessExclusive).await? else {
            return Ok(());
        };
        self.require_kind(oid, RelationKind::View)?;
        match action {
            ViewAction::SetOptions => {}
            ViewAction::Add { columns, if_not_exists } => {
                for column in columns {
                    self.add_view_column(oid, column, *if_not_exists).await?;
                }
            }
            ViewAction::Drop { columns, if_exists } => {
                for column in columns {
                    self.drop_view_column(oid, column, *if_exists).await?;
                }
            }
        }
        Ok(())
    }

    fn widened_query(&self, oid: Oid) -> Result<(View, WidenedQuery)> {
        let names = self.names();
        let view = View::clone(names.catalog.view(oid).ok_or_else(vanished)?);
        let query = WidenedQuery::read(&deparse_view(&names, &view, Layout::Exact)?)?;
        Ok((view, query))
    }

    async fn add_view_column(
        &mut self,
        oid: Oid,
        column: &AddedColumn,
        if_not_exists: bool,
    ) -> Result<()> {
        let (view, mut query) = self.widened_query(oid)?;
        let (names, name) = (self.names(), &column.name);
        // Were the name in use beneath, the query's text might come to mean the new column by it.
        let beneath = names.relation(&parse_name(query.relation())?)?.oid();
        let has_it = |oid| match names.catalog.object(oid) {
            Some(Object::Table(table)) => table.position_of(name).is_some(),
            Some(Object::View(view)) => view.columns.iter().any(|own| own.name == *name),
            _ => false,
        };
        if has_it(oid) || has_it(beneath) || query.defines(name) {
            return self.skip_if(if_not_exists, duplicate_column(&view.name, name));
        }
        query.add(column);
        self.redefine_view(view, &query).await
    }

    async fn drop_view_column(&mut self, oid: Oid, name: &str, if_exists: bool) -> Result<()> {
        let (mut view, mut query) = self.widened_query(oid)?;
        let by_name = view.columns.iter().position(|column| column.name == name);
        let Some(position) = by_name.or_else(|| query.position_of_added(name)) else {
            let message = format!("column \"{name}\" of relation \"{}\" does not exist", view.name);
            return self.skip_if(if_exists, SqlError::new(SqlState::UNDEFINED_COLUMN, message));
        };
        query.drop_added(position)?;
        // They know its columns by their positions.
        if let Some(&above) = self.views_above(oid).first() {
            let above = Item::Relation(above).describe(&self.names());
            let message = format!("cannot drop a column of a view because {above} depends on it");
            return fail(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message);
        }
        for number in (1..).take(view.columns.len()).skip(position) {
            let next = view.comments.get(Subject::Column(number + 1)).map(str::to_owned);
            view.comments.set(Subject::Column(number), next.as_deref());
        }
        view.columns.remove(position);
        self.redefine_view(view, &query).await
    }

    /// The query yields the view's columns, and perhaps more.
    async fn redefine_view(&mut self, mut view: View, query: &WidenedQuery) -> Result<()> {
        let (oid, text) = (view.oid, query.to_string());
        let bound = self.bind_under_locks(&parse_query(&text)?).await?;
        let added = bound.columns.iter().skip(view.columns.len());
        view.columns.extend(added.map(|it| ViewColumn { name: it.name.clone(), ty: it.ty }));
        self.transaction.put(View { query: bound.stored(text), ..view }).await?;
        self.rebind_widening_views(oid).await
    }
}

//! SELECT: binds its clauses, and stacks their nodes in the order in which SQL applies them.

use std::sync::Arc;

use bennu_syntax::identifier;
use bennu_types::{Location, Result, SqlError};
use datafusion_expr::{Expr, LogicalPlan};
use sqlparser::ast::{self, SelectItem, SelectItemQualifiedWildcardKind};

use super::order::SelectList;
use super::{Named, Rows, Tail, Target};
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{NOWHERE, error, refuse, start};
use crate::expression::{SetCall, WindowCall, is_expansion, label, unparenthesized};
use crate::plans;
use crate::scope::{Attribute, ItemKind};

/// PostgreSQL's limit, which clients may rely on.
pub(crate) const MAX_TARGETS: usize = 1664;

pub(crate) fn check_target_count(count: usize) -> Result<()> {
    if count <= MAX_TARGETS {
        return Ok(());
    }
    Err(error!(TOO_MANY_COLUMNS, "target lists can have at most {MAX_TARGETS} entries"))
}

pub(crate) fn hints(hints: &[ast::OptimizerHint]) -> Option<Arc<str>> {
    let texts: Vec<&str> = hints.iter().map(|hint| hint.text.trim()).collect();
    (!texts.is_empty()).then(|| texts.join(" ").into())
}

/// The clauses of a SELECT that bennu has.
struct Clauses<'q> {
    distinct: Option<&'q ast::Distinct>,
    selection: Option<&'q ast::Expr>,
    group_by: &'q [ast::Expr],
    having: Option<&'q ast::Expr>,
}

fn wildcard_location(options: &ast::WildcardAdditionalOptions) -> Result<Location> {
    let wildcard_token = options.wildcard_token.clone();
    let location = start(wildcard_token.0.span);
    // PostgreSQL allows an alias after `t.*`, and gives it no meaning.
    let opt_alias = options.opt_alias.clone();
    let plain = ast::WildcardAdditionalOptions { wildcard_token, opt_alias, ..Default::default() };
    refuse([(*options != plain, "an option after *")])?;
    Ok(location)
}

impl Binder<'_> {
    pub(super) fn select(&mut self, select: &ast::Select, tail: &Tail) -> Result<Rows> {
        let ast::Select {
            select_token: _,
            optimizer_hints,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor,
        } = select;
        let ast::GroupByExpr::Expressions(group_by, group_modifiers) = group_by else {
            return Err(SqlError::unsupported("GROUP BY ALL"));
        };
        refuse([
            (select_modifiers.is_some(), "a modifier after SELECT"),
            (top.is_some(), "TOP"),
            (exclude.is_some(), "EXCLUDE"),
            (into.is_some(), "SELECT INTO"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!group_modifiers.is_empty(), "a modifier after GROUP BY"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!sort_by.is_empty(), "SORT BY"),
            (qualify.is_some(), "QUALIFY"),
            (value_table_mode.is_some(), "SELECT AS"),
            (*flavor != ast::SelectFlavor::Standard, "FROM before SELECT"),
        ])?;
        let clauses = Clauses {
            distinct: distinct.as_ref().filter(|distinct| **distinct != ast::Distinct::All),
            selection: selection.as_ref(),
            group_by,
            having: having.as_ref(),
        };
        self.in_level(Clause::From, |binder| {
            binder.level_mut().hints = binder.upsert_hints.take().or(hints(optimizer_hints));
            let input = binder.from(None, from)?;
            binder.level_mut().clause = Clause::Select;
            binder.define_windows(named_window)?;
            let mark = binder.mark();
            let targets = binder.select_list(projection)?;
            binder.apply_clauses(Rows { input, targets }, &clauses, tail, mark)
        })
    }

    /// `TABLE name`.
    pub(super) fn whole_table(&mut self, table: &ast::Table, tail: &Tail) -> Result<Rows> {
        let parts: Vec<_> = table.schema_name.iter().chain(&table.table_name).cloned().collect();
        let name = &parts.into();
        let named =
            Named { name, alias: None, arguments: None, with_ordinality: false, as_of: None };
        self.in_level(Clause::From, |binder| {
            let input = binder.named_relation(&named)?;
            binder.select_all(input, tail)
        })
    }

    /// `SELECT *` from the current level's items.
    pub(super) fn select_all(&mut self, input: LogicalPlan, tail: &Tail) -> Result<Rows> {
        self.level_mut().clause = Clause::Select;
        let mark = self.mark();
        let targets = self.all_columns(NOWHERE)?;
        let clauses = Clauses { distinct: None, selection: None, group_by: &[], having: None };
        self.apply_clauses(Rows { input, targets }, &clauses, tail, mark)
    }

    /// `mark` is where the references of the select list begin.
    fn apply_clauses(
        &mut self,
        rows: Rows,
        clauses: &Clauses,
        tail: &Tail,
        mark: usize,
    ) -> Result<Rows> {
        let (mut plan, mut list) = (rows.input, SelectList::new(rows.targets));
        let selection = self.where_clause(clauses.selection)?;
        let having = clauses.having.map(|having| {
            self.in_clause(Clause::Having, |binder| binder.condition(having, "HAVING"))
        });
        let mut having = having.transpose()?;
        let mut order = self.order_by(&mut list, tail.order_by)?;
        let keys = self.group_by(&mut list, clauses.group_by)?;
        let distinct = self.distinct_keys(&mut list, clauses.distinct, &mut order)?;

        let is_grouped = !clauses.group_by.is_empty() || having.is_some();
        let grouping = [
            (distinct.is_some(), "DISTINCT clause"),
            (!clauses.group_by.is_empty(), "GROUP BY clause"),
            (having.is_some(), "HAVING clause"),
        ];
        let locks = self.row_locks(&tail.locks, grouping, &plan, selection.as_ref())?;
        plan = plans::filter(plan, selection);
        if is_grouped || !self.level().aggregates.is_empty() {
            self.forbid_recursive_aggregates()?;
            plan = self.aggregate(plan, &keys, &mut list.targets, &mut having, mark)?;
        }
        plan = plans::filter(plan, having);
        let windows = std::mem::take(&mut self.level_mut().windows);
        plan = compute_windows(plan, windows)?;
        plan = self.expand_set_calls(plan)?;
        if let Some(distinct) = distinct {
            plan = self.distinct(plan, &mut list, distinct, &order)?;
        }
        plan = self.keep_ties(plan, &mut list, &order, tail)?;
        plan = self.sort(plan, &mut list, &order)?;
        plan = locks.into_iter().fold(plan, |plan, lock| lock.over(plan));
        let input = self.limit(plan, tail)?;
        self.share_sequence_values(Rows { input, targets: list.into_visible() })
    }

    pub fn where_clause(&mut self, selection: Option<&ast::Expr>) -> Result<Option<Expr>> {
        let bind = |ast| self.in_clause(Clause::Where, |binder| binder.condition(ast, "WHERE"));
        selection.map(bind).transpose()
    }

    fn forbid_recursive_aggregates(&self) -> Result<()> {
        let level = self.level();
        let is_recursive = level.items.iter().any(|item| matches!(item.kind, ItemKind::WorkTable));
        if is_recursive && !level.aggregates.is_empty() {
            let message =
                "aggregate functions are not allowed in a recursive query's recursive term";
            return Err(error!(INVALID_RECURSION, "{message}"));
        }
        Ok(())
    }

    pub fn expand_set_calls(&mut self, input: LogicalPlan) -> Result<LogicalPlan> {
        expand(input, std::mem::take(&mut self.level_mut().set_calls))
    }

    /// The entries of a select list or of RETURNING.
    pub fn select_list(&mut self, items: &[SelectItem]) -> Result<Vec<Target>> {
        let mut targets = Vec::with_capacity(items.len());
        for item in items {
            match item {
                SelectItem::UnnamedExpr(ast) | SelectItem::ExprWithAlias { expr: ast, .. }
                    if is_expansion(ast) =>
                {
                    targets.extend(self.expansion(ast)?)
                }
                SelectItem::UnnamedExpr(ast) => targets.push(self.target(ast)?),
                SelectItem::ExprWithAlias { expr, alias } => {
                    targets.push(Target { label: identifier(alias), ..self.target(expr)? });
                }
                SelectItem::Wildcard(options) => {
                    let location = wildcard_location(options)?;
                    if options.opt_alias.is_some() {
                        return Err(
                            error!(SYNTAX_ERROR, "syntax error at or near \"AS\"").at(location)
                        );
                    }
                    if self.level().items.is_empty() {
                        let message = "SELECT * with no tables specified is not valid";
                        return Err(error!(SYNTAX_ERROR, "{message}").at(location));
                    }
                    targets.extend(self.all_columns(location)?);
                }
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    options,
                ) => {
                    wildcard_location(options)?;
                    targets.extend(self.columns_of(name)?);
                }
                SelectItem::QualifiedWildcard(..) => {
                    return Err(SqlError::unsupported("the fields of a row value"));
                }
                SelectItem::ExprWithAliases { .. } => {
                    return Err(SqlError::unsupported("several aliases for one value"));
                }
            }
            check_target_count(targets.len())?;
        }
        Ok(targets)
    }

    fn target(&mut self, ast: &ast::Expr) -> Result<Target> {
        let parts = match unparenthesized(ast) {
            ast::Expr::Identifier(name) => std::slice::from_ref(name),
            ast::Expr::CompoundIdentifier(parts) => parts,
            ast::Expr::Subquery(query) => return self.labelled_subquery(query),
            _ => return Ok(Target::new(label(ast), self.expression(ast)?)),
        };
        self.labelled_column(parts)
    }

    fn all_columns(&mut self, location: Location) -> Result<Vec<Target>> {
        let attributes = self.visible_attributes(0..self.level().items.len());
        self.targets_of(self.depth(), attributes, location)
    }

    pub fn columns_of(&mut self, qualifier: &ast::ObjectName) -> Result<Vec<Target>> {
        let parts: Vec<_> =
            qualifier.0.iter().filter_map(|part| part.as_ident().cloned()).collect();
        let location = parts.first().map_or(NOWHERE, |first| start(first.span));
        let (level, attributes) = match self.find_item(&parts) {
            Ok((level, item)) => (level, item.attributes.clone()),
            Err(error) => {
                let (level, items, family) = self.find_family(&parts).ok_or(error.at(location))?;
                let all =
                    items.iter().flat_map(|item| item.attributes.iter().map(move |it| (item, it)));
                let members = all.filter(|(item, it)| self.is_in_family(item, it, &family));
                (level, members.map(|(_, member)| member.clone()).collect())
            }
        };
        self.targets_of(level, attributes, location)
    }

    fn targets_of(
        &mut self,
        level: usize,
        attributes: Vec<Attribute>,
        location: Location,
    ) -> Result<Vec<Target>> {
        self.trace_columns(level, &attributes, location);
        let target = |attribute: Attribute| {
            let value = self.attribute(level, &attribute, location)?;
            Ok(Target { label: attribute.label, value, origin: attribute.origin })
        };
        attributes.into_iter().map(target).collect()
    }
}

/// Calls that partition and order the rows alike share a node.
fn compute_windows(mut plan: LogicalPlan, mut calls: Vec<WindowCall>) -> Result<LogicalPlan> {
    while let Some(first) = calls.first() {
        let first = first.function.params.clone();
        let alike = calls.extract_if(.., |call| {
            let own = &call.function.params;
            (&own.partition_by, &own.order_by) == (&first.partition_by, &first.order_by)
        });
        plan = plans::window(plan, alike.map(WindowCall::into_output).collect())?;
    }
    Ok(plan)
}

/// Calls that are nested equally deep advance in step. Each comes after those within it.
pub(super) fn expand(mut plan: LogicalPlan, mut calls: Vec<SetCall>) -> Result<LogicalPlan> {
    while !calls.is_empty() {
        let waiting: Vec<String> = calls.iter().map(|call| call.field.name().clone()).collect();
        let is_ready = |call: &mut SetCall| {
            call.arguments
                .iter()
                .flat_map(Expr::column_refs)
                .all(|used| !waiting.contains(&used.name))
        };
        plan = plans::expand(plan, calls.extract_if(.., is_ready).collect(), None)?;
    }
    Ok(plan)
}

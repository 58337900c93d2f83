//! The statements about indexes, in PostgreSQL's and Phoenix's forms.

use bennu_types::{NullsOrder, Result, SqlError, SqlState};
use sqlparser::ast::Expr;
use sqlparser::tokenizer::Token;

use super::column::dotted;
use super::cursor::{Cursor, malformed};
use crate::{
    AlterIndex, Build, CheckTarget, CreateIndex, Ddl, Distribution, IndexAction, IndexElement,
    IndexKey, Name, Reindex, ReindexTarget, identifier,
};

impl Cursor<'_> {
    pub(super) fn create_index(&mut self) -> Result<Ddl> {
        let (mut unique, mut uncovered, mut local) = (false, false, false);
        while !self.eat("index") {
            match () {
                () if !unique && self.eat("unique") => unique = true,
                () if !uncovered && self.eat("uncovered") => uncovered = true,
                () if !local && self.eat("local") => local = true,
                () => return self.unexpected(),
            }
        }
        let mut build =
            if self.eat("concurrently") { Build::Concurrently } else { Build::Blocking };
        let if_not_exists = self.eat("if not exists");
        let name = if if_not_exists || !self.at("on") { Some(self.identifier()?) } else { None };
        self.expect("on")?;
        let table = self.table_name()?;
        self.index_method()?;
        let elements = self.bracketed_list(Self::index_element)?;
        let include = self.included_columns()?;
        let nulls_not_distinct = self.nulls_not_distinct();
        let (mut predicate, mut distribution) = (None, Distribution::default());
        loop {
            if predicate.is_none() && self.eat("where") {
                predicate = Some(self.expression()?);
            } else if build == Build::Blocking && self.eat("async") {
                build = Build::Async;
            } else if !self.storage_clause(&mut distribution)? {
                break;
            }
        }
        if !distribution.descending.is_empty() {
            return Err(super::storage::unrecognized("descending"));
        }
        distribution.wide.check_for_index()?;
        local |= distribution.local;
        if uncovered && (local || !include.is_empty()) {
            return Err(malformed(
                "an UNCOVERED index cannot be LOCAL or have INCLUDE columns",
                None,
            ));
        }
        Ok(Ddl::CreateIndex(CreateIndex {
            name,
            if_not_exists,
            unique,
            nulls_not_distinct,
            local,
            table,
            elements,
            include,
            predicate,
            build,
            distribution,
        }))
    }

    /// Every index is sorted, which is what `btree` asks for.
    fn index_method(&mut self) -> Result<()> {
        if !self.eat("using") {
            return Ok(());
        }
        match self.identifier()?.as_str() {
            "btree" => Ok(()),
            method @ ("hash" | "gist" | "spgist" | "gin" | "brin") => {
                self.unsupported(&format!("an index USING {}", method.to_uppercase()))
            }
            method => {
                let message = format!("access method \"{method}\" does not exist");
                Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message))
            }
        }
    }

    fn index_element(&mut self) -> Result<IndexElement> {
        let location = self.location();
        let written = self.expression()?;
        let mut core = &*written.ast;
        loop {
            core = match core {
                Expr::Nested(inner) => inner,
                Expr::Collate { expr, collation } if Name::from_ast(collation)?.name == "C" => expr,
                _ => break,
            };
        }
        let key = match core {
            Expr::Identifier(column) => IndexKey::Column(identifier(column)),
            Expr::CompoundIdentifier(parts) if parts.len() == 2 && core == &*written.ast => {
                IndexKey::Column(dotted(Some(&identifier(&parts[0])), &identifier(&parts[1])))
            }
            _ => IndexKey::Expression(written),
        };
        let has_class = self.at_identifier() && !self.at("nulls");
        let operator_class = has_class.then(|| self.name()).transpose()?.map(|name| {
            if name.schema.as_deref() == Some("pg_catalog") { name.name } else { name.to_string() }
        });
        let order = self.sort_order();
        let nulls =
            self.choose(&[("nulls first", NullsOrder::First), ("nulls last", NullsOrder::Last)]);
        Ok(IndexElement { key, operator_class, order, nulls, location })
    }

    pub(super) fn alter_index(&mut self, name: Name, if_exists: bool) -> Result<Ddl> {
        let table = if self.eat("on") { Some(self.name()?) } else { None };
        self.refuse(
            "ALTER INDEX ...",
            &[
                "set tablespace",
                "reset",
                "attach partition",
                "depends on",
                "no depends on",
                "alter",
            ],
        )?;
        let action = self.choose(&[
            ("disable", IndexAction::Disable),
            ("unusable", IndexAction::Unusable),
            ("usable", IndexAction::Usable),
            ("active", IndexAction::Usable),
            ("rebuild all async", IndexAction::Rebuild(Build::Async)),
            ("rebuild async", IndexAction::Rebuild(Build::Async)),
            ("rebuild all", IndexAction::Rebuild(Build::Blocking)),
            ("rebuild", IndexAction::Rebuild(Build::Blocking)),
        ]);
        if self.eat("set") || matches!(self.peek(1), Token::Eq | Token::Period) {
            self.changed_options()?.check_for_index()?;
        } else if action.is_none() {
            return self.unexpected();
        }
        let action = action.unwrap_or(IndexAction::SetOptions);
        Ok(Ddl::AlterIndex(AlterIndex { name, table, if_exists, action }))
    }

    pub(super) fn reindex(&mut self) -> Result<Ddl> {
        let mut concurrently = false;
        for option in self.optional_list(Self::named_option)? {
            match option.name.as_str() {
                "concurrently" => concurrently = option.boolean()?,
                "verbose" | "tablespace" => {
                    return self.unsupported(&format!("REINDEX ({})", option.name.to_uppercase()));
                }
                other => {
                    return Err(malformed(
                        format!("unrecognized REINDEX option \"{other}\""),
                        option.location,
                    ));
                }
            }
        }
        self.refuse("REINDEX", &["system"])?;
        let Some(kind) =
            ["index", "table", "schema", "database"].into_iter().find(|kind| self.eat(kind))
        else {
            return self.unexpected();
        };
        concurrently |= self.eat("concurrently");
        let target = match kind {
            "index" => ReindexTarget::Index(self.name()?),
            "table" => ReindexTarget::Table(self.name()?),
            "schema" => ReindexTarget::Schema(self.identifier()?),
            _ if matches!(self.peek(0), Token::Word(_)) => {
                ReindexTarget::Database(Some(self.identifier()?))
            }
            _ => ReindexTarget::Database(None),
        };
        Ok(Ddl::Reindex(Reindex { target, concurrently }))
    }

    pub(super) fn check_target(&mut self) -> Result<CheckTarget> {
        if self.eat("table") {
            return self.name().map(CheckTarget::Table);
        }
        self.expect("index")?;
        let name = self.name()?;
        let table = if self.eat("on") { Some(self.name()?) } else { None };
        Ok(CheckTarget::Index { name, table })
    }
}

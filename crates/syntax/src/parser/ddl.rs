//! `CREATE`, `ALTER`, `DROP` and `TRUNCATE`, as far as they are alike for all kinds of object.

use bennu_types::Result;
use sqlparser::tokenizer::Token;

use super::cursor::Cursor;
use crate::{
    AlterRelation, Ddl, DropBehavior, DropRelations, NameChange, RelationKind, Role, SchemaChange,
    Statement, Truncate,
};

/// The kinds of object that PostgreSQL or Phoenix has and bennu lacks.
#[rustfmt::skip]
pub(super) const MISSING_OBJECTS: &[&str] = &[
    "access method", "aggregate", "cast", "cdc", "collation", "constraint trigger", "conversion",
    "default conversion", "default privileges", "domain", "event trigger", "extension",
    "foreign data wrapper", "function", "language", "large object", "materialized view",
    "operator", "policy", "procedural language", "procedure", "publication", "routine", "rule",
    "server", "statistics", "subscription", "system", "tablespace", "text search", "transform",
    "trigger", "trusted", "type", "user mapping for", "user mapping if",
];

pub(super) const RELATION_KINDS: &[(&str, RelationKind)] = &[
    ("table", RelationKind::Table),
    ("foreign table", RelationKind::ForeignTable),
    ("index", RelationKind::Index),
    ("view", RelationKind::View),
    ("sequence", RelationKind::Sequence),
];

impl Cursor<'_> {
    pub(super) fn ddl_statement(&mut self) -> Result<Option<Statement>> {
        let ddl = if let Some(change) = self.access_change()? {
            Ddl::Access(change)
        } else if self.eat("create") {
            return self.create().map(Some);
        } else if self.eat("alter") {
            self.alter()?
        } else if self.eat("drop") {
            self.drop_objects()?
        } else if self.eat("truncate") {
            self.truncate()?
        } else if self.eat("comment on") {
            self.comment()?
        } else if self.eat("reindex") {
            self.reindex()?
        } else {
            return Ok(None);
        };
        Ok(Some(Statement::Ddl(ddl)))
    }

    fn create(&mut self) -> Result<Statement> {
        if self.eat("extension pg_stat_statements")
            || self.eat("extension if not exists pg_stat_statements")
        {
            self.eat("with");
            // Its views are in pg_catalog, where every search path finds them.
            if self.eat("schema") {
                self.identifier()?;
            }
            return Ok(Statement::BuiltInExtension);
        }
        let or_replace = self.eat("or replace");
        self.refuse("CREATE", MISSING_OBJECTS)?;
        self.refuse(
            "CREATE",
            &[
                "temp",
                "temporary",
                "local temp",
                "local temporary",
                "global temp",
                "global temporary",
            ],
        )?;
        self.refuse("CREATE", &["unlogged", "recursive view"])?;
        let ddl = if self.eat("view") {
            self.create_view(or_replace)?
        } else if or_replace {
            return self.unexpected();
        } else if self.eat("table") {
            return self.create_table(false);
        } else if self.eat("immutable table") {
            return self.create_table(true);
        } else if self.eat("foreign table") {
            self.create_foreign_table()?
        } else if self.eat("database") {
            self.create_database()?
        } else if self.eat("schema") {
            let if_not_exists = self.eat("if not exists");
            let name = if self.at("authorization") { None } else { Some(self.identifier()?) };
            let owner = if self.eat("authorization") { self.role()? } else { Role::Current };
            self.refuse("CREATE SCHEMA ...", &["create", "grant"])?;
            Ddl::CreateSchema { name, if_not_exists, owner }
        } else if self.eat("sequence") {
            let if_not_exists = self.eat("if not exists");
            Ddl::CreateSequence {
                name: self.name()?,
                if_not_exists,
                options: self.sequence_options()?,
            }
        } else {
            self.create_index()?
        };
        Ok(Statement::Ddl(ddl))
    }

    /// Takes the options that ask for what every database has anyway.
    fn create_database(&mut self) -> Result<Ddl> {
        let if_not_exists = self.eat("if not exists");
        let name = self.identifier()?;
        let mut owner = Role::Current;
        self.eat("with");
        while !self.at_end() {
            self.refuse("CREATE DATABASE ...", &["connection limit"])?;
            let option = self.identifier()?;
            self.eat_token(Token::Eq);
            let is_default = self.at("default");
            let value = self.constant()?;
            if option == "owner" {
                owner = if is_default { Role::Current } else { Role::Named(value) };
                continue;
            }
            let usual: &[&str] = match option.as_str() {
                "encoding" => &["utf8", "utf-8", "unicode"],
                "locale" | "lc_collate" | "lc_ctype" => &["c", "posix"],
                "locale_provider" => &["libc"],
                "template" => &["template0", "template1"],
                "tablespace" => &["pg_default"],
                _ => &[],
            };
            if !is_default && !usual.iter().any(|usual| value.eq_ignore_ascii_case(usual)) {
                return self.unsupported(&format!("CREATE DATABASE with {option} \"{value}\""));
            }
        }
        Ok(Ddl::CreateDatabase { name, if_not_exists, owner })
    }

    fn alter(&mut self) -> Result<Ddl> {
        self.refuse("ALTER", MISSING_OBJECTS)?;
        self.refuse("ALTER", &["table all in", "index all in"])?;
        if self.eat("database") {
            let name = self.identifier()?;
            if !self.eat("owner to") {
                return self.unsupported("any ALTER DATABASE but OWNER TO");
            }
            return Ok(Ddl::AlterDatabase { name, owner: self.role()? });
        }
        if self.eat("schema") {
            let name = self.identifier()?;
            let change = match self.expect_choice(&[("rename to", true), ("owner to", false)])? {
                true => SchemaChange::Name(self.identifier()?),
                false => SchemaChange::Owner(self.role()?),
            };
            return Ok(Ddl::AlterSchema { name, change });
        }
        let kind = self.expect_choice(RELATION_KINDS)?;
        let if_exists = self.eat("if exists");
        let name = if kind.is_table() { self.table_name()? } else { self.name()? };
        if let Some(change) = self.name_change(kind)? {
            return Ok(Ddl::AlterRelation(AlterRelation { kind, name, if_exists, change }));
        }
        match kind {
            RelationKind::Table => self.alter_table(kind, name, if_exists),
            RelationKind::ForeignTable => {
                self.refuse("ALTER FOREIGN TABLE ...", &["options"])?;
                self.alter_table(kind, name, if_exists)
            }
            RelationKind::Index => self.alter_index(name, if_exists),
            RelationKind::View => self.alter_view(name, if_exists),
            RelationKind::Sequence if self.at_end() => self.unexpected(),
            RelationKind::Sequence => {
                self.refuse("ALTER SEQUENCE ...", &["set logged", "set unlogged"])?;
                Ok(Ddl::AlterSequence { name, if_exists, options: self.sequence_options()? })
            }
        }
    }

    fn name_change(&mut self, kind: RelationKind) -> Result<Option<NameChange>> {
        let change = if self.eat("rename to") {
            NameChange::Relation(self.identifier()?)
        } else if self.eat("owner to") {
            NameChange::Owner(self.role()?)
        } else if kind != RelationKind::Index && self.eat("set schema") {
            NameChange::Schema(self.identifier()?)
        } else if kind.is_table() && self.eat("rename constraint") {
            let from = self.identifier()?;
            self.expect("to")?;
            NameChange::Constraint { from, to: self.identifier()? }
        } else if (kind.is_table() || kind == RelationKind::View) && self.eat("rename") {
            self.eat("column");
            let from = self.column_name()?;
            self.expect("to")?;
            let (family, to) = self.family_and_name()?;
            NameChange::Column { from, family, to }
        } else {
            return Ok(None);
        };
        Ok(Some(change))
    }

    fn drop_objects(&mut self) -> Result<Ddl> {
        self.refuse("DROP", MISSING_OBJECTS)?;
        if self.eat("database") {
            let (if_exists, name) = (self.eat("if exists"), self.identifier()?);
            let force = self.eat("with") || *self.peek(0) == Token::LParen;
            if force {
                self.bracketed_list(|cursor| cursor.expect("force"))?;
            }
            return Ok(Ddl::DropDatabase { name, if_exists, force });
        }
        if self.eat("schema") {
            let (if_exists, names) = (self.eat("if exists"), self.list(Self::identifier)?);
            return Ok(Ddl::DropSchemas { names, if_exists, behavior: self.drop_behavior() });
        }
        let kind = self.expect_choice(RELATION_KINDS)?;
        let is_index = kind == RelationKind::Index;
        let concurrently = is_index && self.eat("concurrently");
        let (if_exists, names) = (self.eat("if exists"), self.list(Self::name)?);
        let table = if is_index && self.eat("on") { Some(self.name()?) } else { None };
        let behavior = self.drop_behavior();
        if concurrently && (names.len() > 1 || behavior == DropBehavior::Cascade) {
            return self.unsupported("DROP INDEX CONCURRENTLY with CASCADE or several indexes");
        }
        Ok(Ddl::DropRelations(DropRelations {
            kind,
            names,
            if_exists,
            behavior,
            concurrently,
            table,
        }))
    }

    pub(super) fn drop_behavior(&mut self) -> DropBehavior {
        self.choose(&[("cascade", DropBehavior::Cascade), ("restrict", DropBehavior::Restrict)])
            .unwrap_or(DropBehavior::Restrict)
    }

    fn truncate(&mut self) -> Result<Ddl> {
        self.eat("table");
        let tables = self.list(Self::table_name)?;
        let drops_splits = !self.eat("preserve splits") && self.eat("drop splits");
        let restart_identity =
            self.choose(&[("restart identity", true), ("continue identity", false)]) == Some(true);
        let behavior = self.drop_behavior();
        Ok(Ddl::Truncate(Truncate { tables, drops_splits, restart_identity, behavior }))
    }
}

//! Bound statements and their plans, shared by all sessions, so that a repeated text is not parsed.
//!
//! An entry's key holds everything that its meaning depends on, the catalog's version included, so
//! nothing is ever invalidated: what is out of date is no longer asked for, and ages out.

use std::sync::{Arc, OnceLock};

use bennu_binder::{Bound, Parameters, bind};
use bennu_syntax::{DataStatement, LiteralKind, Shape, Statement, lift_literals, parse};
use bennu_table::Oid;
use bennu_types::{Result, Style, Type, Value};
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::context::Context;
use crate::planner::Plan;
use crate::statistics::Digest;

/// Longer statements are seldom repeated, and their plans are large.
const MAX_CACHED_TEXT: usize = 32 << 10;
const CACHE_BYTES: u64 = 32 << 20;
const EXPECTED_ENTRIES: usize = 2048;

/// A statement, bound for one catalog, one role, one search path and one style.
#[derive(Debug)]
pub(crate) struct Compiled {
    statement: Arc<DataStatement>,
    pub bound: Bound,
    /// Made by the first execution.
    pub plan: Mutex<Option<Arc<Plan>>>,
    /// Likewise.
    pub digest: OnceLock<Arc<Digest>>,
    catalog_version: u64,
    role: Oid,
    search_path: Arc<[String]>,
    style: Style,
}

impl Compiled {
    pub fn new(
        statement: Arc<DataStatement>,
        types: &[Type],
        parameters: Parameters,
        context: &Context,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            bound: bind(&context.names(), &statement, types, parameters)?,
            statement,
            plan: Mutex::default(),
            digest: OnceLock::new(),
            catalog_version: context.catalog.version(),
            role: context.role(),
            search_path: context.settings.search_path.clone(),
            style: context.settings.style.clone(),
        }))
    }

    pub fn is_current(&self, context: &Context) -> bool {
        self.catalog_version == context.catalog.version()
            && self.role == context.role()
            && self.search_path == context.settings.search_path
            && self.style == context.settings.style
    }

    /// Bound again, with the parameter types that the client already knows.
    pub fn rebound(&self, context: &Context) -> Result<Arc<Self>> {
        Self::new(self.statement.clone(), &self.bound.parameters, Parameters::Fixed, context)
    }
}

#[derive(Clone)]
struct ByKeyLength;

/// A bound and planned statement takes about this many times the bytes of its text.
impl<T> Weighter<Vec<u8>, T> for ByKeyLength {
    fn weight(&self, key: &Vec<u8>, _: &T) -> u64 {
        4096 + 64 * key.len() as u64
    }
}

pub(crate) struct StatementCache {
    /// For each shape of text, which of its literals become parameters.
    lifted: Cache<Vec<u8>, Arc<[usize]>, ByKeyLength>,
    compiled: Cache<Vec<u8>, Arc<Compiled>, ByKeyLength>,
}

/// A session's reusable buffers.
#[derive(Default)]
pub(crate) struct Scratch {
    shape: Shape,
    key: Vec<u8>,
}

impl Scratch {
    /// Reads a simple query's text, and says whether it is one that the cache takes.
    pub fn read(&mut self, sql: &str) -> bool {
        sql.len() <= MAX_CACHED_TEXT && self.shape.read(sql)
    }

    fn add(&mut self, bytes: &[u8]) {
        self.key.extend((bytes.len() as u32).to_le_bytes());
        self.key.extend_from_slice(bytes);
    }

    fn add_context(&mut self, context: &Context) {
        context.settings.style.write_key(&mut self.key);
        self.key.extend(context.catalog.version().to_le_bytes());
        self.key.extend(context.session.database.0.to_le_bytes());
        self.key.extend(context.role().0.to_le_bytes());
        context.settings.search_path.iter().for_each(|schema| self.add(schema.as_bytes()));
    }

    fn start_with_shape(&mut self) {
        self.key.clear();
        self.key.push(b'S');
        self.key.extend((self.shape.tokens.len() as u32).to_le_bytes());
        self.key.extend_from_slice(&self.shape.tokens);
        self.key.extend(self.shape.literals.iter().map(|literal| literal.kind as u8));
    }

    fn add_fixed_literals(&mut self, sql: &str, lifted: &[usize]) {
        let mut is_lifted =
            smallvec::SmallVec::<[bool; 32]>::from_elem(false, self.shape.literals.len());
        lifted.iter().for_each(|&literal| is_lifted[literal] = true);
        for literal in (0..is_lifted.len()).filter(|&literal| !is_lifted[literal]) {
            self.add(sql[self.shape.literals[literal].range.clone()].as_bytes());
        }
    }
}

impl StatementCache {
    pub fn new() -> Self {
        Self {
            lifted: Cache::with_weighter(EXPECTED_ENTRIES, CACHE_BYTES, ByKeyLength),
            compiled: Cache::with_weighter(EXPECTED_ENTRIES, CACHE_BYTES, ByKeyLength),
        }
    }

    /// The text that `scratch` has read, with its literals as parameters.
    ///
    /// `None` if anything fails: binding the text as it is written then gives the right error.
    pub fn with_literals(
        &self,
        sql: &str,
        scratch: &mut Scratch,
        context: &Context,
    ) -> Option<(Arc<Compiled>, Vec<Value>)> {
        scratch.start_with_shape();
        let hit = self.lifted.get(&scratch.key).and_then(|lifted| {
            scratch.add_fixed_literals(sql, &lifted);
            scratch.add_context(context);
            Some((self.compiled.get(&scratch.key)?, lifted))
        });
        let (compiled, lifted) = hit.or_else(|| self.add_with_literals(sql, scratch, context))?;
        let value = |(&literal, ty): (&usize, &Type)| {
            ty.parse_at(
                &scratch.shape.literals[literal].text(sql),
                &context.settings.style,
                context.transaction_time,
            )
            .ok()
        };
        let values =
            lifted.iter().zip(&compiled.bound.parameters).map(value).collect::<Option<_>>()?;
        Some((compiled, values))
    }

    fn add_with_literals(
        &self,
        sql: &str,
        scratch: &mut Scratch,
        context: &Context,
    ) -> Option<(Arc<Compiled>, Arc<[usize]>)> {
        let Statement::Data(mut statement) = parse(sql).ok()?.pop()?.statement else { return None };
        let lifted: Arc<[usize]> = lift_literals(&mut statement, sql, &scratch.shape).into();
        let type_of = |&literal: &usize| match scratch.shape.literals[literal].kind {
            LiteralKind::Int4 => Type::Int4,
            LiteralKind::Int8 => Type::Int8,
            LiteralKind::Numeric => Type::Numeric(None),
            LiteralKind::String => Type::Unknown,
        };
        let types: Vec<Type> = lifted.iter().map(type_of).collect();
        let compiled =
            Compiled::new(Arc::new(statement), &types, Parameters::Fixed, context).ok()?;
        scratch.start_with_shape();
        let known =
            self.lifted.get_or_insert_with(&scratch.key, || Ok::<_, ()>(lifted.clone())).ok()?;
        if known == lifted {
            scratch.add_fixed_literals(sql, &lifted);
            scratch.add_context(context);
            self.compiled.insert(scratch.key.clone(), compiled.clone());
        }
        Some((compiled, lifted))
    }

    /// A text of the extended protocol, if it has been prepared before. Leaves its key in `scratch`.
    pub fn prepared(
        &self,
        sql: &str,
        type_ids: &[u32],
        scratch: &mut Scratch,
        context: &Context,
    ) -> Option<Arc<Compiled>> {
        scratch.key.clear();
        if sql.len() > MAX_CACHED_TEXT {
            return None;
        }
        scratch.key.push(b'P');
        scratch.add(sql.as_bytes());
        scratch.key.extend((type_ids.len() as u32).to_le_bytes());
        scratch.key.extend(type_ids.iter().flat_map(|id| id.to_le_bytes()));
        scratch.add_context(context);
        self.compiled.get(&scratch.key)
    }

    /// Keeps what the last call of [`Self::prepared`] did not find.
    pub fn add_prepared(&self, scratch: &Scratch, compiled: &Arc<Compiled>) {
        if !scratch.key.is_empty() {
            self.compiled.insert(scratch.key.clone(), compiled.clone());
        }
    }
}

//! Sequences, on their own and behind serial and identity columns.

use std::sync::Arc;

use bennu_syntax::{Name, OrDefault, RelationKind, SequenceOptions, SequenceOwner};
use bennu_table::{ColumnNumber, Counter, Object, Oid, Sequence, Table, TableLock};
use bennu_types::{Privileges, Result, SqlError, SqlState, Type};

use super::Context;
use super::context::{column_position, fail, vanished};
use super::naming::relation_name;

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    fail(SqlState::INVALID_PARAMETER_VALUE, message)
}

fn bounds(ty: Type) -> Result<(i64, i64)> {
    match ty {
        Type::Int2 => Ok((i16::MIN.into(), i16::MAX.into())),
        Type::Int4 => Ok((i32::MIN.into(), i32::MAX.into())),
        Type::Int8 => Ok((i64::MIN, i64::MAX)),
        _ => invalid("sequence type must be smallint, integer, or bigint"),
    }
}

/// Applies the options that shape a sequence's values, other than where it starts.
fn set_range(sequence: &mut Sequence, options: &SequenceOptions) -> Result<()> {
    let old = bounds(sequence.ty)?;
    sequence.ty = options.ty.unwrap_or(sequence.ty);
    let (ty, (lowest, highest)) = (sequence.ty, bounds(sequence.ty)?);
    sequence.increment = options.increment.unwrap_or(sequence.increment);
    let rises = sequence.increment > 0;
    // A bound that was its type's limit moves with the type.
    let bound = |given, current, default, old_limit, limit| match given {
        Some(OrDefault::Given(value)) => value,
        Some(OrDefault::Default) => default,
        None if current == old_limit => limit,
        None => current,
    };
    sequence.minimum =
        bound(options.minimum, sequence.minimum, if rises { 1 } else { lowest }, old.0, lowest);
    sequence.maximum =
        bound(options.maximum, sequence.maximum, if rises { highest } else { -1 }, old.1, highest);
    sequence.cache = options.cache.unwrap_or(sequence.cache);
    sequence.cycle = options.cycle.unwrap_or(sequence.cycle);

    let Sequence { minimum, maximum, cache, .. } = *sequence;
    if sequence.increment == 0 {
        return invalid("INCREMENT must not be zero");
    }
    for (option, value) in [("MAXVALUE", maximum), ("MINVALUE", minimum)] {
        if !(lowest..=highest).contains(&value) {
            return invalid(format!(
                "{option} ({value}) is out of range for sequence data type {ty}"
            ));
        }
    }
    if minimum >= maximum {
        return invalid(format!("MINVALUE ({minimum}) must be less than MAXVALUE ({maximum})"));
    }
    if cache <= 0 {
        return invalid(format!("CACHE ({cache}) must be greater than zero"));
    }
    Ok(())
}

fn require_in_range(sequence: &Sequence, option: &str, value: i64) -> Result<()> {
    if value < sequence.minimum {
        invalid(format!(
            "{option} value ({value}) cannot be less than MINVALUE ({})",
            sequence.minimum
        ))
    } else if value > sequence.maximum {
        invalid(format!(
            "{option} value ({value}) cannot be greater than MAXVALUE ({})",
            sequence.maximum
        ))
    } else {
        Ok(())
    }
}

fn refuse_name_option(options: &SequenceOptions) -> Result<()> {
    match options.name {
        Some(_) => fail(SqlState::SYNTAX_ERROR, "invalid sequence option SEQUENCE NAME"),
        None => Ok(()),
    }
}

impl Context<'_> {
    pub(super) async fn create_sequence(
        &mut self,
        name: &Name,
        if_not_exists: bool,
        options: &SequenceOptions,
    ) -> Result<()> {
        refuse_name_option(options)?;
        let schema = self.creation_schema(name)?;
        if !self.claim_name(schema, &name.name, if_not_exists).await? {
            return Ok(());
        }
        let mut sequence = self.new_sequence(schema, name.name.clone(), options)?;
        if let Some(owner) = &options.owner {
            sequence.owner = self.owner(&sequence, owner).await?;
        }
        self.transaction.put(sequence).await
    }

    pub(super) async fn create_owned_sequence(
        &mut self,
        table: &Table,
        position: usize,
        options: &SequenceOptions,
    ) -> Result<Oid> {
        let column = &table.columns[position];
        if options.ty.is_some() || options.owner.is_some() {
            return fail(SqlState::SYNTAX_ERROR, "conflicting or redundant options");
        }
        let name = match &options.name {
            Some(name) if name.schema.is_some() && self.creation_schema(name)? != table.schema => {
                return Err(in_another_schema());
            }
            Some(name) => name.name.clone(),
            None => relation_name(&self.catalog(), table, &[&column.name], "seq"),
        };
        let options = SequenceOptions { ty: Some(column.ty), ..options.clone() };
        self.rights().require(table.schema, Privileges::CREATE)?;
        let mut sequence = self.new_sequence(table.schema, name, &options)?;
        sequence.owner = Some((table.oid, column.number));
        sequence.access.owner = table.access.owner;
        let oid = sequence.oid;
        self.transaction.put(sequence).await?;
        Ok(oid)
    }

    fn new_sequence(
        &self,
        schema: Oid,
        name: String,
        options: &SequenceOptions,
    ) -> Result<Sequence> {
        let oid = self.transaction.new_oid();
        let mut sequence = Sequence {
            oid,
            schema,
            name,
            ty: Type::Int8,
            increment: 1,
            minimum: 1,
            maximum: i64::MAX,
            start: 1,
            cache: 1,
            cycle: false,
            owner: None,
            counter: Counter { id: oid, first: 1 },
            access: bennu_table::Access::of(self.names.role),
            comments: bennu_table::Comments::default(),
        };
        let or_default = |bound: Option<_>| bound.or(Some(OrDefault::Default));
        let bounded = SequenceOptions {
            minimum: or_default(options.minimum),
            maximum: or_default(options.maximum),
            ..options.clone()
        };
        set_range(&mut sequence, &bounded)?;
        sequence.start = options.start.unwrap_or(if sequence.increment > 0 {
            sequence.minimum
        } else {
            sequence.maximum
        });
        sequence.counter.first = match options.restart {
            Some(OrDefault::Given(value)) => value,
            _ => sequence.start,
        };
        require_in_range(&sequence, "START", sequence.start)?;
        require_in_range(&sequence, "RESTART", sequence.counter.first)?;
        Ok(sequence)
    }

    pub(super) async fn alter_sequence(
        &mut self,
        name: &Name,
        if_exists: bool,
        options: &SequenceOptions,
    ) -> Result<()> {
        let Some(oid) = self.open(name, if_exists, TableLock::ShareRowExclusive).await? else {
            return Ok(());
        };
        self.require_kind(oid, RelationKind::Sequence)?;
        self.change_sequence(oid, options).await
    }

    pub(super) async fn change_sequence(
        &mut self,
        oid: Oid,
        options: &SequenceOptions,
    ) -> Result<()> {
        refuse_name_option(options)?;
        self.lock(oid, TableLock::ShareRowExclusive).await?;
        let mut sequence = Sequence::clone(self.catalog().sequence(oid).ok_or_else(vanished)?);
        set_range(&mut sequence, options)?;
        sequence.start = options.start.unwrap_or(sequence.start);
        require_in_range(&sequence, "START", sequence.start)?;
        if let Some(restart) = options.restart {
            let first = match restart {
                OrDefault::Given(value) => value,
                OrDefault::Default => sequence.start,
            };
            sequence.counter = Counter { id: self.transaction.new_oid(), first };
        }
        let position = self.tables.sequences().position(&sequence).await?;
        require_in_range(&sequence, "RESTART", position.value)?;
        if let Some(owner) = &options.owner {
            if self.identity_column(oid).is_some() {
                return fail(
                    SqlState::FEATURE_NOT_SUPPORTED,
                    "cannot change ownership of identity sequence",
                );
            }
            sequence.owner = self.owner(&sequence, owner).await?;
        }
        self.transaction.put(sequence).await
    }

    async fn owner(
        &mut self,
        sequence: &Sequence,
        owner: &SequenceOwner,
    ) -> Result<Option<(Oid, ColumnNumber)>> {
        let SequenceOwner::Column { table, column } = owner else { return Ok(None) };
        let oid = self.open_kind(table, RelationKind::Table, TableLock::AccessShare).await?;
        let table = self.table(oid)?;
        if table.access.owner != sequence.access.owner {
            let message = "sequence must have same owner as table it is linked to";
            return fail(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message);
        } else if table.schema != sequence.schema {
            return Err(in_another_schema());
        }
        Ok(Some((oid, table.columns[column_position(&table, column)?].number)))
    }

    pub(super) fn owned_sequences(&self, table: Oid) -> Vec<Arc<Sequence>> {
        let sequences =
            self.transaction.catalog().dependents(table).filter_map(|object| match object {
                Object::Sequence(sequence) => Some(sequence.clone()),
                _ => None,
            });
        sequences.collect()
    }

    /// The column whose identity the sequence is.
    pub(super) fn identity_column(&self, sequence: Oid) -> Option<(Oid, ColumnNumber)> {
        let catalog = self.transaction.catalog();
        let (table, column) = catalog.sequence(sequence)?.owner?;
        (catalog.table(table)?.column(column)?.identity?.sequence == sequence)
            .then_some((table, column))
    }
}

fn in_another_schema() -> SqlError {
    SqlError::new(
        SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
        "sequence must be in same schema as table it is linked to",
    )
}

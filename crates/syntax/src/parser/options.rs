//! Phoenix's and HBase's options for tables, families and indexes: those that say what is kept, those
//! that cannot change a result, and those that would and are refused.

use bennu_types::{Result, SqlError, Style, Type, Value};
use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, read_all};
use super::storage::{invalid, unrecognized};
use crate::WideOptions;

/// What the value of an option that changes nothing must be.
#[derive(Clone, Copy)]
enum Form {
    Switch,
    Count,
    Text,
    /// One of these words, or also a count if one of them is empty.
    Word(&'static [&'static str]),
}

const CODECS: Form =
    Form::Word(&["none", "gz", "snappy", "lzo", "lz4", "bzip2", "zstd", "lzma", "brotli"]);

const INERT: &[(&str, Form)] = &[
    ("append_only_schema", Form::Switch),
    ("blockcache", Form::Switch),
    ("blocksize", Form::Count),
    ("bloomfilter", Form::Word(&["none", "row", "rowcol", "rowprefix_fixed_length"])),
    ("cache_blooms_on_write", Form::Switch),
    ("cache_data_on_write", Form::Switch),
    ("cache_index_on_write", Form::Switch),
    ("column_encoded_bytes", Form::Word(&["none", "0", "1", "2", "3", "4"])),
    ("compaction_enabled", Form::Switch),
    ("compression", CODECS),
    ("compression_compact", CODECS),
    ("consistency", Form::Word(&["strong", "eventual"])),
    ("data_block_encoding", Form::Word(&["none", "prefix", "diff", "fast_diff", "row_index_v1"])),
    ("disable_wal", Form::Switch),
    ("durability", Form::Word(&["use_default", "skip_wal", "async_wal", "sync_wal", "fsync_wal"])),
    ("evict_blocks_on_close", Form::Switch),
    ("guide_posts_width", Form::Word(&["null", ""])),
    ("immutable_rows", Form::Switch),
    (
        "immutable_storage_scheme",
        Form::Word(&["one_cell_per_column", "single_cell_array_with_offsets"]),
    ),
    ("in_memory", Form::Switch),
    ("is_strict_ttl", Form::Switch),
    ("max_filesize", Form::Count),
    ("memstore_flushsize", Form::Count),
    ("merge_enabled", Form::Switch),
    ("normalization_enabled", Form::Switch),
    ("prefetch_blocks_on_open", Form::Switch),
    ("region_replication", Form::Count),
    ("replication_scope", Form::Count),
    ("schema_version", Form::Text),
    ("split_enabled", Form::Switch),
    ("split_policy", Form::Text),
    ("store_nulls", Form::Switch),
    ("transaction_provider", Form::Text),
    ("transactional", Form::Switch),
    ("update_cache_frequency", Form::Word(&["always", "never", ""])),
    ("use_stats_for_parallelization", Form::Switch),
];

/// Options that are built only with this value, which is their default. Empty for none.
const ONLY_BY_DEFAULT: &[(&str, &str)] = &[
    ("auto_partition_seq", ""),
    ("change_detection_enabled", "false"),
    ("keep_deleted_cells", "false"),
    ("min_versions", "0"),
    ("multi_tenant", "false"),
    ("new_version_behavior", "false"),
    ("physical_table_name", ""),
    ("readonly", "false"),
    ("splits_file", ""),
    ("streaming_topic_name", ""),
];

/// HBase's way to say that rows never expire.
const FOREVER: u32 = i32::MAX as u32;

impl Form {
    fn takes(self, value: &str) -> bool {
        let is_count = value.parse::<u64>().is_ok();
        match self {
            Self::Switch => Type::Bool.parse(value, &Style::default()).is_ok(),
            Self::Count => is_count,
            Self::Text => true,
            Self::Word(words) => words.iter().any(|word| match word.is_empty() {
                true => is_count,
                false => word.eq_ignore_ascii_case(value),
            }),
        }
    }
}

fn ttl(value: &str) -> Result<Option<u32>> {
    if ["none", "forever"].iter().any(|word| word.eq_ignore_ascii_case(value)) {
        return Ok(None);
    }
    match value.parse::<u32>() {
        Ok(0 | FOREVER) => Ok(None),
        Ok(seconds @ ..FOREVER) => Ok(Some(seconds)),
        _ if value.parse::<f64>().is_err()
            && Type::Interval.parse(value, &Style::default()).is_err() =>
        {
            Err(SqlError::unsupported("a conditional TTL"))
        }
        _ => Err(invalid(format!("invalid value for option \"ttl\": {value}"))
            .with_hint(format!("Give a whole number of seconds, below {FOREVER}, or NONE."))),
    }
}

/// In microseconds. A month counts as 30 days, and a bare number as seconds.
fn history(value: &str) -> Result<Option<u64>> {
    let micros = match Type::Interval.parse(value, &Style::default()) {
        _ if value.eq_ignore_ascii_case("none") => Some(0),
        Ok(Value::Interval(interval)) if interval.is_finite() => {
            i64::try_from(interval.span()).ok()
        }
        _ => None,
    };
    let micros = micros.and_then(|micros| u64::try_from(micros).ok()).ok_or_else(|| {
        invalid(format!("invalid value for option \"history\": {value}"))
            .with_hint("Give a length of time, such as '1 hour', or NONE.")
    })?;
    Ok((micros > 0).then_some(micros))
}

impl Cursor<'_> {
    /// `family.column`, or a family alone.
    fn family_member(&mut self) -> Result<(String, Option<String>)> {
        let family = self.label()?;
        Ok((family, self.eat_token(Token::Period).then(|| self.label()).transpose()?))
    }
}

impl WideOptions {
    /// `value` is `None` to reset the option.
    pub(super) fn set(
        &mut self,
        family: Option<String>,
        name: &str,
        value: Option<String>,
    ) -> Result<()> {
        let full_name =
            family.iter().map(String::as_str).chain([name]).collect::<Vec<_>>().join(".");
        if self.given.contains(&full_name) {
            return Err(invalid(format!("parameter \"{full_name}\" specified more than once")));
        }
        self.given.push(full_name.clone());
        self.families_named.extend(family.clone());
        let text = value.as_deref().unwrap_or_default();
        let unreadable = || invalid(format!("invalid value for option \"{name}\": {text}"));
        match name {
            "ttl" | "history" | "default_column_family" | "families" | "phoenix_types"
                if family.is_some() =>
            {
                let message = format!("option \"{name}\" is for a whole table, not for a family");
                return Err(invalid(message));
            }
            "ttl" => self.ttl = Some(value.as_deref().map_or(Ok(None), ttl)?),
            "history" => self.history = Some(value.as_deref().map_or(Ok(None), history)?),
            "versions" => {
                let count =
                    |text: &str| text.parse().ok().filter(|count| (1..=FOREVER).contains(count));
                let count = value.as_deref().map(|text| count(text).ok_or_else(unreadable));
                self.versions.push((family, count.transpose()?));
            }
            "default_column_family" if text.is_empty() || text.len() > crate::MAX_NAME_BYTES => {
                return Err(unreadable());
            }
            "default_column_family" => self.default_family = value,
            "families" => {
                let members = read_all(text, |cursor| cursor.list(Cursor::family_member));
                self.families = members.map_err(|_| unreadable())?;
            }
            "phoenix_types" => {
                let column = |cursor: &mut Cursor| Ok((cursor.label()?, cursor.declared_type()?.1));
                let columns =
                    read_all(text, |cursor| cursor.list(column)).map_err(|_| unreadable())?;
                let narrowed = columns.into_iter().map(|(name, narrowed)| Some((name, narrowed?)));
                self.phoenix_types = narrowed.collect::<Option<_>>().ok_or_else(unreadable)?;
            }
            _ => match INERT.iter().find(|(own, _)| *own == name) {
                Some((_, form)) if value.is_some() && !form.takes(text) => return Err(unreadable()),
                Some(_) => self.inert.push((full_name, value)),
                None => {
                    let known = ONLY_BY_DEFAULT.iter().find(|(own, _)| *own == name);
                    let (_, default) = known.ok_or_else(|| unrecognized(&full_name))?;
                    if value.is_some()
                        && (default.is_empty() || !default.eq_ignore_ascii_case(text))
                    {
                        return Err(SqlError::unsupported(format_args!(
                            "the option {}",
                            name.to_uppercase()
                        )));
                    }
                }
            },
        }
        Ok(())
    }

    /// An index has its table's TTL and families, and no history. Its other options change nothing.
    pub(super) fn check_for_index(&self) -> Result<()> {
        match self
            .given
            .iter()
            .find(|name| ["ttl", "history", "families", "phoenix_types"].contains(&name.as_str()))
        {
            Some(name) => {
                Err(invalid(format!("option \"{name}\" is for a table, not for an index")))
            }
            None => Ok(()),
        }
    }
}

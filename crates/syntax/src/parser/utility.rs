//! `EXPLAIN`, `COPY` and upkeep, whose options come in an old form and a bracketed one.

use bennu_types::{Result, SqlError, SqlState};
use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, malformed};
use crate::grammar::is_word;
use crate::name::located;
use crate::{
    Copy, CopyDirection, CopyEndpoint, ExplainOptions, NamedOption, OptionValue, Statement, Upkeep,
    UpkeepTarget,
};

/// Options of `VACUUM` and `ANALYZE` that tune work which bennu does not have to do.
#[rustfmt::skip]
const UPKEEP_OPTIONS: &[&str] = &[
    "buffer_usage_limit", "disable_page_skipping", "freeze", "index_cleanup",
    "only_database_stats", "parallel", "process_main", "process_toast", "skip_database_stats",
    "skip_locked", "truncate", "verbose",
];

impl Cursor<'_> {
    pub(super) fn utility_statement(&mut self) -> Result<Option<Statement>> {
        Ok(Some(if self.eat("explain") {
            self.explain()?
        } else if self.eat("copy") {
            Statement::Copy(self.copy()?)
        } else if self.eat("check") {
            Statement::Check(self.check_target()?)
        } else if self.eat("flush table") {
            Statement::Upkeep(Upkeep::Flush(self.name()?))
        } else if self.eat("compact table") {
            Statement::Upkeep(Upkeep::Compact(self.name()?))
        } else if self.eat("checkpoint") {
            Statement::Upkeep(Upkeep::Checkpoint)
        } else if self.eat("backup") {
            self.expect("to")?;
            Statement::Upkeep(Upkeep::Backup(self.string()?))
        } else if self.eat("vacuum") {
            Statement::Upkeep(self.vacuum()?)
        } else if self.eat("analyze") || self.eat("analyse") {
            for option in self.options_in_either_form(&["verbose"])? {
                if !["verbose", "skip_locked", "buffer_usage_limit"].contains(&option.name.as_str())
                {
                    return Err(unrecognized("ANALYZE", &option));
                }
            }
            Statement::Upkeep(Upkeep::Analyze(self.upkeep_targets()?))
        } else {
            return Ok(None);
        }))
    }

    pub(super) fn named_option(&mut self) -> Result<NamedOption> {
        let (location, name) = (self.location(), self.label()?);
        let value = match self.peek(0) {
            Token::Comma | Token::RParen => OptionValue::Absent,
            Token::LParen => OptionValue::List(self.bracketed_list(Self::constant)?),
            Token::Mul => {
                self.advance();
                OptionValue::All
            }
            _ => OptionValue::Text(self.constant()?),
        };
        Ok(NamedOption { name, value, location })
    }

    /// A bracketed list, or else those of the `bare` words that come next, in their order.
    fn options_in_either_form(&mut self, bare: &[&str]) -> Result<Vec<NamedOption>> {
        let opens_query = *self.peek(1) == Token::LParen
            || ["select", "with", "values", "table"].iter().any(|word| is_word(self.peek(1), word));
        if *self.peek(0) == Token::LParen && !opens_query {
            return self.bracketed_list(Self::named_option);
        }
        let location = self.location();
        let given = bare.iter().filter(|word| self.eat(word));
        Ok(given
            .map(|&word| NamedOption {
                name: word.to_owned(),
                value: OptionValue::Absent,
                location,
            })
            .collect())
    }

    fn explain(&mut self) -> Result<Statement> {
        let (mut analyze, mut costs, mut json) = (false, true, false);
        let (mut timing, mut summary) = (None, None);
        for option in self.options_in_either_form(&["analyze", "analyse", "verbose"])? {
            match option.name.as_str() {
                "analyze" | "analyse" => analyze = option.boolean()?,
                "costs" => costs = option.boolean()?,
                "timing" => timing = Some(option.boolean()?),
                "summary" => summary = Some(option.boolean()?),
                "format" => json = is_json(&option)?,
                "verbose" | "buffers" | "settings" | "wal" | "generic_plan" | "memory"
                | "serialize" => {
                    if option.boolean().unwrap_or(true) {
                        let feature = format!("EXPLAIN ({})", option.name.to_uppercase());
                        return Err(located(SqlError::unsupported(feature), option.location));
                    }
                }
                _ => return Err(unrecognized("EXPLAIN", &option)),
            }
        }
        if timing == Some(true) && !analyze {
            let message = "EXPLAIN option TIMING requires ANALYZE";
            return Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message));
        }
        self.refuse("EXPLAIN", &["create", "declare", "refresh"])?;
        let names_with_item = self.at("with regions as") || *self.peek(2) == Token::LParen;
        if !names_with_item {
            self.refuse("EXPLAIN", &["with regions"])?;
        }
        let statement = match self.eat("execute") {
            true => Statement::Execute(self.execute()?),
            false => Statement::Data(self.data_statement()?),
        };
        let (timing, summary) = (timing.unwrap_or(analyze), summary.unwrap_or(analyze));
        let options = ExplainOptions { analyze, costs, timing, summary, json };
        Ok(Statement::Explain { options, statement: Box::new(statement) })
    }

    fn vacuum(&mut self) -> Result<Upkeep> {
        let (mut full, mut analyze) = (false, false);
        for option in
            self.options_in_either_form(&["full", "freeze", "verbose", "analyze", "analyse"])?
        {
            match option.name.as_str() {
                "full" => full = option.boolean()?,
                "analyze" | "analyse" => analyze = option.boolean()?,
                name if UPKEEP_OPTIONS.contains(&name) => {}
                _ => return Err(unrecognized("VACUUM", &option)),
            }
        }
        let targets = self.upkeep_targets()?;
        if !analyze && targets.iter().any(|target| !target.columns.is_empty()) {
            let message = "ANALYZE option must be specified when a column list is provided";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        Ok(Upkeep::Vacuum { targets, full })
    }

    fn upkeep_targets(&mut self) -> Result<Vec<UpkeepTarget>> {
        if self.at_end() {
            return Ok(Vec::new());
        }
        self.list(|cursor| {
            Ok(UpkeepTarget {
                table: cursor.table_name()?,
                columns: cursor.optional_list(Self::identifier)?,
            })
        })
    }

    fn copy(&mut self) -> Result<Copy> {
        let mut options = Vec::new();
        if self.at("binary") {
            options.push(self.old_copy_option()?);
        }
        let direction = if *self.peek(0) == Token::LParen {
            let query = self.bracketed(Self::data_statement)?;
            self.expect("to")?;
            CopyDirection::QueryOut(query)
        } else {
            let (table, columns) = (self.name()?, self.optional_list(Self::column_name)?);
            match self.expect_choice(&[("from", true), ("to", false)])? {
                true => CopyDirection::In { table, columns },
                false => CopyDirection::Out { table, columns },
            }
        };
        let endpoint = match self.peek(0) {
            Token::SingleQuotedString(_) => CopyEndpoint::File(self.string()?),
            _ => match self.expect_choice(&[
                ("stdin", false),
                ("stdout", false),
                ("program", true),
            ])? {
                true => self.string().map(|_| CopyEndpoint::Program)?,
                false => CopyEndpoint::Client,
            },
        };
        let location = self.location();
        if self.eat("delimiters") || self.eat("using delimiters") {
            let value = OptionValue::Text(self.string()?);
            options.push(NamedOption { name: "delimiter".to_owned(), value, location });
        }
        self.eat("with");
        if *self.peek(0) == Token::LParen {
            options.extend(self.bracketed_list(Self::named_option)?);
        } else {
            while !self.at_end() && !self.at("where") {
                options.push(self.old_copy_option()?);
            }
        }
        let location = self.location();
        let condition = self.eat("where").then(|| self.expression()).transpose()?;
        if condition.is_some() && !matches!(direction, CopyDirection::In { .. }) {
            return Err(malformed("WHERE clause not allowed with COPY TO", location));
        }
        Ok(Copy { direction, endpoint, options, condition })
    }

    fn old_copy_option(&mut self) -> Result<NamedOption> {
        let location = self.location();
        let forced = [
            ("force quote", "force_quote"),
            ("force not null", "force_not_null"),
            ("force null", "force_null"),
        ];
        let mut first_of =
            |words: &[&'static str]| words.iter().copied().find(|word| self.eat(word));
        let (name, value) = if let Some(format) = first_of(&["csv", "binary"]) {
            ("format", OptionValue::Text(format.to_owned()))
        } else if let Some(switch) = first_of(&["header", "freeze"]) {
            (switch, OptionValue::Absent)
        } else if let Some(name) = first_of(&["delimiter", "null", "quote", "escape", "encoding"]) {
            self.eat("as");
            (name, OptionValue::Text(self.string()?))
        } else {
            let name = self.expect_choice(&forced)?;
            match self.eat_token(Token::Mul) {
                true => (name, OptionValue::All),
                false => (name, OptionValue::List(self.list(Self::identifier)?)),
            }
        };
        Ok(NamedOption { name: name.to_owned(), value, location })
    }
}

fn is_json(format: &NamedOption) -> Result<bool> {
    let OptionValue::Text(name) = &format.value else {
        return Err(malformed("format requires a parameter", format.location));
    };
    let error = match name.as_str() {
        "text" => return Ok(false),
        "json" => return Ok(true),
        "xml" | "yaml" => {
            SqlError::unsupported(format_args!("EXPLAIN (FORMAT {})", name.to_uppercase()))
        }
        _ => SqlError::new(
            SqlState::INVALID_PARAMETER_VALUE,
            format!("unrecognized value for EXPLAIN option \"format\": \"{name}\""),
        ),
    };
    Err(located(error, format.location))
}

fn unrecognized(statement: &str, option: &NamedOption) -> SqlError {
    malformed(format!("unrecognized {statement} option \"{}\"", option.name), option.location)
}

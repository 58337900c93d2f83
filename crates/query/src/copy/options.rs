//! COPY's options, checked against each other and against the columns.

use bennu_syntax::{NamedOption, OptionValue};
use bennu_types::{Result, SqlError, SqlState};

use super::encoding::Encoding;
use crate::client::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    In,
    Out,
}

/// How lines and fields are spelled. Every special character is ASCII.
#[derive(Clone, Debug)]
pub(super) struct Dialect {
    /// None for the text format.
    pub csv: Option<Quoting>,
    pub delimiter: u8,
    pub null: String,
    /// What stands for a column's default.
    pub default: Option<String>,
    pub encoding: Encoding,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Quoting {
    pub quote: u8,
    pub escape: u8,
}

impl Quoting {
    pub const USUAL: Quoting = Quoting { quote: b'"', escape: b'"' };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Header {
    Lines(u64),
    /// One line, which must name the columns.
    Match,
}

impl Header {
    pub fn lines(self) -> u64 {
        match self {
            Header::Lines(lines) => lines,
            Header::Match => 1,
        }
    }
}

/// What `ON_ERROR ignore` does about rows with a value that its type cannot read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tolerance {
    pub limit: Option<u64>,
    pub verbosity: Verbosity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verbosity {
    Silent,
    Summary,
    EachRow,
}

/// The FORCE options as they apply to one column.
#[derive(Clone, Copy, Debug)]
pub(super) struct Forced {
    pub quote: bool,
    pub null: bool,
    pub not_null: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Options {
    pub format: Format,
    /// Unused in the binary format.
    pub dialect: Dialect,
    pub header: Header,
    pub tolerance: Option<Tolerance>,
    /// For each copied column.
    pub forced: Vec<Forced>,
}

/// Each option, with whether it needs CSV and the one direction that it has meaning in.
const KNOWN: [(&str, bool, Option<Direction>); 15] = [
    ("default", false, Some(Direction::In)),
    ("delimiter", false, None),
    ("encoding", false, None),
    ("escape", true, None),
    ("force_not_null", true, Some(Direction::In)),
    ("force_null", true, Some(Direction::In)),
    ("force_quote", true, Some(Direction::Out)),
    ("format", false, None),
    ("freeze", false, None),
    ("header", false, None),
    ("log_verbosity", false, None),
    ("null", false, None),
    ("on_error", false, Some(Direction::In)),
    ("quote", true, None),
    ("reject_limit", false, None),
];

impl Options {
    pub fn new(given: &[NamedOption], direction: Direction, columns: &[&str]) -> Result<Options> {
        let given = Given(given);
        let (format, is_csv) = given.format()?;
        if format == Format::Binary {
            given.check_binary()?;
        }
        given.check_names(is_csv, direction)?;
        // FREEZE spares PostgreSQL a later vacuum, and cannot change what is loaded.
        if given.find("freeze").map(NamedOption::boolean).transpose()? == Some(true)
            && direction == Direction::Out
        {
            return Err(invalid("COPY FREEZE cannot be used with COPY TO"));
        }
        let [quote, null, not_null] =
            ["force_quote", "force_null", "force_not_null"].map(|name| given.among(name, columns));
        let (quote, null, not_null) = (quote?, null?, not_null?);
        let forced =
            |at: usize| Forced { quote: quote[at], null: null[at], not_null: not_null[at] };
        Ok(Options {
            format,
            dialect: given.dialect(is_csv)?,
            header: given.header(direction)?,
            tolerance: given.tolerance()?,
            forced: (0..columns.len()).map(forced).collect(),
        })
    }
}

struct Given<'a>(&'a [NamedOption]);

impl Given<'_> {
    fn find(&self, name: &str) -> Option<&NamedOption> {
        self.0.iter().find(|option| option.name == name)
    }

    fn text(&self, name: &str) -> Result<Option<&str>> {
        self.find(name)
            .map(|option| match &option.value {
                OptionValue::Text(text) => Ok(text.as_str()),
                _ => Err(malformed(option, format!("{name} requires a parameter"))),
            })
            .transpose()
    }

    /// Also whether it is CSV.
    fn format(&self) -> Result<(Format, bool)> {
        match self.text("format")? {
            None | Some("text") => Ok((Format::Text, false)),
            Some("csv") => Ok((Format::Text, true)),
            Some("binary") => Ok((Format::Binary, false)),
            Some(other) => Err(invalid(format!("COPY format \"{other}\" not recognized"))),
        }
    }

    fn check_binary(&self) -> Result<()> {
        let conflict = |message| Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
        if let Some(option) = ["delimiter", "null", "default"].iter().find_map(|n| self.find(n)) {
            let title = option.name.to_ascii_uppercase();
            return conflict(format!("cannot specify {title} in BINARY mode"));
        }
        if self.header(Direction::In)? != Header::Lines(0) {
            return Err(refused("cannot specify HEADER in BINARY mode"));
        }
        if self.tolerance()?.is_some() {
            return conflict("only ON_ERROR STOP is allowed in BINARY mode".to_owned());
        }
        Ok(())
    }

    fn check_names(&self, is_csv: bool, direction: Direction) -> Result<()> {
        for (at, option) in self.0.iter().enumerate() {
            let name = &option.name;
            let Some(&(_, needs_csv, only)) = KNOWN.iter().find(|(known, ..)| known == name) else {
                return Err(malformed(option, format!("option \"{name}\" not recognized")));
            };
            if self.0[..at].iter().any(|earlier| earlier.name == *name) {
                return Err(malformed(option, "conflicting or redundant options"));
            }
            let title = name.to_ascii_uppercase();
            if needs_csv && !is_csv {
                return Err(refused(format!("COPY {title} requires CSV mode")));
            }
            if only.is_some_and(|only| only != direction) {
                let way = if direction == Direction::In { "FROM" } else { "TO" };
                let message = format!("COPY {title} cannot be used with COPY {way}");
                let is_refusal = matches!(name.as_str(), "default" | "force_quote");
                return Err(if is_refusal { refused(message) } else { invalid(message) });
            }
        }
        Ok(())
    }

    fn character(&self, name: &str, otherwise: u8) -> Result<u8> {
        match self.text(name)?.map(str::as_bytes) {
            None => Ok(otherwise),
            Some(&[byte]) => Ok(byte),
            Some(_) => Err(refused(format!("COPY {name} must be a single one-byte character"))),
        }
    }

    fn dialect(&self, is_csv: bool) -> Result<Dialect> {
        let delimiter = self.character("delimiter", if is_csv { b',' } else { b'\t' })?;
        let quote = self.character("quote", Quoting::USUAL.quote)?;
        let dialect = Dialect {
            csv: is_csv.then_some(Quoting { quote, escape: self.character("escape", quote)? }),
            delimiter,
            null: self.text("null")?.unwrap_or(if is_csv { "" } else { "\\N" }).to_owned(),
            default: self.text("default")?.map(str::to_owned),
            encoding: self.text("encoding")?.map_or(Ok(Encoding::Utf8), Encoding::named)?,
        };
        dialect.check()?;
        Ok(dialect)
    }

    fn header(&self, direction: Direction) -> Result<Header> {
        let Some(option) = self.find("header") else { return Ok(Header::Lines(0)) };
        if let Ok(present) = option.boolean() {
            return Ok(Header::Lines(present.into()));
        }
        let text = self.text("header")?.unwrap_or_default();
        let header = match text.parse() {
            Ok(lines) => Header::Lines(lines),
            Err(_) if text.eq_ignore_ascii_case("match") => Header::Match,
            Err(_) => {
                let message = "header requires a Boolean value, a number of lines, or \"match\"";
                return Err(malformed(option, message));
            }
        };
        match direction {
            Direction::In => Ok(header),
            Direction::Out => Err(refused(format!("cannot use \"{text}\" with HEADER in COPY TO"))),
        }
    }

    fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text(name)?.unwrap_or(choices[0].0);
        let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        found.map(|&(_, meaning)| meaning).ok_or_else(|| {
            invalid(format!("COPY {} \"{text}\" not recognized", name.to_ascii_uppercase()))
        })
    }

    fn tolerance(&self) -> Result<Option<Tolerance>> {
        let ignores = self.choice("on_error", &[("stop", false), ("ignore", true)])?;
        let verbosity = self.choice(
            "log_verbosity",
            &[
                ("default", Verbosity::Summary),
                ("silent", Verbosity::Silent),
                ("verbose", Verbosity::EachRow),
            ],
        )?;
        let limit = self.text("reject_limit")?.map(|text| match text.parse() {
            Ok(limit @ 1..) => Ok(limit),
            _ => Err(invalid(format!("REJECT_LIMIT ({text}) must be greater than zero"))),
        });
        let limit = limit.transpose()?;
        if limit.is_some() && !ignores {
            return Err(invalid("COPY REJECT_LIMIT requires ON_ERROR to be set to IGNORE"));
        }
        Ok(ignores.then_some(Tolerance { limit, verbosity }))
    }

    /// For each of `columns`, whether this option lists it.
    fn among(&self, name: &str, columns: &[&str]) -> Result<Vec<bool>> {
        let listed = match self.find(name).map(|option| &option.value) {
            None => &[][..],
            Some(OptionValue::All) => return Ok(vec![true; columns.len()]),
            Some(OptionValue::List(listed)) => listed,
            Some(_) => {
                let what = "must be a list of column names";
                return Err(invalid(format!("argument to option \"{name}\" {what}")));
            }
        };
        if let Some(stray) = listed.iter().find(|listed| !columns.contains(&listed.as_str())) {
            let title = name.to_ascii_uppercase();
            return Err(SqlError::new(
                SqlState::INVALID_COLUMN_REFERENCE,
                format!("{title} column \"{stray}\" not referenced by COPY"),
            ));
        }
        if let Some((_, name)) =
            listed.iter().enumerate().find(|(at, it)| listed[..*at].contains(it))
        {
            return Err(listed_twice(name));
        }
        Ok(columns.iter().map(|column| listed.iter().any(|listed| listed == column)).collect())
    }
}

impl Dialect {
    /// Refuses a choice of characters under which a line could be read in two ways.
    fn check(&self) -> Result<()> {
        let delimiter = char::from(self.delimiter);
        if matches!(delimiter, '\r' | '\n') {
            return Err(invalid("COPY delimiter cannot be newline or carriage return"));
        }
        match self.csv {
            None if matches!(delimiter, '\\' | '.' | 'a'..='z' | '0'..='9') => {
                return Err(invalid(format!("COPY delimiter cannot be \"{delimiter}\"")));
            }
            Some(csv) if csv.quote == self.delimiter => {
                return Err(invalid("COPY delimiter and quote must be different"));
            }
            _ => {}
        }
        self.check_marker("NULL", &self.null, invalid)?;
        let Some(default) = &self.default else { return Ok(()) };
        self.check_marker("DEFAULT", default, refused)?;
        if *default == self.null {
            return Err(refused("NULL specification and DEFAULT specification cannot be the same"));
        }
        Ok(())
    }

    fn check_marker(&self, title: &str, marker: &str, fault: fn(String) -> SqlError) -> Result<()> {
        if marker.contains(['\r', '\n']) {
            let name = title.to_ascii_lowercase();
            let what = "representation cannot use newline or carriage return";
            return Err(invalid(format!("COPY {name} {what}")));
        }
        let special = match self.csv {
            _ if marker.as_bytes().contains(&self.delimiter) => "COPY delimiter",
            Some(csv) if marker.as_bytes().contains(&csv.quote) => "CSV quote",
            _ => return Ok(()),
        };
        Err(fault(format!("{special} character must not appear in the {title} specification")))
    }
}

fn invalid(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

fn refused(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
}

fn malformed(option: &NamedOption, message: impl Into<String>) -> SqlError {
    let mut error = SqlError::new(SqlState::SYNTAX_ERROR, message);
    error.location = option.location;
    error
}

pub(super) fn listed_twice(column: &str) -> SqlError {
    let message = format!("column \"{column}\" specified more than once");
    SqlError::new(SqlState::DUPLICATE_COLUMN, message)
}

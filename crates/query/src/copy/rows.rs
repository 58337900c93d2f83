//! Turns a block of lines into encoded rows. This is most of the work of a load, and any thread
//! can do it.

use std::borrow::Cow;
use std::sync::Arc;

use bennu_binder::{Purpose, bind_expression};
use bennu_syntax::Copy;
use bennu_table::{Chunk, Column, Evaluator, RowExpression, Table};
use bennu_types::{Result, SqlError, SqlState, Style, Timestamp, Value};

use super::fields::{Field, Fields};
use super::lines::{Block, Line, bad_format};
use super::options::{Forced, Header, Options};
use super::{binary, hints};
use crate::client::Format;
use crate::context::Context;

/// The most of a line or a value that a message repeats.
const EXCERPT_BYTES: usize = 100;

/// What is needed to read the lines of one COPY.
pub(super) struct RowReader {
    pub table: Arc<Table>,
    /// Where in the table each field goes.
    pub positions: Vec<usize>,
    pub options: Options,
    pub style: Style,
    /// What `now` and `today` mean in a field.
    now: Timestamp,
    /// By position, for the columns that may need one.
    defaults: Vec<Option<Arc<dyn RowExpression>>>,
    /// The columns that the file lacks and that have a default.
    omitted: Vec<usize>,
    condition: Option<Arc<dyn RowExpression>>,
}

/// What became of a block.
pub(super) struct Rows {
    /// Each is tagged with its line's number.
    pub chunk: Chunk,
    /// How many rows failed the condition.
    pub excluded: usize,
    pub skipped: Vec<Skipped>,
    /// What stopped the reading, after the rows and skips above.
    pub outcome: Result<()>,
}

/// A row that `ON_ERROR ignore` left out.
pub(super) struct Skipped {
    /// Its line, column and value, in words.
    pub place: String,
    pub context: Option<String>,
}

/// Why a line gave no row.
enum Fault {
    Line(SqlError),
    Value { position: usize, text: String, error: SqlError },
}

impl From<SqlError> for Fault {
    fn from(error: SqlError) -> Fault {
        Fault::Line(error)
    }
}

impl RowReader {
    pub fn new(
        table: Arc<Table>,
        positions: Vec<usize>,
        options: Options,
        statement: &Copy,
        context: &Context,
    ) -> Result<RowReader> {
        let (mut defaults, mut omitted) = (Vec::new(), Vec::new());
        for (position, column) in table.visible_columns().iter().enumerate() {
            let is_omitted = !positions.contains(&position);
            let is_needed = (is_omitted || options.dialect.default.is_some())
                && (column.default.is_some() || column.identity.is_some());
            defaults.push(is_needed.then(|| context.default(column, &table)).transpose()?);
            omitted.extend((is_needed && is_omitted).then_some(position));
        }
        let (style, now) = (context.settings.style.clone(), context.transaction_time);
        let condition = condition(statement, &table, context)?;
        Ok(RowReader { table, positions, options, style, now, defaults, omitted, condition })
    }

    /// Whether rows draw from a sequence, whose numbers people expect to follow the file's order.
    pub fn draws_numbers(&self) -> bool {
        let defaulted = self.table.columns.iter().zip(&self.defaults).filter(|(_, d)| d.is_some());
        defaulted.map(|(column, _)| column).any(|column| {
            let mut relations = column.default.iter().flat_map(|sql| &sql.relations);
            column.identity.is_some() || relations.any(|relation| relation.oid != self.table.oid)
        })
    }

    /// The column of each field.
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.positions.iter().map(|&position| &self.table.columns[position])
    }

    /// Reads a block whose first `header_lines` lines belong to the header.
    pub fn read(&self, block: &Block, header_lines: usize, chunk: Chunk) -> Rows {
        let mut rows = Rows { chunk, excluded: 0, skipped: Vec::new(), outcome: Ok(()) };
        let mut fields = Fields::default();
        let mut row = vec![Value::Null; self.table.columns.len()];
        if self.options.format == Format::Binary {
            let mut read = |line| self.read_binary(block, line, &mut row, &mut rows);
            return Rows { outcome: block.lines.iter().try_for_each(&mut read), ..rows };
        }
        for (index, line) in block.lines.iter().enumerate() {
            let bytes = &block.bytes[line.place.clone()];
            let read = if index < header_lines {
                self.check_header(bytes, &mut fields)
            } else if self.is_blank(bytes) {
                continue;
            } else {
                self.read_row(bytes, &mut fields, &mut row)
                    .and_then(|()| Ok(self.keep(&mut row, line, &mut rows)?))
            };
            match read.map_err(|fault| self.excuse(fault, block, line)) {
                Ok(()) => {}
                Err(Ok(skipped)) => rows.skipped.push(skipped),
                Err(Err(error)) => return Rows { outcome: Err(error), ..rows },
            }
        }
        rows
    }

    fn read_binary(
        &self,
        block: &Block,
        line: &Line,
        row: &mut [Value],
        rows: &mut Rows,
    ) -> Result<()> {
        let mut rest = &block.bytes[line.place.clone()];
        row.fill(Value::Null);
        for &position in &self.positions {
            let Column { name, ty, .. } = &self.table.columns[position];
            row[position] = binary::take_field(&mut rest)
                .and_then(|field| field.map_or(Ok(Value::Null), |bytes| ty.parse_binary(bytes)))
                .map_err(|error| {
                    error.with_context(format!("{}, column {name}", self.context(line.number)))
                })?;
        }
        self.fill_omitted(row)
            .and_then(|()| self.keep(row, line, rows))
            .map_err(|error| error.with_context(self.context(line.number)))
    }

    fn keep(&self, row: &mut [Value], line: &Line, rows: &mut Rows) -> Result<()> {
        if let Some(condition) = &self.condition
            && condition.evaluate(row)?.as_bool() != Some(true)
        {
            rows.excluded += 1;
            return Ok(());
        }
        rows.chunk.push(row, line.number)
    }

    /// Only a line that could not be a row counts as blank.
    fn is_blank(&self, bytes: &[u8]) -> bool {
        self.positions.len() > 1
            && bytes.iter().all(|&byte| byte == b' ' && byte != self.options.dialect.delimiter)
    }

    fn read_row(&self, bytes: &[u8], fields: &mut Fields, row: &mut [Value]) -> Result<(), Fault> {
        let line = self.options.dialect.encoding.decode(bytes)?;
        fields.split(&line, &self.options.dialect)?;
        if fields.len() > self.positions.len() && !line.is_empty() {
            return Err(bad_format("extra data after last expected column").into());
        }
        row.fill(Value::Null);
        let places = self.positions.iter().zip(&self.options.forced);
        for (field, (&position, &forced)) in fields.iter(&line).zip(places) {
            if self.options.dialect.default.as_deref() == Some(field.spelled) {
                row[position] = self.default(position)?;
            } else if !self.is_null(field, forced) {
                row[position] = (self.table.columns[position].ty)
                    .parse_at(field.text, &self.style, self.now)
                    .map_err(|error| Fault::Value { position, text: field.text.into(), error })?;
            }
        }
        if let Some(&position) = self.positions.get(fields.len()) {
            let name = &self.table.columns[position].name;
            return Err(bad_format(format!("missing data for column \"{name}\"")).into());
        }
        Ok(self.fill_omitted(row)?)
    }

    fn fill_omitted(&self, row: &mut [Value]) -> Result<()> {
        for &position in &self.omitted {
            row[position] = self.default(position)?;
        }
        Ok(())
    }

    fn is_null(&self, field: Field, forced: Forced) -> bool {
        let null = &self.options.dialect.null;
        if field.spelled == null { !forced.not_null } else { forced.null && field.text == null }
    }

    fn default(&self, position: usize) -> Result<Value> {
        let Some(default) = &self.defaults[position] else {
            let name = &self.table.columns[position].name;
            return Err(bad_format("unexpected default marker in COPY data")
                .with_detail(format!("Column \"{name}\" has no default value.")));
        };
        default.evaluate(&[])
    }

    fn check_header(&self, bytes: &[u8], fields: &mut Fields) -> Result<(), Fault> {
        let dialect = &self.options.dialect;
        // Even a line that is skipped must be text: psql sends all of a UTF-16 file as one line.
        let line = dialect.encoding.decode(bytes)?;
        match self.options.header {
            // A lone quote in a title would otherwise take the whole file with it.
            Header::Lines(2..) if dialect.csv.is_some() => return Ok(fields.split(&line, dialect)?),
            Header::Lines(_) => return Ok(()),
            Header::Match => fields.split(&line, dialect)?,
        }
        let (got, expected) = (fields.len(), self.positions.len());
        if got != expected {
            let counts = format!("got {got}, expected {expected}");
            let message = format!("wrong number of fields in header line: {counts}");
            return Err(bad_format(message).into());
        }
        for (number, (field, column)) in (1..).zip(fields.iter(&line).zip(self.columns())) {
            let got = match field {
                _ if field.spelled == dialect.null => format!("null value (\"{}\")", dialect.null),
                _ if field.text != column.name => format!("\"{}\"", field.text),
                _ => continue,
            };
            let names = format!("got {got}, expected \"{}\"", column.name);
            let message = format!("column name mismatch in header line field {number}: {names}");
            return Err(bad_format(message).into());
        }
        Ok(())
    }

    /// Skips the line if the options allow that, and otherwise gives the error for the client.
    #[cold]
    fn excuse(&self, fault: Fault, block: &Block, line: &Line) -> Result<Skipped> {
        let context = self.context(line.number);
        let (mut error, value) = match fault {
            Fault::Value { position, text, error } => {
                let column @ Column { name, .. } = &self.table.columns[position];
                let shown = excerpt(&text);
                let mut error =
                    error.with_context(format!("{context}, column {name}: \"{shown}\""));
                if self.options.tolerance.is_some() {
                    let place = format!("line {} for column \"{name}\": \"{shown}\"", line.number);
                    return Ok(Skipped { place, context: error.context.take() });
                }
                (error, Some((column, text)))
            }
            Fault::Line(error) => {
                match self.options.dialect.encoding.decode(&block.bytes[line.place.clone()]) {
                    Ok(text) => {
                        (error.with_context(format!("{context}: \"{}\"", excerpt(&text))), None)
                    }
                    Err(_) => (error.with_context(context), None),
                }
            }
        };
        let value = value.as_ref().map(|(column, text)| (*column, text.as_str()));
        if let Some(hint) = hints::cause(self, block, line, value) {
            error.hint = Some(hint);
        }
        Err(error)
    }

    pub fn context(&self, line: u64) -> String {
        format!("COPY {}, line {line}", self.table.name)
    }
}

fn condition(
    statement: &Copy,
    table: &Table,
    context: &Context,
) -> Result<Option<Arc<dyn RowExpression>>> {
    let Some(written) = &statement.condition else { return Ok(None) };
    let bound =
        bind_expression(&context.names(), &written.ast, Some(table), Purpose::CopyCondition)?;
    let mut read = table.columns.iter().filter(|column| bound.columns.contains(&column.number));
    if read.any(|column| column.generation.is_some()) {
        return Err(SqlError::new(
            SqlState::INVALID_COLUMN_REFERENCE,
            "generated columns are not supported in COPY FROM WHERE conditions",
        ));
    }
    Ok(Some(context.row_expression(Arc::new(context.scalar(&bound, Some(table))?))))
}

fn excerpt(text: &str) -> Cow<'_, str> {
    match &text[..text.floor_char_boundary(EXCERPT_BYTES)] {
        start if start.len() < text.len() => format!("{start}...").into(),
        whole => whole.into(),
    }
}

//! `COPY TO STDOUT`: rows in a form that `COPY FROM` reads back unchanged.

use bennu_syntax::NamedOption;
use bennu_table::Oid;
use bennu_types::{Result, Style, Value};

use super::binary;
use super::fields::write_field;
use super::options::{Direction, Header, Options};
use super::progress::Listing;
use crate::client::{Client, Format, Tag};
use crate::context::Context;

/// One COPY's output. The caller flushes the client whenever it is full.
pub(crate) struct CopyOut {
    options: Options,
    style: Style,
    line: Vec<u8>,
    field: Vec<u8>,
    listing: Listing,
}

impl CopyOut {
    /// Checks the options, announces the data and sends the header.
    pub fn start(
        options: &[NamedOption],
        columns: &[&str],
        table: Option<Oid>,
        context: &Context,
        client: &mut dyn Client,
    ) -> Result<CopyOut> {
        let options = Options::new(options, Direction::Out, columns)?;
        let listing = Listing::new(&context.session, table, Direction::Out);
        let style = context.settings.style.clone();
        let mut copy = CopyOut { options, style, line: Vec::new(), field: Vec::new(), listing };
        client.start_copy_out(columns.len(), copy.options.format);
        if copy.options.format == Format::Binary {
            // Drivers expect it in one message with the first row.
            binary::write_header(&mut copy.line);
        } else if copy.options.header == Header::Lines(1) {
            let names: Vec<_> = columns.iter().copied().map(Value::text).collect();
            copy.format(&names, |_, _| false)?;
            copy.send(client);
        }
        Ok(copy)
    }

    pub fn row(&mut self, values: &[Value], client: &mut dyn Client) -> Result<()> {
        match self.options.format {
            Format::Text => self.format(values, |options, column| options.forced[column].quote)?,
            Format::Binary => binary::write_row(values, &mut self.line),
        }
        self.send(client);
        self.listing.progress.rows.add(1);
        Ok(())
    }

    pub fn finish(mut self, client: &mut dyn Client) -> Tag {
        if self.options.format == Format::Binary {
            binary::write_trailer(&mut self.line);
            self.send(client);
        }
        client.finish_copy_out();
        Tag::Copy(self.listing.progress.rows.get())
    }

    fn send(&mut self, client: &mut dyn Client) {
        client.copy_line(&self.line);
        self.listing.progress.bytes.add(self.line.len());
        self.line.clear();
    }

    fn format(&mut self, values: &[Value], is_forced: fn(&Options, usize) -> bool) -> Result<()> {
        let CopyOut { options, style, line, field, .. } = self;
        let dialect = &options.dialect;
        for (column, value) in values.iter().enumerate() {
            if column > 0 {
                line.push(dialect.delimiter);
            }
            field.clear();
            value.write_text(style, field);
            let is_end_marker = values.len() == 1 && field == b"\\.";
            match value.is_null() {
                true => line.extend(dialect.null.as_bytes()),
                false => {
                    write_field(field, dialect, is_forced(options, column) || is_end_marker, line)
                }
            }
        }
        line.push(b'\n');
        dialect.encoding.encode(line)
    }
}

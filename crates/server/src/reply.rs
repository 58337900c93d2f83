//! The server's messages, written into one buffer that is sent as seldom as possible.

use std::io::Write;

use bennu_query::{Format, OutputColumn, STALE_STATEMENT, Status, Tag};
use bennu_types::{Report, Style, Type, Value};
use bytes::BufMut;

/// A buffer that one huge row has grown past this is not kept.
const MOST_KEPT_BYTES: usize = 256 << 10;

/// The messages that have no body.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Signal {
    ParseComplete = b'1',
    BindComplete = b'2',
    CloseComplete = b'3',
    CopyDone = b'c',
    EmptyQuery = b'I',
    NoData = b'n',
    PortalSuspended = b's',
}

#[derive(Default)]
pub(crate) struct Replies {
    bytes: Vec<u8>,
    sent: usize,
    /// Where the last complete message ends. A panic may leave half of one after it.
    complete: usize,
}

impl Replies {
    pub fn unsent(&self) -> &[u8] {
        &self.bytes[self.sent..self.complete]
    }

    pub fn mark_sent(&mut self, count: usize) {
        self.sent += count;
        if self.sent == self.complete {
            (self.sent, self.complete) = (0, 0);
            self.bytes.clear();
            self.bytes.shrink_to(MOST_KEPT_BYTES);
        }
    }

    pub fn signal(&mut self, signal: Signal) {
        self.message(signal as u8, |_| ());
    }

    pub fn negotiate_version(&mut self, version: i32, unknown_options: &[&str]) {
        self.message(b'v', |out| {
            out.put_i32(version);
            out.put_i32(unknown_options.len() as i32);
            unknown_options.iter().for_each(|option| put_string(out, option));
        });
    }

    pub fn authenticated(&mut self) {
        self.message(b'R', |out| out.put_i32(0));
    }

    pub fn offer_sasl(&mut self, mechanisms: &[&str]) {
        self.message(b'R', |out| {
            out.put_i32(10);
            mechanisms.iter().for_each(|mechanism| put_string(out, mechanism));
            out.push(0);
        });
    }

    pub fn continue_sasl(&mut self, data: &str) {
        self.message(b'R', |out| {
            out.put_i32(11);
            out.put_slice(data.as_bytes());
        });
    }

    pub fn finish_sasl(&mut self, data: &str) {
        self.message(b'R', |out| {
            out.put_i32(12);
            out.put_slice(data.as_bytes());
        });
    }

    pub fn cancel_key(&mut self, process_id: i32, secret: &[u8]) {
        self.message(b'K', |out| {
            out.put_i32(process_id);
            out.put_slice(secret);
        });
    }

    pub fn parameter_status(&mut self, name: &str, value: &str) {
        self.message(b'S', |out| {
            put_string(out, name);
            put_string(out, value);
        });
    }

    pub fn ready(&mut self, status: Status) {
        let letter = match status {
            Status::Idle => b'I',
            Status::InTransaction => b'T',
            Status::Failed => b'E',
        };
        self.message(b'Z', |out| out.push(letter));
    }

    pub fn parameter_types(&mut self, types: &[Type]) {
        self.message(b't', |out| {
            out.put_u16(types.len() as u16);
            types.iter().for_each(|ty| out.put_u32(ty.oid()));
        });
    }

    pub fn columns(&mut self, columns: Option<&[OutputColumn]>, formats: &[Format]) {
        let Some(columns) = columns else { return self.signal(Signal::NoData) };
        self.message(b'T', |out| {
            out.put_u16(columns.len() as u16);
            for (index, column) in columns.iter().enumerate() {
                let (table, number) = column.origin.map_or((0, 0), |(oid, number)| (oid.0, number));
                put_string(out, &column.name);
                out.put_u32(table);
                out.put_u16(number);
                out.put_u32(column.ty.oid());
                out.put_i16(column.ty.wire_size());
                out.put_i32(column.ty.type_modifier());
                out.put_u16((Format::of_column(formats, index) == Format::Binary).into());
            }
        });
    }

    pub fn row(&mut self, values: &[Value], formats: &[Format], style: &Style) {
        self.message(b'D', |out| {
            out.put_u16(values.len() as u16);
            for (index, value) in values.iter().enumerate() {
                out.put_i32(-1);
                let start = out.len();
                match Format::of_column(formats, index) {
                    _ if value.is_null() => continue,
                    Format::Text => value.write_text(style, out),
                    Format::Binary => value.write_binary(out),
                }
                let length = (out.len() - start) as u32;
                out[start - 4..start].copy_from_slice(&length.to_be_bytes());
            }
        });
    }

    pub fn complete(&mut self, tag: &Tag) {
        self.message(b'C', |out| drop(write!(out, "{tag}\0")));
    }

    pub fn start_copy_in(&mut self, columns: usize, format: Format) {
        self.message(b'G', |out| put_formats(out, columns, format));
    }

    pub fn start_copy_out(&mut self, columns: usize, format: Format) {
        self.message(b'H', |out| put_formats(out, columns, format));
    }

    pub fn copy_data(&mut self, data: &[u8]) {
        self.message(b'd', |out| out.put_slice(data));
    }

    pub fn error(&mut self, severity: &str, report: &Report) {
        self.message(b'E', |out| put_report(out, severity, report));
    }

    pub fn notice(&mut self, severity: &str, report: &Report) {
        self.message(b'N', |out| put_report(out, severity, report));
    }

    fn message(&mut self, kind: u8, body: impl FnOnce(&mut Vec<u8>)) {
        let start = self.complete;
        self.bytes.truncate(start);
        self.bytes.extend_from_slice(&[kind, 0, 0, 0, 0]);
        body(&mut self.bytes);
        self.complete = self.bytes.len();
        let length = (self.complete - start - 1) as u32;
        self.bytes[start + 1..start + 5].copy_from_slice(&length.to_be_bytes());
    }
}

/// A NUL inside the text would end the field early, and let the rest pass for other fields.
fn put_string(out: &mut Vec<u8>, text: &str) {
    out.extend(text.bytes().map(|byte| if byte == 0 { b'?' } else { byte }));
    out.push(0);
}

fn put_formats(out: &mut Vec<u8>, columns: usize, format: Format) {
    let is_binary = format == Format::Binary;
    out.put_u8(is_binary.into());
    out.put_u16(columns as u16);
    (0..columns).for_each(|_| out.put_u16(is_binary.into()));
}

fn put_report(out: &mut Vec<u8>, severity: &str, report: &Report) {
    let position = report.position.map(|position| position.to_string());
    let fields = [
        (b'S', Some(severity)),
        (b'V', Some(severity)),
        (b'C', Some(report.state.as_str())),
        (b'M', Some(&report.message)),
        (b'D', report.detail.as_deref()),
        (b'H', report.hint.as_deref()),
        (b'P', position.as_deref()),
        (b'W', report.context.as_deref()),
        (b's', report.schema.as_deref()),
        (b't', report.table.as_deref()),
        (b'c', report.column.as_deref()),
        (b'n', report.constraint.as_deref()),
        // Drivers prepare a statement again only if the error names this routine of PostgreSQL's.
        (b'R', (report.message == STALE_STATEMENT).then_some("RevalidateCachedQuery")),
    ];
    for (kind, text) in fields {
        if let Some(text) = text {
            out.push(kind);
            put_string(out, text);
        }
    }
    out.push(0);
}

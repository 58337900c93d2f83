//! Cuts a script into statements, backslash commands and COPY data, a line at a time, so that a
//! dump of any size can be run.

use bennu_query::CopyProgress;
use bennu_types::{Result, SqlError, SqlState, utf8};
use tokio::fs::File;
use tokio::io::{AsyncBufReadExt, BufReader};

const BUFFER_BYTES: usize = 256 << 10;

pub enum Item {
    Statement(String),
    /// A backslash and the rest of its line.
    Meta(String),
}

pub struct Script {
    name: String,
    input: BufReader<File>,
    lines_read: u64,
    /// The line on which the last item began; 0 before the first.
    item_line: u64,
    /// The line that is being cut up, and how much of it has been used.
    line: String,
    used: usize,
}

impl Script {
    pub fn new(name: String, file: File) -> Script {
        let input = BufReader::with_capacity(BUFFER_BYTES, file);
        Script { name, input, lines_read: 0, item_line: 0, line: String::new(), used: 0 }
    }

    /// Where the last item began, as a prefix for messages.
    pub fn place(&self) -> String {
        if self.item_line == 0 {
            String::new()
        } else {
            format!("{}:{}: ", self.name, self.item_line)
        }
    }

    pub async fn next_item(&mut self) -> Result<Option<Item>> {
        let (mut sql, mut lexer) = (String::new(), Lexer::default());
        loop {
            if self.used == self.line.len() && !self.next_line().await? {
                return Ok((!sql.is_empty()).then_some(Item::Statement(sql)));
            }
            let rest = &self.line[self.used..];
            if sql.is_empty() {
                self.item_line = self.lines_read;
                let start = rest.trim();
                if start.is_empty() || is_line_comment(start.as_bytes()) {
                    self.used = self.line.len();
                    continue;
                }
            }
            if !lexer.has_begun && lexer.open.is_none() && rest.trim_start().starts_with('\\') {
                self.used = self.line.len();
                return Ok(Some(Item::Meta(rest.trim().to_owned())));
            }
            let end = lexer.statement_end(rest);
            let part = &rest[..end.unwrap_or(rest.len())];
            self.used += part.len();
            sql.push_str(if sql.is_empty() { part.trim_start() } else { part });
            if end.is_some() {
                return Ok(Some(Item::Statement(sql)));
            }
        }
    }

    /// Appends a line of COPY data. In a script, `\.` ends the data.
    pub async fn read_copy_data(&mut self, data: &mut Vec<u8>) -> Result<CopyProgress> {
        let start = data.len();
        if !self.read_line(data).await? {
            return Ok(CopyProgress::Done);
        }
        if self.item_line > 0 && matches!(&data[start..], b"\\." | b"\\.\n" | b"\\.\r\n") {
            data.truncate(start);
            return Ok(CopyProgress::Done);
        }
        Ok(CopyProgress::More)
    }

    async fn next_line(&mut self) -> Result<bool> {
        let mut bytes = Vec::new();
        let is_there = self.read_line(&mut bytes).await?;
        let line = utf8(&bytes).inspect_err(|_| self.item_line = self.lines_read)?;
        let line = line.strip_prefix('\u{feff}').filter(|_| self.lines_read == 1).unwrap_or(line);
        (self.line, self.used) = (line.to_owned(), 0);
        Ok(is_there)
    }

    async fn read_line(&mut self, bytes: &mut Vec<u8>) -> Result<bool> {
        let count = self.input.read_until(b'\n', bytes).await.map_err(|error| {
            SqlError::new(SqlState::IO_ERROR, format!("could not read {:?}: {error}", self.name))
        })?;
        self.lines_read += 1;
        Ok(count > 0)
    }
}

/// Phoenix's `//` begins one too, but `//*` is a division and a bracketed comment.
fn is_line_comment(rest: &[u8]) -> bool {
    rest.starts_with(b"--") || rest.starts_with(b"//") && !rest.starts_with(b"//*")
}

/// Knows just enough of SQL to tell which semicolon ends a statement.
#[derive(Default)]
struct Lexer {
    open: Option<Open>,
    brackets: usize,
    /// Whether anything but comments has come.
    has_begun: bool,
}

/// What may run on over the end of a line.
enum Open {
    /// A string or a name, up to this text.
    Quoted(String),
    /// `E'...'`, in which a backslash hides the next character.
    Escaped,
    Comments {
        depth: usize,
    },
}

impl Lexer {
    /// Reads on in a line, and returns the length of it that completes the statement.
    fn statement_end(&mut self, line: &str) -> Option<usize> {
        let mut rest = line.as_bytes();
        while !rest.is_empty() {
            if self.open.is_none() && self.brackets == 0 && rest[0] == b';' {
                return Some(line.len() - rest.len() + 1);
            }
            let length = match self.open.take() {
                Some(open) => self.step_inside(open, rest),
                None => self.step(rest),
            };
            rest = &rest[length.min(rest.len())..];
        }
        None
    }

    /// Passes one token, or the start of one that may span lines, and returns its length.
    fn step(&mut self, rest: &[u8]) -> usize {
        let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80;
        let (open, length) = match rest {
            _ if is_line_comment(rest) => return rest.len(),
            [space, ..] if space.is_ascii_whitespace() => return 1,
            [b'/', b'*', ..] => {
                self.open = Some(Open::Comments { depth: 1 });
                return 2;
            }
            [b'e' | b'E', b'\'', ..] => (Some(Open::Escaped), 2),
            [quote @ (b'\'' | b'"'), ..] => (Some(Open::Quoted(char::from(*quote).into())), 1),
            [b'$', after @ ..] => {
                let length = after.iter().take_while(|&&byte| is_in_word(byte)).count() + 2;
                match rest.get(..length) {
                    Some(tag @ [_, first, ..])
                        if tag.ends_with(b"$") && !first.is_ascii_digit() =>
                    {
                        (Some(Open::Quoted(String::from_utf8_lossy(tag).into())), length)
                    }
                    _ => (None, 1),
                }
            }
            [bracket @ (b'(' | b')'), ..] => {
                let change = if *bracket == b'(' { 1 } else { -1 };
                self.brackets = self.brackets.saturating_add_signed(change);
                (None, 1)
            }
            _ => {
                let word = rest.iter().take_while(|&&byte| is_in_word(byte) || byte == b'$');
                (None, word.count().max(1))
            }
        };
        (self.open, self.has_begun) = (open, true);
        length
    }

    fn step_inside(&mut self, open: Open, rest: &[u8]) -> usize {
        let length;
        (self.open, length) = match (open, rest) {
            (Open::Quoted(end), _) if rest.starts_with(end.as_bytes()) => (None, end.len()),
            (Open::Escaped, [b'\\', ..] | [b'\'', b'\'', ..]) => (Some(Open::Escaped), 2),
            (Open::Escaped, [b'\'', ..]) => (None, 1),
            (Open::Comments { depth }, [b'/', b'*', ..]) => {
                (Some(Open::Comments { depth: depth + 1 }), 2)
            }
            (Open::Comments { depth }, [b'*', b'/', ..]) => {
                ((depth > 1).then_some(Open::Comments { depth: depth - 1 }), 2)
            }
            (open, _) => (Some(open), 1),
        };
        length
    }
}

//! A blocking client that hides nothing: tests see every message, tag and notice, and can send
//! what no driver would. It shares no code with the server.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Duration;

use tokio_rustls::rustls::{self, ClientConnection};

/// How long a reply may take before the server counts as hung.
const PATIENCE: Duration = Duration::from_secs(120);

pub const PROTOCOL_3_0: i32 = 3 << 16;
pub const CANCEL_REQUEST: i32 = 80_877_102;
pub const SSL_REQUEST: i32 = 80_877_103;

pub struct Connection {
    stream: BufReader<Stream>,
    unsent: Vec<u8>,
    /// The body of BackendKeyData.
    pub cancel_key: Vec<u8>,
    pub parameters: BTreeMap<String, String>,
}

/// The messages up to a ReadyForQuery, or up to the end of the connection.
#[derive(Debug, Default)]
pub struct Answer {
    /// The type byte of each message.
    pub kinds: String,
    /// The body of the last Authentication message, after its code.
    pub challenge: Vec<u8>,
    pub columns: Vec<Column>,
    pub parameter_types: Vec<u32>,
    pub rows: Vec<Vec<Option<Vec<u8>>>>,
    /// The exact bytes of a `COPY TO`.
    pub copied: Vec<u8>,
    pub tags: Vec<String>,
    pub notices: Vec<Report>,
    pub error: Option<Report>,
    /// `I`, `T` or `E`; none if the server hung up.
    pub status: Option<char>,
}

#[derive(Debug)]
pub struct Column {
    pub name: String,
    pub table: u32,
    pub number: i16,
    pub type_oid: u32,
    pub modifier: i32,
    pub format: i16,
}

/// The fields of an error or a notice, by their type bytes.
#[derive(Debug)]
pub struct Report(BTreeMap<char, String>);

impl Report {
    pub fn field(&self, kind: char) -> &str {
        self.0.get(&kind).map_or("", String::as_str)
    }

    /// The report as psql prints it.
    pub fn lines(&self) -> Vec<String> {
        let labels = [(self.field('S'), 'M'), ("DETAIL", 'D'), ("HINT", 'H'), ("CONTEXT", 'W')];
        let labelled = |(label, kind)| Some(format!("{label}: {}", self.0.get(&kind)?));
        labels.into_iter().filter_map(labelled).collect()
    }
}

impl Answer {
    /// The SQLSTATE of the error, or of success.
    pub fn state(&self) -> &str {
        self.error.as_ref().map_or("00000", |error| error.field('C'))
    }

    /// Each row as its values with a space between them.
    pub fn lines(&self) -> Vec<String> {
        let show = |value: &Option<Vec<u8>>| match value.as_deref() {
            None => "NULL".to_owned(),
            Some([]) => "(empty)".to_owned(),
            Some(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        };
        self.rows.iter().map(|row| row.iter().map(show).collect::<Vec<_>>().join(" ")).collect()
    }
}

impl Connection {
    /// Connects without a word.
    pub fn open(address: SocketAddr) -> io::Result<Connection> {
        Connection::over(TcpStream::connect(address)?)
    }

    pub fn over(socket: TcpStream) -> io::Result<Connection> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(Connection {
            stream: BufReader::new(Stream { socket, tls: None }),
            unsent: Vec::new(),
            cancel_key: Vec::new(),
            parameters: BTreeMap::new(),
        })
    }

    /// Makes the handshake at once, without asking the server first.
    pub fn encrypt(&mut self, mut tls: ClientConnection) -> io::Result<()> {
        let stream = self.stream.get_mut();
        tls.complete_io(&mut stream.socket)?;
        stream.tls = Some(tls);
        Ok(())
    }

    /// What is written here bypasses TLS.
    pub fn socket(&self) -> &TcpStream {
        &self.stream.get_ref().socket
    }

    /// Sends what is queued and then the end of the stream, but can still read.
    pub fn cut_off(&mut self) -> &mut Self {
        let _ = self.send().socket().shutdown(Shutdown::Write);
        self
    }

    pub fn start_up(&mut self, version: i32, parameters: &[(&str, &str)]) -> Answer {
        self.first_packet(version, parameters).answer()
    }

    pub fn first_packet(&mut self, version: i32, parameters: &[(&str, &str)]) -> &mut Self {
        let mut body = version.to_be_bytes().to_vec();
        for (name, value) in parameters {
            body.extend(terminated(name));
            body.extend(terminated(value));
        }
        body.push(0);
        self.untyped(&body)
    }

    /// Queues bytes as they are.
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.unsent.extend(bytes);
        self
    }

    /// Queues a message with a length and no type byte.
    pub fn untyped(&mut self, body: &[u8]) -> &mut Self {
        self.raw(&(body.len() as u32 + 4).to_be_bytes()).raw(body)
    }

    pub fn message(&mut self, kind: u8, body: &[u8]) -> &mut Self {
        self.raw(&[kind]).untyped(body)
    }

    pub fn query(&mut self, sql: &str) -> &mut Self {
        self.message(b'Q', &terminated(sql))
    }

    pub fn parse(&mut self, statement: &str, sql: &str, types: &[u32]) -> &mut Self {
        let mut body = [terminated(statement), terminated(sql)].concat();
        body.extend((types.len() as u16).to_be_bytes());
        body.extend(types.iter().flat_map(|oid| oid.to_be_bytes()));
        self.message(b'P', &body)
    }

    /// Binds text values, for text results.
    pub fn bind(&mut self, portal: &str, statement: &str, values: &[&str]) -> &mut Self {
        let values: Vec<_> = values.iter().map(|value| Some(value.as_bytes())).collect();
        self.bind_formats(portal, statement, &[], &values, &[])
    }

    pub fn bind_formats(
        &mut self,
        portal: &str,
        statement: &str,
        formats: &[i16],
        values: &[Option<&[u8]>],
        result_formats: &[i16],
    ) -> &mut Self {
        let list = |formats: &[i16]| -> Vec<u8> {
            [formats.len() as i16].iter().chain(formats).flat_map(|n| n.to_be_bytes()).collect()
        };
        let mut body = [terminated(portal), terminated(statement), list(formats)].concat();
        body.extend((values.len() as u16).to_be_bytes());
        for value in values {
            body.extend(value.map_or(-1, |bytes| bytes.len() as i32).to_be_bytes());
            body.extend(value.unwrap_or_default());
        }
        body.extend(list(result_formats));
        self.message(b'B', &body)
    }

    /// `target` is `S` for a statement and `P` for a portal.
    pub fn describe(&mut self, target: char, name: &str) -> &mut Self {
        self.message(b'D', &terminated(&format!("{target}{name}")))
    }

    pub fn close(&mut self, target: char, name: &str) -> &mut Self {
        self.message(b'C', &terminated(&format!("{target}{name}")))
    }

    pub fn execute(&mut self, portal: &str, max_rows: i32) -> &mut Self {
        self.message(b'E', &[&terminated(portal)[..], &max_rows.to_be_bytes()].concat())
    }

    pub fn sync(&mut self) -> Answer {
        self.message(b'S', &[]).answer()
    }

    /// Sends what is queued. If the server has hung up, the next answer says so.
    pub fn send(&mut self) -> &mut Self {
        let _ = self.stream.get_mut().write_all(&std::mem::take(&mut self.unsent));
        self
    }

    /// Whether nothing comes from the server for this long.
    pub fn is_silent_for(&mut self, wait: Duration) -> bool {
        self.send().socket().set_read_timeout(Some(wait)).unwrap();
        let silent = self.stream.fill_buf().is_err_and(|error| is_timeout(&error));
        self.socket().set_read_timeout(Some(PATIENCE)).unwrap();
        silent
    }

    pub fn read_byte(&mut self) -> u8 {
        let mut byte = [0];
        self.send().stream.read_exact(&mut byte).unwrap();
        byte[0]
    }

    pub fn answer(&mut self) -> Answer {
        self.answer_until(b'Z')
    }

    /// Reads up to a message of this type, or up to a ReadyForQuery.
    pub fn answer_until(&mut self, last: u8) -> Answer {
        self.send();
        let mut answer = Answer::default();
        loop {
            match self.receive() {
                Ok((kind, body)) => {
                    self.take_in(kind, Body(&body), &mut answer);
                    if kind == last || kind == b'Z' {
                        return answer;
                    }
                }
                Err(error) if is_timeout(&error) => panic!("the server hangs after {answer:?}"),
                Err(_) => return answer,
            }
        }
    }

    /// Runs SQL, and gives these pieces of data to a `COPY FROM STDIN` in it.
    pub fn copy<'a>(&mut self, sql: &str, data: impl IntoIterator<Item = &'a [u8]>) -> Answer {
        let before = self.query(sql).answer_until(b'G');
        if !before.kinds.ends_with('G') {
            return before;
        }
        for piece in data {
            self.message(b'd', piece);
        }
        self.message(b'c', &[]).answer()
    }

    pub fn run(&mut self, sql: &str) -> Answer {
        self.query(sql).answer()
    }

    /// Runs SQL that must succeed, and returns its rows.
    #[track_caller]
    pub fn lines(&mut self, sql: &str) -> Vec<String> {
        let answer = self.run(sql);
        assert!(answer.error.is_none() && answer.status.is_some(), "{sql}: {answer:?}");
        answer.lines()
    }

    /// Sends a cancel request with this key, and waits until the server has dealt with it.
    pub fn cancel(&self, key: &[u8]) {
        let mut side = Connection::open(self.socket().peer_addr().unwrap()).unwrap();
        let answer = side.untyped(&[&CANCEL_REQUEST.to_be_bytes(), key].concat()).answer();
        assert_eq!(answer.kinds, "");
    }

    fn receive(&mut self) -> io::Result<(u8, Vec<u8>)> {
        let mut head = [0; 5];
        self.stream.read_exact(&mut head)?;
        let mut body = vec![0; Body(&head[1..]).int32() as usize - 4];
        self.stream.read_exact(&mut body)?;
        Ok((head[0], body))
    }

    fn take_in(&mut self, kind: u8, mut body: Body, answer: &mut Answer) {
        answer.kinds.push(kind.into());
        match kind {
            b'C' => answer.tags.push(body.string()),
            b'D' => answer.rows.push(body.list(Body::value)),
            b'E' => answer.error = Some(body.report()),
            b'K' => self.cancel_key = body.0.to_vec(),
            b'N' => answer.notices.push(body.report()),
            b'R' => answer.challenge = body.0[4..].to_vec(),
            b'S' => drop(self.parameters.insert(body.string(), body.string())),
            b'T' => answer.columns = body.list(Body::column),
            b'Z' => answer.status = Some(body.0[0].into()),
            b'd' => {
                answer.copied.extend(body.0);
                answer.rows.push(vec![Some(body.0.strip_suffix(b"\n").unwrap_or(body.0).to_vec())]);
            }
            b't' => answer.parameter_types = body.list(|body| body.int32() as u32),
            _ => {}
        }
    }
}

struct Stream {
    socket: TcpStream,
    tls: Option<ClientConnection>,
}

impl Stream {
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(tls, &mut self.socket).write_all(bytes),
            None => self.socket.write_all(bytes),
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(tls, &mut self.socket).read(buffer),
            None => self.socket.read(buffer),
        }
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut)
}

fn terminated(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0]].concat()
}

/// What is still unread of a message.
struct Body<'a>(&'a [u8]);

impl<'a> Body<'a> {
    fn take(&mut self, count: usize) -> &'a [u8] {
        self.0.split_off(..count).expect("a whole message")
    }

    fn int16(&mut self) -> i16 {
        i16::from_be_bytes(self.take(2).try_into().unwrap())
    }

    fn int32(&mut self) -> i32 {
        i32::from_be_bytes(self.take(4).try_into().unwrap())
    }

    fn string(&mut self) -> String {
        let length = self.0.iter().position(|&byte| byte == 0).expect("a terminated string");
        String::from_utf8(self.take(length + 1)[..length].to_vec()).unwrap()
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.int16() as u16).map(|_| item(self)).collect()
    }

    fn value(&mut self) -> Option<Vec<u8>> {
        usize::try_from(self.int32()).ok().map(|length| self.take(length).to_vec())
    }

    fn column(&mut self) -> Column {
        let (name, table, number) = (self.string(), self.int32() as u32, self.int16());
        let (type_oid, _size) = (self.int32() as u32, self.int16());
        Column { name, table, number, type_oid, modifier: self.int32(), format: self.int16() }
    }

    fn report(&mut self) -> Report {
        let mut fields = BTreeMap::new();
        while let kind @ 1.. = self.take(1)[0] {
            fields.insert(char::from(kind), self.string());
        }
        Report(fields)
    }
}

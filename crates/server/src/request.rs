//! The bodies of the client's messages, read in place.
//!
//! The link has already framed each message, so a malformed one is an ordinary error, and the
//! connection goes on.

use bennu_query::Format;
use bennu_types::{Result, SqlError, SqlState, utf8};
use bytes::Bytes;
use smallvec::SmallVec;

use crate::frames::Message;

pub(crate) fn violation(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::PROTOCOL_VIOLATION, message)
}

/// A message that asks something of a session.
#[expect(clippy::large_enum_variant, reason = "a box would cost each Bind an allocation")]
pub(crate) enum Request<'a> {
    Query(&'a str),
    Parse { name: &'a str, sql: &'a str, types: SmallVec<[u32; 16]> },
    Bind(Bind<'a>),
    Describe(Target<'a>),
    Execute { portal: &'a str, max_rows: Option<u64> },
    Close(Target<'a>),
    Sync,
}

pub(crate) struct Bind<'a> {
    pub portal: &'a str,
    pub statement: &'a str,
    pub formats: SmallVec<[Format; 16]>,
    pub values: SmallVec<[Option<Bytes>; 8]>,
    pub result_formats: Vec<Format>,
}

impl<'a> Request<'a> {
    #[inline]
    pub fn read(message: &'a Message) -> Result<Request<'a>> {
        let mut body = Body::new(message.body.as_ref().map_err(SqlError::clone)?);
        let request = match message.kind {
            b'Q' => Request::Query(body.string()?),
            b'P' => Request::Parse {
                name: body.string()?,
                sql: body.string()?,
                types: body.list(|body| body.int32().map(i32::cast_unsigned))?,
            },
            b'B' => Request::Bind(Bind {
                portal: body.string()?,
                statement: body.string()?,
                formats: body.list(Body::format)?,
                values: body.list(Body::value)?,
                result_formats: body.list(Body::format)?,
            }),
            b'D' => Request::Describe(body.target("DESCRIBE")?),
            b'E' => Request::Execute {
                portal: body.string()?,
                max_rows: u64::try_from(body.int32()?).ok().filter(|&rows| rows > 0),
            },
            b'C' => Request::Close(body.target("CLOSE")?),
            b'S' => Request::Sync,
            _ => return Err(SqlError::unsupported("the function call message")),
        };
        body.end()?;
        Ok(request)
    }
}

/// What a Describe or a Close is about.
pub(crate) enum Target<'a> {
    Statement(&'a str),
    Portal(&'a str),
}

/// The fields of a message, in order.
pub(crate) struct Body<'a> {
    whole: &'a Bytes,
    rest: &'a [u8],
}

impl<'a> Body<'a> {
    pub fn new(whole: &'a Bytes) -> Body<'a> {
        Body { whole, rest: whole }
    }

    pub fn string(&mut self) -> Result<&'a str> {
        let end = memchr::memchr(0, self.rest);
        let end = end.ok_or_else(|| violation("invalid string in message"))?;
        utf8(&self.bytes(end + 1)?[..end])
    }

    pub fn int32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    fn format(&mut self) -> Result<Format> {
        match i16::from_be_bytes(self.array()?) {
            0 => Ok(Format::Text),
            1 => Ok(Format::Binary),
            code => Err(SqlError::new(
                SqlState::INVALID_PARAMETER_VALUE,
                format!("unsupported format code: {code}"),
            )),
        }
    }

    /// Bytes behind their length, or `None` for NULL.
    pub fn value(&mut self) -> Result<Option<Bytes>> {
        match self.int32()? {
            -1 => Ok(None),
            length => {
                let bytes = self.bytes(usize::try_from(length).unwrap_or(usize::MAX))?;
                Ok(Some(self.whole.slice_ref(bytes)))
            }
        }
    }

    /// A count, and then that many items.
    fn list<T, List: Default + Extend<T>>(
        &mut self,
        item: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<List> {
        let mut list = List::default();
        for _ in 0..u16::from_be_bytes(self.array()?) {
            list.extend([item(self)?]);
        }
        Ok(list)
    }

    fn target(&mut self, message: &str) -> Result<Target<'a>> {
        match self.array()? {
            [b'S'] => self.string().map(Target::Statement),
            [b'P'] => self.string().map(Target::Portal),
            [other] => Err(violation(format!("invalid {message} message subtype {other}"))),
        }
    }

    pub fn rest(self) -> Bytes {
        self.whole.slice_ref(self.rest)
    }

    pub fn end(self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(violation("invalid message format")) }
    }

    fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or_else(|| violation("insufficient data left in message"))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.bytes(N)?);
        Ok(array)
    }
}

//! The bytes of a connection: a greeting, then requests and replies.
//!
//! Each of those is a four-byte length, a header and a body (both led by a varint length), and a
//! block of cells. A reply with an exception has the header alone.

use std::time::Duration;

use bytes::{Buf, Bytes};
use prost::Message;

use crate::{
    Error, Result,
    failure::Exception,
    messages::{
        CellBlockMeta, ConnectionHeader, RequestHeader, ResponseHeader, User, VersionInfo,
        put_varint,
    },
};

/// The magic word, version 0, and simple authentication.
const PREAMBLE: &[u8] = b"HBas\x00\x50";
/// HBase's own default limit for a request is a quarter of this.
pub const MAX_FRAME_BYTES: usize = 1 << 30;
/// The id of a reply that refuses the whole connection.
pub const NO_CALL: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    Registry,
    Master,
    Admin,
    Data,
}

impl Service {
    pub fn max_reply_bytes(self) -> usize {
        if self == Self::Data { MAX_FRAME_BYTES } else { 64 << 20 }
    }

    pub fn greeting(self) -> Vec<u8> {
        let service = match self {
            Self::Registry => "ClientMetaService",
            Self::Master => "MasterService",
            Self::Admin => "AdminService",
            Self::Data => "ClientService",
        };
        let header = ConnectionHeader {
            user: User { name: "bennu".into() },
            service: service.into(),
            codec: "org.apache.hadoop.hbase.codec.KeyValueCodec".into(),
            // Servers treat a client without a version as an ancient one.
            version: VersionInfo {
                version: "2.5.0".into(),
                major: 2,
                minor: 5,
                ..Default::default()
            },
        }
        .encode_to_vec();
        [PREAMBLE, &(header.len() as u32).to_be_bytes(), &header].concat()
    }
}

pub struct Request<'a> {
    pub service: Service,
    pub method: &'static str,
    pub body: &'a [u8],
    /// The cell block, in pieces.
    pub cells: &'a [&'a [u8]],
    /// Left out, the server would work it out by reflection on each call.
    pub priority: u32,
    /// The server drops a request that has waited this long, and a scan replies within half of it.
    pub timeout: Duration,
}

impl<'a> Request<'a> {
    pub fn new(service: Service, method: &'static str, body: &'a [u8], timeout: Duration) -> Self {
        Self { service, method, body, cells: &[], priority: 0, timeout }
    }

    pub fn encode(&self, call_id: u32) -> Result<Vec<u8>> {
        let cell_bytes: usize = self.cells.iter().map(|piece| piece.len()).sum();
        let bytes = self.body.len() + cell_bytes;
        if bytes > MAX_FRAME_BYTES {
            return Err(Error::Refused(format!("{bytes} bytes are too many for one request")));
        }
        let header = RequestHeader {
            call_id,
            method: self.method.into(),
            has_body: true,
            cell_block: (cell_bytes > 0).then_some(CellBlockMeta { length: cell_bytes as u32 }),
            priority: self.priority,
            timeout_ms: self.timeout.as_millis().clamp(1, i32::MAX as u128) as u32,
        };
        let mut frame = Vec::with_capacity(bytes + 80);
        frame.extend_from_slice(&[0; 4]);
        header.encode_length_delimited(&mut frame).expect("a vector grows");
        put_varint(&mut frame, self.body.len());
        frame.extend_from_slice(self.body);
        for piece in self.cells {
            frame.extend_from_slice(piece);
        }
        let length = (frame.len() - 4) as u32;
        frame[..4].copy_from_slice(&length.to_be_bytes());
        Ok(frame)
    }
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub body: Bytes,
    pub cells: Bytes,
}

impl Reply {
    /// Reads a frame without its length, and gives the id of the call that it answers.
    pub fn parse(mut frame: Bytes) -> Result<(u32, Result<Self, Exception>)> {
        let header = ResponseHeader::decode(&*delimited(&mut frame)?).map_err(Error::malformed)?;
        if let Some(thrown) = header.exception {
            let exception = Exception::new(&thrown.class, &thrown.trace, thrown.do_not_retry);
            return Ok((header.call_id, Err(exception)));
        }
        let body = if frame.is_empty() { Bytes::new() } else { delimited(&mut frame)? };
        if header.cell_block.map_or(0, |block| block.length as usize) != frame.len() {
            return Err(Error::malformed("a cell block of the wrong length"));
        }
        Ok((header.call_id, Ok(Self { body, cells: frame })))
    }

    pub fn decode<M: Message + Default>(&self) -> Result<M> {
        M::decode(&*self.body).map_err(Error::malformed)
    }
}

fn delimited(frame: &mut Bytes) -> Result<Bytes> {
    let length = prost::decode_length_delimiter(&mut *frame).map_err(Error::malformed)?;
    if length > frame.remaining() {
        return Err(Error::malformed("a message longer than its frame"));
    }
    Ok(frame.split_to(length))
}

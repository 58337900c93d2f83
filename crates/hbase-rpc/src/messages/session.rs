//! Headers of connections and calls, and the registry that says where the master and meta are.

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct Empty {}

#[derive(Clone, PartialEq, Message)]
pub struct ConnectionHeader {
    #[prost(message, required, tag = "1")]
    pub user: User,
    #[prost(string, required, tag = "2")]
    pub service: String,
    #[prost(string, required, tag = "3")]
    pub codec: String,
    #[prost(message, required, tag = "5")]
    pub version: VersionInfo,
}

#[derive(Clone, PartialEq, Message)]
pub struct User {
    #[prost(string, required, tag = "1")]
    pub name: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct VersionInfo {
    #[prost(string, required, tag = "1")]
    pub version: String,
    #[prost(string, required, tag = "2")]
    pub url: String,
    #[prost(string, required, tag = "3")]
    pub revision: String,
    #[prost(string, required, tag = "4")]
    pub user: String,
    #[prost(string, required, tag = "5")]
    pub date: String,
    #[prost(string, required, tag = "6")]
    pub checksum: String,
    #[prost(uint32, required, tag = "7")]
    pub major: u32,
    #[prost(uint32, required, tag = "8")]
    pub minor: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct RequestHeader {
    #[prost(uint32, required, tag = "1")]
    pub call_id: u32,
    #[prost(string, required, tag = "3")]
    pub method: String,
    #[prost(bool, required, tag = "4")]
    pub has_body: bool,
    #[prost(message, optional, tag = "5")]
    pub cell_block: Option<CellBlockMeta>,
    #[prost(uint32, required, tag = "6")]
    pub priority: u32,
    #[prost(uint32, required, tag = "7")]
    pub timeout_ms: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct ResponseHeader {
    #[prost(uint32, required, tag = "1")]
    pub call_id: u32,
    #[prost(message, optional, tag = "2")]
    pub exception: Option<ExceptionResponse>,
    #[prost(message, optional, tag = "3")]
    pub cell_block: Option<CellBlockMeta>,
}

#[derive(Clone, PartialEq, Message)]
pub struct CellBlockMeta {
    #[prost(uint32, required, tag = "1")]
    pub length: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct ExceptionResponse {
    #[prost(string, required, tag = "1")]
    pub class: String,
    #[prost(bytes = "vec", required, tag = "2")]
    pub trace: Vec<u8>,
    #[prost(bool, required, tag = "5")]
    pub do_not_retry: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct ServerName {
    #[prost(string, required, tag = "1")]
    pub host: String,
    #[prost(uint32, required, tag = "2")]
    pub port: u32,
    #[prost(uint64, required, tag = "3")]
    pub start_code: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct GetActiveMasterResponse {
    #[prost(message, optional, tag = "1")]
    pub server: Option<ServerName>,
}

#[derive(Clone, PartialEq, Message)]
pub struct GetMetaRegionLocationsResponse {
    #[prost(message, repeated, tag = "1")]
    pub locations: Vec<RegionLocation>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionLocation {
    #[prost(message, required, tag = "1")]
    pub region: RegionInfo,
    #[prost(message, optional, tag = "2")]
    pub server: Option<ServerName>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionInfo {
    #[prost(uint64, required, tag = "1")]
    pub id: u64,
    #[prost(message, required, tag = "2")]
    pub table: TableName,
    #[prost(bytes = "vec", required, tag = "3")]
    pub start: Vec<u8>,
    #[prost(bytes = "vec", required, tag = "4")]
    pub end: Vec<u8>,
    #[prost(bool, required, tag = "5")]
    pub is_offline: bool,
    #[prost(bool, required, tag = "6")]
    pub is_split: bool,
    #[prost(int32, required, tag = "7")]
    pub replica: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct TableName {
    #[prost(bytes = "vec", required, tag = "1")]
    pub namespace: Vec<u8>,
    #[prost(bytes = "vec", required, tag = "2")]
    pub name: Vec<u8>,
}

impl ServerName {
    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}

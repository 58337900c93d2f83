//! Messages of `MasterService` and `AdminService`.

use prost::Message;

use super::{RegionInfo, RegionSpecifier, ServerName, TableName};

#[derive(Clone, PartialEq, Message)]
pub struct GetClusterStatusRequest {
    #[prost(int32, repeated, packed = "false", tag = "1")]
    pub options: Vec<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct GetClusterStatusResponse {
    #[prost(message, required, tag = "1")]
    pub status: ClusterStatus,
}

#[derive(Clone, PartialEq, Message)]
pub struct ClusterStatus {
    #[prost(message, optional, tag = "1")]
    pub version: Option<Text>,
    #[prost(message, repeated, tag = "11")]
    pub servers: Vec<ServerName>,
}

/// Any message whose first field is a string: a version, a namespace, or a request about one.
#[derive(Clone, PartialEq, Message)]
pub struct Text {
    #[prost(string, required, tag = "1")]
    pub text: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct CreateNamespaceRequest {
    #[prost(message, required, tag = "1")]
    pub namespace: Text,
}

/// Any request that names just a table.
#[derive(Clone, PartialEq, Message)]
pub struct TableRequest {
    #[prost(message, required, tag = "1")]
    pub table: TableName,
}

#[derive(Clone, PartialEq, Message)]
pub struct TableNames {
    #[prost(message, repeated, tag = "1")]
    pub tables: Vec<TableName>,
}

#[derive(Clone, PartialEq, Message)]
pub struct CreateTableRequest {
    #[prost(message, required, tag = "1")]
    pub schema: TableSchema,
}

#[derive(Clone, PartialEq, Message)]
pub struct GetTableDescriptorsResponse {
    #[prost(message, repeated, tag = "1")]
    pub schemas: Vec<TableSchema>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TableSchema {
    #[prost(message, required, tag = "1")]
    pub table: TableName,
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<Attribute>,
    #[prost(message, repeated, tag = "3")]
    pub families: Vec<FamilySchema>,
    #[prost(message, repeated, tag = "4")]
    pub settings: Vec<Attribute>,
}

#[derive(Clone, PartialEq, Message)]
pub struct FamilySchema {
    #[prost(bytes = "vec", required, tag = "1")]
    pub name: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<Attribute>,
    #[prost(message, repeated, tag = "3")]
    pub settings: Vec<Attribute>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(bytes = "vec", required, tag = "1")]
    pub name: Vec<u8>,
    #[prost(bytes = "vec", required, tag = "2")]
    pub value: Vec<u8>,
}

/// The reply to a request that starts a procedure, and the request for its result.
#[derive(Clone, PartialEq, Message)]
pub struct Procedure {
    #[prost(uint64, required, tag = "1")]
    pub id: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct GetProcedureResultResponse {
    #[prost(int32, required, tag = "1")]
    pub state: i32,
    #[prost(message, optional, tag = "5")]
    pub exception: Option<ForeignException>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ForeignException {
    #[prost(message, required, tag = "2")]
    pub generic: GenericException,
}

#[derive(Clone, PartialEq, Message)]
pub struct GenericException {
    #[prost(string, required, tag = "1")]
    pub class: String,
    #[prost(bytes = "vec", required, tag = "2")]
    pub message: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct SplitTableRegionRequest {
    #[prost(message, required, tag = "1")]
    pub region: RegionInfo,
    #[prost(bytes = "vec", required, tag = "2")]
    pub key: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MoveRegionRequest {
    #[prost(message, required, tag = "1")]
    pub region: RegionSpecifier,
    #[prost(message, required, tag = "2")]
    pub destination: ServerName,
}

#[derive(Clone, PartialEq, Message)]
pub struct FlushRegionRequest {
    #[prost(message, required, tag = "1")]
    pub region: RegionSpecifier,
}

#[derive(Clone, PartialEq, Message)]
pub struct CompactRegionRequest {
    #[prost(message, required, tag = "1")]
    pub region: RegionSpecifier,
    #[prost(bool, required, tag = "2")]
    pub is_major: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct GetRegionInfoRequest {
    #[prost(message, required, tag = "1")]
    pub region: RegionSpecifier,
    #[prost(bool, required, tag = "2")]
    pub wants_compaction_state: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct GetRegionInfoResponse {
    #[prost(int32, required, tag = "2")]
    pub compaction_state: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct GetRegionLoadResponse {
    #[prost(message, repeated, tag = "1")]
    pub regions: Vec<RegionLoad>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionLoad {
    #[prost(message, required, tag = "1")]
    pub region: RegionSpecifier,
    #[prost(uint32, required, tag = "3")]
    pub files: u32,
    #[prost(uint64, required, tag = "17")]
    pub last_major_compaction: u64,
}

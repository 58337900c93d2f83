//! Sessions that run statements. Nothing here knows sockets, or which store it has.
//!
//! A query passes through these modules in turn:
//!
//! | module | does | how often |
//! |---|---|---|
//! | `cache` | finds or binds the statement | once for a shape of text |
//! | `planner` | builds the operator tree of `node` and `scalar` | once for a bound statement |
//! | `decision`, `scan` | choose paths, join methods and routes | for each execution |
//! | `route` | starts `rows`, the short route, or `vector`, which is DataFusion | for each execution |
//! | `write` | applies a write to the rows that come | for each execution |

mod advisory;
mod backup;
mod cache;
mod client;
mod context;
mod copy;
mod ddl;
mod decision;
mod execution;
mod explain;
mod holdings;
mod inspection;
mod instance;
mod interrupt;
mod login;
mod memory;
mod node;
mod outage;
mod password;
mod planner;
mod profile;
mod reclaimer;
mod route;
mod rows;
mod scalar;
mod scan;
mod session;
mod settings;
mod statement;
mod statistics;
mod system;
mod vector;
mod workers;
mod write;
mod write_ahead;

pub use bennu_binder::OutputColumn;

pub use self::client::{Client, CopyProgress, Format, STALE_STATEMENT, Tag};
pub use self::inspection::Inspection;
pub use self::instance::{Instance, Options};
pub use self::interrupt::Canceller;
pub use self::password::Verifier;
pub use self::session::{Session, Status, verbs};
pub use self::statistics::{
    Build, Counters, FullScanSummary, IndexSummary, LATENCY_BOUNDS, Latencies, Load, Place,
    Running, Size, Survey, TableSummary, Top,
};
pub use self::workers::STACK_BYTES;

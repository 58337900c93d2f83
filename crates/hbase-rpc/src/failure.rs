//! Why one try of a call failed, and what that means for the next.
//!
//! Doubt is resolved on the safe side: an unknown exception is retried, and may have left a write
//! done.

use crate::Error;

/// The result of one try.
pub type Tried<T> = Result<T, Failure>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// The request reached no server.
    #[error("{0}")]
    Unsent(String),
    /// The connection broke before the reply.
    #[error("{0}")]
    Lost(String),
    #[error("{0} did not reply in time")]
    TimedOut(String),
    #[error(transparent)]
    Thrown(Exception),
    #[error(transparent)]
    Final(#[from] Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    GiveUp,
    /// The reply was full. Ask for the rest at once.
    Resend,
    /// The server is right, but busy.
    Wait,
    /// The region may be elsewhere by now.
    Relocate,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{class}: {message}")]
pub struct Exception {
    /// Without its package.
    pub class: String,
    pub message: String,
    remedy: Remedy,
}

const MAX_MESSAGE_CHARS: usize = 400;

/// Thrown before a request is looked at.
const BUSY: &[&str] = &[
    "CallDroppedException",
    "CallQueueTooBigException",
    "RegionOpeningException",
    "RegionTooBusyException",
    "RpcThrottlingException",
];
/// Likewise, by a server that is the wrong one to ask.
const ELSEWHERE: &[&str] = &[
    "NotServingRegionException",
    "PleaseHoldException",
    "RegionMovedException",
    "ServerNotRunningYetException",
    "WrongRegionException",
];
/// These say not to retry, but mean only the scanner that they name.
const SCANNER_GONE: &[&str] = &[
    "LeaseException",
    "OutOfOrderScannerNextException",
    "ScannerResetException",
    "UnknownScannerException",
];
/// Within a batch an exception has no flag that says not to retry, so its class must tell.
const FINAL: &[&str] = &[
    "AccessDeniedException",
    "ConstraintException",
    "CorruptHFileException",
    "DoNotRetryIOException",
    "FailedSanityCheckException",
    "IncompatibleFilterException",
    "NoSuchColumnFamilyException",
    "QuotaExceededException",
    "RequestTooBigException",
    "RowTooBigException",
    "SpaceLimitingException",
];
/// Passing troubles that may come wrapped in a final exception.
const PASSING_CAUSES: &[&str] = &["log is closed", "java.io.FileNotFoundException"];
/// Faults of the request that come wrapped in a plain `IOException`.
const LASTING_CAUSES: &[&str] = &[
    "Caused by: java.lang.IllegalArgumentException",
    "Caused by: java.lang.ArrayIndexOutOfBoundsException",
];

impl Exception {
    pub fn new(full_class: &str, trace: &[u8], says_not_to_retry: bool) -> Self {
        let class = full_class.rsplit(['.', '$']).next().unwrap_or_default();
        let trace = String::from_utf8_lossy(trace);
        let has_any = |causes: &[&str]| causes.iter().any(|cause| trace.contains(cause));
        let remedy = if class == "MultiActionResultTooLarge" {
            Remedy::Resend
        } else if BUSY.contains(&class) {
            Remedy::Wait
        } else if ELSEWHERE.contains(&class)
            || SCANNER_GONE.contains(&class)
            || has_any(PASSING_CAUSES)
        {
            Remedy::Relocate
        } else if says_not_to_retry || FINAL.contains(&class) || has_any(LASTING_CAUSES) {
            Remedy::GiveUp
        } else {
            Remedy::Relocate
        };
        let line = trace.lines().next().unwrap_or_default();
        let message = line.trim_start_matches(&format!("{full_class}: "));
        let message = message.chars().take(MAX_MESSAGE_CHARS).collect();
        Self { class: class.to_owned(), message, remedy }
    }
}

impl Failure {
    pub fn remedy(&self) -> Remedy {
        match self {
            Self::Unsent(_) | Self::Lost(_) | Self::TimedOut(_) => Remedy::Relocate,
            Self::Thrown(exception) => exception.remedy,
            Self::Final(_) => Remedy::GiveUp,
        }
    }

    /// Whether a write that failed so may have been done, or may yet be.
    pub fn leaves_doubt(&self) -> bool {
        match self {
            Self::Unsent(_) => false,
            Self::Lost(_) | Self::TimedOut(_) => true,
            Self::Thrown(Exception { class, remedy, .. }) => {
                *remedy == Remedy::Relocate && !ELSEWHERE.contains(&class.as_str())
            }
            Self::Final(error) => matches!(error, Error::Malformed(_)),
        }
    }

    pub fn is_any_of(&self, classes: &[&str]) -> bool {
        matches!(self, Self::Thrown(exception) if classes.contains(&exception.class.as_str()))
    }
}

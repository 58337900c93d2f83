//! What an operator can do about a store that does not open.

use std::io::ErrorKind;

use bennu_kv::Error;
use bennu_types::SqlError;

pub fn advised(error: Error) -> SqlError {
    let advice = match &error {
        Error::Io { .. } if error.is_out_of_room() => "Make room on that disk, and try again.",
        Error::Io { source, .. } => match source.kind() {
            ErrorKind::NotFound => {
                "Check the name. If a file of a store is gone, go back to a backup."
            }
            _ => "Name a folder that this user may read and write.",
        },
        Error::Damaged { .. } => "Go back to a backup that bennu check finds sound.",
        Error::UnknownFormat { .. } => "A newer bennu wrote it. Use that release, or a later one.",
        Error::InUse { .. } => {
            "Stop that process, or name another folder. A running server takes psql, and BACKUP TO."
        }
        Error::NotEmpty { .. } => {
            "Restore into a new namespace or folder, before a server starts on it."
        }
        Error::Unfinished { .. } => {
            "A backup or restore did not end. Restore a namespace again; delete a folder and copy anew."
        }
        Error::Unavailable { .. } => {
            "Check that HBase is running, and that --store gives the RPC port of a master (usually \
             16000) or a region server (16020), not ZooKeeper's."
        }
        Error::Deposed { .. } => {
            "Start one writer for a namespace, and the other servers with --read-only."
        }
        _ => return bennu_table::store_error(error),
    };
    bennu_table::store_error(error).with_hint(advice)
}

//! The catalog, row keys, index entries, locks and transactions.

//! The embedded store: log, memtables, sorted runs of column blocks.

//! Key spans from predicates, and the choice of access path.

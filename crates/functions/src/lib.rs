//! PostgreSQL's operators, casts and functions for DataFusion.

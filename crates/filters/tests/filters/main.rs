//! Tests of the filter language, its rules, and how much a scan reads.

mod agreement;
mod comparators;
mod parser;
mod reads;
mod rules;
mod support;

pub(crate) mod conditional;
pub(crate) mod like;
pub(crate) static CHAPTERS: &[&[crate::declare::Overload]] = &[conditional::OVERLOADS];

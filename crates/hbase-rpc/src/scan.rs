//! Scans as pages. All their state is the range that is left, so any page can be tried again on
//! whichever region holds it by then.

use crate::{
    Client, MAX_KEY_BYTES, Read, Result, Rows, TableName,
    locator::{Location, Target},
    retry::Budget,
    scanner::{Bound, Ending, Sweep, Swept},
};

/// The keys from `start` up to, and not including, `end`, in either direction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub end: Option<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub struct Page {
    /// May be empty though there is a rest.
    pub rows: Rows,
    /// What is left of the range, or `None` if nothing is.
    pub rest: Option<KeyRange>,
    /// How many rows the filter dropped.
    pub filtered: u64,
}

impl Client {
    /// The first rows of a range, or the last in falling order: at most `max_rows`, and a few
    /// megabytes. No scanner stays open, and every page makes progress.
    ///
    /// Only if the call is dropped, or a reply is lost, may a scanner last until its lease ends.
    pub async fn scan(
        &self,
        table: &TableName,
        range: KeyRange,
        is_reverse: bool,
        max_rows: usize,
        read: &Read,
    ) -> Result<Page> {
        if range.is_empty() || max_rows == 0 {
            let rest = (!range.is_empty()).then_some(range);
            return Ok(Page { rows: Rows::default(), rest, filtered: 0 });
        }
        let (lower, upper) = range.bounds();
        let (from, to, target) = match (is_reverse, &range.end) {
            (false, _) => (lower, upper, Target::Holding(&range.start)),
            (true, Some(end)) => (upper, lower, Target::Before(end)),
            (true, None) => (upper, lower, Target::Last),
        };
        // The cursor is the last cell that any one family looked at, and that family's next row
        // may be far beyond rows that another has yet to give.
        let may_end_at_cursor = read.columns.len() == 1;
        let sweep = Sweep { from, to, is_reverse, max_rows, read, may_end_at_cursor };

        let mut budget = Budget::new(self);
        loop {
            let failure = match self.locate(table, target, &budget).await {
                Ok(location) => match self.sweep(&location, &sweep, &budget).await {
                    Ok(swept) => return Ok(page(range, is_reverse, &location, swept)),
                    Err(failure) => {
                        self.shared.locations.report(table, &location, &failure);
                        failure
                    }
                },
                Err(failure) => failure,
            };
            budget.recover(failure).await?;
        }
    }
}

impl KeyRange {
    fn is_empty(&self) -> bool {
        // No row has the empty key.
        self.end.as_ref().is_some_and(|end| *end <= self.start || end == &[0])
    }

    /// HBase refuses a bound that is longer than any key. No key lies between it and its cut form.
    fn bounds(&self) -> (Bound<'_>, Bound<'_>) {
        fn cut(key: &[u8], is_included: bool) -> Bound<'_> {
            if key.len() > MAX_KEY_BYTES {
                return Bound { key: &key[..MAX_KEY_BYTES], is_included: !is_included };
            }
            Bound { key, is_included }
        }
        (cut(&self.start, true), cut(self.end.as_deref().unwrap_or_default(), false))
    }
}

fn page(mut range: KeyRange, is_reverse: bool, location: &Location, swept: Swept) -> Page {
    let Swept { rows, ending, filtered } = swept;
    let after = |key: &[u8]| [key, &[0]].concat();
    let last = || rows.key(rows.len() - 1);
    match (ending, is_reverse) {
        (Ending::Exhausted, false) if location.is(Target::Last) => {
            return Page { rows, rest: None, filtered };
        }
        (Ending::Exhausted, false) => range.start = location.info.end.clone(),
        (Ending::Exhausted, true) => range.end = Some(location.info.start.clone()),
        (Ending::AfterLastRow, false) => range.start = after(last()),
        (Ending::AfterLastRow, true) => range.end = Some(last().to_vec()),
        (Ending::AtCursor(key), false) => range.start = key,
        (Ending::AtCursor(key), true) => range.end = Some(after(&key)),
    }
    Page { rows, rest: (!range.is_empty()).then_some(range), filtered }
}

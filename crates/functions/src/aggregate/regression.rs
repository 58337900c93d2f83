//! Correlation, covariance and the least-squares line, over the rows in which neither the
//! dependent `y` nor the independent `x` is NULL. They are summed as the variance of floats is.

use bennu_types::{Result, Value};

use super::folds::mistyped;
use super::{Fold, Partial};
use crate::scalar::{checked_float, float_sum};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Statistic {
    Count,
    MeanOfX,
    MeanOfY,
    SquaresOfX,
    SquaresOfY,
    Products,
    Covariance { of_sample: bool },
    Correlation,
    Determination,
    Slope,
    Intercept,
}

pub(super) struct Regression {
    statistic: Statistic,
    count: f64,
    /// Of `x` and of `y`.
    sums: [f64; 2],
    /// The sums of products of distances from the means, for each of [`PAIRS`].
    moments: [f64; 3],
}

const PAIRS: [(usize, usize); 3] = [(0, 0), (1, 1), (0, 1)];

impl Regression {
    pub(super) fn new(statistic: Statistic) -> Self {
        Regression { statistic, count: 0.0, sums: [0.0; 2], moments: [0.0; 3] }
    }

    /// `moment` gives the new moment from its place and the two variables that it is of.
    fn include(
        &mut self,
        count: f64,
        sums: [f64; 2],
        moment: impl Fn(usize, usize, usize) -> f64,
    ) -> Result<()> {
        self.count += count;
        // A count must not fail because a sum would overflow.
        if self.statistic == Statistic::Count {
            return Ok(());
        }
        self.sums = [float_sum(self.sums[0], sums[0])?, float_sum(self.sums[1], sums[1])?];
        for (place, (a, b)) in PAIRS.into_iter().enumerate() {
            self.moments[place] = match self.sums[a].is_finite() && self.sums[b].is_finite() {
                true => checked_float(moment(place, a, b), false, true)?,
                false => f64::NAN,
            };
        }
        Ok(())
    }
}

impl Fold for Regression {
    fn add(&mut self, arguments: &[Value]) -> Result<()> {
        let &[Value::Float8(y), Value::Float8(x), ..] = arguments else { return Ok(()) };
        let (count, moments) = (self.count + 1.0, self.moments);
        let distances = [x * count - (self.sums[0] + x), y * count - (self.sums[1] + y)];
        let scale = if count > 1.0 { 1.0 / (count * self.count) } else { 0.0 };
        self.include(1.0, [x, y], |place, a, b| {
            moments[place] + distances[a] * distances[b] * scale
        })
    }

    fn finish(&self) -> Result<Value> {
        let Regression { count, sums: [x, y], moments: [xx, yy, xy], .. } = *self;
        Ok(Value::float8(match self.statistic {
            Statistic::Count => return Ok(Value::Int8(count as i64)),
            _ if count == 0.0 => return Ok(Value::Null),
            Statistic::MeanOfX => x / count,
            Statistic::MeanOfY => y / count,
            Statistic::SquaresOfX => xx,
            Statistic::SquaresOfY => yy,
            Statistic::Products => xy,
            Statistic::Covariance { of_sample: false } => xy / count,
            Statistic::Covariance { .. } if count > 1.0 => xy / (count - 1.0),
            Statistic::Correlation if xx != 0.0 && yy != 0.0 => xy / (xx * yy).sqrt(),
            Statistic::Determination if xx != 0.0 && yy == 0.0 => 1.0,
            Statistic::Determination if xx != 0.0 => xy * xy / (xx * yy),
            Statistic::Slope if xx != 0.0 => xy / xx,
            Statistic::Intercept if xx != 0.0 => (y - x * xy / xx) / count,
            _ => return Ok(Value::Null),
        }))
    }
}

impl Partial for Regression {
    fn save(&self) -> Vec<Value> {
        [&[self.count][..], &self.sums, &self.moments]
            .concat()
            .into_iter()
            .map(Value::float8)
            .collect()
    }

    fn merge(&mut self, saved: &[Value]) -> Result<()> {
        let float = |value: &Value| if let Value::Float8(it) = *value { Some(it) } else { None };
        let [count, x, y, xx, yy, xy] = saved.iter().filter_map(float).collect::<Vec<_>>()[..]
        else {
            return Err(mistyped(saved));
        };
        let (own, pairs, total) = (self.moments, self.count * count, self.count + count);
        let distances =
            [self.sums[0] / self.count - x / count, self.sums[1] / self.count - y / count];
        self.include(count, [x, y], |place, a, b| {
            let between =
                if pairs > 0.0 { pairs * distances[a] * distances[b] / total } else { 0.0 };
            own[place] + [xx, yy, xy][place] + between
        })
    }
}

//! Rows to Arrow's standard types.
//!
//! The engine's own Arrow forms will not do: they count time from 2000, and hold intervals, long
//! numerics and values with parts as private bytes.

use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, BinaryBuilder, BooleanBuilder, Date32Builder, Decimal128Builder, Float32Builder,
    Float64Builder, Int16Builder, Int32Builder, Int64Builder, IntervalMonthDayNanoBuilder,
    ListBuilder, RecordBatch, RecordBatchOptions, StringBuilder, Time64MicrosecondBuilder,
    TimestampMicrosecondBuilder, UInt32Builder, make_builder,
};
use arrow::datatypes::{DataType, Field, IntervalMonthDayNano, IntervalUnit, Schema, SchemaRef};
use bennu_query::OutputColumn;
use bennu_types::{Date, Result, SqlError, SqlState, Style, Timestamp, Type, Value};

/// A batch is cut once it has this many bytes of strings, far below what its offsets can reach.
const BATCH_BYTES: usize = 16 << 20;

pub struct BatchBuilder {
    schema: SchemaRef,
    columns: Vec<Box<dyn ArrayBuilder>>,
    rows: usize,
    bytes: usize,
    finished: Vec<RecordBatch>,
}

fn data_type(ty: Type) -> DataType {
    match ty {
        Type::Bool | Type::Int2 | Type::Int4 | Type::Int8 | Type::Oid | Type::Xid => ty.arrow(),
        Type::Float4 | Type::Float8 | Type::Bytea => ty.arrow(),
        Type::Date | Type::Time(_) | Type::Timestamp(_) | Type::TimestampTz(_) => ty.arrow(),
        Type::Numeric(_) if ty.decimal().is_some() => ty.arrow(),
        Type::Interval | Type::LimitedInterval(_) => DataType::Interval(IntervalUnit::MonthDayNano),
        Type::Array(element) => DataType::new_list(data_type(element.ty()), true),
        _ => DataType::Utf8,
    }
}

impl BatchBuilder {
    pub fn new(columns: &[OutputColumn]) -> Self {
        let fields = columns.iter().map(|it| Field::new(&it.name, data_type(it.ty), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let columns = schema.fields().iter().map(|it| make_builder(it.data_type(), 0)).collect();
        Self { schema, columns, rows: 0, bytes: 0, finished: Vec::new() }
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// After an error the builder is of no more use.
    pub fn push(&mut self, row: &[Value], style: &Style) -> Result<()> {
        for ((column, field), value) in self.columns.iter_mut().zip(self.schema.fields()).zip(row) {
            self.bytes +=
                append(&mut **column, field.data_type(), value, style).ok_or_else(|| {
                    let (name, ty) = (field.name(), field.data_type());
                    let message = format!("a value of column \"{name}\" does not fit Arrow's {ty}");
                    SqlError::new(SqlState::DATA_EXCEPTION, message).with_hint("Cast it to text.")
                })?;
        }
        self.rows += 1;
        if self.bytes >= BATCH_BYTES { self.cut() } else { Ok(()) }
    }

    /// The rows since the last call.
    pub fn take(&mut self) -> Result<Vec<RecordBatch>> {
        if self.rows > 0 {
            self.cut()?;
        }
        Ok(std::mem::take(&mut self.finished))
    }

    fn cut(&mut self) -> Result<()> {
        let columns = self.columns.iter_mut().map(|column| column.finish()).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        let batch = RecordBatch::try_new_with_options(self.schema(), columns, &options);
        self.finished.push(batch.map_err(SqlError::internal)?);
        (self.rows, self.bytes) = (0, 0);
        Ok(())
    }
}

/// Returns the length of a string or a list, or `None` if the type cannot hold the value.
fn append(to: &mut dyn ArrayBuilder, ty: &DataType, value: &Value, style: &Style) -> Option<usize> {
    let mut bytes = 0;
    macro_rules! put {
        ($builder:ty, $pattern:pat => $native:expr) => {{
            let builder = to.as_any_mut().downcast_mut::<$builder>()?;
            builder.append_option(match value {
                Value::Null => None,
                $pattern => Some($native),
                #[allow(unreachable_patterns)]
                _ => return None,
            })
        }};
    }
    match ty {
        DataType::Boolean => put!(BooleanBuilder, Value::Bool(it) => *it),
        DataType::Int16 => put!(Int16Builder, Value::Int2(it) => *it),
        DataType::Int32 => put!(Int32Builder, Value::Int4(it) => *it),
        DataType::Int64 => put!(Int64Builder, Value::Int8(it) => *it),
        DataType::UInt32 => put!(UInt32Builder, Value::Oid(it) => *it),
        DataType::Float32 => put!(Float32Builder, Value::Float4(it) => *it),
        DataType::Float64 => put!(Float64Builder, Value::Float8(it) => *it),
        DataType::Decimal128(_, scale) => {
            put!(Decimal128Builder, Value::Numeric(it) => it.to_scaled(*scale as u16)?)
        }
        DataType::Date32 => put!(Date32Builder, Value::Date(it) => match it.is_finite() {
            true => it.days().checked_sub(Date::UNIX_EPOCH.days())?,
            false => it.days(),
        }),
        DataType::Time64(_) => put!(Time64MicrosecondBuilder, Value::Time(it) => it.micros()),
        DataType::Timestamp(..) => put!(
            TimestampMicrosecondBuilder,
            Value::Timestamp(it) | Value::TimestampTz(it) => match it.is_finite() {
                true => it.micros().checked_sub(Timestamp::UNIX_EPOCH.micros())?,
                false => it.micros(),
            }
        ),
        DataType::Interval(_) => put!(IntervalMonthDayNanoBuilder, Value::Interval(it) => {
            IntervalMonthDayNano::new(it.months, it.days, it.micros.checked_mul(1000)?)
        }),
        DataType::Binary => put!(BinaryBuilder, Value::Bytes(it) => {
            bytes = it.len();
            it
        }),
        DataType::List(item) => {
            let list = to.as_any_mut().downcast_mut::<ListBuilder<Box<dyn ArrayBuilder>>>()?;
            for value in value.as_array().map_or(&[][..], |array| array.items()) {
                bytes += 1 + append(&mut **list.values(), item.data_type(), value, style)?;
            }
            list.append(!value.is_null());
        }
        _ => put!(StringBuilder, it => {
            let text = it.to_text(style);
            bytes = text.len();
            text
        }),
    }
    Some(bytes)
}

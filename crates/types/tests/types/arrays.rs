//! Every way into an Arrow array gives the values that went in.

use arrow::array::{ArrayRef, make_comparator};
use bennu_types::column::{self, Builder, Values};
use bennu_types::{Type, Value};

use crate::forms::{for_samples, key, stored};
use crate::random::key_parts;

fn with_nulls(values: &[Value]) -> Vec<Value> {
    let rows = values.iter().enumerate();
    rows.map(|(row, value)| if row % 3 == 1 { Value::Null } else { value.clone() }).collect()
}

fn build(ty: Type, values: &[Value]) -> ArrayRef {
    let mut builder = Builder::new(ty, 0);
    values.iter().for_each(|value| builder.push(value).unwrap());
    let array = builder.finish();
    assert!(builder.finish().is_empty());
    array
}

#[track_caller]
fn assert_holds(ty: Type, array: &ArrayRef, expected: &[Value]) {
    assert_eq!((array.data_type(), array.len()), (&ty.arrow(), expected.len()));
    array.to_data().validate_full().unwrap();
    let values = Values::new(array).unwrap();
    for (row, expected) in expected.iter().enumerate() {
        let value = values.get(row).unwrap();
        assert!(value.is_identical(expected), "{ty} {value:?} {expected:?}");
    }
}

#[test]
fn from_values() {
    for_samples(1, 100, |ty, values| {
        let values = with_nulls(&values);
        assert_holds(ty, &build(ty, &values), &values);
        assert_holds(ty, &build(ty, &values).slice(7, 20), &values[7..27]);
    });
}

#[test]
fn from_stored_forms() {
    for_samples(2, 100, |ty, whole| {
        for values in [with_nulls(&whole), vec![Value::Null; 3], Vec::new(), whole] {
            let forms: Vec<_> = values.iter().map(|value| stored(ty, value)).collect();
            let present: Vec<_> = forms.iter().map(Option::is_some).collect();
            let present = present.contains(&false).then_some(&present[..]);
            let (mut data, mut ends) = (Vec::new(), Vec::new());
            for form in &forms {
                data.extend(form.iter().flatten());
                ends.push(data.len() as u32);
            }
            let array = column::from_stored(ty, values.len(), &data, Some(&ends), present);
            assert_holds(ty, &array.unwrap(), &values);

            // Without ends, the forms have one width and the absent ones hold anything.
            let width = forms.iter().flatten().map(Vec::len).next_back().unwrap_or(0);
            let (values, forms): (Vec<_>, Vec<_>) = (values.into_iter().zip(forms))
                .filter(|(_, form)| form.as_ref().is_none_or(|form| form.len() == width))
                .unzip();
            let present: Vec<_> = forms.iter().map(Option::is_some).collect();
            let data: Vec<_> =
                forms.into_iter().flat_map(|it| it.unwrap_or(vec![0xFF; width])).collect();
            let array = column::from_stored(ty, values.len(), &data, None, Some(&present));
            assert_holds(ty, &array.unwrap(), &values);
        }
    });
}

#[test]
fn from_keys() {
    for_samples(3, 50, |ty, values| {
        for part in key_parts(ty) {
            let values = if part.nulls.is_some() { with_nulls(&values) } else { values.clone() };
            let keys: Vec<_> = values.iter().map(|value| key(&part, value)).collect();
            let (offset, stride) = (2, keys.iter().map(Vec::len).max().unwrap() + 3);
            let mut data = vec![7; keys.len() * stride];
            for (row, key) in data.chunks_mut(stride).zip(&keys) {
                row[offset..][..key.len()].copy_from_slice(key);
            }
            let decoded: Vec<_> =
                keys.iter().map(|key| part.decode(&mut &key[..]).unwrap()).collect();
            let array = column::from_keys(&part, keys.len(), &data, stride, offset).unwrap();
            assert_holds(ty, &array, &decoded);
        }
    });
}

#[test]
fn arrow_orders_the_types_that_compare_natively() {
    for_samples(4, 60, |ty, values| {
        let array = build(ty, &values);
        let arrow_order = make_comparator(&array, &array, Default::default()).unwrap();
        let mut pairs =
            (0..values.len()).flat_map(|left| (0..left).map(move |right| (left, right)));
        let agrees = pairs.all(|(a, b)| arrow_order(a, b) == ty.compare(&values[a], &values[b]));
        assert!(agrees || !ty.compares_natively(), "{ty}");
    });
}

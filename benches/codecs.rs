//! The forms of values: text, which COPY reads and results are written in, and keys and cells.

use std::hint::black_box;

use bennu_types::{KeyPart, NullsOrder, NumericSize, SortOrder, Style, Type};
use criterion::{Criterion, criterion_group, criterion_main};

const SAMPLES: [(Type, &str); 5] = [
    (Type::Int8, "13000332598"),
    (Type::Float8, "0.30000000000000004"),
    (Type::Numeric(Some(NumericSize { precision: 12, scale: 2 })), "4711.25"),
    (Type::Text, "gift wrap, and leave it with a neighbour"),
    (Type::Timestamp(None), "2025-06-01 12:34:56"),
];

fn codecs(criterion: &mut Criterion) {
    let style = Style::default();
    for (ty, text) in SAMPLES {
        let value = ty.parse(text, &style).unwrap();
        let part = KeyPart { ty, order: SortOrder::Descending, nulls: Some(NullsOrder::First) };
        let (mut key, mut stored, mut out) = (Vec::new(), Vec::new(), Vec::new());
        part.encode(&value, &mut key);
        ty.encode_stored(&value, &mut stored);

        let mut group = criterion.benchmark_group(ty.internal_name());
        group.bench_function("parse", |run| run.iter(|| ty.parse(black_box(text), &style)));
        group
            .bench_function("decode key", |run| run.iter(|| part.decode(&mut black_box(&key[..]))));
        group
            .bench_function("decode cell", |run| run.iter(|| ty.decode_stored(black_box(&stored))));
        let mut encode = |name: &str, write: &dyn Fn(&mut Vec<u8>)| {
            group.bench_function(name, |run| {
                run.iter(|| {
                    out.clear();
                    write(black_box(&mut out));
                });
            });
        };
        encode("print", &|out| value.write_text(&style, out));
        encode("encode key", &|out| part.encode(&value, out));
        encode("encode cell", &|out| ty.encode_stored(&value, out));
    }
}

criterion_group!(benches, codecs);
criterion_main!(benches);

//! Whatever the zone and the style, text reads back; and local bounds on an instant hold.

use bennu_types::{DateOrder, DateOutput, IntervalOutput, MICROS_PER_DAY, MICROS_PER_HOUR};
use bennu_types::{Style, TimeZone, Timestamp, Type, Value};
use fastrand::Rng;

use crate::random::{rounds, values};

/// Among them are a change of half an hour, one at midnight, and a day that was left out.
fn zones() -> [TimeZone; 7] {
    [
        "UTC",
        "<+0530>-5:30",
        "America/New_York",
        "Europe/Dublin",
        "Australia/Lord_Howe",
        "America/Sao_Paulo",
        "Pacific/Apia",
    ]
    .map(|name| TimeZone::from_name(name).unwrap())
}

#[test]
fn text_reads_back_in_every_style() {
    let mut rng = Rng::with_seed(1);
    let forms = [
        (DateOutput::Iso, DateOrder::Ymd, IntervalOutput::Postgres),
        (DateOutput::Sql, DateOrder::Mdy, IntervalOutput::SqlStandard),
        (DateOutput::Postgres, DateOrder::Dmy, IntervalOutput::Verbose),
        (DateOutput::German, DateOrder::Dmy, IntervalOutput::Iso),
    ];
    for zone in zones() {
        for (date_output, date_order, interval_output) in forms {
            let zone = zone.clone();
            let style =
                Style { date_output, date_order, interval_output, zone, ..Style::default() };
            let instants = (0..rounds(200)).map(|_| {
                let micros = rng.i64(-20_000 * MICROS_PER_DAY..20_000 * MICROS_PER_DAY);
                Value::TimestampTz(Timestamp::from_micros(micros).unwrap())
            });
            let mut samples: Vec<_> = instants.collect();
            let is_modest =
                |value: &Value| matches!(value, Value::Interval(it) if it.days > i32::MIN);
            samples
                .extend(values(&mut rng, Type::Interval, rounds(50)).into_iter().filter(is_modest));
            for value in samples {
                let text = value.to_text(&style);
                let read = value.natural_type().parse(&text, &style);
                assert!(read.is_ok_and(|it| it.is_identical(&value)), "{text} {style:?}");
            }
        }
    }
}

#[test]
fn readings_outside_the_bounds_lie_on_their_side_of_the_instant() {
    let mut rng = Rng::with_seed(2);
    let step = MICROS_PER_HOUR / 4;
    for zone in zones() {
        let mut inexact = 0;
        for _ in 0..rounds(2000) {
            // In 2011 and 2012.
            let micros = rng.i64(4018 * 96..4749 * 96) * step;
            let instant = Timestamp::from_micros(micros).unwrap();
            let (earliest, latest) = zone.readings_around(instant).unwrap();
            inexact += usize::from(earliest != latest);
            for distance in [0, 1, 2, 4, 8, rng.i64(0..400)].map(|steps| steps * step) {
                let meaning =
                    |micros| zone.to_utc(Timestamp::from_micros(micros).unwrap()).unwrap();
                assert!(meaning(earliest.micros() - 1 - distance) < instant, "{zone:?} {micros}");
                assert!(meaning(latest.micros() + 1 + distance) > instant, "{zone:?} {micros}");
            }
            assert!(earliest != latest || zone.to_utc(earliest) == Ok(instant));
        }
        assert_eq!(inexact > 0, zone.fixed_offset().is_none());
        assert!(inexact < rounds(2000) / 10);
    }
}

#[test]
fn words_for_the_present_follow_the_zone() {
    let style =
        Style { zone: TimeZone::from_name("America/New_York").unwrap(), ..Style::default() };
    let now = Timestamp::from_micros(MICROS_PER_HOUR).unwrap();
    for (ty, text, expected) in [
        (Type::TimestampTz(None), "now", "1999-12-31 20:00:00-05"),
        (Type::TimestampTz(None), "tomorrow", "2000-01-01 00:00:00-05"),
        (Type::Timestamp(None), "now", "1999-12-31 20:00:00"),
        (Type::array_of(Type::Date), "{today}", "{1999-12-31}"),
    ] {
        assert!(ty.reads_clock(text));
        assert_eq!(ty.parse_at(text, &style, now).unwrap().to_text(&style), expected);
    }
}

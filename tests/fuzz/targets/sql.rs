//! SQL text. A refusal blames the text and points into it; what is accepted parses again from its
//! own bytes; and the plan cache's scanner sees the statement that the parser sees.

#![no_main]

use bennu_syntax::{Shape, Statement, lift_literals, parse};
use bennu_types::{SqlError, utf8};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(sql) = utf8(input) {
        // As much as the server gives a statement.
        let thread = std::thread::Builder::new().stack_size(256 << 20);
        match sql.len() > 1000 {
            true => {
                std::thread::scope(|scope| drop(thread.spawn_scoped(scope, || check(sql)).unwrap()))
            }
            false => check(sql),
        }
    }
});

fn check(sql: &str) {
    let fragments = [
        bennu_syntax::parse_expression(sql).err(),
        bennu_syntax::parse_type(sql).err(),
        bennu_syntax::parse_name(sql).err(),
    ];
    fragments.iter().flatten().for_each(|error| check_refusal(error, sql));
    bennu_syntax::truncations(sql);

    let mut shape = Shape::default();
    let has_shape = shape.read(sql);
    let mut statements = match parse(sql) {
        Ok(statements) => statements,
        Err(error) => return check_refusal(&error, sql),
    };
    assert!(statements.is_sorted_by(|a, b| a.text.end <= b.text.start));
    for parsed in &statements {
        let alone = parse(&sql[parsed.text.clone()]).expect("a statement parses alone");
        assert_eq!(alone.len(), 1);
        match (&alone[0].statement, &parsed.statement) {
            (Statement::Data(a), Statement::Data(b)) => assert!(a.ast == b.ast),
            (a, b) => assert_eq!(std::mem::discriminant(a), std::mem::discriminant(b)),
        }
    }
    if has_shape {
        assert_eq!(statements.len(), 1);
        let Statement::Data(mut statement) = statements.remove(0).statement else {
            panic!("only queries and writes have a shape");
        };
        let mut lifted = lift_literals(&mut statement, sql, &shape);
        lifted.iter().for_each(|&position| drop(shape.literals[position].text(sql)));
        lifted.sort_unstable();
        assert!(lifted.is_sorted_by(|a, b| a < b), "a literal is lifted once");
    }
}

fn check_refusal(error: &SqlError, sql: &str) {
    assert!(!error.state.as_str().starts_with("XX"), "{error}");
    assert!(!error.message.contains('\0'), "{error}");
    if let Some(place) = error.location.filter(|place| place.line > 0) {
        let line = sql.split('\n').nth(place.line as usize - 1).expect("a line of the text");
        assert!(place.column as usize <= line.chars().count() + 1, "{error} at {place:?}");
    }
}

//! What must hold for every set-returning function, whatever it yields.

use bennu_types::{SqlState, Type, Value};

use super::{TABLES, resolve_set_function};
use crate::signature::{Declared, Parameter};
use crate::testing::{EmptySession, array, draw, samples, texts};

#[test]
fn sets_keep_to_their_declarations_on_edge_values() {
    const ROWS: usize = 5;
    let (mut random, session) = (fastrand::Rng::with_seed(3), EmptySession::default());
    for overload in TABLES.iter().copied().flatten() {
        let declared = |position| match overload.signature().parameter(position) {
            Parameter::Of(ty) => ty,
            _ => Type::TEXT_ARRAY,
        };
        let given: Vec<Type> = (0..overload.parameters.len()).map(declared).collect();
        let mut function = resolve_set_function(overload.names[0], &given).unwrap();
        if function.needs_columns() {
            let columns = [("a", Type::array_of(Type::Int4)), ("b", Type::Jsonb)];
            function = function.with_columns(columns.map(|(name, ty)| (name.into(), ty)).into());
        }
        let samples: Vec<_> = given.iter().map(|&ty| samples(ty)).collect();
        for _ in 0..100 {
            let values: Vec<Value> = samples.iter().map(|it| draw(&mut random, it, true)).collect();
            let call = || function.call(&values, &session);
            match call().and_then(|rows| rows.take(ROWS).collect::<Result<Vec<_>, _>>()) {
                Ok(rows) => {
                    let batch = call().unwrap().next_array(ROWS).unwrap();
                    let wanted = texts(&array(function.returns(), &rows));
                    assert_eq!(batch.as_ref().map(texts).unwrap_or_default(), wanted);
                }
                Err(error) => {
                    assert_ne!(error.state, SqlState::INTERNAL_ERROR, "{function:?} of {values:?}");
                }
            }
        }
    }
}

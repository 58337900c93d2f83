//! What must hold for every declared function and every cast, whatever it computes.

use std::sync::Arc;

use bennu_types::{Fit, SqlState, Type, Value, cast};
use datafusion_expr::ColumnarValue;

use crate::signature::Parameter;
use crate::testing::{EmptySession, array, draw, samples, texts, variants};
use crate::{Function, to_scalar};

/// Every overload under each of its names, and every cast, with each variant of their types.
fn functions() -> Vec<Arc<Function>> {
    let mut functions = Vec::new();
    for overload in super::overloads().chain(super::phoenix_overloads()) {
        let mut calls = vec![Vec::new()];
        for position in 0..overload.signature.parameters.len() {
            let types = match overload.signature.parameter(position) {
                Parameter::Of(ty) => variants(ty),
                Parameter::SameArray | Parameter::CommonArray => vec![Type::array_of(Type::Int4)],
                Parameter::Common => vec![Type::Int4],
                _ => vec![Type::Int4, Type::Bool],
            };
            let extended = |call: &Vec<Type>| -> Vec<_> {
                types.iter().map(|&ty| [&call[..], &[ty]].concat()).collect()
            };
            calls = calls.iter().flat_map(extended).take(25).collect();
        }
        for name in overload.names {
            functions.extend(calls.iter().map(|given| overload.instantiate(name, given).unwrap()));
        }
    }
    let types: Vec<Type> = Type::ALL[2..].iter().copied().flat_map(variants).collect();
    for &from in &types {
        let targets = types.iter().filter(|&&to| cast::context(from, to).is_some());
        functions.extend(targets.map(|&to| crate::cast(from, to, Fit::Explicit)));
    }
    functions
}

#[test]
fn kernels_keep_to_their_declarations_on_edge_values() {
    let mut random = fastrand::Rng::with_seed(1);
    // With large arguments these are slow.
    let is_slow = |function: &Arc<Function>| {
        ["array_fill", "factorial", "^", "power", "pow", "exp", "log", "log10", "ln"]
            .contains(&function.kind.name())
    };
    for function in functions() {
        let samples: Vec<_> = function.arguments.iter().map(|&ty| samples(ty)).collect();
        for _ in 0..if is_slow(&function) { 3 } else { 60 } {
            let values: Vec<Value> = samples.iter().map(|it| draw(&mut random, it, true)).collect();
            match function.call(&values, &EmptySession::default()) {
                Ok(result) => {
                    let kept = texts(&array(function.returns, std::slice::from_ref(&result)));
                    assert_eq!(kept, [result.to_sql()], "{function:?} of {values:?}");
                }
                Err(error) => {
                    let expected = function.can_fail() && error.state != SqlState::INTERNAL_ERROR;
                    assert!(expected, "{function:?} of {values:?}: {error}");
                }
            }
        }
    }
}

#[test]
fn vector_loops_agree_with_kernels() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut compared = 0;
    for function in functions() {
        let Some(vector) = function.body.vector else { continue };
        let samples: Vec<_> = function.arguments.iter().map(|&ty| samples(ty)).collect();
        for round in 0..120 {
            let (rows, edges) = if round % 4 == 0 { (9, false) } else { (1, true) };
            let constant = random.usize(..3);
            let argument = |(position, &ty): (usize, &Type)| {
                let values: Vec<_> =
                    (0..=rows).map(|_| draw(&mut random, &samples[position], edges)).collect();
                match position == constant && samples.len() > 1 {
                    true => ColumnarValue::Scalar(to_scalar(&values[0], ty).unwrap()),
                    false => ColumnarValue::Array(array(ty, &values).slice(1, rows)),
                }
            };
            let arguments: Vec<_> = function.arguments.iter().enumerate().map(argument).collect();
            if let Some(got) = vector(&function, &arguments) {
                let wanted = function.call_row_by_row(&arguments, rows, &EmptySession::default());
                let wanted = wanted.map(|array| (array.data_type().clone(), texts(&array)));
                assert_eq!(
                    Ok((got.data_type().clone(), texts(&got))),
                    wanted,
                    "{function:?} of {arguments:?}"
                );
                compared += 1;
            }
        }
    }
    assert!(compared > 5000, "the loops gave up too often: {compared}");
}

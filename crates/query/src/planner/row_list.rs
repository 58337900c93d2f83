//! A long IN list of constant rows, as one search in a set.
//!
//! The binder spells it as an OR of ANDs, which gives exact spans but costs each row the length of
//! the list. Once it is too long for those spans, it becomes the search, beside a list for each
//! field that keys can use. Those follow from the search, with NULLs too, so they change no answer.

use std::sync::Arc;

use bennu_plan::{Comparison, MAX_COMBINATIONS};
use bennu_types::Value;

use crate::rows::Members;
use crate::scalar::{Operator, Scalar};

/// How a list is spelled: what joins the fields of a row, and what compares each.
type Spelling = (Operator, Comparison);

pub(super) fn apply(operator: Operator, operands: Vec<Scalar>) -> Scalar {
    let spelling = match operator {
        _ if operands.len() <= MAX_COMBINATIONS => None,
        Operator::Or => Some((Operator::And, Comparison::Equal)),
        Operator::And => Some((Operator::Or, Comparison::NotEqual)),
        _ => None,
    };
    // Other conditions may stand at either end of the list.
    let subjects = spelling.as_ref().and_then(|spelling| {
        let pairs = pairs(&operands[operands.len() / 2], spelling)?;
        let subjects: Vec<_> = pairs.into_iter().map(|(subject, _)| subject.clone()).collect();
        // The search comes first, and evaluates each of them once.
        subjects.iter().all(|it| !it.can_fail() && !it.is_volatile()).then_some(subjects)
    });
    let subjects = subjects.filter(|_| !operands.iter().any(Scalar::is_volatile));
    let Some((spelling, subjects)) = spelling.zip(subjects) else {
        return Scalar::Apply(operator, operands);
    };

    let (mut members, mut lists) = (Members::default(), vec![Vec::new(); subjects.len()]);
    let mut others = Vec::new();
    for case in operands {
        match pairs(&case, &spelling).filter(|it| it.iter().map(|pair| pair.0).eq(&subjects)) {
            Some(pairs) => {
                let row: Vec<Value> = pairs.into_iter().map(|(_, value)| value.clone()).collect();
                lists.iter_mut().zip(&row).for_each(|(list, value)| list.push(value.clone()));
                members.insert(row);
            }
            None => others.push(case),
        }
    }
    let lists = subjects.iter().zip(lists).map(|(subject, mut list)| {
        list.sort_unstable();
        list.dedup();
        Scalar::Apply(Operator::InConstants(list.into()), vec![subject.clone()])
    });
    let search = Scalar::Apply(Operator::InRows(Arc::new(members)), subjects.clone());
    let test = match operator {
        Operator::Or => Scalar::Apply(Operator::And, lists.chain([search]).collect()),
        _ => search.negated(),
    };
    others.insert(0, test);
    Scalar::connect(operator, others)
}

/// What each field compares with which constant, if that is all that the case does.
fn pairs<'a>(case: &'a Scalar, spelling: &Spelling) -> Option<Vec<(&'a Scalar, &'a Value)>> {
    let fields = match case {
        Scalar::Apply(connective, fields) if *connective == spelling.0 => fields,
        _ => return None,
    };
    let pair = |field: &'a Scalar| match (field, field.operands()) {
        (
            Scalar::Apply(Operator::Compare(comparison), _),
            [subject, Scalar::Constant(constant)],
        ) if *comparison == spelling.1 => Some((subject, &constant.value)),
        _ => None,
    };
    fields.iter().map(pair).collect()
}

//! The types of `$1`, `$2` and so on. One that the client leaves open takes the type to which its
//! first use is cast.

use bennu_types::{Location, Result, Type};

use crate::Parameters;
use crate::errors::error;

/// The most values that a Bind message can carry.
const MAX_PARAMETERS: usize = u16::MAX as usize;

pub(crate) struct ParameterTypes {
    types: Vec<Type>,
    rule: Parameters,
    /// Uses that gave no clue to the type, as in `$1 IS NULL`.
    untyped_uses: Vec<(usize, Location)>,
}

impl ParameterTypes {
    pub fn new(given: &[Type], rule: Parameters) -> Self {
        ParameterTypes { types: given.to_vec(), rule, untyped_uses: Vec::new() }
    }

    pub fn none() -> Self {
        Self::new(&[], Parameters::Fixed)
    }

    /// The position of the parameter that is spelled `name`.
    pub fn position(&mut self, name: &str) -> Result<usize> {
        let limit = match self.rule {
            Parameters::Fixed => self.types.len(),
            Parameters::Open => MAX_PARAMETERS,
        };
        let number = name.strip_prefix('$').and_then(|digits| digits.parse::<usize>().ok());
        let Some(number) = number.filter(|number| (1..=limit).contains(number)) else {
            let mut error = error!(UNDEFINED_PARAMETER, "there is no parameter {name}");
            if number.is_some_and(|number| number > MAX_PARAMETERS) {
                error =
                    error.with_detail(format!("A statement can have at most {MAX_PARAMETERS}."));
            }
            return Err(error);
        };
        if number > self.types.len() {
            self.types.resize(number, Type::Unknown);
        }
        Ok(number - 1)
    }

    pub fn get(&self, position: usize) -> Type {
        self.types[position]
    }

    pub fn infer(&mut self, position: usize, ty: Type) -> Result<()> {
        let known = &mut self.types[position];
        if *known != Type::Unknown && *known != ty {
            let number = position + 1;
            let error =
                error!(AMBIGUOUS_PARAMETER, "inconsistent types deduced for parameter ${number}");
            return Err(error.with_detail(format!("{known} versus {ty}")));
        }
        *known = ty;
        Ok(())
    }

    pub fn note_untyped_use(&mut self, position: usize, location: Location) {
        self.untyped_uses.push((position, location));
    }

    pub fn finish(self) -> Result<Vec<Type>> {
        let message = |position: usize| {
            format!("could not determine data type of parameter ${}", position + 1)
        };
        let typed_later = |(position, _): &&(usize, _)| self.types[*position] != Type::Unknown;
        if let Some(&(position, location)) = self.untyped_uses.iter().find(typed_later) {
            return Err(error!(AMBIGUOUS_PARAMETER, "{}", message(position)).at(location));
        }
        match self.types.iter().position(|&ty| ty == Type::Unknown) {
            Some(position) => Err(error!(INDETERMINATE_DATATYPE, "{}", message(position))),
            None => Ok(self.types),
        }
    }
}

//! The wire protocol, message by message. An answer's `kinds` spells the messages' type bytes.

mod appetites;
mod bystander;
mod extended;
mod faults;
mod interruptions;
mod logins;
mod simple;
mod startup;

use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    let modules = [startup::trials, simple::trials, extended::trials, interruptions::trials];
    modules.into_iter().flat_map(|trials| trials()).chain(faults::trials()).collect()
}

pub fn particular_trials() -> Vec<Trial> {
    let modules = [appetites::trials, faults::particular_trials, logins::trials];
    modules.into_iter().flat_map(|trials| trials()).collect()
}

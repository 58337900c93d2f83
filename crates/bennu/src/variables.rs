//! How the `BENNU_*` variables stand in for flags, alike for every command.
//!
//! A flag wins over its variable. A variable that is empty, or that turns a switch off, counts as unset,
//! so it neither needs nor forbids another flag.

use std::env;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command};

const OFF: [&str; 6] = ["0", "f", "false", "n", "no", "off"];

pub fn settle(command: Command) -> Command {
    command.mut_args(settle_flag).mut_subcommands(settle)
}

fn settle_flag(flag: Arg) -> Arg {
    let Some(name) = flag.get_env() else { return flag };
    let is_switch = matches!(flag.get_action(), ArgAction::SetTrue);
    let is_unset = env::var(name).is_ok_and(|value| {
        value.is_empty() || (is_switch && OFF.iter().any(|off| off.eq_ignore_ascii_case(&value)))
    });
    // The help must not show a secret.
    let flag = flag.hide_env_values(true);
    match (is_unset, is_switch) {
        (true, _) => flag.env(None),
        (false, true) => flag.value_parser(BoolishValueParser::new()),
        (false, false) => flag,
    }
}

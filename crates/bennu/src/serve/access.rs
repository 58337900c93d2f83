//! The options that say who may connect and how, and the superuser's first password.
//!
//! The password has a variable and no flag, since every user of a machine can read a command line.

use std::env::{self, VarError};
use std::path::PathBuf;
use std::time::Duration;

use bennu_query::Instance;
use bennu_server::{Authentication, Options, Tls};
use bennu_types::{SqlError, SqlState};
use clap::value_parser;
use rlimit::Resource;

use crate::Error;

const PASSWORD: &str = "BENNU_PASSWORD";

/// Room for cancel requests and refusals while every client logs in at once.
const SPARE_LOGINS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Method {
    /// Ask for no password, and listen only on a loopback address
    Trust,
    /// Ask for passwords by SCRAM-SHA-256
    Scram,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
pub struct Access {
    /// How clients prove who they are. The superuser's first password comes from the variable
    /// BENNU_PASSWORD
    #[arg(long, env = "BENNU_AUTH", value_name = "METHOD", default_value = "trust")]
    auth: Method,
    /// Offer TLS with this PEM certificate, which any intermediate ones follow
    #[arg(long, env = "BENNU_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM without a passphrase
    #[arg(long, env = "BENNU_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Refuse clients that do not use TLS
    #[arg(long, env = "BENNU_REQUIRE_TLS", requires = "tls_cert")]
    require_tls: bool,
    /// How many sessions may be open at once; the last three places are for superusers
    #[arg(long, env = "BENNU_MAX_CONNECTIONS", value_name = "COUNT", default_value_t = 2000)]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    max_connections: u32,
    /// How long a client may take to log in
    #[arg(long, env = "BENNU_LOGIN_TIMEOUT", value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = value_parser!(u64).range(1..=600))]
    login_timeout: u64,
}

impl Access {
    pub fn asks_for_password(&self) -> bool {
        self.auth == Method::Scram
    }

    /// Reads the certificate and its key.
    pub fn options(&self, message_bytes: usize) -> Result<Options, Error> {
        let files = self.tls_cert.as_ref().zip(self.tls_key.as_ref());
        let tls = files.map(|(certificate, key)| Tls::load(certificate, key)).transpose();
        let tls = tls.map_err(bennu_server::Error::from)?;
        let max_connections = self.max_connections as usize;
        let files = Resource::NOFILE.get_soft().map_or(usize::MAX, |files| files as usize);
        // Strangers must not be able to take the descriptors that sessions and the store need.
        let max_logins = (max_connections + SPARE_LOGINS).min(files / 4);
        if files < max_connections + max_logins {
            let advice = "raise ulimit -n, or lower --max-connections";
            tracing::warn!(files, max_connections, "too few files may be open; {advice}");
        }
        Ok(Options {
            authentication: match self.auth {
                Method::Trust => Authentication::Trust,
                Method::Scram => Authentication::Scram,
            },
            tls,
            requires_tls: self.require_tls,
            max_connections,
            max_logins,
            login_timeout: Duration::from_secs(self.login_timeout),
            message_bytes,
        })
    }

    /// Stores the first password, if there is one, and makes sure that a superuser can log in.
    pub async fn settle_password(&self, instance: &Instance, is_writer: bool) -> Result<(), Error> {
        let password = match env::var(PASSWORD) {
            Ok(password) => Some(password).filter(|password| !password.is_empty()),
            Err(VarError::NotPresent) => None,
            // This error's own text would show the password.
            Err(VarError::NotUnicode(_)) => {
                let hint = "Choose a password that is.";
                return Err(refusal(&format!("{PASSWORD} is not valid UTF-8"), hint));
            }
        };
        if let Some(password) = password {
            instance.give_first_password(&password).await?;
            if !self.asks_for_password() {
                tracing::warn!("{PASSWORD} is set, but only --auth scram asks for passwords");
            }
        }
        if self.asks_for_password() && !instance.has_superuser_password() {
            let hint = match is_writer {
                true => format!("Put the first one in the variable {PASSWORD}, and start again."),
                false => format!("Start the namespace's writer once with the variable {PASSWORD}."),
            };
            return Err(refusal("--auth scram needs a superuser with a password", &hint));
        }
        Ok(())
    }
}

fn refusal(message: &str, hint: &str) -> Error {
    SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message).with_hint(hint).into()
}

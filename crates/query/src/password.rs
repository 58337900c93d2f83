//! What is kept of a password: the verifier of SCRAM-SHA-256 (RFC 5802), from which it cannot be had.

use std::fmt;
use std::num::NonZeroU32;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use bennu_types::Uuid;
use ring::{digest, hmac, pbkdf2};

const ITERATIONS: u32 = 4096;
const SALT_BYTES: usize = 16;
const PREFIX: &str = "SCRAM-SHA-256$";

#[derive(Clone, PartialEq, Eq)]
pub struct Verifier {
    pub iterations: u32,
    pub salt: Vec<u8>,
    pub stored_key: [u8; 32],
    pub server_key: [u8; 32],
}

fn sign(key: &[u8], message: &[u8]) -> [u8; 32] {
    fixed(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message).as_ref())
}

fn fixed(hash: &[u8]) -> [u8; 32] {
    std::array::from_fn(|position| hash[position])
}

impl Verifier {
    pub(crate) fn new(password: &str) -> Self {
        // Hashed, since a UUID's fixed bits would tell real salts from mock ones.
        let salt = sign(Uuid::new_v4().as_bytes(), b"salt")[..SALT_BYTES].to_vec();
        Self::derive(password, salt, ITERATIONS)
    }

    /// One that no password matches. It is the same for a name for as long as the secret is.
    pub(crate) fn mock(secret: &[u8], name: &str) -> Self {
        let salt = sign(secret, name.as_bytes())[..SALT_BYTES].to_vec();
        Self { iterations: ITERATIONS, salt, stored_key: [0; 32], server_key: [0; 32] }
    }

    fn derive(password: &str, salt: Vec<u8>, iterations: u32) -> Self {
        // Clients too send a password as it is if SASLprep refuses it.
        let prepared = stringprep::saslprep(password).unwrap_or(password.into());
        let (rounds, mut salted) =
            (NonZeroU32::new(iterations).unwrap_or(NonZeroU32::MIN), [0; 32]);
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, rounds, &salt, prepared.as_bytes(), &mut salted);
        let stored_key =
            fixed(digest::digest(&digest::SHA256, &sign(&salted, b"Client Key")).as_ref());
        Self { iterations, salt, stored_key, server_key: sign(&salted, b"Server Key") }
    }

    pub(crate) fn matches(&self, password: &str) -> bool {
        Self::derive(password, self.salt.clone(), self.iterations).stored_key == self.stored_key
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (parameters, keys) = text.strip_prefix(PREFIX)?.split_once('$')?;
        let ((iterations, salt), (stored, server)) =
            (parameters.split_once(':')?, keys.split_once(':')?);
        let key = |text| BASE64.decode(text).ok()?.try_into().ok();
        Some(Self {
            iterations: iterations.parse::<NonZeroU32>().ok()?.get(),
            salt: BASE64.decode(salt).ok()?,
            stored_key: key(stored)?,
            server_key: key(server)?,
        })
    }
}

impl fmt::Display for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [salt, stored, server] =
            [&self.salt[..], &self.stored_key, &self.server_key].map(|bytes| BASE64.encode(bytes));
        write!(f, "{PREFIX}{}:{salt}${stored}:{server}", self.iterations)
    }
}

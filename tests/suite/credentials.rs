//! The client's side of a secure login: certificates, TLS, and SCRAM as RFC 5802 defines it.

use std::fs;
use std::net::SocketAddr;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SignatureAlgorithm,
};
use ring::digest::{SHA256, digest};
use ring::{hmac, pbkdf2};
use tempfile::TempDir;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore};

use crate::wire::{Answer, Connection, PROTOCOL_3_0, SSL_REQUEST};

pub const SCRAM: &str = "SCRAM-SHA-256";
pub const SCRAM_PLUS: &str = "SCRAM-SHA-256-PLUS";

/// A new authority, and the certificate that it has issued to 127.0.0.1. Each string is a path.
pub struct Certificates {
    pub authority: String,
    pub certificate: String,
    pub key: String,
    authority_der: CertificateDer<'static>,
    certificate_der: CertificateDer<'static>,
    _folder: TempDir,
}

impl Certificates {
    pub fn new() -> Certificates {
        Certificates::signed_by(&rcgen::PKCS_ECDSA_P256_SHA256)
    }

    pub fn signed_by(algorithm: &'static SignatureAlgorithm) -> Certificates {
        let new_key = || KeyPair::generate_for(algorithm).unwrap();
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority
            .distinguished_name
            .push(DnType::CommonName, format!("authority {}", fastrand::u64(..)));
        let authority = CertifiedIssuer::self_signed(authority, new_key()).unwrap();
        let (subject, key) = (CertificateParams::new(["127.0.0.1".to_owned()]).unwrap(), new_key());
        let certificate = subject.signed_by(&key, &authority).unwrap();

        let folder = TempDir::new().unwrap();
        let save = |name: &str, pem: String| {
            fs::write(folder.path().join(name), pem).unwrap();
            folder.path().join(name).to_str().unwrap().to_owned()
        };
        Certificates {
            authority: save("authority.crt", authority.pem()),
            certificate: save("server.crt", certificate.pem() + &authority.pem()),
            key: save("server.key", key.serialize_pem()),
            authority_der: authority.der().clone(),
            certificate_der: certificate.der().clone(),
            _folder: folder,
        }
    }

    pub fn flags(&self) -> [&str; 4] {
        ["--tls-cert", &self.certificate, "--tls-key", &self.key]
    }

    /// A client that trusts only this authority, and names these protocols.
    pub fn client(&self, protocols: &[&str]) -> ClientConnection {
        let mut roots = RootCertStore::empty();
        roots.add(self.authority_der.clone()).unwrap();
        #[expect(deprecated, reason = "the server's provider is the only one that is built")]
        let builder = ClientConfig::builder();
        let mut config = builder.with_root_certificates(roots).with_no_client_auth();
        config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
        ClientConnection::new(Arc::new(config), "127.0.0.1".try_into().unwrap()).unwrap()
    }

    /// Asks for TLS and verifies the server, but does not log in.
    pub fn open(&self, address: SocketAddr) -> Connection {
        let mut connection = Connection::open(address).unwrap();
        assert_eq!(connection.untyped(&SSL_REQUEST.to_be_bytes()).read_byte(), b'S');
        connection.encrypt(self.client(&[])).unwrap();
        connection
    }

    /// What binds a password's proof to a channel with this certificate, if SHA-256 signed it.
    pub fn binding(&self) -> Vec<u8> {
        digest(&SHA256, &self.certificate_der).as_ref().to_vec()
    }
}

/// Logs in to the database `postgres` without TLS.
#[track_caller]
pub fn log_in(address: SocketAddr, user: &str, password: &str) -> Connection {
    let mut connection = Connection::open(address).unwrap();
    let answer = attempt(&mut connection, user, password);
    assert_eq!(answer.status, Some('I'), "{answer:?}");
    connection
}

/// The same on any connection, and without channel binding. It may be refused.
pub fn attempt(connection: &mut Connection, user: &str, password: &str) -> Answer {
    mechanisms(connection, user);
    let scram = Scram::begin(connection, SCRAM, "n").unwrap();
    scram.finish(connection, password, &[])
}

/// Sends the first packet, and returns what the server offers.
pub fn mechanisms(connection: &mut Connection, user: &str) -> Vec<String> {
    connection.first_packet(PROTOCOL_3_0, &[("user", user), ("database", "postgres")]);
    let offer = String::from_utf8(connection.answer_until(b'R').challenge).unwrap();
    offer.split('\0').filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

/// The body of a SASLInitialResponse.
pub fn initial_response(mechanism: &str, message: &[u8]) -> Vec<u8> {
    [mechanism.as_bytes(), &[0], &(message.len() as u32).to_be_bytes(), message].concat()
}

/// An exchange in which the server has sent its challenge.
#[derive(Debug)]
pub struct Scram {
    header: String,
    challenge: String,
}

impl Scram {
    const GREETING: &str = "n=,r=a-nonce-of-the-client";

    /// `flag` is `n`, `y`, or `p=` and a kind of channel binding. The error is the refusal.
    pub fn begin(
        client: &mut Connection,
        mechanism: &str,
        flag: &str,
    ) -> Result<Scram, Box<Answer>> {
        let header = format!("{flag},,");
        let first = initial_response(mechanism, format!("{header}{}", Scram::GREETING).as_bytes());
        match client.message(b'p', &first).answer_until(b'R') {
            answer if answer.kinds == "R" => {
                Ok(Scram { header, challenge: String::from_utf8(answer.challenge).unwrap() })
            }
            refusal => Err(refusal.into()),
        }
    }

    /// `r` is the nonce, `s` the salt, and `i` the number of iterations.
    pub fn attribute(&self, name: char) -> &str {
        &self.challenge.split(',').find(|part| part.starts_with(name)).unwrap()[2..]
    }

    /// The client's last message, and the proof that the server owes in return.
    pub fn proofs(&self, password: &str, binding: &[u8]) -> (String, String) {
        let sign = |key: &[u8], text: &str| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()).as_ref().to_vec()
        };
        let (salt, mut salted) = (BASE64.decode(self.attribute('s')).unwrap(), [0; 32]);
        let iterations = self.attribute('i').parse().unwrap();
        pbkdf2::derive(
            pbkdf2::PBKDF2_HMAC_SHA256,
            iterations,
            &salt,
            password.as_bytes(),
            &mut salted,
        );

        let channel = BASE64.encode([self.header.as_bytes(), binding].concat());
        let unproved = format!("c={channel},r={}", self.attribute('r'));
        let transcript = format!("{},{},{unproved}", Scram::GREETING, self.challenge);
        let client_key = sign(&salted, "Client Key");
        let signature = sign(digest(&SHA256, &client_key).as_ref(), &transcript);
        let proof: Vec<_> = client_key.iter().zip(signature).map(|(a, b)| a ^ b).collect();
        let owed = sign(&sign(&salted, "Server Key"), &transcript);
        (format!("{unproved},p={}", BASE64.encode(proof)), format!("v={}", BASE64.encode(owed)))
    }

    /// Returns the greeting or the refusal.
    pub fn finish(&self, client: &mut Connection, password: &str, binding: &[u8]) -> Answer {
        let (last, owed) = self.proofs(password, binding);
        let answer = client.message(b'p', last.as_bytes()).answer_until(b'R');
        if answer.kinds != "R" {
            return answer;
        }
        assert_eq!(answer.challenge, owed.as_bytes());
        client.answer()
    }
}

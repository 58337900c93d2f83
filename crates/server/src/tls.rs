//! The server's certificate and key, checked once at the start so that no client meets their faults.
//!
//! No error quotes a file's contents, since either file may hold the key.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use pgwire::api::auth::sasl::scram::ScramServerAuth;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{self, ServerConfig};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::asn1::ObjectIdentifier;

/// The signatures whose hash clients and pgwire agree on: RSA and ECDSA with SHA-256, -384 or -512.
/// With another, such as Ed25519, an offer of channel binding would make libpq's logins fail.
const BINDABLE_SIGNATURES: [ObjectIdentifier; 6] = [
    ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.11"),
    ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.12"),
    ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.13"),
    ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.2"),
    ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.3"),
    ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.4"),
];

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("could not read {0:?}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error(
        "{0:?} holds no valid certificate; --tls-cert takes a PEM file with the server's X.509 \
         version 3 certificate, followed by any intermediate ones"
    )]
    Certificate(PathBuf),
    #[error(
        "{0:?} holds no usable private key; --tls-key takes a PEM file without a passphrase, with \
         a key for RSA (2048 to 4096 bits), ECDSA (P-256 or P-384) or Ed25519"
    )]
    Key(PathBuf),
    #[error(
        "the key in {key:?} does not belong to the first certificate in {certificate:?}; give the \
         key for which it was issued, and put the server's own certificate first"
    )]
    Mismatch { certificate: PathBuf, key: PathBuf },
}

#[derive(Clone)]
pub struct Tls {
    config: Arc<ServerConfig>,
    scram: ScramServerAuth,
}

impl Tls {
    /// Both files are PEM, and may be the same file.
    pub fn load(certificate: &Path, key: &Path) -> Result<Tls, TlsError> {
        let read = |path: &Path| fs::read(path).map_err(|e| TlsError::Unreadable(path.into(), e));
        let (chain_pem, key_pem) = (read(certificate)?, read(key)?);
        let bad_certificate = || TlsError::Certificate(certificate.into());
        let bad_key = || TlsError::Key(key.into());

        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&chain_pem).collect();
        let chain = chain.map_err(|_| bad_certificate())?;
        let own = chain.first().and_then(|der| Certificate::from_der(der).ok());
        let own = own.ok_or_else(bad_certificate)?;
        let mut scram = ScramServerAuth::new();
        if BINDABLE_SIGNATURES.contains(&own.signature_algorithm().oid) {
            scram.configure_certificate(&chain_pem).map_err(|_| bad_certificate())?;
        }

        let private_key = PrivateKeyDer::from_pem_slice(&key_pem).map_err(|_| bad_key())?;
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private_key))
            .map_err(|error| match error {
                rustls::Error::InconsistentKeys(_) => {
                    TlsError::Mismatch { certificate: certificate.into(), key: key.into() }
                }
                rustls::Error::InvalidCertificate(_) => bad_certificate(),
                _ => bad_key(),
            })?;
        // A client that starts TLS without asking first must name the protocol.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Tls { config: Arc::new(config), scram })
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.config.clone().into()
    }

    pub(crate) fn scram(&self) -> ScramServerAuth {
        self.scram.clone()
    }
}

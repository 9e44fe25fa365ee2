//! libpq's `sslmode` and certificate files, on rustls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc4519::CN;
use x509_cert::ext::pkix::SubjectAltName;

use super::Endpoint;
use crate::error::{Context, Error, Result};

#[derive(Clone)]
pub struct Tls {
    /// The ways to connect, in the order in which to try them.
    pub attempts: &'static [SslMode],
    pub connector: MakeRustlsConnect,
}

impl Tls {
    pub fn of(endpoint: &Endpoint) -> Result<Self> {
        let usual = if endpoint.get("sslrootcert") == Some("system") {
            "verify-full"
        } else {
            "prefer"
        };
        let mode = endpoint.get("sslmode").unwrap_or(usual);
        let over_socket = endpoint
            .get("host")
            .is_some_and(|host| host.starts_with('/'));
        let attempts: &[SslMode] = match mode {
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
            other => {
                return Err(Error::new(format!("`{other}` is not an sslmode"))
                    .help("use disable, allow, prefer, require, verify-ca or verify-full"));
            }
        };
        let attempts = if over_socket {
            &[SslMode::Disable]
        } else {
            attempts
        };

        #[expect(
            deprecated,
            reason = "ring lacks only post-quantum key exchange, and builds everywhere"
        )]
        let provider = Arc::new(ring::default_provider());
        let verifier = Verifier {
            roots: if attempts == [SslMode::Require] {
                roots(endpoint, mode)?
            } else {
                None
            },
            checks_name: mode == "verify-full",
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions(endpoint)?)
            .context("cannot set up TLS")?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let offers_certificate =
            attempts != [SslMode::Disable] && endpoint.get("sslcertmode") != Some("disable");
        let mut config = match (
            file(endpoint, "sslcert", "postgresql.crt"),
            file(endpoint, "sslkey", "postgresql.key"),
        ) {
            (Some(chain), Some(key)) if offers_certificate => {
                let key = PrivateKeyDer::from_pem_file(&key)
                    .context(format!("cannot read sslkey {}", key.display()))?;
                let key = provider
                    .key_provider
                    .load_private_key(key)
                    .context("cannot use sslkey")?;
                // Judging the certificate is the server's business, and rustls cannot read one of version 1.
                let identity =
                    SingleCertAndKey::from(CertifiedKey::new(certificates(&chain)?, key));
                builder.with_client_cert_resolver(Arc::new(identity))
            }
            _ => builder.with_no_client_auth(),
        };
        config.enable_sni = endpoint.get("sslsni") != Some("0");
        Ok(Self {
            attempts,
            connector: MakeRustlsConnect::new(config),
        })
    }
}

/// rustls has nothing older than TLS 1.2.
fn versions(endpoint: &Endpoint) -> Result<Vec<&'static rustls::SupportedProtocolVersion>> {
    let bound = |key, usual: &str| endpoint.get(key).unwrap_or(usual).to_ascii_lowercase();
    let allowed =
        bound("ssl_min_protocol_version", "tlsv1.2")..=bound("ssl_max_protocol_version", "tlsv1.3");
    let mut versions = Vec::new();
    for (name, version) in [
        ("tlsv1.3", &rustls::version::TLS13),
        ("tlsv1.2", &rustls::version::TLS12),
    ] {
        if allowed.contains(&name.to_owned()) {
            versions.push(version);
        }
    }
    if versions.is_empty() {
        return Err(Error::new(
            "`ssl_min_protocol_version` and `ssl_max_protocol_version` allow neither TLSv1.2 nor TLSv1.3",
        ));
    }
    Ok(versions)
}

/// The file that a setting names, or else libpq's usual one if it exists.
fn file(endpoint: &Endpoint, key: &str, usual: &str) -> Option<PathBuf> {
    let usual =
        || Some(std::env::home_dir()?.join(".postgresql").join(usual)).filter(|path| path.exists());
    endpoint.get(key).map(PathBuf::from).or_else(usual)
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let doing = format!("cannot read the certificates in {}", path.display());
    let found: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .context(&doing)?;
    if found.is_empty() {
        Err(Error::new(format!("{doing}: it holds none in PEM form")))
    } else {
        Ok(found)
    }
}

/// What the server's certificate must be signed by. As in libpq, `require` checks it too if there is a root file.
fn roots(endpoint: &Endpoint, mode: &str) -> Result<Option<Vec<CertificateDer<'static>>>> {
    match (file(endpoint, "sslrootcert", "root.crt"), mode) {
        (Some(path), _) if path != Path::new("system") => certificates(&path).map(Some),
        (_, "verify-full") => Ok(Some(rustls_native_certs::load_native_certs().certs)),
        (None, "require") => Ok(None),
        // Anyone can get a certificate from a public authority, so only its name would prove anything.
        _ => Err(Error::new(format!(
            "sslmode {mode} needs the certificate of the server's authority"
        ))
        .help("name its file in `sslrootcert`, or use verify-full for a public authority")),
    }
}

/// libpq accepts the host as the common name of a certificate that has no alternative names. rustls does not.
fn has_only_common_name(certificate: &[u8], host: &str) -> bool {
    let Ok(certificate) = x509_cert::Certificate::from_der(certificate) else {
        return false;
    };
    let body = certificate.tbs_certificate;
    let common_name = body
        .subject
        .0
        .iter()
        .flat_map(|part| part.0.iter())
        .find(|attribute| attribute.oid == CN);
    body.get::<SubjectAltName>()
        .is_ok_and(|names| names.is_none())
        && common_name.is_some_and(|name| name.value.value().eq_ignore_ascii_case(host.as_bytes()))
}

#[derive(Debug)]
struct Verifier {
    /// Absent when the connection is only to be encrypted.
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = std::result::Result<T, rustls::Error>;

impl Verifier {
    /// rustls cannot read version 1 certificates, which many servers have. That matters only where one is checked.
    fn unless_unreadable(
        &self,
        signed: Verdict<HandshakeSignatureValid>,
    ) -> Verdict<HandshakeSignatureValid> {
        match signed {
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if self.roots.is_none() =>
            {
                Ok(HandshakeSignatureValid::assertion())
            }
            verdict => verdict,
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            // A self-signed certificate may be its own root.
            if !roots.contains(certificate) {
                let mut store = RootCertStore::empty();
                store.add_parsable_certificates(roots.iter().cloned());
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &store,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
            if self.checks_name && !has_only_common_name(certificate, &name.to_str()) {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.unless_unreadable(verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.algorithms,
        ))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.unless_unreadable(verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.algorithms,
        ))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

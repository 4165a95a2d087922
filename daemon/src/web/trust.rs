//! Which certificate the portal or a hub may show.
//!
//! The portal's own is self-signed, is marked as a CA and names no host, so no ordinary
//! check accepts it, even as a root. It is pinned instead: it must be exactly the one expected.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};

use crate::{storage, web};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Trust {
    fingerprints: Vec<String>,
    /// Whether a certificate from a public authority is refused too.
    is_exclusive: bool,
}

/// The fingerprint of the certificate that was last refused, for the message.
pub(crate) type Refused = Arc<Mutex<Option<String>>>;

impl Trust {
    /// Only the certificate with this fingerprint, which the user gave as `setting`.
    pub(crate) fn pinned(fingerprint: &str, setting: &str) -> Result<Self> {
        // As openssl prints it, with or without its label and colons.
        let written = fingerprint.rsplit('=').next().unwrap_or_default().to_uppercase();
        let digits = written.trim_start_matches("SHA256").replace([':', ' '], "");
        ensure!(
            digits.len() == 64 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()),
            "{setting} must be the 64 hex digits of a SHA-256 fingerprint"
        );
        Ok(Self { fingerprints: vec![digits], is_exclusive: true })
    }

    /// Those in the file, and any that a public authority has signed.
    pub(crate) fn read(certificate: &Path) -> Result<Self> {
        let pem = storage::read_text(certificate)?.unwrap_or_default();
        let certificates = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten();
        Ok(Self {
            fingerprints: certificates.map(|it| fingerprint_of(&it)).collect(),
            is_exclusive: false,
        })
    }

    pub(crate) fn into_config(self, refused: Refused) -> Result<ClientConfig> {
        let provider = Arc::new(web::cryptography());
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?;
        let verifier = Arc::new(Verifier { trust: self, refused, provider });
        Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
    }
}

pub(crate) fn fingerprint_of(certificate: &[u8]) -> String {
    crate::token::hash(certificate).to_uppercase()
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    refused: Refused,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let fingerprint = fingerprint_of(shown);
        let verdict = if self.trust.fingerprints.contains(&fingerprint) {
            Ok(ServerCertVerified::assertion())
        } else if self.trust.is_exclusive {
            Err(rustls::CertificateError::ApplicationVerificationFailure.into())
        } else {
            let usual = rustls_platform_verifier::Verifier::new(self.provider.clone());
            usual.and_then(|usual| usual.verify_server_cert(shown, intermediates, name, ocsp, now))
        };
        *self.refused.lock() = verdict.is_err().then_some(fingerprint);
        verdict
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(
            message,
            shown,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(
            message,
            shown,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

//! Key exchange on the curve P-521, which AWS-LC has and rustls does not offer.
//!
//! In TLS 1.2 a server whose certificate has such a key refuses a client that does not list the curve.

use aws_lc_rs::agreement::{ECDH_P521, PrivateKey, PublicKey, UnparsedPublicKey, agree};
use rustls::crypto::{ActiveKeyExchange, SharedSecret, SupportedKxGroup};
use rustls::{Error, NamedGroup, PeerMisbehaved};

#[derive(Debug)]
pub(super) struct P521;

struct KeyPair {
    private: PrivateKey,
    public: PublicKey,
}

impl SupportedKxGroup for P521 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let private =
            PrivateKey::generate(&ECDH_P521).map_err(|_| Error::FailedToGetRandomBytes)?;
        let public = private
            .compute_public_key()
            .map_err(|_| Error::General("no public key on P-521".into()))?;
        Ok(Box::new(KeyPair { private, public }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

impl ActiveKeyExchange for KeyPair {
    fn complete(self: Box<Self>, servers_key: &[u8]) -> Result<SharedSecret, Error> {
        /// AWS-LC reads other forms of a point too, which TLS forbids.
        const UNCOMPRESSED: u8 = 4;
        let invalid = Error::from(PeerMisbehaved::InvalidKeyShare);
        if !servers_key.starts_with(&[UNCOMPRESSED]) {
            return Err(invalid);
        }
        let servers_key = UnparsedPublicKey::new(&ECDH_P521, servers_key);
        agree(&self.private, servers_key, invalid, |secret| {
            Ok(secret.into())
        })
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_ref()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

//! What sessions are doing and have done.

use std::net::SocketAddr;
use std::sync::OnceLock;

#[derive(Default)]
pub(crate) struct Activity {
    peer: OnceLock<SocketAddr>,
}

impl Activity {
    pub fn set_peer(&self, peer: SocketAddr) {
        let _ = self.peer.set(peer);
    }
}

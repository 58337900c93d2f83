//! What an operator sees over HTTP: metrics, health and the status page.

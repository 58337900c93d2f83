//! Answering a request: who may ask, what each path gives, and the headers that fence it in.

use std::sync::Arc;

use bennu_query::Instance;
use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::history::History;
use crate::{access, metrics, page};

type Response = hyper::Response<Full<Bytes>>;

const CHALLENGE: &str = "Basic realm=\"bennu\", charset=\"UTF-8\"";

pub(crate) struct Site {
    instance: Arc<Instance>,
    asks_password: bool,
    history: Mutex<History>,
    /// Checking a password is slow on purpose, so strangers get one core at most.
    checking: Arc<Semaphore>,
    rendering: Arc<Semaphore>,
}

impl Site {
    pub fn new(instance: Arc<Instance>, asks_password: bool) -> Self {
        let [checking, rendering] = [1, 1].map(|turns| Arc::new(Semaphore::new(turns)));
        Self { instance, asks_password, history: Mutex::new(History::new()), checking, rendering }
    }

    pub fn sample(&self) {
        let counters = self.instance.load().counters;
        self.history.lock().add(counters);
    }

    pub async fn answer(self: &Arc<Self>, request: &Parts) -> Response {
        let path = request.uri.path();
        if !self.asks_password && !access::is_addressed_to_loopback(request) {
            let reason = "without --auth scram, only requests to a loopback name are served";
            return plain(StatusCode::FORBIDDEN, reason);
        }
        if self.asks_password && path != "/health" && !self.is_from_superuser(request).await {
            let refusal = plain(StatusCode::UNAUTHORIZED, "a superuser's password is needed");
            return with(refusal, header::WWW_AUTHENTICATE, CHALLENGE);
        }
        if !matches!(request.method, Method::GET | Method::HEAD) {
            let refusal = plain(StatusCode::METHOD_NOT_ALLOWED, "everything here is read-only");
            return with(refusal, header::ALLOW, "GET, HEAD");
        }
        match path {
            "/" => self.page().await,
            "/health" => self.health(),
            "/metrics" => {
                match metrics::encode(self.instance.load(), self.instance.health().is_ok()) {
                    Ok(text) => respond(StatusCode::OK, metrics::CONTENT_TYPE, text),
                    Err(error) => fault(&error),
                }
            }
            _ => plain(StatusCode::NOT_FOUND, "there are /, /metrics and /health"),
        }
    }

    async fn is_from_superuser(self: &Arc<Self>, request: &Parts) -> bool {
        let Some((role, password)) = access::credentials(request) else { return false };
        let check = move |site: &Self| site.instance.admits_superuser(&role, &password);
        self.in_turn(&self.checking, check).await == Some(true)
    }

    fn health(&self) -> Response {
        match self.instance.health() {
            Ok(()) => plain(StatusCode::OK, "ok"),
            // The reason may name files and hosts, and anyone may have asked.
            Err(_) if self.asks_password => plain(StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
            Err(error) => plain(StatusCode::SERVICE_UNAVAILABLE, &error.message),
        }
    }

    async fn page(self: &Arc<Self>) -> Response {
        let render = |site: &Self| {
            let trend = site.history.lock().trend();
            page::render(&site.instance, &trend)
        };
        match self.in_turn(&self.rendering, render).await {
            Some(Ok(page)) => respond(StatusCode::OK, "text/html; charset=utf-8", page),
            Some(Err(error)) => fault(&error),
            None => fault(&"it was not finished"),
        }
    }

    /// Runs blocking work, which keeps its turn even if its client goes.
    async fn in_turn<T: Send + 'static>(
        self: &Arc<Self>,
        turns: &Arc<Semaphore>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Option<T> {
        let (turn, site) = (turns.clone().acquire_owned().await.ok()?, self.clone());
        let run = move || {
            let _turn = turn;
            work(&site)
        };
        tokio::task::spawn_blocking(run).await.ok()
    }
}

fn fault(error: &dyn std::fmt::Display) -> Response {
    tracing::error!(%error, "could not make an HTTP response");
    plain(StatusCode::INTERNAL_SERVER_ERROR, "the server's log has the details")
}

fn plain(status: StatusCode, line: &str) -> Response {
    respond(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, page::POLICY.as_str()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    headers.into_iter().fold(response, |response, (name, value)| with(response, name, value))
}

fn with(mut response: Response, name: HeaderName, value: &'static str) -> Response {
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}

//! ClickHouse's HTTP interface, and the endpoints for health and metrics.

mod body;
mod metrics;
mod request;
mod response;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use rafthouse_types::{Result, bail};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::body::RequestBody;
use self::metrics::Counters;
use self::request::Call;
use self::response::Answer;
use crate::node::Node;

const OK: &str = "Ok.\n";

/// How long a client may neither send its body nor read its result. ClickHouse allows 30 s, which a pipeline may exceed.
const SILENCE_MAX: Duration = Duration::from_secs(300);

struct Service {
    node: Arc<Node>,
    counters: Counters,
}

/// Returns once `draining` is cancelled and the requests under way are answered.
pub async fn serve(listener: TcpListener, node: Arc<Node>, draining: CancellationToken) {
    let routes = Router::new()
        .route("/", get(root).post(root))
        .route("/ping", get(OK))
        .route("/ready", get(ready))
        .route("/metrics", get(metrics::render))
        .fallback((StatusCode::NOT_FOUND, "There is no such path. Queries go to /\n"))
        .with_state(Arc::new(Service { node, counters: Counters::default() }));
    // A connection that refuses the option is already closed.
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    if let Err(error) = axum::serve(listener, routes).with_graceful_shutdown(draining.cancelled_owned()).await {
        tracing::error!(%error, "the HTTP interface has stopped");
    }
}

async fn ready(State(service): State<Arc<Service>>) -> Response {
    match service.node.unready() {
        None => OK.into_response(),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("Not ready: {reason}\n")).into_response(),
    }
}

async fn root(State(service): State<Arc<Service>>, request: Request) -> Response {
    if request.method() != Method::POST && request.uri().query().is_none_or(str::is_empty) {
        return OK.into_response();
    }
    let (head, body) = request.into_parts();
    let (body, mut answer) = (RequestBody::new(body), Answer::start());
    let outcome = async { execute(&service, Call::parse(&head)?, &body, &mut answer).await }.await;
    service.counters.record(answer.progress(), outcome.is_ok());
    match outcome {
        Ok(response) => response,
        Err(error) => {
            // A client that is still sending would otherwise see a broken pipe, and not the error.
            body.drain().await;
            answer.refuse(&error)
        }
    }
}

async fn execute(service: &Service, call: Call, body: &RequestBody, answer: &mut Answer) -> Result<Response> {
    let Some(tables) = &service.node.tables else {
        bail!(NOT_IMPLEMENTED, "This node runs only a keeper. Send queries to a node started as `rafthouse server`");
    };
    let held_back = call.held_back;
    let request = call.into_request(body.stream());
    answer.identify(&request.query_id, &tables.cluster.time_zone());
    answer.deliver(tables.engine.execute(request).await?, held_back).await
}

//! Turns a statement's outcome into a response, with the headers that ClickHouse's clients read.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use rafthouse_sql::{Batches, CLICKHOUSE_VERSION, Output, Progress};
use rafthouse_types::format::Encoder;
use rafthouse_types::{Error, Result, error};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::SILENCE_MAX;

const PLAIN_TEXT: &str = "text/plain; charset=UTF-8";
const CHUNK_SIZE: usize = 256 << 10;

/// The response to one request, as it takes shape.
pub struct Answer {
    started: Instant,
    headers: HeaderMap,
    progress: Arc<Progress>,
}

impl Answer {
    pub fn start() -> Self {
        let mut answer = Self { started: Instant::now(), headers: HeaderMap::new(), progress: Arc::default() };
        answer.set(CONTENT_TYPE, PLAIN_TEXT);
        // Stored text must never be taken for a page.
        answer.set(X_CONTENT_TYPE_OPTIONS, "nosniff");
        answer
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    pub fn identify(&mut self, query_id: &str, time_zone: &str) {
        self.set(HeaderName::from_static("x-clickhouse-query-id"), query_id);
        self.set(HeaderName::from_static("x-clickhouse-timezone"), time_zone);
    }

    /// Fails if the statement does before `held_back` bytes of its result are ready.
    pub async fn deliver(&mut self, response: rafthouse_sql::Response, held_back: usize) -> Result<Response> {
        self.progress = response.progress;
        if self.progress.deduplicated() {
            self.set(HeaderName::from_static("x-rafthouse-deduplicated"), "1");
        }
        let Some(Output { format, format_settings, columns, batches }) = response.output else {
            return Ok(self.finish(StatusCode::OK, Body::empty()));
        };
        let mut printer =
            Printer { encoder: Encoder::new(format, &columns, &format_settings)?, batches: Some(batches) };
        let start = printer.print(held_back).await?;
        self.set(HeaderName::from_static("x-clickhouse-format"), format.name());
        self.set(CONTENT_TYPE, format.content_type());
        if printer.batches.is_none() {
            return Ok(self.finish(StatusCode::OK, start.into()));
        }
        let tag = uuid::Uuid::new_v4().simple().to_string().split_off(16);
        self.set(HeaderName::from_static("x-clickhouse-exception-tag"), &tag);
        let rest = stream::try_unfold(printer, |mut printer| async {
            if printer.batches.is_none() { Ok(None) } else { Ok(Some((printer.print(CHUNK_SIZE).await?, printer))) }
        });
        let rest = while_read(rest, SILENCE_MAX).flat_map(move |chunk: Result<Bytes>| match chunk {
            Ok(chunk) => stream::iter([Ok(chunk)]).boxed(),
            Err(error) => break_off(&error, &tag),
        });
        Ok(self.finish(StatusCode::OK, Body::from_stream(stream::iter([Ok(start)]).chain(rest))))
    }

    pub fn refuse(&mut self, error: &Error) -> Response {
        self.set(HeaderName::from_static("x-clickhouse-exception-code"), &error.code.number.to_string());
        let status = StatusCode::from_u16(error.code.http_status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        self.finish(status, exception_text(error).into())
    }

    fn finish(&mut self, status: StatusCode, body: Body) -> Response {
        let (progress, elapsed_ns) = (&self.progress, self.started.elapsed().as_nanos());
        let summary = format!(
            r#"{{"read_rows":"{}","read_bytes":"{}","written_rows":"{}","written_bytes":"{}","elapsed_ns":"{elapsed_ns}"}}"#,
            progress.read_rows(),
            progress.read_bytes(),
            progress.written_rows(),
            progress.written_bytes(),
        );
        self.set(HeaderName::from_static("x-clickhouse-summary"), &summary);
        (status, std::mem::take(&mut self.headers), body).into_response()
    }

    /// A value that a header cannot hold is left out.
    fn set(&mut self, name: HeaderName, value: &str) {
        if let Ok(value) = HeaderValue::from_bytes(value.as_bytes()) {
            self.headers.insert(name, value);
        }
    }
}

struct Printer {
    encoder: Encoder,
    /// Absent once the result is printed to its end.
    batches: Option<Batches>,
}

impl Printer {
    /// At least `size` more bytes, or the rest.
    async fn print(&mut self, size: usize) -> Result<Bytes> {
        let mut printed = Vec::new();
        while printed.len() < size
            && let Some(batches) = &mut self.batches
        {
            match batches.try_next().await? {
                Some(batch) => self.encoder.write(&batch, &mut printed)?,
                None => {
                    self.encoder.finish(&mut printed)?;
                    self.batches = None;
                }
            }
        }
        Ok(printed.into())
    }
}

/// Drops `chunks`, and with them the query's memory and parts, once the client has stopped reading.
fn while_read(
    chunks: impl Stream<Item = Result<Bytes>> + Send + 'static,
    patience: Duration,
) -> impl Stream<Item = Result<Bytes>> {
    let (sender, mut receiver) = mpsc::channel(1);
    let forward = AbortOnDropHandle::new(tokio::spawn(async move {
        let mut chunks = pin!(chunks);
        while let Some(chunk) = chunks.try_next().await? {
            let sent = sender.send_timeout(chunk, patience).await;
            sent.map_err(|_| error!(SOCKET_TIMEOUT, "The client read nothing for {patience:?}"))?;
        }
        Ok(())
    }));
    let outcome = forward.map(|ended| ended.unwrap_or_else(|cause| Err(error!(LOGICAL_ERROR, "{cause}"))));
    let failure = stream::once(outcome).filter_map(async |outcome| outcome.err().map(Err));
    stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(failure)
}

fn exception_text(error: &Error) -> String {
    format!("{error} (version {CLICKHOUSE_VERSION})\n")
}

/// Bytes that tell when the connection has let go of them.
struct Tracked(String, #[expect(dead_code, reason = "dropping it is the signal")] oneshot::Sender<()>);

impl AsRef<[u8]> for Tracked {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

/// Appends the error as ClickHouse does, then cuts the connection, so that part of a result cannot pass for all of it.
fn break_off(error: &Error, tag: &str) -> BoxStream<'static, io::Result<Bytes>> {
    let (message, (sent, sending)) = (exception_text(error), oneshot::channel());
    let text = format!("\r\n__exception__\r\n{tag}\r\n{message}{} {tag}\r\n__exception__\r\n", message.len());
    let cut = async {
        // A failing body makes hyper drop what it has not yet written.
        let _ = sending.await;
        Err(io::Error::other("the statement failed"))
    };
    stream::iter([Ok(Bytes::from_owner(Tracked(text, sent)))]).chain(stream::once(cut)).boxed()
}

#[cfg(test)]
mod tests {
    use rafthouse_types::Code;

    use super::*;

    #[tokio::test]
    async fn a_query_whose_result_is_not_read_is_dropped_and_ends_in_an_error() {
        let (held, dropped) = oneshot::channel::<()>();
        let endless = stream::unfold(held, async |held| Some((Ok(Bytes::new()), held)));
        let chunks = while_read(endless, Duration::from_millis(1));
        dropped.await.unwrap_err();
        let codes: Vec<_> = chunks.map(|chunk| chunk.err().map(|error| error.code)).collect().await;
        assert_eq!(codes, [None, Some(Code::SOCKET_TIMEOUT)]);
    }
}

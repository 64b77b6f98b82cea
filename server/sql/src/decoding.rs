//! Runs a format's decoder off the async threads, on several at once, and keeps the rows in order.

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use rafthouse_types::Result;
use rafthouse_types::format::{Chunk, Chunks, Decoder, Rows};

use crate::node::blocking;
use crate::progress::Progress;
use crate::request::Input;

type Pending = BoxStream<'static, Result<Chunk>>;

/// The rows count against the memory of `payer`, if there is one.
pub fn decode_input(
    decoder: Decoder,
    input: Input,
    threads: usize,
    payer: Option<Arc<Progress>>,
) -> BoxStream<'static, Result<Rows>> {
    decode(stream::try_unfold(Some((decoder, input)), next_chunks).try_flatten().boxed(), threads, payer)
}

/// `open` may block, and is called once the first rows are asked for.
pub fn decode_file(
    open: impl FnOnce() -> Result<Chunks> + Send + 'static,
    threads: usize,
) -> BoxStream<'static, Result<Rows>> {
    decode(taken(open), threads, None)
}

fn decode(chunks: Pending, threads: usize, payer: Option<Arc<Progress>>) -> BoxStream<'static, Result<Rows>> {
    let decode = move |chunk: Result<Chunk>| {
        let payer = payer.clone();
        blocking(move || match payer {
            Some(payer) => payer.counting(|| chunk?.decode()),
            None => chunk?.decode(),
        })
    };
    // Errors queue like chunks, so that the first bad row is the one reported.
    chunks.map(decode).buffered(threads).boxed()
}

/// `None` once the input has ended.
type Cutting = Option<(Decoder, Input)>;

async fn next_chunks(cutting: Cutting) -> Result<Option<(Pending, Cutting)>> {
    let Some((mut decoder, mut input)) = cutting else { return Ok(None) };
    Ok(Some(match input.try_next().await? {
        Some(bytes) => (stream::iter(decoder.push(&bytes)?).map(Ok).boxed(), Some((decoder, input))),
        None => (taken(|| decoder.finish()), None),
    }))
}

fn taken(open: impl FnOnce() -> Result<Chunks> + Send + 'static) -> Pending {
    let next = |mut chunks: Chunks| blocking(move || Ok(chunks.next().map(|chunk| (chunk, chunks))));
    stream::once(blocking(open)).map_ok(move |chunks| stream::try_unfold(chunks, next)).try_flatten().boxed()
}

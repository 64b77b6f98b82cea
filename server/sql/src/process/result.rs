//! A result on its way to the client: counted, held to its limits, and the last of its statement.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use rafthouse_types::format::Format;
use rafthouse_types::{Result, bail};

use super::{Process, Running, without_panic};
use crate::printing::Scales;
use crate::progress::Counts;
use crate::query::logical_size;
use crate::request::Batches;

/// 0 is no limit.
#[derive(Clone, Copy, Default)]
pub struct ResultLimits {
    pub rows: u64,
    pub bytes: u64,
    /// The result then ends after the batch that reaches a limit, and not in an error.
    pub breaks: bool,
}

impl ResultLimits {
    /// Whether more rows may follow a result so far.
    fn admit(self, Counts { result_rows, result_bytes, .. }: Counts) -> Result<bool> {
        for (unit, count, limit) in [("rows", result_rows, self.rows), ("bytes", result_bytes, self.bytes)] {
            match limit {
                0 => {}
                _ if self.breaks && count >= limit => return Ok(false),
                _ if count > limit => {
                    bail!(TOO_MANY_ROWS_OR_BYTES, "Limit for result exceeded: max_result_{unit} is {limit}")
                }
                _ => {}
            }
        }
        Ok(true)
    }
}

/// Fails at the first batch, or at the totals, that the statement has no memory to print.
pub fn weigh_result(process: Arc<Process>, batches: Batches, scales: Scales, format: Format) -> Batches {
    let weighed = stream::try_unfold((process, batches, scales), move |(process, mut batches, scales)| async move {
        let next = batches.try_next().await?;
        if let Some(batch) = next.clone().or_else(|| process.progress.totals())
            && let Err(refusal) = process.progress.counting(|| scales.admit(format, &batch))
        {
            // A statement that has failed is given no more memory, and its own error follows its rows.
            while next.is_some() && process.has_ended() && batches.try_next().await?.is_some() {}
            return Err(refusal);
        }
        Ok(next.map(|batch| (batch, (process, batches, scales))))
    });
    weighed.boxed()
}

/// The statement ends before its stream does, so a client that has the whole result can use the `query_id` again.
pub fn watch_result(running: Running, batches: Batches, limits: ResultLimits) -> Batches {
    let watched = stream::try_unfold((running, batches), move |(running, mut batches)| async move {
        match next(&running, &mut batches, limits).await {
            Ok(Some(batch)) => Ok(Some((batch, (running, batches)))),
            outcome => {
                running.end(&outcome);
                outcome.map(|_| None)
            }
        }
    });
    watched.boxed()
}

async fn next(running: &Running, batches: &mut Batches, limits: ResultLimits) -> Result<Option<RecordBatch>> {
    let process = &running.process;
    // The query's own threads watch for this too, but they may all be busy.
    let Some(batch) = process.interruptible(without_panic(batches.try_next())).await? else { return Ok(None) };
    process.progress.add_result(batch.num_rows() as u64, logical_size(&batch));
    if !limits.admit(process.progress.counts())? {
        *batches = stream::empty().boxed();
    }
    Ok(Some(batch))
}

#[cfg(test)]
mod tests {
    use rafthouse_types::Code;

    use super::*;
    use crate::process::Processes;

    #[tokio::test]
    async fn a_panic_is_the_error_of_its_statement() {
        let list = Arc::<Processes>::default();
        let running = list.start(Process::new("a".into(), Default::default(), Arc::default())).unwrap();
        let batches = stream::poll_fn(|_| panic!("a bug")).boxed();
        let outcome = watch_result(running, batches, ResultLimits::default()).try_next().await;
        assert_eq!(outcome.unwrap_err().code, Code::LOGICAL_ERROR);
        assert_eq!(list.log()[0].error.as_ref().unwrap().code, Code::LOGICAL_ERROR);
        assert!(list.running().is_empty());
    }
}

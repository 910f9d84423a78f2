//! Hands bytes to a file without waiting for it.
//!
//! Most file systems admit one write to a file at a time, and a second writer spins or sleeps. Here a second thread
//! queues its buffer for the thread that is writing, and goes on to fill another.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::model::error::Result;

/// The most bytes that may be queued. Past this the file is the bottleneck, and more would only take memory.
const MOST_WAITING: usize = 2 << 20;

pub struct WriteQueue<W> {
    write: W,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    writers: usize,
    /// The queued buffers, each with its file offset. Empty unless some thread is writing.
    waiting: Vec<(u64, Vec<u8>)>,
    spares: Vec<Vec<u8>>,
}

impl<W: Fn(u64, &[u8]) -> Result<()>> WriteQueue<W> {
    pub fn new(write: W) -> Self {
        Self { write, state: Mutex::default() }
    }

    /// Writes or queues the bytes, and may leave a spare buffer in their place. Once every call has returned `Ok`,
    /// everything is written.
    pub fn send(&self, offset: u64, buffer: &mut Vec<u8>) -> Result<()> {
        let mut state = self.lock();
        let waiting: usize = state.waiting.iter().map(|(_, bytes)| bytes.len()).sum();
        if state.writers != 0 && waiting + buffer.len() <= MOST_WAITING {
            let spare = state.spares.pop().unwrap_or_default();
            state.waiting.push((offset, std::mem::replace(buffer, spare)));
            return Ok(());
        }
        state.writers += 1;
        drop(state);

        (self.write)(offset, buffer)?;
        let mut state = self.lock();
        while let Some((offset, bytes)) = state.waiting.pop() {
            drop(state);
            (self.write)(offset, &bytes)?;
            state = self.lock();
            state.spares.push(bytes);
        }
        state.writers -= 1;
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use pretty_assertions::assert_eq;

    use super::*;
    use crate::model::error::Error;

    /// Sends a second buffer while the first is being written.
    fn overlap(second: Result<()>) -> (Vec<(u64, Vec<u8>)>, Result<()>) {
        let (written, second, turn) = (Mutex::new(Vec::new()), Mutex::new(Some(second)), Barrier::new(2));
        let queue = WriteQueue::new(|offset, bytes: &[u8]| {
            written.lock().unwrap().push((offset, bytes.to_vec()));
            if offset != 0 {
                return second.lock().unwrap().take().unwrap();
            }
            (0..2).for_each(|_| _ = turn.wait());
            Ok(())
        });
        let outcome = std::thread::scope(|scope| {
            let writer = scope.spawn(|| queue.send(0, &mut vec![1]));
            turn.wait();
            queue.send(1, &mut vec![2]).unwrap();
            turn.wait();
            writer.join().unwrap()
        });
        (written.into_inner().unwrap(), outcome)
    }

    #[test]
    fn the_writer_takes_what_arrives_meanwhile_and_reports_its_failure() {
        let (written, outcome) = overlap(Ok(()));
        assert_eq!((written, outcome.is_ok()), (vec![(0, vec![1]), (1, vec![2])], true));
        assert!(overlap(Err(Error::usage("full"))).1.is_err());
    }
}

//! How many stacks of a run work at once, so that the run stays within the machine's and GitHub's limits.

use tokio::sync::{Semaphore, SemaphorePermit, watch};

/// A run with more stacks than this goes in waves. The stacks of a wave announce their applies in one log record.
const MOST_ONE_BY_ONE: usize = 40;
const WAVE: usize = 25;

pub struct Throttle {
    concurrency: usize,
    pub in_waves: bool,
    tools: Semaphore,
    /// How many stacks of the wave may still want to deploy.
    undecided: watch::Sender<usize>,
}

/// A stack's place in its wave. Dropping it tells the other stacks not to wait for this one.
pub struct PlaceInWave<'a>(&'a Throttle);

impl Drop for PlaceInWave<'_> {
    fn drop(&mut self) {
        self.0.undecided.send_modify(|number| *number -= 1);
    }
}

impl Throttle {
    pub fn new(stacks: usize, concurrency: usize) -> Self {
        let (tools, undecided) = (Semaphore::new(concurrency), watch::Sender::new(0));
        Self { concurrency, in_waves: stacks > MOST_ONE_BY_ONE, tools, undecided }
    }

    /// How many more stacks may start beside those that are running.
    pub fn room(&self, running: usize) -> usize {
        match self.in_waves {
            true if running > 0 => 0,
            true => WAVE.max(self.concurrency),
            false => self.concurrency - running,
        }
    }

    pub fn join_wave(&self) -> PlaceInWave<'_> {
        self.undecided.send_modify(|number| *number += 1);
        PlaceInWave(self)
    }

    pub async fn until_the_wave_has_decided(&self) {
        if self.in_waves {
            let _ = self.undecided.subscribe().wait_for(|number| *number == 0).await;
        }
    }

    /// Waits until another tool may run. It may run for as long as the returned value lives.
    pub async fn tool_slot(&self) -> Option<SemaphorePermit<'_>> {
        self.tools.acquire().await.ok()
    }
}

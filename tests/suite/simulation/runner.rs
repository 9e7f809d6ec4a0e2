//! Starts jobs as GitHub does: late, side by side or one at a time, and not always to their end.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
    time::Duration,
};

use tokio::{
    sync::Mutex,
    task::{AbortHandle, JoinSet, LocalSet},
    time::{sleep, timeout},
};

use super::{
    github::Writer,
    jobs::{Job, Kind},
    world::{Push, World, delay},
};

/// How a job ends, with the milliseconds that it runs until then.
#[derive(Clone, Copy)]
pub enum Fate {
    Finishes,
    Crashes(u64),
    IsCancelled(u64),
}

pub struct Runner {
    pub world: Rc<RefCell<World>>,
    running: JoinSet<()>,
    /// The task of each job's latest attempt, by the job's number.
    tasks: HashMap<u64, AbortHandle>,
    /// The workflow's concurrency group for deploys.
    queue: Rc<Mutex<()>>,
    /// The commit that the last push left the branch at.
    pushed: usize,
}

/// Runs a story on a clock that moves on whenever everything waits.
pub fn on_a_paused_clock<T>(story: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    LocalSet::new().block_on(&runtime, story)
}

impl Runner {
    pub fn new(world: World) -> Self {
        let pushed = world.tip;
        Self {
            world: Rc::new(RefCell::new(world)),
            running: JoinSet::new(),
            tasks: HashMap::new(),
            queue: Rc::default(),
            pushed,
        }
    }

    /// The job that a push of the branch as it is now starts.
    pub fn push(&mut self, by: &'static str) -> Job {
        let world = &mut *self.world.borrow_mut();
        let before = std::mem::replace(&mut self.pushed, world.tip);
        let push = Push { before, after: world.tip, by, id: world.next_id() };
        world.pushes.push(push);
        Job::at_the_tip(world, Kind::Push { before, by })
    }

    pub fn preview(&self, pull: usize, writer: Writer) -> Job {
        let world = &mut *self.world.borrow_mut();
        let head = world.pulls[pull].head();
        Job::at_the_tip(world, Kind::Preview { pull, head, writer })
    }

    pub fn start(&mut self, job: Job, fate: Fate) {
        let (world, queue) = (self.world.clone(), self.queue.clone());
        let number = job.number;
        let task = self.running.spawn_local(async move {
            delay(&world, 1000).await;
            let is_queued = world.borrow().setup.queued && !matches!(job.kind, Kind::Preview { .. });
            let _turn = if is_queued { Some(queue.lock().await) } else { None };
            let cancelled = Cell::new(false);
            let mut run = std::pin::pin!(job.run(&world, &cancelled));
            let (Fate::Crashes(after) | Fate::IsCancelled(after)) = fate else { return drop(run.await) };
            if timeout(Duration::from_millis(after), &mut run).await.is_ok() {
                return;
            }
            let event = if matches!(fate, Fate::Crashes(_)) { "crashed" } else { "cancelled" };
            world.borrow_mut().events.push(event);
            world.borrow_mut().tell(format!("job {} is {event}", job.number));
            if matches!(fate, Fate::IsCancelled(_)) {
                cancelled.set(true);
                run.await;
            }
        });
        self.tasks.insert(number, task);
    }

    pub fn is_running(&self, job: &Job) -> bool {
        !self.tasks[&job.number].is_finished()
    }

    pub async fn wait_for_all(&mut self) {
        while let Some(ended) = self.running.join_next().await {
            ended.unwrap();
        }
        sleep(Duration::from_secs(5)).await;
    }
}

//! A few connections, and the threads that keep them busy.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use parking_lot::{Condvar, Mutex};

use crate::error::{Error, Result};
use crate::job::Options;
use crate::warehouse::postgres::server::{Connection, Endpoint, Interrupter};

pub struct Pool {
    size: usize,
    idle: Mutex<Vec<Connection>>,
    opening: Mutex<Receiver<Result<Connection>>>,
    interrupters: Mutex<Vec<Interrupter>>,
}

pub struct Task<T> {
    pub work: T,
    /// Roughly the pages that it reads. Heavy tasks start first, and light ones travel together.
    pub weight: u64,
    /// The tasks that must finish first, by their place in the list.
    pub after: Vec<usize>,
}

/// The most weight in one batch.
const BATCH_WEIGHT: u64 = 20_000;
/// Tasks up to this weight count alike, and so keep their order.
const LEAST_WEIGHT: u64 = 200;
/// As deep as the main thread's, since templates render here too.
const STACK: usize = 8 << 20;

impl<T> Task<T> {
    pub fn new(work: T, weight: u64) -> Self {
        Self {
            work,
            weight,
            after: Vec::new(),
        }
    }

    /// A task that shares its batch with no other.
    pub fn alone(work: T, weight: u64) -> Self {
        Self::new(work, weight.saturating_add(BATCH_WEIGHT))
    }
}

impl Pool {
    /// Starts to connect, and returns at once.
    pub fn open(endpoint: &Endpoint, options: &Options) -> Self {
        let (opened, opening) = mpsc::channel();
        for _ in 0..options.threads {
            let (endpoint, options, opened) = (endpoint.clone(), options.clone(), opened.clone());
            thread::spawn(move || opened.send(Connection::open(&endpoint, &options)).ok());
        }
        Self {
            size: options.threads,
            idle: Mutex::default(),
            opening: opening.into(),
            interrupters: Mutex::default(),
        }
    }

    /// A connection that nobody is using. A server that grants fewer than were asked for only makes the run slower.
    fn take(&self) -> Result<Connection> {
        if let Some(connection) = self.idle.lock().pop() {
            return Ok(connection);
        }
        let mut refusal = Error::new("no connection is left");
        for opened in self.opening.lock().iter() {
            match opened {
                Ok(connection) => {
                    self.interrupters.lock().push(connection.interrupter());
                    return Ok(connection);
                }
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }

    pub fn with<R>(&self, work: impl FnOnce(&Connection) -> Result<R>) -> Result<R> {
        let connection = self.take()?;
        let result = work(&connection);
        self.idle.lock().push(connection);
        result
    }

    /// Stops every running query.
    pub fn interrupt(&self) {
        self.interrupters
            .lock()
            .iter()
            .for_each(Interrupter::interrupt);
    }

    /// Does all the tasks, and those that `work` gives back. It gets them in batches, to send in one round trip.
    pub fn run<T: Send>(
        &self,
        tasks: Vec<Task<T>>,
        work: impl Fn(&Connection, Vec<T>) -> Vec<Task<T>> + Sync,
    ) -> Result<()> {
        if tasks.is_empty() {
            return Ok(());
        }
        let queue = Queue::new(tasks, self.size);
        let drain = |connection: &Connection| {
            while let Some((mut claim, batch)) = queue.claim() {
                claim.follow_ups = work(connection, batch);
            }
            Ok(())
        };
        self.with(|first| {
            thread::scope(|threads| {
                for _ in 1..self.size {
                    // Without another thread or connection, the first does the work.
                    thread::Builder::new()
                        .stack_size(STACK)
                        .spawn_scoped(threads, || self.with(drain).ok())
                        .ok();
                }
                drain(first)
            })
        })
    }
}

struct Queue<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
    workers: usize,
}

struct State<T> {
    slots: Vec<Slot<T>>,
    ready: BinaryHeap<(u64, Reverse<usize>)>,
    running: usize,
}

struct Slot<T> {
    work: Option<T>,
    weight: u64,
    waits_for: usize,
    unblocks: Vec<usize>,
}

/// A batch in progress. Dropping it releases what waited for it, so that a panic cannot hang the other workers.
struct Claim<'a, T> {
    queue: &'a Queue<T>,
    places: Vec<usize>,
    follow_ups: Vec<Task<T>>,
}

impl<T> State<T> {
    fn add(&mut self, tasks: Vec<Task<T>>) {
        let mut edges = Vec::new();
        for Task {
            work,
            weight,
            after,
        } in tasks
        {
            let (place, weight) = (self.slots.len(), weight.max(LEAST_WEIGHT));
            if after.is_empty() {
                self.ready.push((weight, Reverse(place)));
            }
            self.slots.push(Slot {
                work: Some(work),
                weight,
                waits_for: after.len(),
                unblocks: Vec::new(),
            });
            edges.extend(after.into_iter().map(|earlier| (earlier, place)));
        }
        for (earlier, later) in edges {
            self.slots[earlier].unblocks.push(later);
        }
    }
}

impl<T> Queue<T> {
    fn new(tasks: Vec<Task<T>>, workers: usize) -> Self {
        let mut state = State {
            slots: Vec::new(),
            ready: BinaryHeap::new(),
            running: 0,
        };
        state.add(tasks);
        Self {
            state: Mutex::new(state),
            changed: Condvar::new(),
            workers,
        }
    }

    /// The next batch, or `None` once all is done.
    fn claim(&self) -> Option<(Claim<'_, T>, Vec<T>)> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| {
            state.ready.is_empty() && state.running > 0
        });
        // Batches shrink as the work runs out, so that the workers end together.
        let most = state.ready.len().div_ceil(2 * self.workers);
        let (mut total, Reverse(first)) = state.ready.pop()?;
        let mut places = vec![first];
        while let Some(&(weight, Reverse(place))) = state.ready.peek()
            && places.len() < most
            && total.saturating_add(weight) <= BATCH_WEIGHT
        {
            state.ready.pop();
            places.push(place);
            total += weight;
        }
        state.running += 1;
        let batch = places
            .iter()
            .filter_map(|place| state.slots[*place].work.take())
            .collect();
        Some((
            Claim {
                queue: self,
                places,
                follow_ups: Vec::new(),
            },
            batch,
        ))
    }
}

impl<T> Drop for Claim<'_, T> {
    fn drop(&mut self) {
        let state = &mut *self.queue.state.lock();
        state.add(std::mem::take(&mut self.follow_ups));
        for place in &self.places {
            for later in std::mem::take(&mut state.slots[*place].unblocks) {
                let slot = &mut state.slots[later];
                slot.waits_for -= 1;
                if slot.waits_for == 0 {
                    state.ready.push((slot.weight, Reverse(later)));
                }
            }
        }
        state.running -= 1;
        self.queue.changed.notify_all();
    }
}

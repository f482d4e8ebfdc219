//! Deadlines in order. Time is an argument here, so any clock will do.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use slab::Slab;

/// Longer than any program runs, and short enough for every platform's `Instant`.
const FAR_FUTURE: Duration = Duration::from_secs(30 * 365 * 86_400);

/// A wider heap is shallower, and one node's children share cache lines.
const CHILDREN: usize = 4;

/// An empty heap with room for more timers than this gives its memory back.
const KEPT_CAPACITY: usize = 4096;

/// `start + delay`, saturating at about thirty years.
#[inline]
pub fn deadline_after(start: Instant, delay: Duration) -> Instant {
    start.checked_add(delay.min(FAR_FUTURE)).unwrap_or(start)
}

/// Names one timer. It matches nothing once that timer has fired or been cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TimerKey {
    pub(crate) slot: usize,
    pub(crate) sequence: NonZeroU64,
}

#[derive(Clone, Copy, Debug)]
struct Node {
    nanos: u64,
    key: TimerKey,
}

impl Node {
    #[inline]
    fn order(&self) -> (u64, NonZeroU64) {
        (self.nanos, self.key.sequence)
    }
}

#[derive(Debug)]
struct Slot<T> {
    position: usize,
    value: T,
}

/// A heap of timers in (deadline, insertion) order, from which any can be removed at once.
#[derive(Debug)]
pub struct Timers<T> {
    origin: Instant,
    heap: Vec<Node>,
    slots: Slab<Slot<T>>,
    next_sequence: NonZeroU64,
}

impl<T> Timers<T> {
    /// An empty heap. Deadlines before `origin` count as `origin`.
    pub fn new(origin: Instant) -> Self {
        Self {
            origin,
            heap: Vec::new(),
            slots: Slab::new(),
            next_sequence: NonZeroU64::MIN,
        }
    }

    /// Adds a timer.
    #[inline]
    pub fn insert(&mut self, deadline: Instant, value: T) -> TimerKey {
        let position = self.heap.len();
        let slot = self.slots.insert(Slot { position, value });
        let key = TimerKey {
            slot,
            sequence: self.next_sequence,
        };
        self.next_sequence = self.next_sequence.saturating_add(1);
        let node = Node {
            nanos: self.nanos(deadline),
            key,
        };
        self.heap.push(node);
        self.sift_up(position, node);
        key
    }

    /// The value of a timer that is still pending.
    #[inline]
    pub fn get_mut(&mut self, key: TimerKey) -> Option<&mut T> {
        let slot = self.slots.get_mut(key.slot)?;
        (self.heap[slot.position].key == key).then_some(&mut slot.value)
    }

    /// Cancels a timer, and returns its value if it was still pending.
    #[inline]
    pub fn remove(&mut self, key: TimerKey) -> Option<T> {
        self.get_mut(key)?;
        let Slot { position, value } = self.slots.remove(key.slot);
        let last = self.heap.pop()?;
        if position < self.heap.len() {
            let position = self.sift_down(position, last);
            self.sift_up(position, last);
        } else if self.heap.is_empty() && self.heap.capacity() > KEPT_CAPACITY {
            self.heap = Vec::new();
            self.slots = Slab::new();
        }
        Some(value)
    }

    /// Removes the earliest timer if its deadline is `now` or before.
    #[inline]
    pub fn pop_due(&mut self, now: Instant) -> Option<T> {
        let first = *self.heap.first()?;
        (first.nanos <= self.nanos(now)).then(|| self.remove(first.key))?
    }

    /// The earliest deadline.
    #[inline]
    pub fn next_deadline(&self) -> Option<Instant> {
        Some(self.origin + Duration::from_nanos(self.heap.first()?.nanos))
    }

    /// Removes every timer, in no particular order.
    pub fn drain(&mut self) -> impl Iterator<Item = T> + use<T> {
        self.heap = Vec::new();
        std::mem::take(&mut self.slots)
            .into_iter()
            .map(|(_, slot)| slot.value)
    }

    /// How many timers are pending.
    pub fn len(&self) -> usize {
        self.heap.len()
    }

    /// Whether no timer is pending.
    pub fn is_empty(&self) -> bool {
        self.heap.is_empty()
    }

    #[inline]
    fn nanos(&self, time: Instant) -> u64 {
        let nanos = time.saturating_duration_since(self.origin).as_nanos();
        u64::try_from(nanos).unwrap_or(u64::MAX)
    }

    /// Stores `node` at the vacant `position`, or as far above it as the order requires.
    #[inline]
    fn sift_up(&mut self, mut position: usize, node: Node) {
        while position > 0 {
            let parent = (position - 1) / CHILDREN;
            if self.heap[parent].order() < node.order() {
                break;
            }
            self.place(position, self.heap[parent]);
            position = parent;
        }
        self.place(position, node);
    }

    /// Moves the vacancy at `position` down until no child precedes `node`, and returns where it is.
    fn sift_down(&mut self, mut position: usize, node: Node) -> usize {
        loop {
            let first = position * CHILDREN + 1;
            let children = first..self.heap.len().min(first + CHILDREN);
            match children.min_by_key(|&child| self.heap[child].order()) {
                Some(child) if self.heap[child].order() < node.order() => {
                    self.place(position, self.heap[child]);
                    position = child;
                }
                _ => return position,
            }
        }
    }

    #[inline]
    fn place(&mut self, position: usize, node: Node) {
        self.heap[position] = node;
        self.slots[node.key.slot].position = position;
    }
}

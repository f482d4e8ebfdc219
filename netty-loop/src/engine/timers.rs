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

    /// Moves the vacancy at `position` down until no child precedes `node`, and returns where it
    /// is.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heap_agrees_with_a_sorted_list() {
        let origin = Instant::now();
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut timers = Timers::new(origin);
            let (mut sorted, mut keys) = (Vec::<(Instant, usize)>::new(), Vec::new());
            for _ in 0..1000 {
                // Few distinct times, so that ties are common.
                let time = origin + Duration::from_nanos(random.u64(..50));
                match random.u8(..5) {
                    0..=2 => {
                        let place = sorted.partition_point(|entry| entry.0 <= time);
                        sorted.insert(place, (time, keys.len()));
                        keys.push(timers.insert(time, keys.len()));
                    }
                    3 if !keys.is_empty() => {
                        let id = random.usize(..keys.len());
                        let place = sorted.iter().position(|entry| entry.1 == id);
                        let expected = place.map(|place| sorted.remove(place).1);
                        assert_eq!(timers.remove(keys[id]), expected, "seed {seed}");
                    }
                    _ => {
                        let is_due = sorted.first().is_some_and(|first| first.0 <= time);
                        let expected = is_due.then(|| sorted.remove(0).1);
                        assert_eq!(timers.pop_due(time), expected, "seed {seed}");
                    }
                }
                assert_eq!(timers.len(), sorted.len(), "seed {seed}");
                let earliest = sorted.first().map(|first| first.0);
                assert_eq!(timers.next_deadline(), earliest, "seed {seed}");
            }
        }
    }

    #[test]
    fn an_emptied_heap_gives_back_memory_above_its_cap() {
        let now = Instant::now();
        for (count, kept) in [(KEPT_CAPACITY, KEPT_CAPACITY), (KEPT_CAPACITY + 1, 0)] {
            let mut timers = Timers::new(now);
            let keys: Vec<_> = (0..count).map(|_| timers.insert(now, ())).collect();
            keys.iter().for_each(|&key| timers.remove(key).unwrap());
            assert_eq!(timers.heap.capacity(), kept);
            assert_eq!(timers.slots.capacity(), kept);
            timers.insert(now, ());
            assert!(keys.iter().all(|&key| timers.remove(key).is_none()));
        }
    }

    #[test]
    fn a_deadline_saturates_past_the_far_future() {
        let now = Instant::now();
        for delay in [
            FAR_FUTURE,
            FAR_FUTURE + Duration::from_nanos(1),
            Duration::MAX,
        ] {
            assert_eq!(deadline_after(now, delay), now + FAR_FUTURE);
        }
    }
}

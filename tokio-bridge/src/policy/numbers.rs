//! Every number that the scheduler goes by, with its reason.

use super::Nanos;

const MICROSECOND: Nanos = 1_000;
const MILLISECOND: Nanos = 1_000_000;
const SECOND: Nanos = 1_000_000_000;

// The turn.

/// The length of a task phase. A turn costs about a microsecond, and half of this would leave
/// background tasks under nine tenths of their rate on a slow machine.
pub(crate) const TASK_SLICE: Nanos = 40 * MICROSECOND;
/// The longest I/O phase. It has room for a request that passes through a few tasks.
pub(crate) const IO_SLICE: Nanos = 50 * MICROSECOND;
/// The same while all that can overtake is cheap requests, which a new one would not pass anyway. Other work
/// waits for a look no longer than it would behind one poll.
pub(crate) const PLAIN_SLICE: Nanos = INTERRUPT_AFTER;
/// Overtaking that a loop may save up. It covers a burst of requests, or a poll up to its takeover,
/// and is no more than the lateness that tokio's timers have taught programs to expect.
pub(crate) const SAVINGS: Nanos = MILLISECOND;
/// tokio runs this many tasks between looks at its driver. Programs count on a yield letting so much
/// other work run, and on a `LocalSet` getting so many polls a turn.
pub(crate) const POLLS_PER_TICK: usize = 61;
/// Timers fired in one turn: as many as the selector reports events.
pub(crate) const TIMERS_PER_TURN: usize = 1024;
/// How long a loop inside real tokio keeps the thread from it. Giving way costs a hundredth of this.
pub(crate) const GIVE_WAY_AFTER: Nanos = 100 * MICROSECOND;
/// A wait inside real tokio that is shorter than this never left the kernel's run queue.
pub(crate) const REAL_BREAK: Nanos = 10 * MICROSECOND;
/// How long a loop stays up for a thread that is feeding it: about what one signal costs that thread.
pub(crate) const LINGER: Nanos = 2 * MICROSECOND;

// Kinds.

/// A poll this long costs several times what a plain request does.
pub(crate) const COSTLY: Nanos = 100 * MICROSECOND;
/// Polls for which a task is judged by its siblings: enough for a request that waits twice.
pub(crate) const YOUNG_POLLS: u16 = 3;
/// Records of families on a loop. Beside forty costly ones, one in a hundred shares theirs.
pub(crate) const FAMILIES: u16 = 4096;
/// Usage halves this often: slowly enough to span a round of a busy queue, and quickly enough that
/// a burst is forgotten before a person notices.
pub(crate) const HALF_LIFE: Nanos = 16 * MILLISECOND;
/// The usage of a kind that takes an eighth of the loop. Four such fit in the default `io_ratio`.
/// Usage swings between one and two half-lives' worth.
pub(crate) const LIGHT_USAGE: Nanos = HALF_LIFE * 3 / 2 / 8;
/// tokio's budget of operations for one poll. A task can get this far ahead of its consumers there.
/// tokio does not document the number. `hazards::assumptions` checks it.
pub(crate) const BUDGET: usize = 128;
/// Polls for which a consumer that ran out of budget still holds its producers back. If they were
/// let go as soon as it caught up, they would get a whole round ahead again.
pub(crate) const LAG_MEMORY: u8 = 8;
/// Work queued for one kind of consumer, beyond which it is falling behind and not just in a burst:
/// a message to each of a few thousand sockets.
pub(crate) const BACKLOG: Nanos = 20 * MILLISECOND;
/// The usage up to which a kind overtakes such a backlog, falling in proportion as that grows. It is
/// half of the loop, as the default `io_ratio` allows anyway, so that the limit sets in with no step.
pub(crate) const USAGE_AT_BACKLOG: Nanos = 4 * LIGHT_USAGE;
/// A poll that has run this long stops at its next socket or timer. Resuming costs under a hundredth of it.
pub(crate) const INTERRUPT_AFTER: Nanos = 200 * MICROSECOND;
/// Uses of one socket that a poll is allowed after a turn that was all interruptions, so that one
/// which only looks before it acts, and starts over each time, still gets through.
pub(crate) const USES_AFTER_SPENT_TURN: u8 = 8;

// Reading the clock.

/// After a poll this short, reading the clock would add over a twentieth.
pub(crate) const TINY: Nanos = 500;
/// Tiny polls share one reading among this many, which together are under half a slice.
pub(crate) const STRIDE: usize = 16;
/// Tiny polls in a row after which a kind is taken to be tiny.
pub(crate) const PROBATION: u16 = 4;
/// The same for a kind that has lately hidden a whole slice among its tiny polls.
pub(crate) const LONG_PROBATION: u16 = 1024;

// Several loops.

/// A wait that is worth waking another loop for: about twice what that takes.
pub(crate) const WORTH_A_WAKE: Nanos = 50 * MICROSECOND;
/// What moving a task to another core costs, in cache misses.
pub(crate) const MOVING_A_TASK: Nanos = MICROSECOND;
/// A queue of more tasks than this is worth sharing whatever moving them costs, since more will come.
pub(crate) const CROWD: Nanos = 200;
/// One task that feeds another, or waits for it, keeps so many runnable. Apart they would be no faster.
pub(crate) const FEW_TASKS: usize = 2;
/// How often a busy loop compares its load with one other's.
pub(crate) const COMPARE_EVERY: Nanos = 500 * MICROSECOND;
/// A smaller difference between two busy loops comes and goes by itself between comparisons.
pub(crate) const IMBALANCE: Nanos = COMPARE_EVERY / 2;
/// The most tasks taken at once, which keeps the other loop's lock for a few microseconds.
pub(crate) const MOST_TAKEN: usize = 256;
/// Loops compared for a new task, so that a spawn costs the same on any number of cores.
pub(crate) const PLACEMENT_SAMPLE: usize = 4;
/// Polls in a row that use a socket on other loops, after which it moves. Moving takes two system
/// calls, and a task that is only taken now and then never gets this far.
pub(crate) const SOCKET_PATIENCE: u8 = 4;
/// A tokio worker keeps this many tasks to itself. More are a backlog in its metrics.
pub(crate) const LOCAL_BACKLOG: usize = 256;

// Long polls.

/// A poll that has run this long loses its loop. Changing threads costs about a twentieth of it.
pub(crate) const TAKE_OVER_AFTER: Nanos = 500 * MICROSECOND;
/// The least time between two looks at one poll. In less, the look itself hides what the poll does.
pub(crate) const SHORTEST_LOOK: Nanos = 50 * MICROSECOND;
/// Turns between a loop's readings of its own CPU time, which then cost under a hundredth of them.
pub(crate) const TURNS_PER_READING: u32 = 16;
/// Polls this long start on another thread. For shorter ones, the wait saved is too little for the
/// two switches of thread.
pub(crate) const LONG: Nanos = MILLISECOND;
/// Long polls in a row after which a whole kind is expected to be long. A kind that carries any
/// request, such as HTTP/2 streams, seldom has so many with no cheap one between.
pub(crate) const LONG_STREAK: u8 = 8;
/// The same for a kind whose tasks are all slow. Each poll until then is one more rival for the core,
/// and where one in twenty is long, so many in a row are beyond the p99.9.
pub(crate) const COSTLY_LONG_STREAK: u8 = 3;
/// How long the order waits for a long poll before it starts another beside it, so that one which
/// never ends holds up nobody. Most costly handlers are done by then. A kind that usually takes
/// longer gets [`ALIKE_WITHIN`] times that.
pub(crate) const LONG_POLL_TURN: Nanos = 20 * MILLISECOND;
/// A wait of cheap requests which shows that rivals leave the loop too little of its core. It is
/// over a tick of the kernel, which a loop can lose to any one of them.
pub(crate) const CROWDED_WAIT: Nanos = 5 * MILLISECOND;
/// How often the watcher looks at a runtime that has had no long poll lately: a tenth of the wakes
/// of a service with 100 requests a second.
pub(crate) const CALM_LOOK: Nanos = 100 * MILLISECOND;
/// How often an alert watcher looks while long work waits for its turn. Each look is then taken
/// from that work, and a request loses no more by it than behind a poll that is not long.
pub(crate) const BACKLOGGED_LOOK: Nanos = LONG;
/// The shortest poll that puts the watcher on alert. A takeover can need two looks, so it might not
/// halve a shorter one, and the rival that it leaves on the core costs the loop more than that.
pub(crate) const WORTH_WATCHING: Nanos = 4 * TAKE_OVER_AFTER;
/// A long poll keeps the watcher alert for this many times its length. Watching takes a few
/// hundredths of a core, and one stall in a thousand is where a service's tail begins.
pub(crate) const ALERT_FACTOR: Nanos = 1000;
/// The longest that one poll keeps the watcher alert.
pub(crate) const LONGEST_ALERT: Nanos = 60 * SECOND;
/// How often the watcher serves a loop that it could not take over: tokio's timers are no finer.
pub(crate) const STAND_IN_EVERY: Nanos = MILLISECOND;
/// Looks at an idle runtime before an alert watcher sleeps. Waking it costs about as much as these.
pub(crate) const IDLE_LOOKS: u32 = 3;
/// How often a thread is asked whether it computes or blocks. Asking costs a thousandth of this.
pub(crate) const RECOUNT_EVERY: Nanos = 10 * MILLISECOND;
/// Spare threads: as many as tokio's blocking pool, which is where its `block_in_place` gets them.
pub(crate) const SPARE_THREADS: usize = 512;
/// Long polls that may compute at once, beyond two for each worker. Random arrivals that fill
/// two thirds of one core pile up higher than that about once in a thousand.
pub(crate) const EXTRA_COMPUTING: usize = 14;
/// Under a CPU quota, how far each core's worth may be overdrawn before no more computing polls
/// leave their loops. It is a few long polls, and under a third of the kernel's period.
pub(crate) const QUOTA_OVERDRAFT: Nanos = 30 * MILLISECOND;
/// This part of a quota is held back, so that a runtime which needs it all stays overdrawn.
pub(crate) const QUOTA_RESERVE_DIVISOR: Nanos = 16;
/// Descriptors that the kernel is asked to have room for: ten thousand connections, for 130 kB.
pub(crate) const DESCRIPTORS: u64 = 16_384;

// Closures on the blocking pool.

/// Closures whose costs are within this factor are alike. Taking turns then makes none of them wait
/// more than so many times as long as sharing the cores would, which is the guarantee's bound.
pub(crate) const ALIKE_WITHIN: Nanos = 2;
/// Like closures that make up for a short one, so that those which lose by a turn are beyond the p99.
pub(crate) const DOUBT_PER_SHORT_CLOSURE: u16 = 128;
/// The same for one that overruns or sleeps, as on a busy lock. It wastes at most its turn, which
/// is then about a tenth of a core, so one by itself stops no turns.
pub(crate) const HARMLESS_DOUBT: u16 = 16;
/// A site that has become regular is trusted again after seconds of work, not hours.
pub(crate) const MOST_DOUBT: u16 = 1024;

// The kernel's time slices. On waking, a thread with a shorter one preempts a thread with a longer.

/// The shortest that Linux grants.
pub(crate) const WATCHER_SLICE: Nanos = 100 * MICROSECOND;
/// Most closures on the blocking pool are short, and a request waits for them, so they preempt a loop.
pub(crate) const BLOCKING_POOL_SLICE: Nanos = 200 * MICROSECOND;
/// Just under Linux's least default of 700 µs, so that a loop gets ahead of other threads too. The
/// watcher fails to preempt a loop that is within its own slice of the end of this, so not shorter.
pub(crate) const LOOP_SLICE: Nanos = 650 * MICROSECOND;
/// The same beside a poll that was taken over. If another is, it keeps the rest of the loop's slice,
/// and outranks the watcher if it has to wait near the end of that, so the end is put well after the
/// takeover. A longer one would outlast most such polls, and leave them ahead of the loop throughout.
pub(crate) const WARY_LOOP_SLICE: Nanos = 6 * TAKE_OVER_AFTER;
/// How often a loop that never waits has the kernel choose again, so that a thread which it woke
/// does not wait for the tick. No slice is shorter, and it costs a few thousandths of this.
pub(crate) const CHOOSE_EVERY: Nanos = WATCHER_SLICE;
/// The longest that Linux grants.
pub(crate) const LONG_POLL_SLICE: Nanos = 100 * MILLISECOND;

// Timers.

/// A loop wakes for timers no more often than tokio does, which loops that poll with `sleep` count on.
pub(crate) const TIMER_RESOLUTION: Nanos = MILLISECOND;
/// Firings that may come closer together than that, so that a few fine timers are still punctual.
pub(crate) const TIMER_BURST: u32 = 4;
/// An idle loop that leaves its timers to the first loop looks at them itself this much later, in
/// case that one has been held up. Eight such loops then wake as often as one that does not.
pub(crate) const TIMER_BACKSTOP: Nanos = 8 * MILLISECOND;
/// A timer may be late by this part of its length, and so share a wake. It is under a hundredth.
pub(crate) const SLACK_DIVISOR: u32 = 128;

//! The rules that the simulator can take out, to show that each earns its place.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    /// Overtaking is paid for from the account.
    Account,
    /// The kind that has used the least goes first.
    LeastUsedFirst,
    /// Tasks whose polls are costly are kinds of their own.
    CostClasses,
    /// So are young tasks whose siblings' polls were.
    Families,
    /// So are requests that another task has woken.
    UnderWay,
    /// A kind that serves I/O and is not costly may overtake, however much it has used.
    IoOvertakes,
    /// Any other may while it has used little.
    LightOvertakes,
    /// A task whose spawns have not started does not overtake.
    SpawnBackpressure,
    /// Nor does one that feeds a task which keeps running out of budget.
    WakeBackpressure,
    /// The longer a backlog of tasks that others feed, the lighter a kind must be to overtake it.
    Backlog,
    /// An interrupted poll keeps its place.
    KeepPlace,
    /// A poll that is expected to be long starts on another thread.
    StartAway,
    /// Computing polls stay on their loops while the process is ahead of its CPU quota.
    #[cfg(all(test, not(netty_loom)))]
    Quota,
}

/// Outside tests it is empty, and every rule holds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rules {
    #[cfg(test)]
    pub(super) without: Option<Rule>,
}

impl Rules {
    #[inline(always)]
    pub(super) fn has(self, _rule: Rule) -> bool {
        cfg_select! {
            test => self.without != Some(_rule),
            _ => true,
        }
    }
}

//! The workloads on tokio-bridge.

use tokio_bridge as rt;

use crate::plan::Plan;
use crate::subject::Subject;

#[expect(
    clippy::duplicate_mod,
    reason = "one source is compiled for each runtime"
)]
#[path = "../workloads/mod.rs"]
pub mod workloads;

/// Sets only what the workload names, so that the `TOKIO_BRIDGE_*` variables govern the rest.
fn tune(builder: &mut rt::runtime::Builder, _: Subject, plan: &Plan) {
    if let Some(ratio) = plan.settings.io_ratio {
        builder.io_ratio(ratio);
    }
    if plan.settings.busy_wait {
        builder.select_strategy(rt::runtime::SelectStrategy::Busy);
    }
    if plan.settings.batch_writes {
        builder.batch_writes(true);
    }
}

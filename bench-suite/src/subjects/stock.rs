//! The workloads on stock tokio.

use tokio as rt;

use crate::plan::Plan;
use crate::subject::Subject;

#[path = "../workloads/mod.rs"]
pub mod workloads;

fn tune(builder: &mut rt::runtime::Builder, subject: Subject, _: &Plan) {
    if subject == Subject::TokioInterval {
        builder.event_interval(1);
    }
}

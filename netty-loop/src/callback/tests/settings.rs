use std::io;
use std::time::Duration;

use crate::script::{Rig, millis};
use crate::{Builder, ConfigError, EventLoop, Group, Handle, Outcome, State, Timer};

#[test]
fn a_bad_setting_is_an_error_that_names_it_and_its_range() {
    let (new, zero) = (Builder::new, Duration::ZERO);
    let cases = [
        (
            new().io_ratio(0),
            "io_ratio must be a whole number from 1 to 100, not \"0\"",
        ),
        (
            new().io_ratio(101),
            "io_ratio must be a whole number from 1 to 100, not \"101\"",
        ),
        (
            new().max_pending_tasks(0),
            "max_pending_tasks must be at least 1",
        ),
        (new().idle_wait(zero), "idle_wait must be longer than zero"),
        (
            new().stall_threshold(zero),
            "stall_threshold must be longer than zero",
        ),
        (
            new().thread_name("a\0b"),
            "thread_name must be free of NUL bytes",
        ),
    ];
    for (builder, message) in cases {
        let error = builder.build().unwrap_err();
        assert!(error.to_string().starts_with(message), "{error}");
        assert_eq!(error.kind(), io::ErrorKind::InvalidInput);
        assert!(error.downcast::<ConfigError>().is_ok());
    }
    let error = new().build_group(0).unwrap_err().to_string();
    assert!(error.starts_with("loops must be at least 1"), "{error}");
}

#[test]
fn a_bad_value_for_a_running_loop_changes_nothing() {
    let rig = Rig::new();
    assert!(rig.set_io_ratio(101).is_err());
    let error = rig.shutdown(millis(2), millis(1)).unwrap_err().to_string();
    assert!(error.starts_with("timeout must be at least as long as the quiet period"));
    assert_eq!((rig.io_ratio(), rig.state()), (50, State::Started));
}

const _: () = {
    const fn is_send_and_sync<T: Send + Sync>() {}
    const fn is_send<T: Send>() {}
    is_send_and_sync::<(Builder, EventLoop, Group, Handle, Timer)>();
    is_send::<Outcome<()>>();
};

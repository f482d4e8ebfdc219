//! The accounts, in the API and as they are published. They are the whole process's once started,
//! so these tests have a binary of their own. A slow machine only makes the times longer.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use bridge_tests::{Flavor, compute_for};
use serde_json::Value;
use tokio_bridge::runtime::{Accounts, TaskAccount};
use tokio_bridge::task::{self, LocalSet};

const LONG: Duration = Duration::from_millis(20);

fn account_of(name: &str) -> TaskAccount {
    let mut kinds = Accounts::start().snapshot().into_iter();
    kinds.find(|kind| kind.future.contains(name)).unwrap()
}

async fn hashes() {
    compute_for(LONG);
}

async fn naps() {
    let kept_waiting = tokio_bridge::spawn(yields_twice());
    thread::sleep(10 * LONG);
    kept_waiting.await.unwrap();
}

async fn yields_twice() {
    task::yield_now().await;
    task::yield_now().await;
}

#[test]
fn accounts_tell_computing_from_blocking_and_count_waits() {
    Accounts::start();
    let runtime = Flavor::CurrentThread.runtime();
    let line = line!();
    let tasks = [runtime.spawn(hashes()), runtime.spawn(naps())];
    runtime.block_on(futures::future::join_all(tasks));

    let [hashes, naps, yields] = ["hashes", "naps", "yields_twice"].map(account_of);
    assert_eq!(hashes.spawned_at.line(), line + 1);
    assert_eq!((hashes.polls, naps.polls, yields.polls), (1, 2, 3));
    assert_eq!((hashes.long_computing, hashes.long_blocked), (1, 0));
    assert_eq!(naps.long_blocked, 1);
    assert!(hashes.cpu_time >= LONG && hashes.longest_poll >= LONG);
    assert!(naps.cpu_time < LONG && naps.blocked_time >= 9 * LONG);
    assert!(yields.wait(1.0) >= 10 * LONG, "{yields:?}");
}

#[test]
fn blocking_in_the_proper_places_is_not_blamed() {
    async fn in_place() {
        task::block_in_place(|| thread::sleep(LONG));
    }
    fn offloaded() {
        thread::sleep(LONG);
    }
    async fn stays_local() {}
    Accounts::start();
    let runtime = Flavor::MultiThread.runtime();
    runtime.block_on(runtime.spawn(in_place())).unwrap();
    runtime.block_on(runtime.spawn_blocking(offloaded)).unwrap();
    let set = LocalSet::new();
    set.block_on(&runtime, set.spawn_local(stays_local()))
        .unwrap();
    drop(runtime);

    for (name, is_on_pool) in [("::in_place", false), ("offloaded", true)] {
        let kind = account_of(name);
        assert!(kind.longest_poll >= LONG && kind.on_blocking_pool == is_on_pool);
        assert_eq!((kind.long_blocked, kind.blocked_time), (0, Duration::ZERO));
    }
    assert_eq!(account_of("stays_local").polls, 1);
}

#[test]
fn a_local_task_is_not_charged_to_its_set_as_well() {
    async fn dozes() {
        thread::sleep(10 * LONG);
    }
    async fn hosts_a_set() {
        // The first poll of `block_on` is made outside any task.
        task::yield_now().await;
        let set = LocalSet::new();
        set.run_until(set.spawn_local(dozes())).await.unwrap();
    }
    Accounts::start();
    Flavor::CurrentThread.runtime().block_on(hosts_a_set());

    let [inner, outer] = ["dozes", "hosts_a_set"].map(account_of);
    assert!(outer.blocked_time < inner.blocked_time, "{outer:?}");
}

/// Has a long poll, and then stays in another until its input ends.
#[test]
#[ignore = "run by the tests below"]
fn child() {
    async fn reads_input() {
        eprintln!("ready");
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    }
    let runtime = Flavor::CurrentThread.runtime();
    runtime.block_on(runtime.spawn(hashes())).unwrap();
    runtime.block_on(runtime.spawn(reads_input())).unwrap();
}

/// Returns it with the first line that it wrote.
fn start_child(variable: &str, path: &Path) -> (Child, String) {
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "child", "--ignored", "--nocapture"])
        .envs([("TOKIO_BRIDGE_STACKS", "1"), ("TOKIO_BRIDGE_TRACE", "1")])
        .env(variable, path)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut line = String::new();
    let mut errors = BufReader::new(child.stderr.as_mut().unwrap());
    errors.read_line(&mut line).unwrap();
    (child, line)
}

fn entries<'a>(report: &'a Value, list: &str) -> &'a [Value] {
    report[list].as_array().unwrap()
}

#[test]
fn a_program_publishes_to_its_owner_and_shows_a_poll_that_is_stuck() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("published");
    let (mut killed, _) = start_child("TOKIO_BRIDGE_PUBLISH", &folder);
    killed.kill().and_then(|()| killed.wait()).unwrap();
    let (mut child, _) = start_child("TOKIO_BRIDGE_PUBLISH", &folder);
    let socket = folder.join(child.id().to_string());
    let mode = |path: &Path| fs::metadata(path).unwrap().mode() & 0o777;
    assert_eq!((mode(&folder), mode(&socket)), (0o700, 0o600));

    let read = || -> Value {
        thread::sleep(LONG);
        serde_json::from_reader(UnixStream::connect(&socket).unwrap()).unwrap()
    };
    let is_stuck = |poll: &&Value| poll["running"] == true && poll["blocked"] == true;
    let mut reports = std::iter::repeat_with(read).take(1000);
    let report = reports.find(|report| entries(report, "long_polls").iter().any(|p| is_stuck(&p)));
    let report = report.unwrap();
    let stuck = entries(&report, "long_polls")
        .iter()
        .find(is_stuck)
        .unwrap();
    let mut kinds = entries(&report, "kinds").iter();
    let kind = kinds.find(|kind| kind["id"] == stuck["kind"]).unwrap();
    assert!(kind["future"].as_str().unwrap().contains("reads_input"));
    assert!(report["loops"][0]["queue_delay_ns"].as_u64() >= Some(100_000_000));

    assert!(child.wait().unwrap().success());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_folder_that_others_can_enter_is_refused_and_the_program_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
    let (mut child, said) = start_child("TOKIO_BRIDGE_PUBLISH", folder.path());
    assert!(said.contains("cannot publish") && said.contains("mode 700"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_profiler_gets_each_long_poll_once_up_to_the_exit() {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("profiler");
    let listener = UnixListener::bind(&path).unwrap();
    let (mut child, _) = start_child("TOKIO_BRIDGE_PROFILE", &path);
    drop(child.stdin.take());
    let lines = BufReader::new(listener.accept().unwrap().0).lines();
    let parse = |line: std::io::Result<String>| serde_json::from_str(&line.unwrap()).unwrap();
    let reports: Vec<Value> = lines.map(parse).collect();
    assert!(child.wait().unwrap().success());

    let all = |list| reports.iter().flat_map(move |report| entries(report, list));
    let kinds = entries(reports.last().unwrap(), "kinds");
    let id_of = |name| {
        let is_named = |kind: &&Value| kind["future"].as_str().unwrap().contains(name);
        &kinds.iter().find(is_named).unwrap()["id"]
    };
    let has_hashed = |poll: &&Value| poll["kind"] == *id_of("hashes") && poll["running"] == false;
    assert_eq!(all("long_polls").filter(has_hashed).count(), 1);
    for name in ["hashes", "reads_input"] {
        assert_eq!(
            all("polls").filter(|poll| poll[1] == *id_of(name)).count(),
            1
        );
    }
}

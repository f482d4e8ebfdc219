#!/usr/bin/env python3
"""Runs tokio's published tests on the bridge, and then on stock tokio as the control.

The test files stay in cargo's cache. Each subject compiles them as the modules of one binary, and
each test gets a process and a time limit of its own. suite.toml says what is run and expected.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROJECT = ROOT / "target" / "parity"
SCRATCH = PROJECT / "scratch"
SUITE = tomllib.loads((Path(__file__).parent / "suite.toml").read_text())
FILES = {name: count for group in SUITE["files"].values() for name, count in group.items()}
SECONDS_PER_TEST = 60
TESTS_AT_ONCE = 3
LEAST_SHARE = 0.97

# The files test for these names. Without them, they compile to no tests at all.
FEATURES = "full fs io-std io-util macros net process rt rt-multi-thread signal sync test-util time"

SUBJECTS = {
    "bridge": f'package = "tokio-bridge", path = {json.dumps(str(ROOT / "tokio-bridge"))}',
    "control": f'version = "={SUITE["tokio"]}"',
}

WORKSPACE = """\
[workspace]
resolver = "3"
members = ["bridge", "control"]

[profile.dev]
debug = false
"""

PACKAGE = """\
[package]
name = "{subject}"
edition = "2021"

[lib]
path = "lib.rs"

[dependencies]
tokio = {{ {source}, features = ["full", "test-util"] }}
bytes = "1"
futures = "0.3"
libc = "0.2"
nix = {{ version = "0.32", default-features = false, features = ["fs", "socket"] }}
pin-project-lite = "0.2"
rand = "0.10"
socket2 = "0.6"
tempfile = "3"
tokio-stream = "0.1"
tokio-test = "0.4"

[features]
default = {features}
"""


def write(path, text):
    """Leaves an unchanged file alone, so that cargo does not rebuild for it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def cargo(*arguments):
    done = subprocess.run(["cargo", *arguments], cwd=PROJECT, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"cargo {arguments[0]} failed in {PROJECT}")
    return done.stdout


def generate_project():
    write(PROJECT / "Cargo.toml", WORKSPACE)
    features = FEATURES.split()
    for subject, source in SUBJECTS.items():
        manifest = PACKAGE.format(subject=subject, source=source, features=json.dumps(features))
        manifest += "".join(f"{feature} = []\n" for feature in features)
        write(PROJECT / subject / "Cargo.toml", manifest)
    if not (PROJECT / "Cargo.lock").exists():
        shutil.copy(ROOT / "Cargo.lock", PROJECT)

    packages = json.loads(cargo("metadata", "--format-version=1"))["packages"]
    tokio = next(package for package in packages if package["name"] == "tokio")
    tests = Path(tokio["manifest_path"]).parent / "tests"
    # One test reads tokio's manifest from the working directory.
    write(SCRATCH / "Cargo.toml", Path(tokio["manifest_path"]).read_text())
    # task_blocking.rs expects to be a crate's root, and says `crate::time`.
    root = "#![allow(warnings)]\nuse tokio::time;\n"
    for name in FILES:
        root += f"#[path = {json.dumps(str(tests / f'{name}.rs'))}]\nmod {name};\n"
    for subject in SUBJECTS:
        write(PROJECT / subject / "lib.rs", root)


def build(subject):
    messages = cargo("test", "--lib", "--no-run", "-p", subject,
                     "--message-format=json-render-diagnostics")
    return next(filter(None, (json.loads(line).get("executable") for line in messages.splitlines())))


def list_tests(binary):
    def listed(*options):
        lines = subprocess.check_output([binary, "--list", "--format=terse", *options], text=True)
        return {line.removesuffix(": test") for line in lines.splitlines()}

    return sorted(listed() - listed("--ignored") - SUITE["never"].keys())


def file_of(test):
    return test.split("::")[0]


def run_test(binary, test):
    """Returns what went wrong, or None."""
    try:
        done = subprocess.run([binary, "--exact", test, "--nocapture"], cwd=SCRATCH, text=True,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, timeout=SECONDS_PER_TEST)
    except subprocess.TimeoutExpired:
        return f"no result after {SECONDS_PER_TEST} s"
    passed = done.returncode == 0 and " 1 passed;" in done.stdout
    return None if passed else done.stdout.strip() or f"exit status {done.returncode}"


def check(subject, pattern):
    """Runs one subject's tests, and returns its complaints."""
    binary = build(subject)
    tests = list_tests(binary)
    counts = Counter(map(file_of, tests))
    complaints = [f"{name}.rs has {counts[name]} tests, not {count}"
                  for name, count in FILES.items() if counts[name] != count]

    tests = [test for test in tests if pattern in test]
    if not tests:
        sys.exit(f"no test has {pattern!r} in its name")
    with ThreadPoolExecutor(TESTS_AT_ONCE) as pool:
        faults = dict(zip(tests, pool.map(lambda test: run_test(binary, test), tests)))
    faults = {test: fault for test, fault in faults.items() if fault}

    excused = SUITE["exceptions"] if subject == "bridge" else {}
    for test, fault in faults.items():
        if test in excused:
            print(f"exception {test}: {excused[test]}")
        else:
            complaints.append(f"{test} failed:\n{fault}")
    if pattern:
        print(f"{subject}: {len(tests) - len(faults)} of {len(tests)} pass", flush=True)
    else:
        complaints += [f"the exception {test} is no test" for test in excused.keys() - set(tests)]
        for group, files in SUITE["files"].items():
            total = sum(counts[name] for name in files)
            passed = total - sum(file_of(test) in files for test in faults)
            print(f"{subject}, {group} files: {passed} of {total} pass", flush=True)
            if passed < LEAST_SHARE * total:
                complaints.append(f"fewer than {LEAST_SHARE:.0%} of the {group} tests pass")
    return [f"{subject}: {complaint}" for complaint in complaints]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only tests with this in their name")
    parser.add_argument("--subject", choices=SUBJECTS, help="run only this one")
    options = parser.parse_args()

    generate_project()
    subjects = [options.subject] if options.subject else SUBJECTS
    complaints = [complaint for subject in subjects for complaint in check(subject, options.pattern)]
    if complaints:
        sys.exit("\n\n".join(complaints))


if __name__ == "__main__":
    main()

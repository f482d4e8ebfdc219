#!/usr/bin/env python3
"""Fails if tokio's stable API has anything that the bridge lacks.

It compares rustdoc's JSON for the two crates: modules, items, methods with their signatures,
fields, variants, trait implementations (auto traits too), and the names of cargo features.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / "target" / "api"

# Features that tokio refuses without `--cfg tokio_unstable`, or that are for Windows.
UNSTABLE_FEATURES = {"io-uring", "schedule-latency", "taskdump", "windows-sys"}

# Traits that stable code has no way to rely on.
INTERNAL_TRAITS = {"Drop", "Freeze", "UnsafeUnpin", "StructuralPartialEq"}


def document_both():
    # JSON is an unstable output of rustdoc, which the stable toolchain unlocks for named crates.
    unlock = {"RUSTC_BOOTSTRAP": "tokio,tokio_bridge",
              "RUSTDOCFLAGS": "-Zunstable-options --output-format=json"}
    subprocess.run(["cargo", "doc", "--quiet", "--no-deps", "--target-dir", TARGET, "-p", "tokio",
                    "-p", "tokio-bridge", "--features", "tokio-bridge/test-util"],
                   cwd=ROOT, env=os.environ | unlock, check=True)


class Crate:
    def __init__(self, name):
        document = json.loads((TARGET / "doc" / f"{name}.json").read_text())
        self.index = {int(key): item for key, item in document["index"].items()}
        self.root = self.index[document["root"]]

    def children(self, module, real):
        """Maps each name to its item, or to None if another crate defines it."""
        named, globbed = {}, {}
        for item in (self.index[key] for key in module["inner"]["module"]["items"]):
            use = item["inner"].get("use")
            target = self.index.get(use["id"]) if use else item
            if not (use and use["is_glob"]):
                named[use["name"] if use else item["name"]] = target
            elif target:
                globbed |= self.children(target, real)
            else:
                globbed |= dict.fromkeys(real.children(real.module(use["source"]), real))
        return globbed | named

    def module(self, path):
        module = self.root
        for name in path.strip(":").split("::")[1:]:
            module = self.children(module, self)[name]
        return module

    def members(self, item):
        """Describes what users can do with an item, one line for each thing."""
        (kind, inner), = item["inner"].items()
        if kind == "function":
            return {signature(item, None)}
        if kind not in ("struct", "enum"):
            return set()
        lines = {f"variant {self.index[key]['name']}" for key in inner.get("variants", [])}
        shape = inner.get("kind")
        if isinstance(shape, dict):
            fields = shape.get("tuple") or shape.get("plain", {}).get("fields", [])
            lines |= {f"field {self.index[key]['name']}" for key in fields if key is not None}
        for block in (self.index[key]["inner"]["impl"] for key in inner["impls"]):
            if block["trait"] is None:
                for member in (self.index[key] for key in block["items"]):
                    is_method = "function" in member["inner"]
                    lines.add(signature(member, item["name"]) if is_method else member["name"])
            elif not (block["blanket_impl"] or block["is_negative"]):
                trait = render({"resolved_path": block["trait"]}, item["name"])
                if trait not in INTERNAL_TRAITS:
                    lines.add(f"impl {trait} for {render(block['for'], item['name'])}")
        return lines


def signature(function, owner):
    inner = function["inner"]["function"]
    words = [word for word in ("const", "async", "unsafe") if inner["header"][f"is_{word}"]]
    inputs = ", ".join(render(kind, owner) for _, kind in inner["sig"]["inputs"])
    output = render(inner["sig"]["output"], owner)
    return " ".join([*words, f"fn {function['name']}({inputs}) -> {output}"])


def render(kind, owner):
    """Writes a type without the paths, lifetimes and parameter names that the crates may choose."""
    if not isinstance(kind, dict):
        return "()"
    (form, inner), = kind.items()
    if form == "resolved_path":
        name = inner["path"].split("::")[-1]
        given = (inner["args"] or {}).get("angle_bracketed", {}).get("args", [])
        given = [render(argument["type"], owner) for argument in given if "type" in argument]
        return "Self" if name == owner else name + (f"<{', '.join(given)}>" if given else "")
    if form == "borrowed_ref":
        return ("&mut " if inner["is_mutable"] else "&") + render(inner["type"], owner)
    if form == "tuple":
        return f"({', '.join(render(part, owner) for part in inner)})"
    if form == "slice":
        return f"[{render(inner, owner)}]"
    return inner if form == "primitive" or inner == "Self" else "_"


def compare(real, bridge, theirs, ours, path):
    """Yields (description, whether the bridge has it) for everything in a module of tokio."""
    present = bridge.children(ours, real)
    for name, item in real.children(theirs, real).items():
        yield f"{path}::{name}", name in present
        counterpart = present.get(name)
        if item is None or counterpart is None:
            continue
        if "module" in item["inner"]:
            yield from compare(real, bridge, item, counterpart, f"{path}::{name}")
        else:
            offered = bridge.members(counterpart)
            for line in sorted(real.members(item)):
                yield f"{path}::{name}: {line}", line in offered


def compare_features():
    metadata = subprocess.check_output(["cargo", "metadata", "--format-version=1"], cwd=ROOT)
    features = {package["name"]: package["features"] for package in json.loads(metadata)["packages"]}
    for feature in sorted(features["tokio"].keys() - UNSTABLE_FEATURES):
        yield f"feature {feature}", feature in features["tokio-bridge"]


def main():
    document_both()
    real, bridge = Crate("tokio"), Crate("tokio_bridge")
    findings = [*compare(real, bridge, real.root, bridge.root, "tokio"), *compare_features()]
    missing = [description for description, found in findings if not found]
    print(f"{len(findings) - len(missing)} of {len(findings)} parts of tokio's API are present")
    if len(findings) < 700:
        sys.exit("too few parts were compared: rustdoc's JSON may have changed its shape")
    if missing:
        sys.exit("\n".join(f"missing {description}" for description in missing))


if __name__ == "__main__":
    main()

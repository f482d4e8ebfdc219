//! Reading Cargo.lock, and the one edit of it that cargo has no command for.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use cargo_metadata::semver::Version;
use toml_edit::{DocumentMut, Item, Table, value};

use crate::stand_in::STOCK;

/// How every lock file spells cargo's default registry, whichever mirror serves it.
const DEFAULT_REGISTRY: &str = "registry+https://github.com/rust-lang/crates.io-index";

/// Turns the stand-in's entry into one for the registry's tokio of the same version.
///
/// Left to itself cargo would take the newest tokio, and raise tokio's dependencies to suit it.
/// It fills in the checksum and drops the bridge's other entries the next time that it resolves.
pub fn with_stock_tokio(lock: &[u8]) -> Result<Vec<u8>> {
    let mut lock = parse(lock)?;
    if let Some(packages) = lock
        .get_mut("package")
        .and_then(Item::as_array_of_tables_mut)
    {
        let copy = packages.iter().find(|p| is_local(p, STOCK)).cloned();
        let stand_in = packages.iter_mut().find(|p| is_local(p, "tokio"));
        if let (Some(copy), Some(stand_in)) = (copy, stand_in) {
            stand_in["source"] = value(DEFAULT_REGISTRY);
            stand_in["dependencies"] = copy.get("dependencies").cloned().unwrap_or_default();
        }
    }
    Ok(lock.to_string().into_bytes())
}

/// Whether the lock file holds a stand-in for this version of tokio.
pub fn has_stand_in(lock: Option<&[u8]>, tokio: &Version) -> Result<bool> {
    Ok(packages(lock.unwrap_or_default())?.contains(&format!("{STOCK} {tokio}")))
}

/// Says which packages came and went, as lines for a report.
pub fn changes(before: Option<&[u8]>, after: Option<&[u8]>) -> Result<Vec<String>> {
    let Some(before) = before else {
        return Ok(vec!["  Cargo.lock: created".into()]);
    };
    let (before, after) = (packages(before)?, packages(after.unwrap_or_default())?);
    let line = |verb: &str, packages: BTreeSet<String>| {
        let packages = Vec::from_iter(packages).join(", ");
        (!packages.is_empty()).then(|| format!("  Cargo.lock: {verb} {packages}"))
    };
    let lines = [
        line("added", &after - &before),
        line("removed", &before - &after),
    ];
    Ok(lines.into_iter().flatten().collect())
}

fn packages(lock: &[u8]) -> Result<BTreeSet<String>> {
    let lock = parse(lock)?;
    let packages = lock.get("package").and_then(Item::as_array_of_tables);
    let label = |p: &Table| Some(format!("{} {}", field(p, "name")?, field(p, "version")?));
    Ok(packages.into_iter().flatten().filter_map(label).collect())
}

fn parse(lock: &[u8]) -> Result<DocumentMut> {
    str::from_utf8(lock)?
        .parse()
        .context("cannot read Cargo.lock")
}

fn is_local(package: &Table, name: &str) -> bool {
    field(package, "name") == Some(name) && !package.contains_key("source")
}

fn field<'a>(package: &'a Table, key: &str) -> Option<&'a str> {
    package.get(key)?.as_str()
}

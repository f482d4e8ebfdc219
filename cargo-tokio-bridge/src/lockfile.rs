//! Reading Cargo.lock, and the one edit of it that cargo has no command for.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use cargo_metadata::semver::Version;
use toml_edit::{DocumentMut, Item, Table, value};

use crate::stand_in::STOCK;

/// How every lock file spells cargo's default registry, whichever mirror serves it.
const DEFAULT_REGISTRY: &str = "registry+https://github.com/rust-lang/crates.io-index";

/// Names and versions.
type Packages = BTreeSet<(String, Version)>;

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
    Ok(packages(lock, |p| is_local(p, STOCK))?.contains(&(STOCK.into(), tokio.clone())))
}

/// The locked package, as `name@version`, that this error of cargo's says is in conflict.
pub fn conflicting(lock: Option<&[u8]>, error: &str) -> Result<Option<String>> {
    let locked = packages(lock, |p| field(p, "source") == Some(DEFAULT_REGISTRY))?;
    let named = locked.iter().find(|(name, version)| {
        error.contains(&format!("failed to select a version for `{name}`"))
            && error.contains(&format!("locked to {version})"))
    });
    Ok(named.map(|(name, version)| format!("{name}@{version}")))
}

/// Says which packages came and went, as lines for a report.
pub fn changes(before: Option<&[u8]>, after: Option<&[u8]>) -> Result<Vec<String>> {
    if before.is_none() {
        return Ok(vec!["  Cargo.lock: created".into()]);
    }
    let (before, after) = (packages(before, |_| true)?, packages(after, |_| true)?);
    let line = |verb: &str, packages: Packages| {
        let labels = packages
            .iter()
            .map(|(name, version)| format!("{name} {version}"));
        let labels = Vec::from_iter(labels).join(", ");
        (!labels.is_empty()).then(|| format!("  Cargo.lock: {verb} {labels}"))
    };
    let lines = [
        line("added", &after - &before),
        line("removed", &before - &after),
    ];
    Ok(lines.into_iter().flatten().collect())
}

fn packages(lock: Option<&[u8]>, wanted: impl Fn(&Table) -> bool) -> Result<Packages> {
    let lock = parse(lock.unwrap_or_default())?;
    let packages = lock.get("package").and_then(Item::as_array_of_tables);
    let packages = packages.into_iter().flatten().filter(|p| wanted(p));
    let identify = |p| Some((field(p, "name")?.into(), field(p, "version")?.parse().ok()?));
    Ok(packages.filter_map(identify).collect())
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

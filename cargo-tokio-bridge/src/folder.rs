//! The folder that the switch keeps in a project, and which of its files are ours.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

/// The folder's name, beside the workspace's Cargo.toml.
pub const NAME: &str = "tokio-bridge";

/// Lists what the tool wrote. It marks the folder as ours, and spares anything else in it.
const INVENTORY: &str = "WRITTEN-BY-CARGO-TOKIO-BRIDGE";

/// Contents by relative path.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

/// Adds the list by which [`read_ours`] knows these files.
pub fn with_inventory(mut files: Files) -> Files {
    let list: String = files.keys().map(|p| format!("{}\n", p.display())).collect();
    files.insert(INVENTORY.into(), list.into_bytes());
    files
}

/// The files that the tool wrote in `folder`: none if it is absent, or someone else's.
pub fn read_ours(folder: &Path) -> Result<Files> {
    if folder.is_symlink() || !folder.join(INVENTORY).is_file() {
        return Ok(Files::new());
    }
    let list = read_file(&folder.join(INVENTORY))?.unwrap_or_default();
    let list = String::from_utf8_lossy(&list);
    // The list only filters a walk, so no line of it can reach outside the folder.
    let listed: Vec<&Path> = list.lines().chain([INVENTORY]).map(Path::new).collect();
    read_tree(folder, |path| listed.contains(&path))
}

/// The regular files under `root` whose relative paths are `wanted`.
pub fn read_tree(root: &Path, wanted: impl Fn(&Path) -> bool) -> Result<Files> {
    let mut files = Files::new();
    for entry in WalkDir::new(root) {
        let entry = entry?;
        let path = entry.path().strip_prefix(root)?;
        if entry.file_type().is_file() && wanted(path) {
            files.extend(read_file(entry.path())?.map(|bytes| (path.to_owned(), bytes)));
        }
    }
    Ok(files)
}

/// Puts `new` in place of `old` under `folder`, and removes the folders that this empties.
pub fn replace(folder: &Path, old: &Files, new: &Files) -> Result<()> {
    let added = new.keys().filter(|path| !old.contains_key(*path));
    for path in added.map(|path| folder.join(path)) {
        ensure!(
            path.symlink_metadata().is_err(),
            "{} is in the way and was not written by this tool\nMove it elsewhere.",
            path.display()
        );
    }
    // The list is removed last and written first, so that it can undo a change that fails midway.
    let is_list = |path: &Path| path == Path::new(INVENTORY);
    let mut stale: Vec<_> = old.keys().filter(|path| !new.contains_key(*path)).collect();
    stale.sort_by_key(|path| is_list(path));
    for path in stale {
        set_file(&folder.join(path), None)?;
        for parent in path.ancestors().skip(1) {
            // This fails, as it should, on a folder that still holds something.
            let _ = fs::remove_dir(folder.join(parent));
        }
    }
    let mut fresh = Vec::from_iter(new);
    fresh.sort_by_key(|(path, _)| !is_list(path));
    fresh
        .into_iter()
        .try_for_each(|(path, bytes)| set_file(&folder.join(path), Some(bytes)))
}

/// A file's contents, if it exists.
pub fn read_file(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Writes or removes a file. One that is right already is left, so that cargo rebuilds nothing.
pub fn set_file(path: &Path, contents: Option<&[u8]>) -> Result<()> {
    if read_file(path)?.as_deref() == contents {
        return Ok(());
    }
    match contents {
        Some(bytes) => fs::create_dir_all(path.parent().expect("a file has a folder"))
            .and_then(|()| fs::write(path, bytes)),
        None => fs::remove_file(path),
    }
    .with_context(|| format!("cannot change {}", path.display()))
}

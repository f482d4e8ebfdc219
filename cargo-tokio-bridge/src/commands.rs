//! `on`, `off` and `status`. Each returns the lines of its report.

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::Package;

use crate::bundled::BRIDGE;
use crate::folder::{self, Files};
use crate::manifest::{self, Patch};
use crate::project::{Project, State};
use crate::{lockfile, stand_in, versions};

/// Switches the project, or refreshes its folder.
pub fn on(project: &Project, update_tokio: bool) -> Result<Vec<String>> {
    project.transaction(|before| {
        ensure!(
            !before.files.is_empty() || project.folder.symlink_metadata().is_err(),
            "{} exists and was not written by this tool\nMove or rename it.",
            project.folder.display()
        );
        ensure!(
            manifest::patch(&before.manifest)? != Patch::Foreign,
            "tokio is already patched in {}\nRemove that entry of [patch.crates-io] first.",
            project.manifest.display()
        );

        let mut tokio = registry_tokio(&resolve_unswitched(project, before)?)?;
        if update_tokio {
            project.update(&format!("tokio@{}", tokio.version), true)?;
            tokio = registry_tokio(&project.resolve()?)?;
        }
        let note = versions::check(&tokio.version)?;

        let switched = State {
            manifest: manifest::switch_on(&before.manifest)?,
            // Resolving without the bridge has unlocked its dependencies. A refresh keeps them.
            lock: if !update_tokio
                && lockfile::has_stand_in(before.lock.as_deref(), &tokio.version)?
            {
                before.lock.clone()
            } else {
                folder::read_file(&project.lock)?
            },
            files: stand_in::files(&tokio)?,
        };
        let packages = resolve_switched(project, switched)?;
        ensure!(
            tokios(&packages).all(|tokio| is_stand_in(project, tokio)),
            "cargo ignored the patch\nLook for another patch of tokio in .cargo/config.toml. \
             Otherwise a locked dependency is too old for the bridge: run `cargo update`."
        );

        let mut report = vec![format!("on: {}", runs_on_bridge(&tokio))];
        report.extend(changes(before, &project.read()?)?);
        if report.len() > 1 {
            report.push(format!(
                "Commit Cargo.toml, Cargo.lock and {}/.",
                folder::NAME
            ));
        } else {
            report.push("Everything was up to date.".into());
        }
        report.extend(note);
        Ok(report)
    })
}

/// Undoes [`on`].
pub fn off(project: &Project) -> Result<Vec<String>> {
    project.transaction(|before| {
        if before.files.is_empty() {
            // A stand-in of the user's own making at our path is not ours to unhook.
            let is_foreign = project.folder.join("Cargo.toml").exists();
            if is_foreign || manifest::patch(&before.manifest)? != Patch::Ours {
                return Ok(vec![
                    "off: the project is not switched; nothing changed".into(),
                ]);
            }
        }
        let packages = resolve_unswitched(project, before)?;
        project.write(&State {
            manifest: manifest::switch_off(&before.manifest)?,
            lock: folder::read_file(&project.lock)?,
            files: Files::new(),
        })?;

        let mut report = vec![format!("off: {}", runs_on_stock(&packages))];
        report.extend(changes(before, &project.read()?)?);
        if project.folder.exists() {
            report.push(format!(
                "Kept {}/, which holds files of your own.",
                folder::NAME
            ));
        }
        Ok(report)
    })
}

/// Says which runtime the next build will use, and leaves the project as it is.
pub fn status(project: &Project) -> Result<Vec<String>> {
    project.transaction(|before| {
        let is_patched = manifest::patch(&before.manifest)? == Patch::Ours;
        ensure!(
            !is_patched || project.folder.exists(),
            "Cargo.toml patches tokio with {}/, which is missing\n\
             Run `cargo tokio-bridge on` and commit the folder, or run `cargo tokio-bridge off`.",
            folder::NAME
        );
        let packages = project.resolve()?;
        project.write(before)?;

        let stand_in = tokios(&packages).find(|tokio| is_stand_in(project, tokio));
        let Some(tokio) = stand_in.filter(|_| !before.files.is_empty()) else {
            ensure!(
                !is_patched || before.files.is_empty(),
                "cargo ignores the patch: {}\nRun `cargo tokio-bridge on` to switch the version \
                 that the build now uses, or `cargo tokio-bridge off`.",
                runs_on_stock(&packages)
            );
            return Ok(vec![format!("off: {}", runs_on_stock(&packages))]);
        };
        refuse_second_bridge(&packages)?;
        let mut report = vec![format!("on: {}", runs_on_bridge(tokio))];
        if !stand_in::is_current(&before.files) {
            report.push("note: the folder's bridge is not this tool's; `on` replaces it.".into());
        }
        report.extend(versions::check(&tokio.version)?);
        Ok(report)
    })
}

/// Takes the patch out of the manifest and lock file, keeping tokio's version.
fn resolve_unswitched(project: &Project, before: &State) -> Result<Vec<Package>> {
    if before.lock.is_none() && !before.files.is_empty() {
        // The version to keep is then known only to the folder. This locks it.
        project.resolve()?;
    }
    let lock = folder::read_file(&project.lock)?;
    project.write(&State {
        manifest: manifest::without_patch(&before.manifest)?,
        lock: lock
            .as_deref()
            .map(lockfile::with_stock_tokio)
            .transpose()?,
        files: before.files.clone(),
    })?;
    project.resolve()
}

/// Writes the switch into a project that [`resolve_unswitched`] has prepared.
///
/// Cargo will not move a locked package for the sake of a patch: it reports a conflict. So each
/// package that it names is updated, first alone and then with its own dependencies.
fn resolve_switched(project: &Project, mut switched: State) -> Result<Vec<Package>> {
    let mut unswitched = project.read()?;
    let mut updated = Vec::new();
    loop {
        project.write(&switched)?;
        let error = match project.resolve() {
            Ok(packages) => return Ok(packages),
            Err(error) => error,
        };
        let conflict = lockfile::conflicting(unswitched.lock.as_deref(), &error.to_string())?;
        let earlier_updates = updated
            .iter()
            .filter(|p| Some(*p) == conflict.as_ref())
            .count();
        let Some(package) = conflict.filter(|_| earlier_updates < 2) else {
            return Err(error.context("the bridge's dependencies do not resolve in this project"));
        };
        project.write(&unswitched)?;
        project.update(&package, earlier_updates > 0)?;
        updated.push(package);
        unswitched.lock = folder::read_file(&project.lock)?;
        switched.lock.clone_from(&unswitched.lock);
    }
}

/// The one tokio to stand in for.
fn registry_tokio(packages: &[Package]) -> Result<Package> {
    refuse_second_bridge(packages)?;
    if let Some(other) = tokios(packages).find(|tokio| !is_from_registry(tokio)) {
        bail!(
            "tokio is already patched, or taken from outside the registry: {}\n\
             Remove that path or git dependency, or its [patch] or [replace] entry \
             (.cargo/config.toml can hold one too).",
            other.id
        );
    }
    tokios(packages).next().cloned().context(
        "the build has no tokio 1.x, so there is nothing to switch\n\
         Run this in a project that uses it, or add it: `cargo add tokio --features full`.",
    )
}

/// The bridge as a dependency would be built on the stand-in, and run its loops inside ours.
fn refuse_second_bridge(packages: &[Package]) -> Result<()> {
    ensure!(
        !packages.iter().any(|package| package.name == BRIDGE),
        "the build has {BRIDGE} as a dependency, which the switch would run on top of itself\n\
         Depend on tokio instead: once switched it is the bridge, additions included. \
         `cargo tree --invert {BRIDGE}` shows where."
    );
    Ok(())
}

fn tokios(packages: &[Package]) -> impl Iterator<Item = &Package> {
    packages
        .iter()
        .filter(|package| package.name == "tokio" && package.version.major == 1)
}

fn is_from_registry(package: &Package) -> bool {
    package
        .source
        .as_ref()
        .is_some_and(|source| source.is_crates_io())
}

fn is_stand_in(project: &Project, tokio: &Package) -> bool {
    tokio.manifest_path == project.folder.join("Cargo.toml")
}

fn runs_on_bridge(tokio: &Package) -> String {
    format!(
        "the build uses tokio-bridge in place of tokio {}",
        tokio.version
    )
}

fn runs_on_stock(packages: &[Package]) -> String {
    match tokios(packages).next() {
        None => "the build has no tokio 1.x".into(),
        Some(tokio) if is_from_registry(tokio) => {
            format!("the build uses stock tokio {}", tokio.version)
        }
        Some(tokio) => format!("the build uses the tokio at {}", tokio.id),
    }
}

fn changes(before: &State, after: &State) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    if before.manifest != after.manifest {
        let verb = if after.files.is_empty() {
            "removed"
        } else {
            "added"
        };
        lines.push(format!(
            "  Cargo.toml: {verb} the [patch.crates-io] entry for tokio"
        ));
    }
    lines.extend(lockfile::changes(
        before.lock.as_deref(),
        after.lock.as_deref(),
    )?);
    if before.files != after.files {
        let change = match (before.files.len(), after.files.len()) {
            (0, count) => format!("wrote {count} files: the bridge and a copy of tokio"),
            (count, 0) => format!("removed {count} files"),
            _ => "refreshed".into(),
        };
        lines.push(format!("  {}/: {change}", folder::NAME));
    }
    Ok(lines)
}

//! Adds the switch to a Cargo.toml and takes it out again.
//!
//! The parser only finds the places. Each edit is a splice of the text, because printing a parsed
//! document would change line endings and regroup dotted keys.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use glob::Pattern;
use toml_edit::{Document, Item, Value};

use crate::folder;

/// Ends each line that the tool adds, so that it can tell its table header from the user's.
const MARK: &str = " # added by `cargo tokio-bridge on`";

/// What a manifest's `[patch.crates-io]` says about tokio.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patch {
    Absent,
    Ours,
    Foreign,
}

/// Finds a patch of tokio, under any key.
pub fn patch(text: &str) -> Result<Patch> {
    let document = parse(text)?;
    let entries = patches(&document).and_then(Item::as_table_like);
    let mut found = Patch::Absent;
    for (key, entry) in entries.iter().flat_map(|entries| entries.iter()) {
        let field = |name| entry.get(name).and_then(Item::as_str);
        if key == "tokio" && field("path") == Some(folder::NAME) {
            found = Patch::Ours;
        } else if field("package").unwrap_or(key) == "tokio" {
            return Ok(Patch::Foreign);
        }
    }
    Ok(found)
}

/// The manifest with the patch, and with the folder kept out of any `members` pattern.
pub fn switch_on(text: &str) -> Result<String> {
    let mut text = text.to_owned();
    if patch(&text)? == Patch::Absent {
        let entry = format!("tokio = {{ path = \"{}\" }}", folder::NAME);
        let document = parse(&text)?;
        text = patches(&document)
            .and_then(|table| insert_entry(&text, table, &entry))
            .unwrap_or_else(|| append_table(&text, &entry));
        ensure!(
            patch(&text).ok() == Some(Patch::Ours),
            "cannot add to `patch` as Cargo.toml writes it\nWrite it as [patch.NAME] tables."
        );
    }
    exclude_folder(&text)
}

/// The manifest without what [`switch_on`] added.
pub fn switch_off(text: &str) -> Result<String> {
    include_folder(&without_patch(text)?)
}

/// The manifest without the patch, for while the folder is still there.
pub fn without_patch(text: &str) -> Result<String> {
    if patch(text)? != Patch::Ours {
        return Ok(text.to_owned());
    }
    let text = patches(&parse(text)?)
        .and_then(|table| remove_entry(text, table, "tokio"))
        .filter(|text| patch(text).ok() == Some(Patch::Absent))
        .context(
            "the patch of tokio in Cargo.toml has been rewritten in another form\n\
             Remove it by hand, then run this command again.",
        )?;
    remove_our_header(&text)
}

fn parse(text: &str) -> Result<Document<&str>> {
    Document::parse(text).context("cannot read Cargo.toml")
}

fn patches<'a>(document: &'a Document<&str>) -> Option<&'a Item> {
    document.get("patch")?.get("crates-io")
}

/// Spelled as people do not, so that an exclusion of their own is never taken for ours.
fn exclusion() -> String {
    format!("./{}/.", folder::NAME)
}

fn find_exclusion(workspace: &Item) -> Option<&Value> {
    let excluded = workspace.get("exclude")?.as_array()?;
    excluded
        .iter()
        .find(|path| path.as_str() == Some(&exclusion()))
}

fn exclude_folder(text: &str) -> Result<String> {
    let document = parse(text)?;
    let Some(workspace) = document.get("workspace") else {
        return Ok(text.to_owned());
    };
    let members = workspace.get("members").and_then(Item::as_array);
    let reaches_folder = members.into_iter().flatten().any(|member| {
        let member = member.as_str().unwrap_or_default().trim_start_matches("./");
        let first = member.split('/').next().unwrap_or_default();
        Pattern::new(first).is_ok_and(|pattern| pattern.matches(folder::NAME))
    });
    if !reaches_folder || find_exclusion(workspace).is_some() {
        return Ok(text.to_owned());
    }
    match workspace.get("exclude").and_then(Item::span) {
        Some(list) => Some(insert(
            text,
            list.start + 1,
            &format!("\"{}\", ", exclusion()),
        )),
        None => insert_entry(text, workspace, &format!("exclude = [\"{}\"]", exclusion())),
    }
    .context("cannot add to `workspace.exclude`\nWrite `workspace` as a [workspace] table.")
}

fn include_folder(text: &str) -> Result<String> {
    let document = parse(text)?;
    let edit = || {
        let workspace = document.get("workspace")?;
        let path = find_exclusion(workspace)?.span()?;
        // In a list that was there before, even an empty one, a comma follows our path.
        if text[..path.start].ends_with('[') && text[path.end..].starts_with(']') {
            return remove_entry(text, workspace, "exclude");
        }
        let rest = text[path.end..].trim_start().strip_prefix(',');
        let rest = rest.map_or(&text[path.end..], |r| r.strip_prefix(' ').unwrap_or(r));
        Some(format!("{}{rest}", &text[..path.start]))
    };
    Ok(edit().unwrap_or_else(|| text.to_owned()))
}

/// Adds `entry` to a table in any of TOML's forms, unless only its subtables are written out.
fn insert_entry(text: &str, table: &Item, entry: &str) -> Option<String> {
    let entries = table.as_table_like()?;
    let newline = newline(text);
    if entries.is_dotted() {
        let (sibling, _) = entries.iter().next()?;
        let key = entries.key(sibling)?.span()?;
        let line = line_at(text, key.start);
        let path = &text[line.start..key.start];
        Some(insert(
            text,
            line.start,
            &format!("{path}{entry}{MARK}{newline}"),
        ))
    } else if table.is_inline_table() {
        let comma = if entries.is_empty() { "" } else { "," };
        Some(insert(
            text,
            table.span()?.start + 1,
            &format!(" {entry}{comma}"),
        ))
    } else if table.as_table()?.is_implicit() {
        None
    } else {
        let header = line_at(text, table.span()?.start);
        Some(insert(text, header.end, &format!("{newline}{entry}{MARK}")))
    }
}

fn remove_entry(text: &str, table: &Item, key: &str) -> Option<String> {
    let (key, item) = table.as_table_like()?.get_key_value(key)?;
    let (start, end) = (key.span()?.start, item.as_value()?.span()?.end);
    if table.is_inline_table() {
        let (before, after) = (&text[..start], &text[end..]);
        let before = before.strip_suffix(' ').unwrap_or(before);
        return Some(format!(
            "{before}{}",
            after.strip_prefix(',').unwrap_or(after)
        ));
    }
    Some(remove_lines(
        text,
        line_at(text, start).start..line_at(text, end).end,
    ))
}

fn append_table(text: &str, entry: &str) -> String {
    let newline = newline(text);
    let table = format!("{newline}{newline}[patch.crates-io]{MARK}{newline}{entry}{MARK}");
    insert(text, without_newline(text).len(), &table)
}

/// Removes the header that [`append_table`] wrote, or just its mark if other patches now use it.
fn remove_our_header(text: &str) -> Result<String> {
    let document = parse(text)?;
    let edit = || {
        let table = patches(&document)?.as_table()?;
        let header = line_at(text, table.span()?.start);
        let unmarked = text[..header.end].strip_suffix(MARK)?;
        if !table.get_values().is_empty() {
            return Some(format!("{unmarked}{}", &text[header.end..]));
        }
        let above = line_at(text, without_newline(&text[..header.start]).len());
        let first = if above.is_empty() { &above } else { &header };
        Some(remove_lines(text, first.start..header.end))
    };
    Ok(edit().unwrap_or_else(|| text.to_owned()))
}

fn insert(text: &str, at: usize, addition: &str) -> String {
    format!("{}{addition}{}", &text[..at], &text[at..])
}

/// Removes whole lines with one line ending: the one before them, where there is one.
fn remove_lines(text: &str, lines: Range<usize>) -> String {
    let (before, mut after) = (&text[..lines.start], &text[lines.end..]);
    if !before.ends_with('\n') {
        after = after.split_once('\n').map_or("", |(_, rest)| rest);
    }
    format!("{}{after}", without_newline(before))
}

/// The line around an offset, without its ending or a byte order mark.
fn line_at(text: &str, offset: usize) -> Range<usize> {
    let first = text.len() - text.trim_start_matches('\u{feff}').len();
    let start = text[..offset].rfind('\n').map_or(first, |end| end + 1);
    let length = text[offset..].find(['\r', '\n']);
    start..length.map_or(text.len(), |length| offset + length)
}

fn newline(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

fn without_newline(text: &str) -> &str {
    let stripped = text.strip_suffix("\r\n").or(text.strip_suffix('\n'));
    stripped.unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMS: &[&str] = &[
        "[package]\nname = 'a' # why\n",
        "[package]\nname = 'a'\n\n\n# the end\n\n",
        "[patch.crates-io] # ours\n# about b\nb = { path = 'b' }\n\n[package]\nname = 'a'\n",
        "[package]\nname = 'a'\n[ patch . \"crates-io\" ]\n",
        "[patch.crates-io.b]\npath = 'b'\n",
        "[patch.other]\ntokio = { path = 'b' }\n",
        "[patch]\ncrates-io = { b = { path = 'b' } }\n",
        "[patch]\ncrates-io = {}\n",
        "patch = { crates-io = { b = { path = 'b' } } }\n",
        "[patch]\n  crates-io.b.path = 'b'\n",
        "patch.crates-io.b = { path = 'b' }\n[package]\nname = 'a'\n",
        "[package]\ndescription = '''\n[patch.crates-io]\n'''\n",
        "[workspace]\nmembers = ['*']\n",
        "[workspace]\nmembers = ['./tokio-*']\nexclude = []\n",
        "[workspace]\nmembers = ['*/*']\nexclude = [\n  'target', # built\n]\n",
        "workspace.members = ['*']\n",
        "workspace = { members = ['*'] }\n",
    ];

    #[test]
    fn every_form_comes_back_byte_for_byte() {
        for form in FORMS {
            let crlf = form.replace('\n', "\r\n");
            for text in [*form, form.trim_end(), &crlf, &format!("\u{feff}{form}")] {
                let on = switch_on(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
                assert_eq!(patch(&on).unwrap(), Patch::Ours, "{on}");
                assert_eq!(on.contains(&exclusion()), text.contains("members"), "{on}");
                assert_eq!(switch_on(&on).unwrap(), on);
                assert_eq!(switch_off(&on).unwrap(), text);
            }
            let on = switch_on(&crlf).unwrap();
            assert_eq!(on.matches('\n').count(), on.matches("\r\n").count());
        }
    }

    #[test]
    fn edits_made_while_switched_are_kept() {
        let on = switch_on("[package]\n").unwrap();
        let off = |addition: &str| switch_off(&format!("{on}{addition}")).unwrap();
        assert_eq!(off("\n[features]\n"), "[package]\n\n[features]\n");
        assert_eq!(
            off("b = '1'\n"),
            "[package]\n\n[patch.crates-io]\nb = '1'\n"
        );
        let converted = on.replace('\n', "\r\n");
        assert_eq!(switch_off(&converted).unwrap(), "[package]\r\n");
    }

    #[test]
    fn members_that_cannot_reach_the_folder_need_no_exclusion() {
        let on = switch_on("[workspace]\nmembers = ['crates/*', '.']\n").unwrap();
        assert!(!on.contains("exclude"), "{on}");
    }

    #[test]
    fn a_renamed_patch_of_tokio_is_seen() {
        let text = "[patch.crates-io]\nfork = { package = 'tokio', path = 'fork' }";
        assert_eq!(patch(text).unwrap(), Patch::Foreign);
    }
}

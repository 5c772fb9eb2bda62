//! Finds the suspect lines of a fix: the lines that it changes, or the neighbours of lines it adds.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use gix_imara_diff::Hunk;

use super::code::{Code, Token, is_word, surplus};
use super::effort::{Edit, Effort};
use crate::git::blame::{Ancestry, Version};
use crate::git::edited::Edited;
use crate::git::objects::{Fault, Id, Objects};
use crate::git::paths::{FileKind, language_of};

const MAX_FILES: usize = 100;
const MAX_LINES: usize = 1000;
/// How many neighbours count besides changed lines.
const MAX_NEIGHBOURS: usize = 40;
/// How many files have their history searched.
const MAX_EDITS: usize = 5;
const NEIGHBOUR_WITHIN: usize = 20;

pub struct Suspect {
    pub file: Version,
    pub line: u32,
    /// Whether the line is only next to lines that the fix added, and was not itself changed.
    pub is_neighbour: bool,
    /// The tokens that the fix removed from this line.
    pub removed: Vec<Vec<u8>>,
    /// The tokens that the fix added in this hunk, sorted.
    pub brought: Arc<[Vec<u8>]>,
    /// The hunk's lines after the fix, each as its concatenated tokens.
    pub result: Arc<HashSet<Vec<u8>>>,
    pub weight: f64,
    text: Vec<u8>,
}

/// A file's priority as a source of suspects, lowest first, or `None` to skip it. The project's own
/// code comes first. `suspects` adds 1 for a file that the fix deleted, which is weaker evidence.
pub fn rank(path: &[u8]) -> Option<u8> {
    match FileKind::of(&String::from_utf8_lossy(path)) {
        FileKind::Source => Some(0),
        FileKind::Other | FileKind::Vendored => Some(2),
        _ => None,
    }
}

fn says_something(tokens: &[Token<'_>]) -> bool {
    tokens.iter().any(|it| is_word(&it[0])) && !tokens.starts_with(&[b"#", b"include"])
}

/// The lines that the hunk changes or, if it only adds, the nearest line of code on each side.
fn in_hunk(file: &Version, [old, new]: [&Code; 2], hunk: &Hunk) -> Vec<Suspect> {
    let (before, after) = (old.tokens(hunk.before.clone()), new.tokens(hunk.after.clone()));
    let is_in_other_block = || {
        file.path.ends_with(b".py")
            && old.indent(hunk.before.clone()) != new.indent(hunk.after.clone())
    };
    if before == after && !is_in_other_block() {
        return Vec::new();
    }
    let mut gone = surplus(&before, &after);
    gone.sort_unstable();
    let mut brought = surplus(&after, &before);

    brought.sort_unstable();
    let brought: Arc<[Vec<u8>]> = brought.into_iter().map(Vec::from).collect();
    let result: Arc<HashSet<_>> =
        Arc::new(hunk.after.clone().map(|it| new.line(it).concat()).collect());
    let suspect = |line: u32, is_neighbour: bool| {
        let tokens = old.line(line);
        let removed = tokens.iter().filter(|it| !is_neighbour && gone.binary_search(it).is_ok());
        Suspect {
            removed: removed.map(|it| it.to_vec()).collect(),
            text: tokens.concat(),
            file: file.clone(),
            brought: brought.clone(),
            result: result.clone(),
            weight: 1.0,
            line,
            is_neighbour,
        }
    };

    let is_telling = |line: &u32| says_something(&old.line(*line));
    let changed = hunk
        .before
        .clone()
        .filter(is_telling)
        .filter(|it| !result.contains(&old.line(*it).concat()));
    let changed: Vec<_> = changed.take(MAX_LINES + 1).map(|it| suspect(it, false)).collect();
    if !changed.is_empty() {
        return changed;
    }
    let above = (0..hunk.before.start).rev().take(NEIGHBOUR_WITHIN).find(is_telling);
    let below = (hunk.before.start..old.line_count()).take(NEIGHBOUR_WITHIN).find(is_telling);
    above.into_iter().chain(below).map(|it| suspect(it, true)).collect()
}

/// The suspects in the best-ranked files that have any, and the edits of those files.
pub fn suspects(
    fix: Id,
    ancestry: &Ancestry,
    effort: &mut Effort,
    objects: &mut Objects,
) -> Result<(Vec<Suspect>, Vec<Edit>), Fault> {
    // A fix that changes nothing else mends a test or an example.
    let rank = |path: &[u8]| {
        let path_text = String::from_utf8_lossy(path);
        let is_own_code =
            language_of(&path_text).is_some() && FileKind::of(&path_text) != FileKind::Generated;
        rank(path).or(is_own_code.then_some(4))
    };
    let edited = objects.edited(&fix, |path| rank(path).is_some())?;
    let Some(parent) = objects.commit(&fix)?.parents.first().copied() else {
        return Ok(Default::default());
    };
    let parent = ancestry.node(parent, objects)?;
    let mut files = Vec::new();
    for Edited { old, new } in edited {
        let Some((path, blob)) = old else { continue };
        let rank = rank(&path).map(|it| it + u8::from(new.is_none()));
        files.push((
            rank,
            Version { commit: parent.clone(), path: path.into(), blob },
            new.map(|it| it.1),
        ));
    }
    files.sort_by_key(|it| it.0);
    effort.keep_at_most(&mut files, MAX_FILES);

    let (mut found, mut edits) = (Vec::new(), Vec::new());
    for same_rank in files.chunk_by(|a, b| a.0 == b.0) {
        for (_, file, new) in same_rank {
            // If the fix's own files are missing, fail so that the row is retried when they exist.
            let missing = [file.blob].into_iter().chain(*new).find(|it| !objects.has(it));
            missing.map_or(Ok(()), |it| Err(Fault::Missing(vec![it])))?;
            let Some(edit) = effort.read(file, *new, ancestry, objects)? else { continue };
            let known = found.len();
            found
                .extend(edit.hunks.iter().flat_map(|it| in_hunk(file, [&edit.old, &edit.new], it)));
            edits.extend((found.len() > known && edits.len() < MAX_EDITS).then_some(edit));
        }
        if !found.is_empty() {
            break;
        }
    }
    found.sort_by_key(|it| it.is_neighbour);
    let changed = found.iter().take_while(|it| !it.is_neighbour).count();
    found.truncate(if changed > 0 { changed + MAX_NEIGHBOURS } else { usize::MAX });
    effort.keep_at_most(&mut found, MAX_LINES);
    // An edit repeated in many places is usually a side effect of the fix, such as a new argument,
    // so each copy gets less weight.
    let mut copies = HashMap::new();
    found.iter().for_each(|it| *copies.entry(it.text.clone()).or_insert(0.0_f64) += 1.0);
    found.iter_mut().for_each(|it| it.weight /= copies[&it.text].sqrt());
    Ok((found, edits))
}

//! Compares a row's columns, other than its hashes, with what the git repository says.

use std::collections::BTreeSet;

use super::claim::{Claim, PatchRecipe};
use crate::advisories::ids::without_ids;
use crate::git::ops::changes::main_language;
use crate::git::{
    Change, Commit, Fault, FileKind, Id, Message, Objects, Patch, View, mask_addresses,
    without_notes,
};
use oraclebuild_core::table::{Digest, Text, Type, Value, sha256_hex, time};

/// Columns that the patch's hash check already covers, or that say how to rebuild the patch.
const OF_THE_PATCH: [&str; 8] = [
    "sha",
    "patch_sha256",
    "change_id",
    "patch_format",
    "patch_commits",
    "patch_joiner",
    "fix_sha",
    "patch_max_bytes_per_commit",
];
/// Columns from which a release's default configuration removes advisory ids and changelogs.
const MASKABLE: [&str; 4] = ["subject", "body", "diff", "diff_chars"];
/// The length at which a diff view is truncated, unless the pipeline sets another.
const USUAL_VIEW_CHARS: usize = 24_000;
const LISTED_PATHS: usize = 100;

/// The result of comparing one row, as column names.
#[derive(Default)]
pub struct Compared {
    pub confirmed: BTreeSet<Text>,
    pub differing: Vec<Text>,
    /// Columns that hold git's text with parts removed.
    pub masked: BTreeSet<Text>,
}

/// The values that git gives for a row.
struct Truth {
    /// The commit in `sha`, if the row has that column.
    commit: Option<(Commit, Message)>,
    /// `None` for a row that says why it has no patch.
    patch: Option<(Patch, View, Vec<Change>)>,
}

impl Claim {
    fn cell(&self, name: &str) -> Option<&Value> {
        self.cells.iter().find(|it| *it.0 == *name)?.1.as_ref()
    }

    fn text(&self, name: &str) -> Text {
        self.cell(name).map(Value::to_text).unwrap_or_default()
    }

    fn may_be_cut(&self) -> bool {
        self.cell("diff_truncated").is_none_or(|it| same(it, &true.into()))
    }

    /// The length at which this row's diff may have been truncated. A file uses one limit for all
    /// its rows, so only its longest diffs qualify.
    fn cut_at(&self) -> Option<usize> {
        let chars = self.cell("diff")?.to_text().chars().count();
        (chars == self.longest_diff && self.may_be_cut() && self.has_hash).then_some(chars)
    }
}

/// `commits` are the patch's commits, and `own` is the commit in the `sha` column.
pub fn compare(
    claim: &Claim,
    objects: &mut Objects,
    commits: &[Id],
    own: Option<Id>,
) -> Result<Compared, Fault> {
    let usual = claim.longest_diff.max(USUAL_VIEW_CHARS);
    let compared = compare_cut_at(usual, claim, objects, commits, own)?;
    match claim.cut_at() {
        Some(chars) if !compared.differing.is_empty() => {
            compare_cut_at(chars, claim, objects, commits, own)
        }
        _ => Ok(compared),
    }
}

fn compare_cut_at(
    view_chars: usize,
    claim: &Claim,
    objects: &mut Objects,
    commits: &[Id],
    own: Option<Id>,
) -> Result<Compared, Fault> {
    let mut patch = || {
        let (patch, view) = Patch::with_view(objects, commits, view_chars)?;
        let changes =
            commits.iter().map(|it| objects.changes(it)).collect::<Result<Vec<_>, _>>()?;
        Ok((patch, view, changes.into_iter().flatten().collect()))
    };
    let patch = (!commits.is_empty()).then(&mut patch).transpose()?;
    let commit = own.map(|id| objects.commit(&id)).transpose()?;
    let commit = commit.map(|it| (Message::parse(&it.message()), it)).map(|it| (it.1, it.0));
    let (truth, mut compared) = (Truth { commit, patch }, Compared::default());
    let is_cut_early =
        view_chars < USUAL_VIEW_CHARS && truth.patch.as_ref().is_some_and(|it| it.1.is_truncated);
    for (name, claimed) in &claim.cells {
        let agrees = claimed.as_ref().and_then(|it| truth.agrees(name, it, claim));
        match agrees {
            // The diff is shorter than usual, and the dataset's author may not be who cut it.
            Some(true) if &**name == "diff" && is_cut_early => {
                _ = compared.masked.insert(name.clone())
            }
            Some(false) if truth.is_masked(name, claim) => _ = compared.masked.insert(name.clone()),
            Some(false) => compared.differing.push(name.clone()),
            None if !OF_THE_PATCH.contains(&&**name) => {}
            _ => _ = compared.confirmed.insert(name.clone()),
        }
    }
    Ok(compared)
}

/// Compares loosely, because CSV stores every value as text and cannot tell empty text from null.
fn same(claimed: &Value, actual: &Value) -> bool {
    let fitted = |ty: Type| ty.fit(claimed).is_ok_and(|it| it == *actual);
    match actual {
        Value::Bool(_) => fitted(Type::Bool),
        Value::List(items) => {
            let parsed =
                claimed.as_str().and_then(|it| serde_json::from_str::<serde_json::Value>(it).ok());
            parsed.map_or(claimed.clone(), Value::from).items() == &items[..]
        }
        _ => claimed.to_key() == actual.to_key(),
    }
}

/// Whether the claimed value is the whole patch, or the digest of the patch's blob.
fn is_whole(claimed: &Value, patch: &Patch) -> bool {
    let text = claimed.to_text();
    *text == *String::from_utf8_lossy(&patch.bytes)
        || *text == *Digest::of(&patch.bytes).to_string()
}

fn is_subsequence<T: PartialEq>(
    part: impl IntoIterator<Item = T>,
    whole: impl IntoIterator<Item = T>,
) -> bool {
    let mut whole = whole.into_iter();
    part.into_iter().all(|item| whole.any(|it| it == item))
}

impl Truth {
    /// Whether the claimed value of column `name` matches git. `None` if git cannot tell.
    fn agrees(&self, name: &str, claimed: &Value, claim: &Claim) -> Option<bool> {
        let is = |actual: Value| Some(same(claimed, &actual));
        let of_commit = || self.commit.as_ref().map(|it| &it.0);
        match name {
            "subject" | "body" => self.has_message_part(name, &claimed.to_text()),
            "date" => {
                let instant = |it: &str| time::parse(it).ok();
                let actual = of_commit()?.person("committer").date;
                // A bare year, month or day matches if it is a prefix of the commit's date.
                let (claimed, actual) = (claimed.to_text(), actual.as_deref());
                let is_start = [4, 7, 10].contains(&claimed.len())
                    && actual.is_some_and(|it| it.starts_with(&*claimed));
                Some(is_start || instant(&claimed) == actual.and_then(instant))
            }
            "is_merge" => is((of_commit()?.parents.len() > 1).into()),
            "parents" => is(Value::list(of_commit()?.parents.iter().map(Id::to_string))),
            "candidate_fingerprint" => {
                claim.cell("sha").and(claim.cell("subject")).and(claim.cell("body"))?;
                let [sha, subject, body] = ["sha", "subject", "body"].map(|it| claim.text(it));
                is(sha256_hex([&*sha, &subject, &body, &claim.hash.to_text()].join("\0")).into())
            }
            // A row with no patch must have an empty `diff`.
            "diff" if self.patch.is_none() => is(Value::Null),
            "diff" if self.patch.as_ref().is_some_and(|it| is_whole(claimed, &it.0)) => Some(true),
            "repo_owner" | "repo_name" => {
                let Ok(PatchRecipe::Linked(parts)) = &claim.recipe else { return None };
                let (owner, repo) = parts[0].link.owner_and_name();
                is(if name == "repo_owner" { owner } else { repo }.into())
            }
            _ => is(self.of_patch(name, claimed, claim)?),
        }
    }

    fn of_patch(&self, name: &str, claimed: &Value, claim: &Claim) -> Option<Value> {
        let (patch, view, changes) = self.patch.as_ref()?;
        let kind = |it: &Change| FileKind::of(&it.path_text());
        let count =
            |wanted: FileKind| changes.iter().filter(|it| kind(it) == wanted).count().into();
        let is_cut = patch.parts.iter().any(|it| it.is_cut);
        let paths = || {
            let mut sorted: Vec<&Change> = changes.iter().collect();
            sorted.sort_by_key(|it| kind(it) != FileKind::Source);
            Value::list(sorted.iter().take(LISTED_PATHS).map(|it| it.path_text().into_owned()))
        };
        Some(match name {
            "diff" => view.text.as_str().into(),
            "diff_chars" => view.chars.into(),
            "diff_truncated" if claim.cell("diff").is_some() => view.is_truncated.into(),
            "diff_status" => if view.chars == 0 { "empty" } else { "ok" }.into(),
            // Not checked in a dataset of rules, where it is the language of the changed functions.
            "language" if claim.cell("diff").or(claim.cell("patch_bytes")).is_some() => {
                main_language(changes.iter()).into()
            }
            "files" if matches!(claimed, Value::List(_)) => paths(),
            "files" => changes.len().into(),
            "paths" => paths(),
            "source_files" => count(FileKind::Source),
            "test_files" => count(FileKind::Test),
            "lines_added" => view.added.into(),
            "lines_deleted" => view.deleted.into(),
            "patch_bytes" => patch.bytes.len().into(),
            "patch_truncated" => is_cut.into(),
            "patch_complete" => (!is_cut).into(),
            "n_commits" => patch.parts.len().into(),
            _ => return None,
        })
    }

    /// Whether the claimed subject or body matches the commit's. Releases differ in how many lines
    /// they strip as part of a credit trailer. If the message has trailers, the text may therefore
    /// include further words of the message, in their original order.
    fn has_message_part(&self, name: &str, claimed: &str) -> Option<bool> {
        let (commit, message) = self.commit.as_ref()?;
        let expected = if name == "subject" { &message.subject } else { &message.body };
        let whole = commit.message();
        let whole = mask_addresses(&whole);
        let words = str::split_whitespace;
        let has_more_of_a_credit = !message.trailers.is_empty()
            && words(claimed).count() > words(expected).count()
            && is_subsequence(words(expected), words(claimed))
            && is_subsequence(words(claimed), words(&whole));
        Some(claimed == expected || has_more_of_a_credit)
    }

    fn names_a_file(&self, subject: &str) -> bool {
        let Some(name) = subject.strip_prefix("Update ") else { return false };
        let mut paths = self.patch.iter().flat_map(|it| &it.2).map(Change::path_text);
        name == "files" || paths.any(|it| it.rsplit('/').next() == Some(name))
    }

    /// Whether the claimed text is git's text without the parts that the `mask` op removes.
    fn is_masked(&self, name: &str, claim: &Claim) -> bool {
        let (claimed, view) = (claim.text(name), self.patch.as_ref().map_or("", |it| &it.1.text));
        let message = self.commit.as_ref();
        let text = match (name, message) {
            _ if !MASKABLE.contains(&name) => return false,
            ("diff_chars", _) => {
                let chars = claim.text("diff").chars().count();
                return same(&claimed.into(), &chars.into()) && self.is_masked("diff", claim);
            }
            // A release names a changed file in place of a subject that masking left bare.
            ("subject", _) if !claim.has_hash && self.names_a_file(&claimed) => return true,
            ("diff", _) => without_notes(view).to_string(),
            ("subject", Some((_, message))) => message.subject.clone(),
            (_, Some((_, message))) => message.body.clone(),
            (_, None) => return false,
        };
        let is_claimed = |it: &str| it.trim_matches('\n') == claimed.trim_matches('\n');
        let masked = without_ids(&text, &[]);
        if is_claimed(&masked) || claim.has_hash {
            return is_claimed(&masked);
        }
        // A file without hashes does not list the other ids that were masked, so infer them.
        let words = masked.split(|it: char| !it.is_alphanumeric() && !"-_:".contains(it));
        let is_id = |it: &&str| {
            it.len() > 4 && it.contains(char::is_alphabetic) && it.contains(char::is_numeric)
        };
        let mut ids: Vec<&str> = words
            .map(|it| it.trim_matches(':'))
            .filter(is_id)
            .filter(|it| !claimed.contains(it))
            .collect();
        ids.sort_by_key(|it| std::cmp::Reverse(it.len()));
        let letters = |text: &str| Vec::from_iter(text.chars().filter(|it| !it.is_whitespace()));
        let is_part_of = |whole: &str| is_subsequence(letters(&claimed), letters(whole));
        is_claimed(&without_ids(&text, &ids))
            || match message.filter(|_| name != "diff") {
                // A pipeline may take a merge's subject from its body.
                Some((commit, _)) => is_part_of(&mask_addresses(&commit.message())),
                // A pipeline may also truncate diffs at a shorter length than usual.
                None => {
                    claim.may_be_cut()
                        && masked.chars().count() > claim.longest_diff
                        && is_part_of(view)
                }
            }
    }
}

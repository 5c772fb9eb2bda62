//! Keeps a bare clone in the cache for each repository that is given as a URL or a bundle.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::access::Access;
use super::fetch::is_throttling;
use super::packs::has_sound_packs;
use super::program::{git, output, output_given, without_credentials};
use oraclebuild_core::error::{Error, Kind, OnFile, Result};
use oraclebuild_core::table::Digest;
use oraclebuild_engine::store::hash_file;
use oraclebuild_lang::is_url;

/// A repository's name: `owner/project` for a remote URL, otherwise the last path component.
pub fn name_in(address: &str) -> String {
    let address = without_credentials(address);
    let is_web = address.starts_with("http") && is_url(&address);
    let address = address
        .split(|it| is_web && "?#".contains(it))
        .next()
        .unwrap_or_default()
        .trim_end_matches('/');
    let address =
        [".git", ".bundle"].iter().find_map(|it| address.strip_suffix(it)).unwrap_or(address);
    let on_server = match address.split_once("://") {
        Some(("file", _)) => None,
        Some((_, rest)) => rest.split_once('/').map(|it| it.1),
        None => address
            .split_once(':')
            .filter(|it| is_url(address) && !it.1.starts_with(['/', '~']))
            .map(|it| it.1),
    };
    let parts: Vec<&str> =
        on_server.unwrap_or(address).split('/').filter(|it| !it.is_empty()).collect();
    parts[parts.len().saturating_sub(if on_server.is_some() { 2 } else { 1 })..].join("/")
}

pub fn folder_for(access: &Access<'_>, identity: Digest) -> PathBuf {
    folder_in(access.cache, identity)
}

fn folder_in(cache: &Path, identity: Digest) -> PathBuf {
    cache.join("repositories").join(&identity.to_string()[..32])
}

/// Whether the cache has a clone of this URL.
pub fn is_cloned(url: &str, cache: &Path) -> bool {
    folder_in(cache, Digest::of(without_credentials(url))).exists()
}

pub fn clone_url(url: &str, access: &Access<'_>) -> Result<PathBuf> {
    let shown = without_credentials(url);
    let folder = folder_for(access, Digest::of(&shown));
    let is_cached = folder.exists() && (access.offline || has_sound_packs(&folder, access)?);
    if is_cached && (!access.refresh || access.offline) {
        (access.note)(&format!("using the cached clone of {shown}; --refresh fetches new commits"));
        return Ok(folder);
    }
    if access.offline {
        return Err(Error::new(Kind::Stopped, format!("{shown} is not in the cache"))
            .hint("run once without --offline"));
    }
    (access.note)(&format!("fetching {shown}"));
    let clone = || clone_into(&folder, "--bare", url.as_ref(), access);
    let fetched = match is_cached.then(|| update(&folder, url)) {
        Some(Ok(true)) => Ok(()),
        Some(Err(error)) if is_throttling(&error.message) => Err(error),
        // The old clone is kept until the new one is complete.
        _ => clone(),
    };
    fetched.map(|()| folder).map_err(|error| {
        let error = error.within(format!("cannot fetch {shown}"));
        match is_throttling(&error.message) {
            true => Error { kind: Kind::Stopped, ..error }.hint("the host is throttling; run again later"),
            false => error.hint("check the address; git may not prompt here, so a private repository needs a credential helper or an ssh agent"),
        }
    })
}

/// Fetches into a cached clone. Returns whether it then has the same content as a fresh clone.
fn update(folder: &Path, url: &str) -> Result<bool> {
    let before = output(git(folder).args(["rev-parse", "--all"]))?;
    let refs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
    output(
        git(folder)
            // Always store a pack, because `has_sound_packs` cannot verify loose objects.
            .args(["-c", "fetch.unpackLimit=1"])
            .args(["fetch", "--quiet", "--prune", "--no-write-fetch-head", "--", url])
            .args(refs),
    )?;
    let head = output(git(folder).args(["ls-remote", "--symref", "--", url, "HEAD"]))?;
    let branch = head.lines().find_map(|it| it.strip_prefix("ref: ")?.strip_suffix("\tHEAD"));
    let Some(branch) = branch.filter(|it| it.starts_with("refs/heads/")) else { return Ok(false) };
    output(git(folder).args(["symbolic-ref", "HEAD", branch]))?;
    // If the server has dropped a commit, this clone would still have it, unlike a fresh clone.
    let dropped =
        output_given(git(folder).args(["rev-list", "-1", "--stdin", "--not", "--all"]), &before)?;
    Ok(dropped.is_empty())
}

pub fn clone_bundle(bundle: &Path, access: &Access<'_>) -> Result<PathBuf> {
    let folder = folder_for(
        access,
        access.store.map_or_else(|| hash_file(bundle), |it| Ok(it.file_digest(bundle)?.0))?,
    );
    if !folder.exists() || !has_sound_packs(&folder, access)? {
        clone_into(&folder, "--mirror", bundle.as_os_str(), access).map_err(|error| {
            error
                .within(format!("cannot read {} as a git bundle", bundle.display()))
                .hint("make one that holds a whole history with `git bundle create FILE --all`; a list of repositories ends in .txt")
        })?;
    }
    Ok(folder)
}

fn clone_into(folder: &Path, mode: &str, source: &OsStr, access: &Access<'_>) -> Result<()> {
    create_whole(folder, folder.exists(), access, |unfinished| {
        output(
            git(unfinished)
                .args(["clone", "--quiet", "--template=", mode, "--"])
                .arg(source)
                .arg("."),
        )?;
        // Remove the remote's URL from the config, because it may contain a password.
        let config = output(git(unfinished).args([
            "config",
            "--local",
            "--name-only",
            "--get-regexp",
            r"^remote\..*\.url$",
        ]))?;
        config.lines().try_for_each(|key| {
            output(git(unfinished).args(["config", "--unset-all", key])).map(drop)
        })
    })
}

/// Creates `folder` atomically, by filling a temporary folder and renaming it. If `replaces` is
/// set, the existing folder is removed.
pub fn create_whole(
    folder: &Path,
    replaces: bool,
    access: &Access<'_>,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let scratch = access.store.map_or(access.cache.into(), |store| store.scratch());
    let holder = tempfile::tempdir_in(&scratch).on_file("write to", &scratch)?;
    let unfinished = holder.path().join("repository");
    fs::create_dir(&unfinished).on_file("create", &unfinished)?;
    fill(&unfinished)?;
    if replaces {
        fs::rename(folder, holder.path().join("replaced")).on_file("replace", folder)?;
    }
    let parent = folder.parent().unwrap_or(folder);
    fs::create_dir_all(parent)
        .and_then(|()| fs::rename(&unfinished, folder))
        // Another thread may have created the same folder.
        .or_else(|cause| if folder.is_dir() { Ok(()) } else { Err(cause) })
        .on_file("create", folder)
}

#[cfg(test)]
mod tests {
    use super::name_in;

    #[test]
    fn a_name_holds_no_folder_host_or_password() {
        for (address, name) in [
            ("https://me:secret@example.org/rack/rack.git/", "rack/rack"),
            ("git@example.org:rack/rack.git", "rack/rack"),
            ("https://example.org/solo?token=secret", "solo"),
            ("file:///home/me/work/rack", "rack"),
            ("/home/me/rack/.git", "rack"),
            ("../rack.bundle", "rack"),
            ("me@box:/home/me/rack", "rack"),
            ("/x#y/rack.git", "rack"),
        ] {
            assert_eq!(name_in(address), name);
        }
    }
}

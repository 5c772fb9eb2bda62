//! Servers that throttle, or that cannot leave files out of a fetch.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use super::{Corpus, cve, fix, link};
use crate::mock::{Call, Mock, Reply};
use crate::support::sealed;

/// Serves `servers/github.com` over git's smart HTTP, unless `instead` has a reply.
fn forge(
    corpus: &Corpus,
    filters: bool,
    instead: fn(&Call) -> Option<Reply>,
) -> impl Fn(&Call) -> Reply + use<> {
    let root = corpus.path("servers/github.com");
    move |call| {
        let folder = root.join(
            call.path[1..].split("/info/").next().unwrap().trim_end_matches("/git-upload-pack"),
        );
        if let Some(reply) = instead(call).or_else(|| (!folder.exists()).then(unauthorised)) {
            return reply;
        }
        let mut git = sealed("git", &folder);
        git.env("GIT_PROTOCOL", "version=2")
            .args(["-c", &format!("uploadpack.allowFilter={filters}")]);
        git.args(["upload-pack", "--stateless-rpc"])
            .args(call.raw.is_empty().then_some("--advertise-refs"));
        let mut git = git.arg(".").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        git.stdin.take().unwrap().write_all(call.raw.as_bytes()).unwrap();
        let kind = if call.raw.is_empty() { "advertisement" } else { "result" };
        Reply::bytes(git.wait_with_output().unwrap().stdout)
            .header("content-type", &format!("application/x-git-upload-pack-{kind}"))
    }
}

fn unauthorised() -> Reply {
    Reply::new(401, "Repository not found.").header("www-authenticate", "Basic realm=\"x\"")
}

fn served(corpus: &Corpus, filters: bool) -> Mock {
    let server = Mock::new(forge(corpus, filters, |_| None));
    corpus.route("https://github.com/a/", &format!("{}/a/", server.url));
    server
}

#[test]
fn a_refusal_of_a_repository_that_was_just_offered_is_an_outage() {
    type Instead = fn(&Call) -> Option<Reply>;
    let refusals: [Instead; 4] = [
        |_| Some(Reply::new(403, "").header("retry-after", "1")),
        |call| (!call.raw.is_empty()).then(unauthorised),
        |call| (!call.raw.is_empty()).then(|| Reply::new(403, "")),
        |_| {
            Some(
                Reply::new(400, "We are limiting some unauthenticated downloads.")
                    .header("content-type", "text/plain"),
            )
        },
    ];
    std::thread::scope(|scope| {
        for instead in refusals {
            scope.spawn(move || {
                let corpus = Corpus::new();
                corpus.advise_cve(1, &[link("a/b", &fix(&corpus.server("a/b"), "one"))]);
                corpus.advise_cve(2, &[link("a/rate-limit", &"1".repeat(40))]);
                let server = served(&corpus, true);
                server.script(forge(&corpus, true, instead));
                corpus.try_to("run").exits(3, &["throttling"]);
                server.script(forge(&corpus, true, |_| None));
                corpus.run("");
                assert_eq!(corpus.left_out(), json!({cve(2): "needs-password"}));
            });
        }
    });
}

#[test]
fn a_host_that_also_refuses_what_it_served_before_is_throttling() {
    let corpus = Corpus::new();
    let server = served(&corpus, true);
    corpus.advise_cve(1, &[link("a/b", &fix(&corpus.server("a/b"), "one"))]);
    corpus.run("");
    corpus.advise_cve(2, &[link("a/c", &fix(&corpus.server("a/c"), "two"))]);
    server.script(|_| unauthorised());
    corpus.try_to("run").exits(3, &["throttling"]);
    (3..7).for_each(|it| corpus.advise_cve(it, &[link(&format!("a/{it}"), &"1".repeat(40))]));
    corpus.try_to("run --cache other").exits(3, &["throttling"]);
    server.script(forge(&corpus, true, |_| None));
    assert_eq!(corpus.run("")["cve_fixes"]["rows"], 2);
}

#[test]
fn a_short_id_is_not_sought_on_a_server_that_would_send_all_its_files() {
    for (filters, left_out) in [(true, json!({})), (false, json!({cve(1): "short-sha"}))] {
        let corpus = Corpus::new();
        let (repo, server) = (corpus.server("a/b"), served(&corpus, filters));
        corpus.advise_cve(1, &[link("a/b", &fix(&repo, "one")[..9])]);
        corpus.advise_cve(2, &[link("a/b", &fix(&repo, "two"))]);
        corpus.run("");
        assert_eq!(corpus.left_out(), left_out);
        assert_eq!(server.take().iter().any(|it| it.raw.contains("filter tree:0")), filters);
    }
}

#[test]
fn a_kernel_commit_comes_from_the_mirror_and_keeps_its_own_address() {
    let corpus = Corpus::new();
    let repo = corpus.server("a/linux");
    let path = "pub/scm/linux/kernel/git/stable/linux.git";
    corpus.write(".gitconfig", "");
    corpus.route(&format!("https://kernel.googlesource.com/{path}"), &repo.url());
    corpus.advise_cve(1, &[format!("https://git.kernel.org/stable/c/{}", fix(&repo, "one"))]);
    corpus.run("--offline");
    assert_eq!(
        corpus.row(1)["patch_commits"][0]["repo_url"],
        format!("https://git.kernel.org/{path}")
    );
}

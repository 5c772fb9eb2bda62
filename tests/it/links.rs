//! The target `links`, and inferred links in the datasets.

use serde_json::{Value, json};

use crate::mock::Mock;
use crate::repo::Repo;
use crate::support::{Project, assert_has, executed, files_in};

const CVE: &str = "CVE-2099-0001";
const STATIC: &str = "def serve_static(root, name):\n    return open(join(root, name)).read()\n";
const GUARD: &str = "    if not is_within(root, name):\n        raise Forbidden(name)\n    return";
const DETAILS: &str = "`serve_static()` in static.py lets a request read files outside the root.";

/// A project with the releases 1.0 and 1.1, and a fix among the commits between them.
pub struct Shop {
    pub repo: Repo,
    pub fix: String,
}

impl Shop {
    pub fn new(project: &Project, folder: &str) -> Self {
        let repo = Repo::new(project, folder);
        repo.write("package.json", r#"{"name": "shop", "version": "1.0.0"}"#);
        repo.write("static.py", STATIC).commit("Serve static files");
        repo.git(&["tag", "shop-1_0_0"]);
        repo.write("cart.py", "def add_item(cart):\n    pass\n").commit("Add a cart");
        repo.write("static.py", STATIC.replace("    return", GUARD));
        let fix = repo.commit("Keep requests inside the static root");
        repo.write("price.py", "def total_price(cart):\n    pass\n").commit("Sum the prices");
        repo.write("NEWS.md", "- Requests stay inside the static root\n").commit("Write the news");
        repo.write("package.json", r#"{"name": "shop", "version": "1.1.0"}"#).commit("Release 1.1");
        repo.git(&["tag", "--message=1.1", "shop-1_1_0"]);
        repo.write("tax.py", "def tax_rate(cart):\n    pass\n").commit("Look up the tax");
        Self { repo, fix }
    }
}

/// A record that links no commit.
pub fn unlinked(package: &str, details: &str, urls: &[&str]) -> Value {
    let events = json!([{"introduced": "0"}, {"fixed": "1.1.0"}]);
    json!({
        "id": "TEST-1", "aliases": [CVE], "modified": "2023-02-01T00:00:00Z", "published": "2023-02-01T00:00:00Z",
        "details": details, "database_specific": {"cwe_ids": ["CWE-22"]},
        "affected": [{"package": {"ecosystem": "npm", "name": package}, "ranges": [{"type": "SEMVER", "events": events}]}],
        "references": Vec::from_iter(urls.iter().map(|it| json!({"type": "WEB", "url": it}))),
    })
}

/// A record that names the flawed file and function, so that its link is accepted.
pub fn telling() -> Value {
    unlinked("shop", DETAILS, &["https://github.com/acme/shop/security/advisories/1"])
}

fn started(record: Value) -> (Project, Shop) {
    let project = Project::history();
    let shop = Shop::new(&project, "repo");
    project.write("osv.json", record.to_string());
    project.ok("set repo=repo advisories=osv.json");
    (project, shop)
}

fn linked(project: &Project) -> Vec<Value> {
    project.run("links");
    project.rows("links")
}

fn accepted(project: &Project) -> Vec<Value> {
    linked(project)
        .iter()
        .filter(|it| it["is_accepted"] == true)
        .map(|it| it["sha"].clone())
        .collect()
}

#[track_caller]
fn assert_reason(row: &Value, reason: &str) {
    assert!(row["link_evidence"].to_string().contains(reason), "{row}");
}

#[test]
fn the_fix_is_found_between_two_releases_and_published_as_inferred() {
    let (project, shop) = started(telling());
    project.run("");
    let rows = project.rows("links");

    assert_has(&rows[0], json!({"advisory": CVE, "sha": shop.fix, "rank": 1, "is_accepted": true}));
    assert_eq!(project.column("links", "is_accepted"), json!([true, false, false, false, false]));
    assert_reason(&rows[0], "new in shop-1_1_0");
    assert_reason(&rows[0], "static.py");
    let expected = json!({
        "sha": shop.fix, "provenance": "advisory-inferred", "quality_tier": "weak", "labeller": "rules", "cve": [CVE],
        "cwe": "CWE-22", "advisories": [], "inferred_advisories": ["TEST-1"], "link_confidence": rows[0]["link_confidence"],
    });
    assert_has(&project.rows("security_commits")[0], expected);
    project.ok(&format!("why {CVE}")).prints(&[
        "its fix was inferred",
        &shop.fix[..10],
        "declares shop",
    ]);

    project.run("--set negatives_per_fix=9");
    let negatives = project.column("negatives", "sha");
    assert_eq!(negatives.as_array().unwrap().len(), 2);
    assert!(rows.iter().all(|it| !negatives.as_array().unwrap().contains(&it["sha"])));
    project.ok("pin v1");
    project.ok("verify --pin v1");
}

#[test]
fn a_manifest_stands_in_for_a_missing_tag_and_a_new_tag_links_again() {
    let (project, shop) = started(telling());
    let release = shop.repo.git(&["rev-parse", "shop-1_1_0^{commit}"]);
    shop.repo.git(&["tag", "--delete", "shop-1_0_0", "shop-1_1_0"]);
    assert_reason(&linked(&project)[0], "new in 1.1.0 by the manifest");
    assert_eq!(executed(&project.run("links")), json!({}));

    shop.repo.git(&["tag", "v1.1", &release]);
    assert_reason(&linked(&project)[0], "new in v1.1,");
    project.run("links --cache clean --out clean-out");
    assert!(
        files_in(&project.path("out"))[std::path::Path::new("advisory-links.parquet")]
            == std::fs::read(project.path("clean-out/advisory-links.parquet")).unwrap()
    );
}

#[test]
fn a_linked_pull_request_leads_to_its_commit_and_not_to_its_merge() {
    let pull = |number| {
        let mut record =
            unlinked("shop", "A flaw.", &[&format!("https://github.com/acme/shop/pull/{number}")]);
        record["affected"][0]["ranges"].take();
        record
    };
    let (project, Shop { repo, .. }) = started(pull(7));
    repo.git(&["switch", "--quiet", "--create", "topic"]);
    let merged =
        repo.write("cart.py", "def add_item(cart):\n    check(cart)\n").commit("Mind the size");
    repo.merge("topic", "Merge pull request #7 from someone/topic");
    let first = &linked(&project)[0];
    assert_eq!(first["sha"], merged);
    assert_reason(first, "pull request #7");

    // A rebased pull request leaves no number in the history.
    repo.git(&["switch", "--quiet", "--detach", "main~1"]);
    let head =
        repo.write("tax.py", "def tax_rate(cart):\n    check(cart)\n").commit("Round the tax down");
    repo.git(&["update-ref", "refs/pull/8/head", &head]);
    repo.git(&["switch", "--quiet", "main"]);
    repo.git(&["cherry-pick", &head]);
    project.write("osv.json", pull(8).to_string());
    assert_eq!(linked(&project)[0]["sha"], repo.git(&["rev-parse", "main"]));
}

#[test]
fn a_backport_is_accepted_with_its_original() {
    let (project, Shop { repo, fix }) = started(telling());
    repo.git(&["switch", "--quiet", "--create", "stable", "shop-1_0_0"]);
    repo.git(&["cherry-pick", &fix]);
    let backport = repo.git(&["rev-parse", "HEAD"]);
    repo.git(&["switch", "--quiet", "main"]);
    assert_eq!(accepted(&project), [fix, backport]);
    project.run("links --set revs=main");
    assert_eq!(project.column("links", "is_accepted")[1], false);
}

#[test]
fn another_projects_advisory_is_linked_only_if_the_user_claims_it() {
    let (project, shop) =
        started(unlinked("store", DETAILS, &["https://github.com/acme/store/issues/1"]));
    project.ok("run links").exits(0, &["No advisory points to this repository"]);
    project.ok(&format!("why {CVE}")).prints(&["nothing says that it is this project's"]);
    for claim in ["packages=Store", "repo_name=acme/store"] {
        project.run(&format!("links --set {claim}"));
        assert_eq!(project.column("links", "sha")[0], shop.fix);
    }
    let url =
        format!("https://github.com/acme/store/commit/{}", shop.repo.git(&["rev-parse", "HEAD"]));
    project.write(
        "cited.json",
        json!({"id": "TEST-2", "references": [{"type": "FIX", "url": url}]}).to_string(),
    );
    project.run("links --set advisories=osv.json,cited.json");
    assert_eq!(project.column("links", "sha")[0], shop.fix);
    project.try_to("run links --set advisories=").exits(1, &["set advisories=PATH"]);
}

#[test]
fn a_review_or_a_correction_overrules_the_ranker() {
    let (project, shop) = started(telling());
    let other = linked(&project)[1]["sha"].as_str().unwrap().to_owned();
    project.write(
        "link-reviews.csv",
        format!("Link;Label\r\n\r\ncve-2099-0001 {};Yes\r\n", other[..9].to_uppercase()),
    );
    project.run("");
    assert_has(
        &project.rows("security_commits")[0],
        json!({"sha": other, "quality_tier": "gold", "labeller": "user", "provenance": "advisory-inferred"}),
    );
    assert_eq!(accepted(&project), [other]);

    project.write(
        "link-reviews.csv",
        format!("link,label\n{CVE}/{},false\n{CVE}/0000000,false\n", shop.fix),
    );
    project.ok("run links").exits(0, &["no candidate"]);
    assert!(accepted(&project).is_empty());
    project.write("link-reviews.csv", format!("link,label\n{CVE}/0000000,true\n"));
    assert_eq!(accepted(&project), [&*shop.fix]);
    project.write("link-reviews.csv", format!("link,label\n{CVE}/{},perhaps\n", shop.fix));
    project.try_to("run links").exits(1, &["true or false"]);

    project.remove(&["link-reviews.csv"]);
    project.write("corrections.csv", format!("sha,label\n{},false\n", shop.fix));
    assert!(accepted(&project).is_empty());
}

#[test]
fn a_model_picks_one_or_none_and_is_not_asked_again_after_a_new_commit() {
    let (mut project, shop) = started(telling());
    let mock = Mock::new(|call| {
        let mut candidates = call.user().split("# Candidate ");
        let picked = candidates
            .position(|it| it.contains("+def total_price"))
            .filter(|_| call.model() == "picks");
        call.reply(call.items(|_| json!({"reason": "It sums.", "candidate": picked.unwrap_or(0)})))
    });
    project.variables = mock.variables();
    project.ok("set model=openai:picks");
    let planned = project.ok("plan").stdout;
    assert!(planned.contains("link_judge") && !planned.contains("every row is taken"), "{planned}");
    let rows = linked(&project);
    let picked: Vec<_> = rows.iter().filter(|it| it["is_accepted"] == true).collect();
    assert_eq!(picked.len(), 1);
    assert_has(picked[0], json!({"subject": "Sum the prices", "link_decided_by": "openai:picks"}));
    let calls = mock.take();
    assert!(
        calls.len() == 1
            && calls[0].user().contains(DETAILS)
            && !calls[0].user().contains("identity@example.invalid")
    );

    shop.repo.clock.set(shop.repo.clock.get() + 999 * 86_400);
    shop.repo.write("README.md", "Shop\n").commit("Describe it");
    assert!(executed(&project.run("links"))["link_search"] == 1 && mock.take().is_empty());
    project.ok("set model=openai:declines");
    assert!(accepted(&project).is_empty());
}

#[test]
fn partial_and_shallow_clones_come_to_the_same_links() {
    let (project, shop) = started(telling());
    shop.repo.git(&["config", "uploadpack.allowFilter", "true"]);
    let whole = linked(&project);
    for (name, how) in [("a/repo", "--filter=blob:none"), ("b/repo", "--depth=2")] {
        Repo::at(project.path("")).git(&[
            "clone",
            "--quiet",
            "--bare",
            how,
            &shop.repo.url(),
            name,
        ]);
        project.ok(&format!("set repo={name}"));
        if how == "--depth=2" {
            assert!(accepted(&project).is_empty());
            Repo::at(project.path(name)).git(&["fetch", "--quiet", "--unshallow", "--tags"]);
        }
        project.run(&format!("links --cache cache-{}", &name[..1]));
        assert_eq!(linked(&project), whole, "{how}");
    }
}

#[test]
fn no_advisory_text_or_version_stops_the_run() {
    let pieces = [
        "é",
        "before ",
        "1.",
        "99999999999999999999999",
        "-",
        "#",
        "`",
        "()",
        "CVE-2099-",
        "https://github.com/acme/shop/",
        "releases/tag/",
        "%ff",
        "..",
        "\n",
        " commit ",
        "abcdef1",
        "+",
        "rc",
    ];
    let mut random = fastrand::Rng::with_seed(18);
    let mut text = |most| {
        String::from_iter((0..random.usize(..most)).map(|_| pieces[random.usize(..pieces.len())]))
    };
    let records = (0..150).map(|number| {
        let mut record = unlinked("shop", &text(40), &[&text(6)]);
        (record["id"], record["aliases"]) = (json!(format!("TEST-{number}")), json!([text(3)]));
        record["affected"][0]["ranges"][0]["events"] =
            json!([{"fixed": text(5)}, {"last_affected": text(5)}, 7]);
        record
    });
    let (project, _) = started(records.collect());
    project.run("links");
    assert!(project.rows("link_search").len() > 100);
}

#[test]
fn commits_whose_subjects_differ_only_in_an_id_are_two_changes() {
    let (project, Shop { repo, .. }) = started(unlinked("shop", "A flaw.", &[]));
    repo.write("a.py", "check_first(value)\n").commit("Fix a flaw in the parser (CVE-2099-0002)");
    let fix = repo
        .write("b.py", "check_second(value)\n")
        .commit(&format!("Fix a flaw in the parser ({CVE})"));
    repo.git(&["tag", "--force", "shop-1_1_0"]);
    assert_eq!(accepted(&project), [fix]);
}

#[test]
fn nothing_that_is_not_pushed_changes_the_links() {
    let (project, shop) = started(telling());
    Repo::at(project.path("")).git(&["clone", "--quiet", &shop.repo.url(), "clone"]);
    project.ok("set repo=clone");
    let before = linked(&project);
    let entry =
        format!("- Embargoed tax rate ({CVE}, {})\n", shop.repo.git(&["rev-parse", "HEAD"]));
    Repo::at(project.path("clone")).write("NEWS.md", entry).commit(&format!("Fix {CVE}"));
    assert_eq!(linked(&project), before);
}

#[test]
fn in_a_list_an_advisory_goes_to_the_repository_with_the_best_claim() {
    let (project, shop) = started(telling());
    let other = Repo::new(&project, "other");
    other.write("package.json", r#"{"name": "shop"}"#).commit(&format!("Fix {CVE}"));
    shop.repo.git(&["remote", "add", "origin", "https://github.com/acme/shop"]);
    project.ok("set repo=other,repo packages=shop");
    assert_eq!(accepted(&project), [shop.fix]);
}

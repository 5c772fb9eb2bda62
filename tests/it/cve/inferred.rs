//! Fixes that no record links.

use serde_json::json;

use super::{Corpus, assert_has};
use crate::links::{Shop, telling};

const CVE: &str = "CVE-2099-0001";

#[test]
fn a_fix_is_inferred_only_in_a_clone_that_is_there_or_was_asked_for() {
    let corpus = Corpus::new();
    let shop = Shop::new(&corpus, "servers/github.com/acme/shop");
    corpus.write("advisories/a.json", telling().to_string());
    corpus.run("");
    let detail = "no clone: https://github.com/acme/shop";
    assert_has(&corpus.rows("left_out")[0], json!({"reason": "no commit", "detail": detail}));
    corpus.ok(&format!("why {CVE}")).prints(&[detail, "clone_unlinked"]);

    corpus.ok("plan --set clone_unlinked=true").prints(&["would clone 1 repository"]);
    assert!(!corpus.path("cache/repositories").exists());
    let inferred = json!({"fix_sha": shop.fix, "provenance": "advisory-inferred", "quality_tier": "weak", "fix_links": []});
    for how in ["clones=servers", "clone_unlinked=true"] {
        corpus.run(&format!("--set {how}"));
        assert_has(&corpus.rows("cve_fixes")[0], inferred.clone());
    }
    assert_eq!(corpus.rows("cve_fixes")[0]["patch_commits"][0]["ref_type"], "inferred");
    corpus.ok("verify");

    corpus.write("link-reviews.csv", format!("link,label\n{CVE}/{},true\n", shop.fix));
    corpus.run("--set clones=servers");
    assert_has(
        &corpus.rows("cve_fixes")[0],
        json!({"quality_tier": "gold", "link_decided_by": "user"}),
    );
}

#[test]
fn a_clone_that_appears_later_is_searched_and_one_that_fails_fails_only_its_rows() {
    let corpus = Corpus::new();
    corpus.write("advisories/a.json", telling().to_string());
    corpus.write("clones/README", "");
    corpus.ok("run --set clone_unlinked=true").exits(0, &["cannot fetch"]);
    corpus.ok("set clones=clones");
    corpus.run("");
    assert!(corpus.rows("cve_fixes").is_empty());
    Shop::new(&corpus, "clones/github.com/Acme/Shop");
    corpus.run("");
    assert_eq!(corpus.rows("cve_fixes").len(), 1);
}

#[test]
fn a_fork_does_not_stand_in_and_a_broken_clone_is_named_by_its_address() {
    let corpus = Corpus::new();
    corpus.write("advisories/a.json", telling().to_string());
    Shop::new(&corpus, "clones/github.com/stranger/fork");
    corpus.ok("set clones=clones");
    let detail = || {
        corpus.run("");
        corpus.rows("left_out")[0]["detail"].clone()
    };
    assert_eq!(detail(), "no clone: https://github.com/acme/shop");
    corpus.write("clones/github.com/acme/shop/.git", "");
    assert_eq!(detail(), "unreadable: https://github.com/acme/shop");
    std::fs::rename(
        corpus.path("clones/github.com/acme/shop"),
        corpus.path("clones/github.com/acme/a"),
    )
    .unwrap();
    assert_eq!(detail(), "no clone: https://github.com/acme/shop");
}

//! Buckets. Every endpoint here is on loopback.

use super::labelling;
use super::share::assert_a_team_can_share;
use crate::support::Project;

fn s3_variables(endpoint: &str, secret: &str) -> Vec<(String, String)> {
    let values = [
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", secret),
    ];
    values.map(|(name, value)| (name.into(), value.into())).into()
}

#[test]
#[ignore = "needs an S3 server: .ci/with-s3 cargo test seaweedfs -- --ignored"]
fn a_team_shares_through_seaweedfs() {
    let endpoint = std::env::var("S3_URL").unwrap();
    assert_a_team_can_share("s3://test/team/store", &s3_variables(&endpoint, "not-a-secret"));

    let mut stranger = Project::empty();
    stranger.variables = s3_variables(&endpoint, "wrong-secret");
    let refused = stranger.try_to("pull s3://test/team/store").exits(1, &["403", "credentials"]);
    assert!(!refused.stderr.contains("wrong-secret"));
    stranger.variables = s3_variables(&endpoint, "not-a-secret");
    stranger.try_to("pull s3://test/taem/store").exits(1, &["nothing was pushed to"]);
}

#[test]
fn a_team_shares_through_a_mock_of_cloud_storage() {
    let url = crate::mock::bucket("test");
    let key = serde_json::json!({
        "gcs_base_url": url, "disable_oauth": true, "client_email": "", "private_key": "", "private_key_id": "",
    });
    assert_a_team_can_share(
        "gs://test/team",
        &[("GOOGLE_SERVICE_ACCOUNT_KEY".into(), key.to_string())],
    );
}

#[test]
fn without_credentials_nothing_is_asked_and_the_variables_are_named() {
    let mut project = labelling(1);
    let (url, connections) = (project.mock.url.clone(), project.mock.connections());
    let host = url.trim_start_matches("http://");
    for (name, value) in [
        ("AWS_ENDPOINT_URL", &*url),
        ("AWS_METADATA_ENDPOINT", &url),
        ("GCE_METADATA_HOST", host),
        ("GCE_METADATA_IP", host),
        ("GOOGLE_BASE_URL", &url),
    ] {
        project.set(name, value);
    }
    project.try_to("push s3://test").exits(2, &["AWS_ACCESS_KEY_ID", "--instance-credentials"]);
    project.try_to("pull gs://test").exits(2, &["GOOGLE_APPLICATION_CREDENTIALS"]);
    project.try_to("push ftp://test").exits(2, &["file://, s3:// or gs://"]);
    project.try_to("pull nowhere").exits(1, &["nowhere"]);
    assert_eq!(project.mock.connections(), connections);
}

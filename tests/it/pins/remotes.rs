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

/// A link to `url` that takes about 40 seconds for the first 400 kB in each direction.
fn slowed(url: &str) -> String {
    use std::io::{Read, Write};
    use std::net::{Shutdown, TcpListener, TcpStream};
    let (listener, address) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), url.replace("http://", ""));
    let slow = format!("http://{}", listener.local_addr().unwrap());
    let pass = |mut from: TcpStream, mut to: TcpStream| {
        let (mut chunk, mut passed) = ([0; 1000], 0);
        while let Ok(count @ 1..) = from.read(&mut chunk)
            && to.write_all(&chunk[..count]).is_ok()
        {
            passed += count;
            std::thread::sleep(std::time::Duration::from_millis(
                if (20_000..420_000).contains(&passed) { 100 } else { 0 },
            ));
        }
        to.shutdown(Shutdown::Write).ok();
    };
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let far = TcpStream::connect(&address).unwrap();
            let back = (far.try_clone().unwrap(), near.try_clone().unwrap());
            std::thread::spawn(move || pass(near, far));
            std::thread::spawn(move || pass(back.0, back.1));
        }
    });
    slow
}

#[test]
#[ignore = "takes 80 seconds: cargo test slow_ -- --ignored"]
fn slow_links_carry_a_pack_for_as_long_as_it_takes() {
    let mut random = fastrand::Rng::with_seed(15);
    let text: String = std::iter::repeat_with(|| random.alphanumeric()).take(700_000).collect();
    let row = serde_json::json!({"id": 1, "text": text}).to_string();
    let (mut project, mut reader) =
        (Project::over_notes(&row, "data: {op: export, over: notes}"), Project::empty());
    project.variables = s3_variables(&slowed(&crate::mock::bucket("test")), "not-a-secret");
    reader.variables = project.variables.clone();
    for arguments in ["run", "pin v1", "push s3://test/team"] {
        project.ok(arguments);
    }
    reader.ok("pull s3://test/team");
    reader.ok("run --pin v1");
    let file = |it: &Project| std::fs::read(it.path("out/data.parquet")).unwrap();
    assert!(file(&reader) == file(&project));
}

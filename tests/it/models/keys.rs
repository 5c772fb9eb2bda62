//! Keys go to their own host and nowhere else.

use ring::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use super::{Labelling, sound};
use crate::mock::{Call, KEY, Mock, PROVIDERS, Reply};

#[test]
fn a_key_that_the_server_echoes_reaches_no_file_and_no_message() {
    for provider in PROVIDERS {
        let job = Labelling::new(provider, 9, 1, "concurrency: 1");
        job.mock.script(|call| match &*call.texts()[0] {
            "note 1" => {
                call.reply(vec![json!({"tone": "calm", "echo": KEY})]).header("request-id", KEY)
            }
            "note 2" => call.error(413, "request_too_large", &format!("For {KEY}")),
            "note 3" if call.number == 3 => {
                Reply::new(500, json!({"error": KEY}).to_string().replace('/', "\\/"))
            }
            "note 8" => call.error(401, "invalid_api_key", &format!("Incorrect key: {KEY}")),
            _ => sound(call),
        });
        let stopped = job.try_to("run --json").exits(1, &["Incorrect key: [key]"]);
        job.mock.script(sound);
        let ran = ["run", "why 1 --raw", "why 2 --raw"].map(|it| job.ok(it));
        let said: String =
            ran.iter().chain([&stopped]).map(|it| format!("{}{}", it.stdout, it.stderr)).collect();
        let stored = job.everything_stored();
        assert!(stored.contains("For [key]"));
        assert!(!(said + &stored).contains("0123456789-not"));
    }
}

#[test]
fn a_redirect_is_not_followed() {
    for (provider, status) in PROVIDERS.into_iter().zip([302, 307, 308, 307]) {
        let (job, elsewhere) = (Labelling::new(provider, 1, 1, ""), Mock::new(sound));
        let url = elsewhere.url.clone();
        job.mock.script(move |call| {
            Reply::new(status, "").header("location", &format!("{url}{}", call.path))
        });
        job.try_to("run").exits(1, &["redirect"]);
        assert_eq!(elsewhere.connections(), 0);
    }
}

/// The mock stands in as the proxy, so no other host is reached.
#[test]
fn the_usual_key_is_not_sent_to_a_host_that_only_the_pipeline_names() {
    let mut job = Labelling::new("openai", 1, 1, "base_url: 'http://models.invalid/v1'");
    job.set("HTTP_PROXY", &job.mock.url.clone());
    job.set("OTHER_KEY", "another-dummy-key");
    job.mock.script(|_| Reply::new(401, "No key."));
    job.try_to("run").exits(1, &["api_key_env"]);
    assert_eq!(job.mock.take()[0].headers.get("authorization"), None);
    job.edit("pipeline.yaml", "base_url", "api_key_env: OTHER_KEY, base_url");
    job.try_to("run").exits(1, &["check OTHER_KEY"]);
    assert_eq!(job.mock.take()[0].headers["authorization"], "Bearer another-dummy-key");
}

#[test]
fn a_key_in_the_wrong_place_is_refused_and_not_repeated() {
    for (settings, variable, words) in [
        ("api_key: s3cret", ("A", ""), "api_key_env"),
        ("api_key_env: s3cret", ("A", ""), "is not set"),
        ("base_url: 'http://me:s3cret@127.0.0.1:1'", ("A", ""), "password"),
        ("", ("OPENAI_BASE_URL", "s3cret"), "OPENAI_BASE_URL: it is not a URL"),
        ("", ("OPENAI_API_KEY", "s3cret\nx: y"), "OPENAI_API_KEY has a character"),
    ] {
        let mut job = Labelling::new("openai", 1, 1, settings);
        job.set(variable.0, variable.1);
        assert!(!job.try_to("run").exits(2, &[words]).stderr.contains("s3cret"));
        assert_eq!(job.mock.connections(), 0);
    }
}

#[test]
fn a_missing_key_names_its_variable() {
    let names =
        ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS"];
    for (provider, name) in PROVIDERS.into_iter().zip(names) {
        let mut job = Labelling::new(provider, 1, 1, "");
        job.project.variables = vec![("HTTPS_PROXY".into(), job.mock.url.clone())];
        job.try_to("run").exits(2, &["there is no key", name]);
        assert_eq!(job.mock.connections(), 0);
    }
}

/// Signs in with `credentials`, to a Vertex that takes each token for two requests.
fn grants_of(mut credentials: Value) -> Vec<Call> {
    let mut job = Labelling::new("vertex", 5, 1, "concurrency: 1");
    let google = Mock::new(|call| {
        Reply::new(
            200,
            json!({"access_token": format!("dummy-token-{}", call.number), "expires_in": 3599}),
        )
    });
    credentials["token_uri"] = format!("{}/token", google.url).into();
    job.write("google.json", credentials.to_string());
    job.set("GOOGLE_APPLICATION_CREDENTIALS", "google.json");
    job.set("GOOGLE_OAUTH_ACCESS_TOKEN", "");
    job.set("GOOGLE_CLOUD_PROJECT", "");
    job.mock.script(|call| {
        match call.headers["authorization"] == format!("Bearer dummy-token-{}", call.number / 3)
            && call.number % 3 != 2
        {
            true => sound(call),
            false => call.error(401, "UNAUTHENTICATED", "Expired."),
        }
    });
    job.run("");
    job.assert_each_has_its_own_answer(5);
    assert!(job.mock.take()[0].path.starts_with("/v1/projects/from-file/locations/global/"));
    assert!(!job.everything_stored().contains("dummy-"));
    google.take()
}

#[test]
fn vertex_renews_a_persons_token_when_it_expires() {
    let credentials = json!({
        "type": "authorized_user", "client_id": "c", "client_secret": "dummy-secret",
        "refresh_token": "dummy-1//r", "quota_project_id": "from-file",
    });
    let grants = grants_of(credentials);
    assert_eq!(grants.len(), 3);
    assert_eq!(
        grants[0].raw,
        "client_id=c&client_secret=dummy-secret&refresh_token=dummy-1%2F%2Fr&grant_type=refresh_token"
    );
}

#[test]
fn vertex_signs_in_as_a_service_account() {
    // Made for this test; it opens nothing.
    let der = include_bytes!("made-up-key.pk8");
    let key = ring::rsa::KeyPair::from_pkcs8(der).unwrap();
    let pem = format!(
        "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n",
        STANDARD.encode(der.as_ref())
    );
    let credentials = json!({"type": "service_account", "client_email": "a@example.invalid", "private_key": pem, "project_id": "from-file"});
    let grants = grants_of(credentials);
    let assertion = grants[0]
        .raw
        .strip_prefix("grant_type=urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Ajwt-bearer&assertion=")
        .unwrap();
    let (signed, signature) = assertion.rsplit_once('.').unwrap();
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key());
    public.verify(signed.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).unwrap()).unwrap();
    let claims: Value =
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(signed.split_once('.').unwrap().1).unwrap())
            .unwrap();
    assert_eq!(
        [&claims["iss"], &claims["scope"]],
        ["a@example.invalid", "https://www.googleapis.com/auth/cloud-platform"]
    );
}

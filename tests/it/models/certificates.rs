//! A server whose certificate no public authority signed.

use std::io::Write;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use serde_json::json;

use super::{Labelling, answer};
use crate::mock::read_request;
use crate::support::{Project, in_checkout};

const CERTIFICATE: &str = "tests/it/models/made-up-certificate.pem";

/// Its address, and how many connections it has had. It answers as if asked about `note 0`.
#[expect(deprecated, reason = "the program uses ring too")]
fn serve() -> (String, Arc<AtomicUsize>) {
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let key = PrivatePkcs8KeyDer::from(&include_bytes!("made-up-key.pk8")[..]);
    let certificate = CertificateDer::from_pem_file(in_checkout(CERTIFICATE)).unwrap();
    let config =
        rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config =
        config.unwrap().with_no_client_auth().with_single_cert(vec![certificate], key.into());
    let (config, listener) = (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let (url, count) =
        (format!("https://{}", listener.local_addr().unwrap()), Arc::new(AtomicUsize::new(0)));
    let counter = count.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            counter.fetch_add(1, SeqCst);
            let mut tls = rustls::StreamOwned::new(
                rustls::ServerConnection::new(config.clone()).unwrap(),
                stream,
            );
            let message = json!({"content": answer("note 0").to_string()});
            let body =
                json!({"choices": [{"finish_reason": "stop", "message": message}]}).to_string();
            if read_request(&mut std::io::BufReader::new(&mut tls)).is_some() {
                write!(tls, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len())
                    .unwrap();
            }
        }
    });
    (url, count)
}

#[test]
fn an_untrusted_certificate_fails_at_once_and_the_advice_mends_it() {
    let ((url, connections), mut job) = (serve(), Labelling::new("openai", 1, 1, ""));
    job.set("OPENAI_BASE_URL", &url);
    job.try_to("run").exits(1, &["certificate is not trusted", "SSL_CERT_FILE"]);
    assert_eq!(connections.load(SeqCst), 1);
    job.set("SSL_CERT_FILE", in_checkout(CERTIFICATE).to_str().unwrap());
    job.run("");
    job.assert_each_has_its_own_answer(1);
}

#[test]
fn a_feed_or_a_bucket_behind_an_untrusted_certificate_fails_at_once_too() {
    let ((url, _), mut project) =
        (serve(), Project::over_notes(r#"{"id": 1}"#, "data: {op: export, over: notes}"));
    let variables =
        [("AWS_ENDPOINT", &*url), ("AWS_ACCESS_KEY_ID", "a"), ("AWS_SECRET_ACCESS_KEY", "b")];
    project.variables.extend(variables.map(|(name, value)| (name.into(), value.into())));
    project.run("");
    project.ok("pin v1");
    project.try_to("push s3://bucket/folder").exits(1, &["SSL_CERT_FILE"]);
    project.write("pipeline.yaml", format!("nodes: {{all: {{op: osv, path: '{url}/all.zip'}}}}"));
    project.try_to("run").exits(1, &["SSL_CERT_FILE"]);
}

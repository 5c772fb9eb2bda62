//! OAuth tokens for Vertex, from a Google credentials file. No metadata server is ever asked.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls_pki_types::PrivatePkcs8KeyDer;
use rustls_pki_types::pem::PemObject;
use serde_json::{Value as Json, json};

use super::text_of;
use crate::endpoint::variable;
use oraclebuild_core::error::{Error, Kind, Result, excerpt};
use oraclebuild_core::input::read_definition;
use oraclebuild_core::net::{Call, Client, Url};
use oraclebuild_core::retry::Retries;
use oraclebuild_engine::stop_if_interrupted;

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const TRIES: usize = 4;

pub struct GoogleAccount {
    pub file: PathBuf,
    pub project: Option<String>,
    /// The project that a user account's requests are billed to.
    pub quota_project: Option<String>,
    fields: Json,
    /// The token and when to renew it. Uses the wall clock, which keeps running
    /// during system sleep.
    token: Option<(String, SystemTime)>,
}

impl GoogleAccount {
    /// The application default credentials, if there is such a file.
    pub fn find() -> Result<Option<Self>> {
        let config = variable("CLOUDSDK_CONFIG")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".config/gcloud")));
        let usual = config
            .map(|it| it.join("application_default_credentials.json"))
            .filter(|it| it.exists());
        let Some(file) = variable("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from).or(usual)
        else {
            return Ok(None);
        };
        // Drop the cause: it would quote the variable, which some users set to the file's contents.
        let fields: Json = read_definition(&file)
            .ok()
            .and_then(|it| serde_json::from_str(&it).ok())
            .ok_or_else(|| {
                Error::usage("the Google credentials file is missing, or is not JSON")
                    .hint("set GOOGLE_APPLICATION_CREDENTIALS to the path of one")
            })?;
        let quota_project = text_of(&fields["quota_project_id"]);
        let project = text_of(&fields["project_id"]).or(quota_project.clone());
        Ok(Some(Self { file, project, quota_project, fields, token: None }))
    }

    pub fn forget_token(&mut self) {
        self.token = None;
    }

    pub fn token(&mut self, client: &Client) -> Result<String> {
        let fresh = self.token.take().filter(|(_, renew_at)| SystemTime::now() < *renew_at);
        let token = fresh
            .map_or_else(|| self.fetch(client), Ok)
            .map_err(|it| it.within(self.file.display()))?;
        Ok(self.token.insert(token).0.clone())
    }

    fn field(&self, name: &str) -> Result<&str> {
        self.fields[name].as_str().ok_or_else(|| Error::usage(format!("it has no `{name}`")))
    }

    fn fetch(&self, client: &Client) -> Result<(String, SystemTime)> {
        let address = self.field("token_uri").unwrap_or(TOKEN_URL);
        let url = Url::parse(address).map_err(|_| Error::usage("its `token_uri` is not a URL"))?;
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.grant(address)?)
            .finish();
        let (mut cause, mut retries) = (None, Retries::new(TRIES));
        while cause.is_none() || retries.wait(stop_if_interrupted)? {
            let response = match client.send(Call::post(
                url.clone(),
                "application/x-www-form-urlencoded",
                form.clone(),
            )) {
                Ok(response) => response,
                Err(lost) => {
                    lost.lasting().map_or(Ok(()), Err)?;
                    cause = Some(lost.cause);
                    continue;
                }
            };
            let body: Json = serde_json::from_str(&response.body).unwrap_or_default();
            if let Some(token) = text_of(&body["access_token"]) {
                let life =
                    Duration::from_secs(body["expires_in"].as_u64().unwrap_or(3600).min(86_400));
                return Ok((token, SystemTime::now() + life.mul_f64(0.8)));
            }
            // Report only the error code, since the rest of the body could echo the credentials.
            let cause = cause.insert(format!(
                "HTTP {} {}",
                response.status,
                excerpt(body["error"].as_str().unwrap_or_default(), 30)
            ));
            if matches!(response.status, 400..=403) {
                return Err(Error::failed(format!("Google refused these credentials: {cause}"))
                    .hint("sign in again, or make a new key"));
            }
        }
        Err(Error::new(Kind::Stopped, format!("cannot get a token: {}", cause.unwrap_or_default()))
            .hint("run again to resume"))
    }

    fn grant(&self, audience: &str) -> Result<Vec<(&'static str, String)>> {
        match self.field("type")? {
            "authorized_user" => {
                let named = ["client_id", "client_secret", "refresh_token"]
                    .map(|name| Ok((name, self.field(name)?.to_owned())));
                named.into_iter().chain([Ok(("grant_type", "refresh_token".into()))]).collect()
            }
            "service_account" => Ok(vec![
                ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer".into()),
                ("assertion", self.assertion(audience)?),
            ]),
            other => Err(Error::usage(format!(
                "credentials of type `{}` cannot be used",
                excerpt(other, 40)
            ))
            .hint("set GOOGLE_OAUTH_ACCESS_TOKEN to what `gcloud auth print-access-token` prints")),
        }
    }

    fn assertion(&self, audience: &str) -> Result<String> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let claims = json!({"iss": self.field("client_email")?, "scope": SCOPE, "aud": audience, "iat": now, "exp": now + 3600});
        let signed = [json!({"alg": "RS256", "typ": "JWT"}), claims]
            .map(|it| URL_SAFE_NO_PAD.encode(it.to_string()))
            .join(".");
        let pem = self.field("private_key")?;
        let sign = || {
            let key = RsaKeyPair::from_pkcs8(
                PrivatePkcs8KeyDer::from_pem_slice(pem.as_bytes()).ok()?.secret_pkcs8_der(),
            )
            .ok()?;
            let mut signature = vec![0; key.public().modulus_len()];
            key.sign(
                &RSA_PKCS1_SHA256,
                &ring::rand::SystemRandom::new(),
                signed.as_bytes(),
                &mut signature,
            )
            .ok()?;
            Some(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
        };
        sign().ok_or_else(|| {
            Error::usage("its `private_key` is not an RSA key").hint("download the key again")
        })
    }
}

//! A stand-in for the hosted providers, on loopback. It logs each request, rejects what their
//! documentation says they reject, and misbehaves as a test's script tells it to.

mod batches;
mod bucket;
mod contracts;
mod replies;

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub use batches::{Batches, State};
pub use bucket::bucket;
pub use replies::{Finish, Reply};

pub const KEY: &str = "sk-dummy/0123456789-not-a-key";
pub const PROVIDERS: [&str; 4] = ["openai", "anthropic", "gemini", "vertex"];

#[derive(Clone)]
pub struct Call {
    /// How many came before it.
    pub number: usize,
    pub at: Instant,
    /// How many were in flight when it came, itself included.
    pub in_flight: usize,
    pub path: String,
    pub headers: HashMap<String, String>,
    pub raw: String,
    pub body: Value,
}

impl Call {
    pub fn provider(&self) -> &'static str {
        match &*self.path {
            "/v1/chat/completions" => "openai",
            "/v1/messages" => "anthropic",
            path if path.ends_with(":rawPredict") => "anthropic",
            path if path.contains("/publishers/google/") => "vertex",
            path if path.ends_with(":generateContent") => "gemini",
            _ => "",
        }
    }

    fn first(&self, pointers: &[&str]) -> &Value {
        pointers.iter().find_map(|it| self.body.pointer(it)).unwrap_or(&Value::Null)
    }

    pub fn model(&self) -> &str {
        let in_path = || self.path.rsplit('/').next().unwrap().trim_end_matches(":generateContent");
        self.body["model"].as_str().unwrap_or_else(in_path)
    }

    pub fn system(&self) -> &str {
        let places = ["/system", "/systemInstruction/parts/0/text", "/messages/0/content"];
        self.first(&places).as_str().filter(|it| *it != self.user()).unwrap_or_default()
    }

    pub fn user(&self) -> &str {
        self.first(&["/messages/1/content", "/messages/0/content", "/contents/0/parts/0/text"])
            .as_str()
            .unwrap()
    }

    pub fn schema(&self) -> &Value {
        self.first(&[
            "/response_format/json_schema/schema",
            "/output_config/format/schema",
            "/generationConfig/responseJsonSchema",
            "/generationConfig/responseSchema",
        ])
    }

    pub fn limit(&self) -> u64 {
        self.first(&["/max_completion_tokens", "/max_tokens", "/generationConfig/maxOutputTokens"])
            .as_u64()
            .unwrap()
    }

    pub fn is_batch(&self) -> bool {
        self.schema().pointer("/properties/items/items/properties/id").is_some()
    }

    /// Whether each answer must have this property.
    pub fn wants(&self, property: &str) -> bool {
        let answer = if self.is_batch() {
            &self.schema()["properties"]["items"]["items"]
        } else {
            self.schema()
        };
        answer["properties"].get(property).is_some()
    }

    pub fn texts(&self) -> Vec<String> {
        if !self.is_batch() {
            return vec![self.user().into()];
        }
        let line = |(line, id): (&str, u64)| {
            let line: Value = serde_json::from_str(line).unwrap();
            assert_eq!(line["id"], id);
            line["text"].as_str().unwrap().to_owned()
        };
        self.user()
            .split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'])
            .zip(1..)
            .map(line)
            .collect()
    }

    pub fn has(&self, text: &str) -> bool {
        self.texts().iter().any(|it| it == text)
    }

    /// An answer for each row, with its id if the request is a batch.
    pub fn items(&self, answer: impl Fn(&str) -> Value) -> Vec<Value> {
        let item = |(text, id): (&String, u64)| {
            let mut item = answer(text);
            self.is_batch().then(|| item["id"] = id.into());
            item
        };
        self.texts().iter().zip(1..).map(item).collect()
    }

    pub fn text_of(&self, mut items: Vec<Value>) -> String {
        let mut reply = if self.is_batch() { json!({"items": items}) } else { items.remove(0) };
        // An enum of one value leaves a model no choice.
        if let Some(only) = self.schema().pointer("/properties/_request/enum/0") {
            reply["_request"] = only.clone();
        }
        reply.to_string()
    }

    pub fn reply(&self, items: Vec<Value>) -> Reply {
        self.finish(Finish::Stop, &self.text_of(items))
    }

    pub fn tokens_in(&self) -> u64 {
        self.raw.len() as u64 / 4
    }
}

type Script = Arc<dyn Fn(&Call) -> Reply + Send + Sync>;

struct Shared {
    script: Mutex<Script>,
    calls: Mutex<Vec<Call>>,
    count: AtomicUsize,
    in_flight: AtomicUsize,
    connections: AtomicUsize,
}

pub struct Mock {
    pub url: String,
    state: Arc<Shared>,
}

impl Mock {
    pub fn new(script: impl Fn(&Call) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let [count, in_flight, connections] = [0; 3].map(AtomicUsize::new);
        let state = Arc::new(Shared {
            script: Mutex::new(Arc::new(script)),
            calls: Mutex::default(),
            count,
            in_flight,
            connections,
        });
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                state.connections.fetch_add(1, SeqCst);
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        Self { url, state }
    }

    /// Forgets the calls so far, and numbers the next from 0.
    pub fn script(&self, script: impl Fn(&Call) -> Reply + Send + Sync + 'static) {
        *self.state.script.lock().unwrap() = Arc::new(script);
        self.state.count.store(0, SeqCst);
        self.take();
    }

    /// The calls since the last time.
    pub fn take(&self) -> Vec<Call> {
        std::mem::take(&mut self.state.calls.lock().unwrap())
    }

    /// How many rows each of those calls had.
    pub fn take_sizes(&self) -> Vec<usize> {
        self.take().iter().map(|call| call.texts().len()).collect()
    }

    pub fn wait_for(&self, calls: usize) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.state.count.load(SeqCst) < calls {
            assert!(Instant::now() < deadline, "call {calls} never came");
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(SeqCst)
    }

    /// The variables that point every provider here.
    pub fn variables(&self) -> Vec<(String, String)> {
        let urls = ["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"]
            .map(|it| (it, self.url.clone()));
        let keys =
            ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_OAUTH_ACCESS_TOKEN"]
                .map(|it| (it, KEY.into()));
        let others = [
            ("OPENAI_BASE_URL", format!("{}/v1", self.url)),
            ("GOOGLE_CLOUD_PROJECT", "made-up".into()),
        ];
        urls.into_iter()
            .chain(keys)
            .chain(others)
            .map(|(name, value)| (name.into(), value))
            .collect()
    }
}

/// Its first line, headers and body.
pub fn read_request(
    reader: &mut impl BufRead,
) -> Option<(String, HashMap<String, String>, Vec<u8>)> {
    let head: Vec<String> =
        reader.lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let headers = head.iter().filter_map(|it| it.split_once(": "));
    let headers: HashMap<_, _> =
        headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some((head.into_iter().next()?, headers, body))
}

fn serve(mut stream: TcpStream, state: &Shared) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    loop {
        let (line, headers, raw) = read_request(&mut reader)?;
        let path = line.split(' ').nth(1)?.to_owned();
        let raw = String::from_utf8(raw).unwrap();
        let body = serde_json::from_str(&raw).unwrap_or_default();
        let in_flight = state.in_flight.fetch_add(1, SeqCst) + 1;
        let mut calls = state.calls.lock().unwrap();
        let call = Call {
            number: state.count.fetch_add(1, SeqCst),
            at: Instant::now(),
            in_flight,
            path,
            headers,
            raw,
            body,
        };
        calls.push(call.clone());
        drop(calls);

        let script = state.script.lock().unwrap().clone();
        let reply = contracts::check(&call).map_or_else(
            |fault| call.error(400, "invalid_request_error", &fault),
            |()| script(&call),
        );
        std::thread::sleep(reply.delay);
        state.in_flight.fetch_sub(1, SeqCst);
        stream.write_all(&reply.to_http()?).ok()?;
    }
}

//! The four batch services and Cloud Storage. A job runs until the test ends it, and its results
//! come in reverse order.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::{Call, Reply, contracts};

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Running,
    Completed,
    Expired,
    Cancelled,
    /// With the error's code.
    Failed(&'static str),
}

pub struct Job {
    provider: &'static str,
    name: String,
    pub requests: Vec<(String, Call)>,
    pub state: State,
    /// `None` for a request that was not done.
    pub results: Vec<Option<Reply>>,
}

#[derive(Default)]
pub struct Desk {
    pub jobs: Vec<Job>,
    files: HashMap<String, String>,
    /// Whether Gemini gives its results as a file, and its states as its guide spells them.
    pub is_as_in_guide: bool,
}

#[derive(Clone, Default)]
pub struct Batches(Arc<Mutex<Desk>>);

fn lines(text: &str) -> Vec<Value> {
    text.lines()
        .filter(|it| it.starts_with('{'))
        .map(|it| serde_json::from_str(it).unwrap())
        .collect()
}

fn file_of(lines: impl Iterator<Item = Value>) -> Value {
    lines.map(|line| format!("{line}\n")).collect::<String>().into()
}

impl Batches {
    pub fn desk(&self) -> MutexGuard<'_, Desk> {
        self.0.lock().unwrap()
    }

    /// Ends each running job.
    pub fn end(&self, state: State, result: impl Fn(&Call) -> Option<Reply>) {
        for job in self.desk().jobs.iter_mut().filter(|it| it.state == State::Running) {
            (job.state, job.results) =
                (state, job.requests.iter().map(|(_, call)| result(call)).collect());
        }
    }

    /// How many rows each job had.
    pub fn sizes(&self) -> Vec<usize> {
        self.desk()
            .jobs
            .iter()
            .map(|job| job.requests.iter().map(|it| it.1.texts().len()).sum())
            .collect()
    }

    pub fn is_creation(call: &Call) -> bool {
        !call.raw.is_empty()
            && ["batches", "batchGenerateContent", "batchPredictionJobs"]
                .iter()
                .any(|it| call.path.ends_with(it))
    }

    pub fn serve(&self, call: &Call) -> Reply {
        let url = reqwest::Url::parse(&format!("http://127.0.0.1{}", call.path)).unwrap();
        let query: HashMap<_, _> = url.query_pairs().into_owned().collect();
        let path: Vec<&str> = url.path_segments().unwrap().collect();
        let is_signed = ["authorization", "x-api-key", "x-goog-api-key"]
            .iter()
            .any(|it| call.headers.contains_key(*it));
        let body = if Self::is_creation(call) {
            Some(self.desk().create(call))
        } else {
            self.desk().answer(call, &path, &query)
        };
        match body {
            _ if !is_signed => Reply::new(401, "No key."),
            Some(body) => Reply::new(200, body),
            None => Reply::new(404, json!({"error": {"message": "Not found."}})),
        }
    }
}

impl Desk {
    fn create(&mut self, call: &Call) -> Value {
        let (body, all) = (&call.body, |it: &Value| it.as_array().unwrap().clone());
        let (provider, path, name, requests, id, inner) =
            match call.path.rsplit(['/', ':']).next().unwrap() {
                "batches" if call.path == "/v1/batches" => {
                    assert_eq!(
                        [&body["endpoint"], &body["completion_window"]],
                        ["/v1/chat/completions", "24h"]
                    );
                    let requests = lines(&self.files[body["input_file_id"].as_str().unwrap()]);
                    (
                        "openai",
                        "/v1/chat/completions",
                        &body["metadata"]["oraclebuild"],
                        requests,
                        "/custom_id",
                        "body",
                    )
                }
                "batches" => (
                    "anthropic",
                    "/v1/messages",
                    &Value::Null,
                    all(&body["requests"]),
                    "/custom_id",
                    "params",
                ),
                "batchGenerateContent" => {
                    let requests = all(&body["batch"]["inputConfig"]["requests"]["requests"]);
                    (
                        "gemini",
                        "/v1/models/m:generateContent",
                        &body["batch"]["displayName"],
                        requests,
                        "/metadata/key",
                        "request",
                    )
                }
                _ => {
                    let requests = lines(
                        &self.files[body["inputConfig"]["gcsSource"]["uris"][0].as_str().unwrap()],
                    );
                    (
                        "vertex",
                        "/publishers/google/models/m:generateContent",
                        &body["displayName"],
                        requests,
                        "/request/labels/oraclebuild",
                        "request",
                    )
                }
            };
        let request = |(line, number): (&Value, usize)| {
            let id = line.pointer(id).unwrap().as_str().unwrap();
            assert!(
                id.len() <= 63
                    && id.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '-' | '_'))
            );
            let call = Call {
                number,
                path: path.into(),
                raw: line[inner].to_string(),
                body: line[inner].clone(),
                ..call.clone()
            };
            contracts::check(&call).unwrap();
            assert!(provider != "gemini" || !call.raw.contains("responseJsonSchema"));
            (id.to_owned(), call)
        };
        let requests = requests.iter().zip(0..).map(request).collect();
        self.jobs.push(Job {
            provider,
            name: name.as_str().unwrap_or_default().into(),
            requests,
            state: State::Running,
            results: Vec::new(),
        });
        self.describe(self.jobs.len() - 1)
    }

    fn answer(
        &mut self,
        call: &Call,
        path: &[&str],
        query: &HashMap<String, String>,
    ) -> Option<Value> {
        let number = |id: &str| {
            id.split(|it: char| !it.is_ascii_digit())
                .find(|it| !it.is_empty())?
                .parse()
                .ok()
                .filter(|it| *it < self.jobs.len())
        };
        // One job a page, newest first.
        let after = ["after", "after_id", "pageToken"]
            .iter()
            .find_map(|it| number(query.get(*it)?))
            .unwrap_or(self.jobs.len());
        let page: Vec<Value> =
            after.checked_sub(1).map(|it| self.describe(it)).into_iter().collect();
        let token = (after > 1).then(|| (after - 1).to_string());
        Some(match path {
            ["v1", "files"] => {
                assert!(
                    call.raw.contains("name=\"purpose\"\r\n\r\nbatch\r\n")
                        && call.headers["content-type"]
                            .starts_with("multipart/form-data; boundary=")
                );
                let id = format!("file-in{}", self.files.len());
                self.files.insert(id.clone(), call.raw.clone());
                json!({"id": id})
            }
            ["upload", "storage", "v1", "b", bucket, "o"] => {
                self.files.insert(format!("gs://{bucket}/{}", query["name"]), call.raw.clone());
                json!({"name": query["name"]})
            }
            ["v1", "batches"] if query.contains_key("pageSize") => {
                json!({"operations": page, "nextPageToken": token})
            }
            ["v1", "batches"] | ["v1", "messages", "batches"] => {
                json!({"data": page, "has_more": token.is_some()})
            }
            [.., "batchPredictionJobs"] => {
                json!({"batchPredictionJobs": page, "nextPageToken": token})
            }
            [.., "batches" | "batchPredictionJobs", id] => self.describe(number(id)?),
            ["storage", "v1", "b", _, "o"] => {
                json!({"items": [{"name": format!("{}predictions.jsonl", query["prefix"])}]})
            }
            ["v1", "files", id, "content"] => {
                let results = self.jobs[number(id)?].lines();
                file_of(
                    results.filter(|it| {
                        (it["response"]["status_code"] == 200) == id.starts_with("out")
                    }),
                )
            }
            ["v1", "files", id]
            | [.., "batches", id, "results"]
            | ["storage", "v1", "b", _, "o", id] => file_of(self.jobs[number(id)?].lines()),
            _ => return None,
        })
    }

    fn describe(&self, number: usize) -> Value {
        let job = &self.jobs[number];
        let (at, error) = match job.state {
            State::Running => (0, None),
            State::Completed => (1, None),
            State::Expired => (2, None),
            State::Cancelled => (3, None),
            State::Failed(code) => {
                (4, Some(json!({"code": code, "message": "The job is at fault."})))
            }
        };
        let google = ["RUNNING", "SUCCEEDED", "EXPIRED", "CANCELLED", "FAILED"][at];
        let has_results = (1..4).contains(&at);
        match job.provider {
            "openai" => json!({
                "id": format!("batch_{number}"), "metadata": {"oraclebuild": job.name}, "errors": {"data": [error]},
                "status": (["in_progress", "completed", "expired", "cancelled", "failed"][at]),
                "output_file_id": has_results.then(|| format!("out{number}")), "error_file_id": has_results.then(|| format!("err{number}")),
            }),
            "anthropic" => json!({
                "id": format!("msgbatch_{number}"), "created_at": jiff::Timestamp::now().to_string(),
                "processing_status": if at == 0 { "in_progress" } else { "ended" },
                "request_counts": {"processing": job.requests.len(), "succeeded": 0}, "results_url": "http://127.0.0.1:1/not-to-be-used",
            }),
            "gemini" if self.is_as_in_guide => json!({
                "name": format!("batches/{number}"), "metadata": {"state": format!("JOB_STATE_{google}")},
                "response": {"responsesFile": format!("files/out{number}")},
            }),
            "gemini" => json!({
                "name": format!("batches/{number}"), "error": error,
                "metadata": {
                    "displayName": job.name, "state": format!("BATCH_STATE_{google}"),
                    "output": {"inlinedResponses": {"inlinedResponses": job.lines().collect::<Vec<_>>()}},
                },
            }),
            _ => json!({
                "name": format!("projects/made-up/locations/global/batchPredictionJobs/{number}"), "displayName": job.name,
                "state": format!("JOB_STATE_{google}"), "error": error,
                "outputInfo": has_results.then(|| json!({"gcsOutputDirectory": format!("gs://bucket/out{number}")})),
            }),
        }
    }
}

impl Job {
    fn lines(&self) -> impl Iterator<Item = Value> {
        self.requests.iter().zip(&self.results).rev().filter_map(|((id, call), result)| {
            let (status, body) = result.as_ref().map_or((0, &Value::Null), |it| (it.status, &it.body));
            Some(match (self.provider, status) {
                ("openai", 0) => json!({"custom_id": id, "response": null, "error": {"code": "batch_expired"}}),
                ("openai", _) => json!({"custom_id": id, "response": {"status_code": status, "request_id": "r", "body": body}}),
                ("anthropic", 0) => json!({"custom_id": id, "result": {"type": if self.state == State::Expired { "expired" } else { "canceled" }}}),
                ("anthropic", 200) => json!({"custom_id": id, "result": {"type": "succeeded", "message": body}}),
                ("anthropic", _) => json!({"custom_id": id, "result": {"type": "errored", "error": body}}),
                (_, 0) => return None,
                ("gemini", 200) => json!({"key": id, "metadata": {"key": id}, "response": body}),
                ("gemini", _) => json!({"key": id, "metadata": {"key": id}, "error": body["error"]}),
                (_, 200) => json!({"status": "", "request": call.body, "response": body}),
                _ => json!({"status": format!("Error: {body}"), "request": call.body}),
            })
        })
    }
}

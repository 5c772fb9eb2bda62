"""OpenAI, Anthropic and Anthropic's batch service on loopback, for the manual's commands.

Each answer is made from the request's JSON Schema. tests/it/mock is the strict mock.
"""

import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TEXT = "A made-up answer, from a mock."
SCHEMAS = ["response_format/json_schema/schema", "output_config/format/schema"]


def at(value, path):
    for name in path.split("/"):
        value = value.get(name, {})
    return value


def example(schema):
    """A value that fits the schema. It says yes to every question."""
    if choices := schema.get("anyOf"):
        return example(choices[0])
    if "enum" in schema:
        return schema["enum"][0]
    kind = schema["type"] if isinstance(schema["type"], str) else schema["type"][0]
    match kind:
        case "object":
            return {name: example(it) for name, it in schema["properties"].items()}
        case "array":
            return [example(schema["items"])]
        case "integer" | "number":
            return schema.get("minimum") or 1
        case "string":
            # A provider that enforces no pattern is given it in the description.
            return "CWE-79" if "CWE-" in json.dumps(schema) else TEXT
    return {"boolean": True, "null": None}[kind]


def answer(request, prompt):
    schema = next(filter(None, (at(request, it) for it in SCHEMAS)), None)
    if not schema:
        return TEXT
    value = example(schema)
    if at(schema, "properties/items/items/properties/id"):
        ids = [json.loads(line)["id"] for line in prompt.splitlines()]
        value["items"] = [value["items"][0] | {"id": it} for it in ids]
    return json.dumps(value)


def openai(request):
    message = {"role": "assistant", "content": answer(request, request["messages"][-1]["content"])}
    return {
        "choices": [{"message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 400, "completion_tokens": 20},
    }


def anthropic(request):
    return {
        "type": "message",
        "content": [{"type": "text", "text": answer(request, request["messages"][-1]["content"])}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 400, "output_tokens": 20},
    }


def lines(values):
    return "".join(f"{json.dumps(it)}\n" for it in values)


class Handler(BaseHTTPRequestHandler):
    """A batch job is running when it is submitted, and has ended when it is next asked about."""

    def do_GET(self):
        self.reply(self.server.stored.get(self.path.split("?")[0]))

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"])).decode()
        with self.server.lock:
            self.reply(self.post(raw, self.server.stored))

    def post(self, raw, stored):
        name = f"n{len(stored)}"
        request = json.loads(raw)
        match self.path:
            case "/v1/chat/completions":
                return openai(request)
            case "/v1/messages":
                return anthropic(request)
            case "/v1/messages/batches":
                stored[f"{self.path}/{name}/results"] = lines(
                    it | {"result": {"type": "succeeded", "message": anthropic(it["params"])}}
                    for it in request["requests"]
                )
                job = {"id": name, "created_at": datetime.now(UTC).isoformat()}
                stored[f"{self.path}/{name}"] = job | {"processing_status": "ended"}
                return job | {"processing_status": "in_progress"}
        return None

    def reply(self, body):
        sent = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(404 if body is None else 200)
        self.send_header("content-length", str(len(sent)))
        self.end_headers()
        self.wfile.write(sent)

    def log_message(self, *_):
        pass


class Providers(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.stored, self.lock = {}, threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def variables(self):
        """No key is among them, so a page must export its own."""
        url = f"http://127.0.0.1:{self.server_port}"
        return {
            "OPENAI_BASE_URL": f"{url}/v1",
            "ANTHROPIC_BASE_URL": url,
            "GOOGLE_GEMINI_BASE_URL": url,
            "GOOGLE_VERTEX_BASE_URL": url,
            # A request for any other host ends here too, and is refused.
            "HTTP_PROXY": url,
            "HTTPS_PROXY": url,
            "NO_PROXY": "127.0.0.1",
        }

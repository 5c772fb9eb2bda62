"""A mock of OpenAI's chat endpoint on loopback, for the benchmarks."""

import asyncio
import json
import re
import threading
from collections.abc import Callable
from pathlib import Path

MODEL = "gpt-4o-mini"
# Curator first asks for this object, to learn whether the server follows a schema.
PROBED = {"name": "Jason", "age": 25}


class Mock:
    """`answer` gives the JSON to reply with, or None for a request that is only a client's probe.

    `tokens` gives the input and output tokens of a request and its reply.
    """

    def __init__(
        self,
        answer: Callable[[str], object],
        latency: float = 0,
        tokens: Callable[[str, str], tuple[int, int]] = lambda _request, _reply: (400, 20),
    ) -> None:
        self.answer, self.latency, self.tokens, self.requests = answer, latency, tokens, 0
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(
            asyncio.start_server(self.serve, "127.0.0.1", 0, backlog=4096)
        )
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    def variables(self, home: Path) -> dict[str, str]:
        return {
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": "not-a-secret",
            "HOME": str(home),
            "XDG_DATA_HOME": str(home),
            # Curator would otherwise report its use, and fetch a list of prices.
            "TELEMETRY_ENABLED": "false",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "HF_HUB_OFFLINE": "1",
            # Whatever else it asks for ends at the mock.
            "HTTPS_PROXY": self.url.removesuffix("/v1"),
            "NO_PROXY": "127.0.0.1",
        }

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while (await reader.readline()).startswith(b"POST"):
            length = re.findall(
                rb"content-length: *(\d+)", (await reader.readuntil(b"\r\n\r\n")).lower()
            )
            request = (await reader.readexactly(int(length[0]))).decode()
            answer = self.answer(request)
            self.requests += answer is not None
            await asyncio.sleep(self.latency)
            message = {"role": "assistant", "content": json.dumps(answer or PROBED)}
            read, written = self.tokens(request, message["content"])
            reply = {
                "id": "mock",
                "object": "chat.completion",
                "model": MODEL,
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {
                    "prompt_tokens": read,
                    "completion_tokens": written,
                    "total_tokens": read + written,
                },
            }
            body = json.dumps(reply).encode()
            writer.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n"
                + b"content-length: %d\r\n\r\n%s" % (len(body), body)
            )
        writer.close()

"""Stands in for OpenAI's chat completions on a loopback port, and answers from a script."""

import json
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer
from typing import Any, Final, NamedTuple

TRIP: Final = "Plan a day in Lisbon."
PACKING: Final = "Do I need an umbrella in Lisbon?"

_SIGHTS: Final = "What is worth seeing in Lisbon?"


class _Reply(NamedTuple):
    input: int
    cached: int
    output: int
    text: str | None = None
    tools: tuple[tuple[str, str], ...] = ()


# For each question, the model's replies in order.
_SCRIPT: Final = {
    TRIP: (
        _Reply(2400, 0, 120, tools=(("get_weather", "Lisbon"), ("ask_researcher", _SIGHTS))),
        _Reply(2848, 2048, 450, "Alfama in the morning, Belem after lunch, and dinner by the river."),
    ),
    _SIGHTS: (
        _Reply(1200, 0, 60, tools=(("search", "Lisbon sights"),)),
        _Reply(3424, 1024, 300, "Alfama and Belem."),
    ),
    PACKING: (
        _Reply(2368, 2048, 40, tools=(("get_weather", "Lisbon"),)),
        _Reply(2504, 2304, 25, "No, it stays dry."),
    ),
}


@contextmanager
def stand_in() -> Iterator[str]:
    """Gives the base URL."""
    # HTTPServer would look up this machine's name, which can take seconds with no network.
    with TCPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/v1"
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(_completion(request)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _completion(request: dict[str, Any]) -> dict[str, Any]:
    question, *later = request["messages"]
    reply = _SCRIPT[question["content"]][sum(message["role"] == "assistant" for message in later)]
    message: dict[str, Any] = {"role": "assistant", "content": reply.text}
    if reply.tools:
        message["tool_calls"] = [
            {
                "id": f"call_{name}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps({"query": query})},
            }
            for name, query in reply.tools
        ]
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request["model"],
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if reply.tools else "stop"}
        ],
        "usage": {
            "prompt_tokens": reply.input,
            "prompt_tokens_details": {"cached_tokens": reply.cached},
            "completion_tokens": reply.output,
            "total_tokens": reply.input + reply.output,
        },
    }

"""The vendors' own clients.

Options: `stream`, `nousage` (a stream that does not ask for usage), `responses`, `embeddings`.
"""

import contextvars
from concurrent.futures import ThreadPoolExecutor

from opentelemetry import trace

from e2e.apps.task import PARALLEL_CALLS, Task


def call(task: Task) -> object:
    vendors = {"openai": _openai, "anthropic": _anthropic, "bedrock": _bedrock, "gemini": _gemini}
    response = vendors[task.vendor](task)
    return list(response) if task.has("stream") else response


def parallel(task: Task) -> None:
    with ThreadPoolExecutor(PARALLEL_CALLS) as pool:
        futures = [pool.submit(contextvars.copy_context().run, call, task) for _ in range(PARALLEL_CALLS)]
    for future in futures:
        future.result()


def under_tool(task: Task) -> None:
    """A call, and then the same call from inside a tool."""
    call(task)
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "get_weather"}
    with trace.get_tracer("app").start_as_current_span("execute_tool get_weather", attributes=attributes):
        call(task)


def record(task: Task) -> None:
    import spancost

    # Bedrock's response does not name the model.
    spancost.record(call(task), model=task.model if task.vendor == "bedrock" else None)


def _openai(task: Task) -> object:
    from openai import OpenAI

    client = OpenAI()
    if task.has("embeddings"):
        return client.embeddings.create(model="text-embedding-3-small", input=task.prompt)
    if task.has("responses"):
        return client.responses.create(model=task.model, input=task.prompt, stream=task.has("stream"))
    return client.chat.completions.create(model=task.model, messages=task.messages, **task.stream_arguments)


def _anthropic(task: Task) -> object:
    from anthropic import Anthropic

    return Anthropic().messages.create(
        model=task.model, messages=task.messages, max_tokens=1024, **task.stream_arguments
    )


def _bedrock(task: Task) -> object:
    import boto3

    messages = [{"role": "user", "content": [{"text": task.prompt}]}]
    return boto3.client("bedrock-runtime").converse(modelId=task.model, messages=messages)


def _gemini(task: Task) -> object:
    from google.genai import Client

    client = Client()  # Closes its connections when it is collected, so it needs a name.
    return client.models.generate_content(model=task.model, contents=task.prompt)

"""LiteLLM's completion and acompletion. Options: `stream`, `nousage`, `parent`."""

import os

import litellm
from opentelemetry import trace

from e2e.apps.task import Task


def call(task: Task) -> None:
    response = litellm.completion(**_arguments(task))
    if task.has("stream"):
        list(response)


async def acall(task: Task) -> None:
    response = await litellm.acompletion(**_arguments(task))
    if task.has("stream"):
        async for _ in response:
            pass


def _arguments(task: Task) -> dict[str, object]:
    return {
        "model": f"{task.vendor}/{task.model}",
        "messages": task.messages,
        "api_base": os.environ["OPENAI_BASE_URL" if task.vendor == "openai" else "ANTHROPIC_BASE_URL"],
        # A synchronous stream is reported from a thread that does not know the current span.
        "metadata": {"litellm_parent_otel_span": trace.get_current_span()} if task.has("parent") else {},
        **task.stream_arguments,
    }

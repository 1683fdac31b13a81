"""Generations that an application reports to Langfuse by itself."""

from langfuse import get_client

from e2e.apps import clients
from e2e.apps.task import Task


def generation(task: Task) -> None:
    """Report usage in Langfuse's buckets, which do not overlap, or with `raw` as the vendor gave it."""
    observation = get_client().start_as_current_observation(
        name="ask", as_type="generation", model=task.model
    )
    with observation as generation:
        usage = clients.call(task).usage
        if task.has("raw"):
            details = usage.model_dump(exclude_none=True)
        else:
            details = {
                "input": usage.input_tokens,
                "output": usage.output_tokens,
                "cache_read_input_tokens": usage.cache_read_input_tokens,
                "cache_creation_input_tokens": usage.cache_creation_input_tokens,
            }
        generation.update(usage_details=details)

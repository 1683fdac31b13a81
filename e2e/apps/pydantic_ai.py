"""A Pydantic AI agent with a tool. Options: `stream`, `nested` (the tool runs a second agent)."""

from pydantic_ai import Agent, RunContext
from pydantic_ai.models import Model

from e2e.apps.task import Task, get_weather


async def agent(task: Task) -> None:
    async def ask_forecaster(context: RunContext, city: str) -> str:
        """Ask another agent for the weather in a city."""
        return (await Agent(_model(task)).run(task.prompt, usage=context.usage)).output

    assistant = Agent(_model(task), tools=[ask_forecaster if task.has("nested") else get_weather])
    if task.has("stream"):
        async with assistant.run_stream(task.prompt) as result:
            await result.get_output()
    else:
        await assistant.run(task.prompt)


def _model(task: Task) -> Model | str:
    if task.vendor == "gemini":
        from pydantic_ai.models.google import GoogleModel

        return GoogleModel(task.model)
    return f"{task.vendor}:{task.model}"

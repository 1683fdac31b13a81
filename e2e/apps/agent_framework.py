"""A Microsoft Agent Framework agent with a tool. Options: `stream`, `responses`."""

from agent_framework import Agent
from agent_framework.anthropic import AnthropicClient
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient

from e2e.apps.task import Task, get_weather


async def agent(task: Task) -> None:
    openai_client = OpenAIChatClient if task.has("responses") else OpenAIChatCompletionClient
    client = AnthropicClient if task.vendor == "anthropic" else openai_client
    assistant = Agent(client=client(model=task.model), name="assistant", tools=[get_weather])
    if task.has("stream"):
        async for _ in assistant.run(task.prompt, stream=True):
            pass
    else:
        await assistant.run(task.prompt)

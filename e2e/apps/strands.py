"""A Strands agent with a tool."""

from strands import Agent, tool
from strands.models import BedrockModel
from strands.models.anthropic import AnthropicModel
from strands.models.openai import OpenAIModel

from e2e.apps.task import Task, get_weather


async def agent(task: Task) -> None:
    models = {
        "anthropic": lambda: AnthropicModel(model_id=task.model, max_tokens=1024),
        "bedrock": lambda: BedrockModel(model_id=task.model, streaming=False),
        "openai": lambda: OpenAIModel(model_id=task.model),
    }
    assistant = Agent(models[task.vendor](), tools=[tool(get_weather)], callback_handler=None)
    await assistant.invoke_async(task.prompt)

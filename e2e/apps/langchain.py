"""LangChain's chat models, and its agent, which is a LangGraph graph.

Options: `stream`, `nousage`, `responses`, `nested` (the tool calls the model too), `langfuse` (its callback).
"""

from collections.abc import Iterator

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig

from e2e.apps.task import PARALLEL_CALLS, Task, get_weather

_open_streams: list[Iterator[object]] = []


def call(task: Task) -> None:
    if task.has("stream"):
        list(_model(task).stream(task.prompt, _config(task)))
    else:
        _model(task).invoke(task.prompt, _config(task))


def parallel(task: Task) -> None:
    _model(task).batch([task.prompt] * PARALLEL_CALLS, _config(task))


def agent(task: Task) -> None:
    model = _model(task)

    def ask_forecaster(city: str) -> str:
        """Ask a model for the weather in a city."""
        return model.invoke(task.prompt).text

    graph = create_agent(model, [ask_forecaster if task.has("nested") else get_weather])
    if task.has("stream"):
        list(graph.stream({"messages": task.messages}, _config(task), stream_mode="messages"))
    else:
        graph.invoke({"messages": task.messages}, _config(task))


def agent_then_open_stream(task: Task) -> None:
    """Run the agent, then start a streamed reply that is still open when the root ends."""
    agent(task)
    stream = _model(task).stream(task.prompt, _config(task))
    next(stream)
    _open_streams.append(stream)


def _model(task: Task) -> BaseChatModel:
    if task.vendor == "anthropic":
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(model=task.model, max_tokens=1024)
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(
        model=task.model, stream_usage=not task.has("nousage"), use_responses_api=task.has("responses")
    )


def _config(task: Task) -> RunnableConfig:
    if not task.has("langfuse"):
        return {}
    from langfuse.langchain import CallbackHandler

    return {"callbacks": [CallbackHandler()]}

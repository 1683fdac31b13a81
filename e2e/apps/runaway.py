"""Agents that never stop by themselves. Each task ends quietly only if a budget stops it.

Options: `guard`, `callback`, `async`, and `session` (the graph has a thread id of its own).
"""

import asyncio
from contextlib import suppress

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import RetryPolicy

import spancost
from e2e.apps.task import Task
from spancost.langchain import BudgetCallback


def graph(task: Task) -> None:
    """With a retry policy that retries anything, and a fallback that would still fit the budget."""
    model = _model(task, 1000).with_fallbacks([_model(task, 200)])
    retry = RetryPolicy(initial_interval=0, jitter=False, retry_on=Exception)
    builder = StateGraph(MessagesState)
    builder.add_node("think", lambda _: {"messages": model.invoke(task.prompt)}, retry_policy=retry)
    _run(builder.add_edge(START, "think").add_edge("think", "think"), task)


def tools(task: Task) -> None:
    """Its tool is refused a reservation, and the error handler hands that to the model as text."""

    @tool
    def search(city: str) -> str:
        """Search the web."""
        with spancost.reserve("5"):
            return "Sunny."

    model = _model(task, 1000).bind_tools([search])
    builder = StateGraph(MessagesState)
    builder.add_node("think", lambda _: {"messages": model.invoke(task.prompt)})
    builder.add_node("act", ToolNode([search], handle_tool_errors=True))
    _run(builder.add_edge(START, "think").add_edge("think", "act").add_edge("act", "think"), task)


def claude(task: Task) -> None:
    """The client makes spans of its own."""
    from anthropic import Anthropic

    client = spancost.guard(Anthropic())
    with suppress(spancost.BudgetExceeded):
        for _ in range(50):
            with client.messages.stream(model=task.model, messages=task.messages, max_tokens=400) as stream:
                stream.until_done()


def _model(task: Task, tokens: int) -> ChatOpenAI:
    model = ChatOpenAI(model=task.model, max_completion_tokens=tokens)
    if task.has("guard"):
        spancost.guard(model.root_client)
    return model


def _run(builder: StateGraph, task: Task) -> None:
    config = {"callbacks": [BudgetCallback()] * task.has("callback"), "recursion_limit": 50}
    if task.has("session"):
        config["metadata"] = {"session_id": task.name}
    with suppress(spancost.BudgetExceeded):
        if task.has("async"):
            asyncio.run(builder.compile().ainvoke({"messages": []}, config))
        else:
            builder.compile().invoke({"messages": []}, config)

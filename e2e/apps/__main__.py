"""Usage: python -m e2e.apps 'SETUP...' TASK...

Each task runs under a root span named after it, unless it has the option `rootless`.
"""

import asyncio
import contextlib
import importlib
import inspect
import sys

from e2e.apps import setups
from e2e.apps.task import Task


async def perform(task: Task, tracing: setups.Tracing) -> None:
    module, _, name = task.function.partition(".")
    function = getattr(importlib.import_module(f"e2e.apps.{module}"), name)
    with contextlib.nullcontext() if task.has("rootless") else tracing.root(task.name):
        if inspect.iscoroutinefunction(function):
            await function(task)
        else:
            await asyncio.to_thread(function, task)


async def perform_all(tasks: list[Task], tracing: setups.Tracing) -> None:
    for task in tasks:
        # In a context of its own, so that a span which a library leaves current stays in its task.
        await asyncio.create_task(perform(task, tracing))
    await asyncio.sleep(tracing.linger_seconds)


def main(setup_names: str, *task_names: str) -> None:
    tracing = setups.Tracing()
    for name in setup_names.split():
        getattr(setups, name)(tracing)
    asyncio.run(perform_all([Task(name) for name in task_names], tracing))
    tracing.finish()


main(*sys.argv[1:])

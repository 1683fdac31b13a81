"""A Google ADK agent with a tool. Option: `stream`."""

from google.adk.agents import Agent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.runners import InMemoryRunner
from google.genai.types import Content, Part

from e2e.apps.task import Task, get_weather


async def agent(task: Task) -> None:
    runner = InMemoryRunner(Agent(name="assistant", model=task.model, tools=[get_weather]), app_name="app")
    session = await runner.session_service.create_session(app_name="app", user_id="user")
    events = runner.run_async(
        user_id="user",
        session_id=session.id,
        new_message=Content(role="user", parts=[Part(text=task.prompt)]),
        run_config=RunConfig(streaming_mode=StreamingMode.SSE if task.has("stream") else StreamingMode.NONE),
    )
    async for _ in events:
        pass

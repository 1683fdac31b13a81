"""What is recorded into each file, and what each library is known to leave out of it."""

from dataclasses import dataclass

from e2e.environments import CURRENT, VERCEL


@dataclass(frozen=True)
class Take:
    """One process's worth of cases."""

    label: str
    environment: str
    setups: str
    tasks: dict[str, str]  # what the task's spans lose of the bill


NOTHING = ""
ALL_USAGE = "all usage"
MADE_UP = "all usage (the library made up its counts)"
CACHE = "cache counts"
LIFETIMES = "1h/5m split of the cache write"

_LANGFUSE_CALLBACK = {
    "langchain.agent openai langfuse": NOTHING,
    "langchain.call openai langfuse stream ambiguous": NOTHING,
    "langchain.call anthropic langfuse ambiguous": NOTHING,
    "langchain.call anthropic langfuse stream ambiguous": NOTHING,
}
_LANGFUSE_WRAPPER = {
    "clients.call openai ambiguous": NOTHING,
    "clients.call openai stream": NOTHING,
    "clients.call openai stream nousage": ALL_USAGE,
    "clients.call openai responses ambiguous": NOTHING,
    "clients.call openai embeddings": NOTHING,
}

TAKES = {
    "adk": [
        Take("adk1.40", "previous", "sdk", {"adk.agent gemini ambiguous": NOTHING}),
        Take("adk1.14", "early", "sdk", {"adk.agent gemini": NOTHING}),
    ],
    "agentframework": [
        Take(
            "agentframework",
            CURRENT,
            "sdk agent_framework",
            {
                "agent_framework.agent openai ambiguous": NOTHING,
                "agent_framework.agent openai responses stream": NOTHING,
                "agent_framework.agent anthropic cache1h": NOTHING,
                "agent_framework.agent anthropic stream": NOTHING,
            },
        ),
        Take(
            "agentframework-sdkoff",
            CURRENT,
            "sdk sdkoff agent_framework",
            {"agent_framework.agent anthropic ambiguous": NOTHING},
        ),
        Take(
            "agentframework1.22",
            "previous-agent-framework",
            "sdk sdkoff agent_framework",
            {
                "agent_framework.agent anthropic ambiguous": NOTHING,
                "agent_framework.agent anthropic stream": NOTHING,
            },
        ),
        Take(
            "agentframework1.0",
            "early-agent-framework",
            "sdk agent_framework",
            {"agent_framework.agent anthropic": CACHE},
        ),
    ],
    "anthropic": [
        Take(
            "anthropic-sdk",
            CURRENT,
            "sdk",
            {"clients.call anthropic ambiguous": NOTHING, "clients.call anthropic stream cache1h": NOTHING},
        ),
    ],
    "langfuse": [
        Take(
            "langfuse-sdkoff",
            CURRENT,
            "langfuse sdkoff",
            {
                **_LANGFUSE_CALLBACK,
                "langchain.call anthropic langfuse cache1h": NOTHING,
                "langchain.call anthropic langfuse stream cache1h": LIFETIMES,
                "langfuse.generation anthropic ambiguous": NOTHING,
                "langfuse.generation anthropic raw ambiguous cache1h": NOTHING,
                "langfuse.generation openai raw ambiguous": NOTHING,
            },
        ),
        Take(
            "langfuse",
            CURRENT,
            "langfuse langfuse_openai",
            {
                **_LANGFUSE_WRAPPER,
                "clients.parallel openai": NOTHING,
                "langchain.call openai langfuse": NOTHING,
                "langchain.call anthropic langfuse": NOTHING,
            },
        ),
        Take("langfuse3", "previous", "langfuse", _LANGFUSE_CALLBACK),
        Take("langfuse3", "previous", "langfuse langfuse_openai", _LANGFUSE_WRAPPER),
    ],
    "langsmith": [
        Take(
            "langsmith-sdkoff",
            CURRENT,
            "logfire langsmith sdkoff",
            {"langchain.agent openai": NOTHING, "langchain.call anthropic ambiguous cache1h": NOTHING},
        ),
    ],
    "litellm": [
        Take(
            "litellm",
            CURRENT,
            "sdk litellm litellm_request_span linger",
            {"litellm.acall openai": NOTHING},
        ),
        Take(
            "litellm1.89",
            "previous",
            "sdk litellm litellm_request_span linger",
            {"litellm.acall anthropic ambiguous cache1h": NOTHING},
        ),
        Take(
            "litellm1.77",
            "early",
            "sdk litellm_logger linger",
            {"litellm.acall openai ambiguous": NOTHING, "litellm.acall anthropic ambiguous": NOTHING},
        ),
    ],
    "logfire": [
        Take(
            "logfire4.41",
            "previous",
            "logfire logfire_clients",
            {"clients.call openai stream": NOTHING, "clients.call anthropic ambiguous cache1h": NOTHING},
        ),
        Take(
            "logfire4.3",
            "early",
            "logfire logfire_clients",
            {
                "clients.call openai ambiguous": NOTHING,
                "clients.call openai stream": NOTHING,
                "clients.call openai responses": CACHE,
                "clients.call anthropic ambiguous cache1h": NOTHING,
                "clients.call anthropic stream": ALL_USAGE,
            },
        ),
    ],
    "openinference": [
        Take(
            "openinference-double",
            CURRENT,
            "sdk openinference_langchain openinference_openai",
            {"langchain.call openai ambiguous": NOTHING},
        ),
        Take(
            "openinference0.1",
            "early",
            "sdk openinference_claude",
            {
                "clients.call anthropic ambiguous": NOTHING,
                "clients.call anthropic stream": CACHE,
                "clients.call bedrock": CACHE,
            },
        ),
    ],
    "openlit": [
        Take(
            "openlit1.35",
            "early",
            "openlit",
            {
                "clients.call openai": CACHE,
                "clients.call openai stream": MADE_UP,
                "clients.call anthropic": CACHE,
                "clients.call gemini": CACHE,
            },
        ),
    ],
    "openllmetry": [
        Take(
            "openllmetry",
            CURRENT,
            "traceloop",
            {"langchain.call openai": NOTHING, "clients.call anthropic ambiguous": NOTHING},
        ),
    ],
    "otel": [
        Take(
            "otel",
            CURRENT,
            "sdk otel_openai",
            {"clients.under_tool openai": NOTHING, "clients.call openai stream nousage": ALL_USAGE},
        ),
    ],
    "pydanticai": [
        Take("pydanticai", CURRENT, "sdk pydantic_ai", {"pydantic_ai.agent openai nested": NOTHING}),
        Take(
            "pydanticai1.107",
            "previous",
            "sdk pydantic_ai",
            {"pydantic_ai.agent bedrock ambiguous": NOTHING},
        ),
        Take(
            "pydanticai1.0",
            "early",
            "sdk pydantic_ai",
            {
                "pydantic_ai.agent anthropic ambiguous": NOTHING,
                "pydantic_ai.agent gemini": NOTHING,
                "pydantic_ai.agent openai": CACHE,
            },
        ),
    ],
    "strands": [
        Take(
            "strands1.9",
            "early",
            "sdk",
            {"strands.agent bedrock ambiguous": NOTHING, "strands.agent anthropic": CACHE},
        ),
    ],
    "vercel": [
        Take(
            "vercel4",
            VERCEL,
            "",
            {
                "vercel.agent openai": NOTHING,
                "vercel.agent openai stream nousage": ALL_USAGE,
                "vercel.agent anthropic ambiguous": NOTHING,
                "vercel.agent anthropic stream": NOTHING,
                "vercel.agent gemini": "cache counts and reasoning",
            },
        ),
    ],
}

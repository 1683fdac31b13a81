"""A gate for LangChain and LangGraph. It is apart so that `import spancost` does not load them."""

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from spancost.live.gates import Gate


class BudgetCallback(BaseCallbackHandler):
    """Raises `BudgetExceeded` before a model or a tool starts, once a stop budget is spent or has refused."""

    raise_error = True  # LangChain swallows the exception otherwise
    run_inline = True  # in the caller's context, where its run and its labels are

    def on_llm_start(self, *args: Any, metadata: dict[str, Any] | None = None, **kwargs: Any) -> None:
        Gate(metadata).admit(0, final=True)

    on_chat_model_start = on_tool_start = on_llm_start

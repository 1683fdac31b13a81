"""Bedrock's Converse, without streaming."""

from urllib.parse import unquote

from e2e.loopback import Reply
from e2e.provider.bill import Bill, bill_for_turn
from e2e.provider.wire import ANSWER, TOOL_INPUT, Json, document


def converse(path: str, request: Json) -> tuple[Bill, Reply]:
    model = unquote(path.split("/")[-2])
    after_tool = "toolResult" in str(request["messages"])
    bill = bill_for_turn("bedrock", model, str(request), after_tool=after_tool, id_prefix="req-")
    block: Json = {"text": ANSWER}
    stop = "end_turn"
    if request.get("toolConfig") and not after_tool:
        name = request["toolConfig"]["tools"][0]["toolSpec"]["name"]
        block = {"toolUse": {"toolUseId": "tooluse_1", "name": name, "input": TOOL_INPUT}}
        stop = "tool_use"
    return bill, document(
        {
            "output": {"message": {"role": "assistant", "content": [block]}},
            "stopReason": stop,
            "metrics": {"latencyMs": 1},
            "usage": {
                "inputTokens": bill.fresh_input,
                "cacheReadInputTokens": bill.cache_read,
                "cacheWriteInputTokens": bill.cache_write,
                "outputTokens": bill.output,
                "totalTokens": bill.input + bill.output,
            },
        }
    )

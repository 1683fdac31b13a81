"""The ways in which one model's name is written. Every name here is in lower case."""

import re

_PATH = re.compile(r"^(?:arn:[^/]*/|(?:(?:projects|locations|publishers)/[^/]+/)*models/)")
_PREFIX = re.compile(r"([a-z_-]+)[/:](.+)")
_BEDROCK = re.compile(
    r"(?:(?:global|us|us-gov|eu|apac|au|jp|in|ca)\.)?"
    r"(?:ai21|amazon|anthropic|cohere|deepseek|google|meta|minimax|mistral|moonshot|moonshotai"
    r"|nvidia|openai|qwen|writer|xai|zai)\.(?=[a-z])"
)
_SNAPSHOT = re.compile(r"[-@](?:20\d\d-\d\d-\d\d|20\d{6}|00\d)$")
_VERSION = re.compile(r"-latest$|-v\d+:\d+$|-v1$|@\w+$")


def without_path(name: str) -> str:
    """The model in a Bedrock ARN or a Google resource path."""
    return _PATH.sub("", name)


def split_prefix(name: str) -> tuple[str, str]:
    """`vendor/model` or `vendor:model` in two. The first is empty where there is no prefix."""
    found = _PREFIX.fullmatch(name)
    return (found[1], found[2]) if found else ("", name)


def is_bedrock(name: str) -> bool:
    return bool(_BEDROCK.match(name)) or (name.startswith("arn:") and ":bedrock:" in name)


def undated(name: str) -> str:
    return _SNAPSHOT.sub("", name)


def stem(name: str) -> str:
    """What is left without route, region, date and version. Names with one stem are one model."""
    name = name.rpartition("/")[2]
    if found := _BEDROCK.match(name):
        name = name[found.end() :]
    return undated(_VERSION.sub("", name)).replace(".", "-")

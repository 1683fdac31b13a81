"""`spancost.run`, and the tracer that spancost's own spans come from."""

from contextlib import AbstractContextManager
from weakref import WeakKeyDictionary, ref

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from spancost.live import lifecycle, providers
from spancost.live.internals import interceptor, wiring

_homes: WeakKeyDictionary[object, ref[TracerProvider] | None] = WeakKeyDictionary()


def run(name: str, **attributes: str | int | float | bool) -> AbstractContextManager[trace.Span]:
    """A span that carries the total of the calls made inside it, for code that has no root of its own.

    Use it in a `with` statement or as a decorator. Keywords become the span's attributes.
    """
    workflow = {"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": name}
    return tracer("spancost").start_as_current_span(name, attributes={**workflow, **attributes})


def tracer(scope: str) -> trace.Tracer:
    """From the provider that spancost is on, which need not be the global one."""
    provider: trace.TracerProvider = trace.get_tracer_provider()
    current = interceptor.current_processors()
    behind = providers.unwrap(provider, TracerProvider)
    if current is not None:
        if behind is None or wiring.processors_of(behind) is not current:
            provider = _home(current) or provider
    elif (behind is None or providers.cost_processor_of(behind) is None) and (alive := lifecycle.alive()):
        provider = _home(alive[-1]) or provider
    return provider.get_tracer(scope)


def _home(processor: object) -> TracerProvider | None:
    """The provider that calls a processor. Nothing points that way, so it is searched for."""
    if processor not in _homes:
        homes = (
            provider
            for provider in wiring.instances(TracerProvider)
            if any(each is processor for each in wiring.nested(wiring.processors_of(provider)))
        )
        _homes[processor] = next(map(ref, homes), None)
    home = _homes[processor]
    return None if home is None else home()

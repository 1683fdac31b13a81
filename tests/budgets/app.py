"""An application whose calls cost $0.0035 each, as in `tests.tracing`."""

import spancost
from tests.tracing import Tracing, call


class App(Tracing):
    def open_call(self, **settings):
        return self.provider.get_tracer("app").start_span("call", attributes=call(**settings))

    def call(self, times=1, **settings):
        for _ in range(times):
            self.open_call(**settings).end()

    def span(self, name, attributes=None):
        return self.provider.get_tracer("app").start_as_current_span(name, attributes=attributes)

    def left(self, name="cap"):
        return self.meters.by("spancost.budget.remaining", "spancost.budget.name")[name]

    def calls_until_stopped(self):
        for made in range(100):
            if refusal():
                return made
            self.call()
        raise AssertionError("nothing stopped it")

    def spend_all(self):
        """Reserves exactly what each call costs, until it is refused. Returns how many it made."""
        for made in range(100_000):
            try:
                with spancost.reserve("0.0035"):
                    self.call()
            except spancost.BudgetExceeded:
                return made
        raise AssertionError("nothing stopped it")


def refusal(amount=None):
    """Of a check, or of a reservation that is given back at once."""
    try:
        if amount is None:
            spancost.check()
        else:
            with spancost.reserve(amount):
                pass
    except spancost.BudgetExceeded as error:
        return error
    return None

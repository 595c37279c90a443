"""Settings of variables given evidence, chosen from the top of the circuit down: the likeliest, or random ones."""

from collections.abc import Callable

import numpy as np

from probkern._core.types import Array, Floats
from probkern.bayesnet._choices import Choice
from probkern.bayesnet._circuit import Circuit, Pattern, Scope
from probkern.bayesnet._compiler import Compiler, Output, in_order, require_room
from probkern.bayesnet._evidence import Observations
from probkern.bayesnet._machine import Action
from probkern.bayesnet._model import Model

Chooser = Callable[[Floats], Array]  # from logs (n_rows, n_settings) to one setting per row


class Traceback:
    """With `maximized`, only those variables get settings. Without, all ancestors of the evidence do."""

    def __init__(self, model: Model, max_memory: float, pattern: Pattern, maximized: Scope) -> None:
        self.model = model
        self.circuit = Circuit(model, pattern, maximized, whole=True, maximized=maximized)
        tables = in_order(outputs := [Output(Action.TOTAL, self.circuit.result)])
        require_room(sum(table.size for table in tables), max_memory)
        compiler = Compiler(self.circuit, 1, in_logs=True)
        self.program = compiler.compile(tables, outputs)
        self.choices = [
            Choice(sorted(gone), model.sizes, [compiler.buffers[factor] for factor in product.factors])
            for product in reversed(self.circuit.products)
            if (gone := (product.factors[0].scope | product.factors[1].scope) - product.scope)
            and (not maximized or product.kind == "max")
        ]
        self.widest = max((choice.n_settings for choice in self.choices), default=1)

    def given(self, seen: Observations) -> Callable[[Array, Chooser], None]:
        """A function that fills in the rows of codes (n_variables, n_rows) that this traceback sets."""
        total = np.empty(1)
        arena, constants = self.program.trace(seen.codes(), [total], seen.likelihoods())
        if total[0] == -np.inf:
            raise seen.impossible(self.model)

        def fill(codes: Array, choose: Chooser) -> None:
            for choice in self.choices:
                choice.adopt(choose(choice.logs(arena, constants, codes)), codes)

        return fill

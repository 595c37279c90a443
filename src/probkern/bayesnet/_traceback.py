"""Settings of variables given evidence, chosen from the top of the circuit down: the likeliest, or random ones."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from probkern._core._arrays import broadcast
from probkern._core.types import Array, Floats
from probkern.bayesnet._circuit import Circuit, Pattern, Scope, Table
from probkern.bayesnet._compiler import Compiler, Output, in_order, require_room
from probkern.bayesnet._evidence import Observations
from probkern.bayesnet._machine import Action
from probkern.bayesnet._model import Model

Choice = Callable[[Floats], Array]  # from logs (n_rows, n_settings) to one setting per row


class Traceback:
    """With `maximized`, only those variables get settings. Without, all ancestors of the evidence do."""

    def __init__(self, model: Model, max_memory: float, pattern: Pattern, maximized: Scope) -> None:
        self.model = model
        self.circuit = Circuit(model, pattern, maximized, whole=True, maximized=maximized)
        tables = in_order(outputs := [Output(Action.TOTAL, self.circuit.result)])
        require_room(sum(table.size for table in tables), max_memory)
        compiler = Compiler(self.circuit, 1, in_logs=True)
        self.program, self.buffers = compiler.compile(tables, outputs), compiler.buffers
        self.choices = [
            (product, sorted(gone))
            for product in reversed(self.circuit.products)
            if (gone := (product.factors[0].scope | product.factors[1].scope) - product.scope)
            and (not maximized or product.kind == "max")
        ]
        self.widest = max((self.circuit.size_of(gone) for _, gone in self.choices), default=1)

    def given(self, seen: Observations) -> Callable[[Array, Choice], None]:
        """A function that fills in the rows of codes (n_variables, n_rows) that this traceback sets."""
        total = np.empty(1)
        arena, constants = self.program.trace(seen.codes(), [total], seen.likelihoods())
        if total[0] == -np.inf:
            raise seen.impossible(self.model)

        def logs_of(table: Table, codes: Array, gone: list[int], settings: Array) -> Floats:
            buffer = self.buffers[table]
            by_row, by_setting, stride = np.zeros((1, 1), dtype=np.intp), buffer.offset, 1
            for v in reversed(buffer.layout):
                if v in gone:
                    by_setting = by_setting + stride * settings[gone.index(v)]
                else:
                    by_row = by_row + stride * codes[v, :, None]
                stride *= self.model.sizes[v]
            return (constants if buffer.is_constant else arena)[by_row + by_setting]

        def fill(codes: Array, choose: Choice) -> None:
            for product, gone in self.choices:
                settings = _settings(tuple(self.model.sizes[v] for v in gone))
                a, b = (logs_of(factor, codes, gone, settings) for factor in product.factors)
                codes[gone] = settings.take(choose(broadcast(a + b, (codes.shape[1], settings.shape[1]))), axis=1)

        return fill


def _settings(sizes: tuple[int, ...]) -> Array:
    """(n_variables, n_settings)"""
    return np.arange(sizes[0])[None] if len(sizes) == 1 else np.indices(sizes).reshape(len(sizes), -1)

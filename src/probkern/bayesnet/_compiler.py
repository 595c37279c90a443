"""Turns a circuit into steps for the machine: what is constant, how tables lie in memory, and when to rescale.

A tile of `width` rows has a row in each lane. With a width of 1, lanes run along each table's last axes.
"""

import bisect
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from probkern._core.types import Array, Floats
from probkern.bayesnet._circuit import Circuit, Table
from probkern.bayesnet._machine import Action, Program

MOST_DEPTH = 450  # bits. Two such factors cannot underflow
SOFT_DEPTH = 30  # bits. A guess at what a likelihood loses, as its values are not known yet
SHORTEST_RUN, LONG_RUN = 8, 256  # entries. Past a long run, no further axis is tried
# The most entries per row for a tile of each width: 32 within the second cache level, and 8 within 200 MB.
WIDTHS = ((32, 6_000), (8, 3_000_000), (1, math.inf))


class Output(NamedTuple):
    """POSTERIOR and LIKELIEST fill an array over `axes`; COUNT adds to the counts of `variable`'s CPT."""

    action: Action
    table: Table
    axes: Sequence[int] = ()
    variable: int = -1


@dataclass(eq=False, slots=True)
class Buffer:
    """A table's place: among the constants, or per row in the arena."""

    layout: tuple[int, ...]
    size: int
    is_constant: bool = False
    offset: int = -1
    depth: float = 0  # a bound on the bits that it has lost since it was last rescaled


class Step(NamedTuple):
    action: Action
    out: Buffer | None
    reads: tuple[Buffer, ...]
    numbers: tuple[int, ...]


def in_order(outputs: Iterable[Output]) -> dict[Table, None]:
    """Every table that the outputs need, each after its factors."""
    ordered: dict[Table, None] = {}
    pending = [output.table for output in reversed(list(outputs))]
    while pending:
        if missing := [factor for factor in pending[-1].factors if factor not in ordered]:
            pending += missing
        else:
            ordered.setdefault(pending.pop())
    return ordered


def compile_program(circuit: Circuit, outputs: list[Output], many_rows: bool, max_memory: float) -> Program:
    tables = in_order(outputs)
    entries = sum(table.size for table in tables)
    require_room(entries, max_memory)
    per_row = sum(table.size for table in tables if table.varies)
    width = next(w for w, most in WIDTHS if w == 1 or (many_rows and per_row <= most and 8 * w * entries <= max_memory))
    return Compiler(circuit, width).compile(tables, outputs)


def require_room(entries: int, max_memory: float) -> None:
    if 8 * entries > min(max_memory, 2**33):
        size = f"{8 * entries / 2**30:.3g}" if entries < 1e300 else "more than 1e290"
        raise MemoryError(
            f"Exact inference here needs tables of {size} GiB, but max_memory is {max_memory / 2**30:.3g} "
            "GiB (at most 8). Ask for fewer variables, observe more, or use query(method='likelihood_weighting')."
        )


class Compiler:
    """A program `in_logs` is for tracing: it folds and rescales nothing, and overwrites no table."""

    def __init__(self, circuit: Circuit, width: int, in_logs: bool = False) -> None:
        self.circuit, self.model, self.width, self.in_logs = circuit, circuit.model, width, in_logs
        self.rank = {v: i for i, v in enumerate(circuit.order)}
        pattern = circuit.pattern
        self.column = {v: i for i, v in enumerate(sorted(pattern.complete | pattern.partial))}
        self.soft_start = dict(
            zip(soft := sorted(pattern.soft), np.cumsum([0] + [self.model.sizes[v] for v in soft]), strict=False)
        )
        self.constants, self.n_constants = [self.model.entries], len(self.model.entries)
        self.values: dict[Buffer, Floats] = {}
        self.offsets: list[Array] = [np.zeros(0, dtype=np.int32)]
        self.n_offsets, self.work = 0, 0
        self.steps: list[Step] = []
        self.buffers: dict[Table, Buffer] = {}
        self.one = self.constant((), np.ones(()))

    def compile(self, tables: Iterable[Table], outputs: list[Output]) -> Program:
        due = list(reversed(outputs))
        for table in tables:
            self.buffers[table] = self.rescaled(self.build(table), table.in_total)
            # Counts wait for the end, as a tile that underflows is done again.
            while due and due[-1].table in self.buffers and due[-1].action != Action.COUNT:
                self.emit_output(due.pop(), len(outputs) - len(due) - 1)
        for output in reversed(due):
            self.emit_output(output, 0)
        arena_size = self.allocate()
        code = [
            [step.action, *self.addresses(step), *step.numbers, *[0] * (9 - len(step.numbers))] for step in self.steps
        ]
        sizes = [self.circuit.size_of(output.axes) if output.action == Action.POSTERIOR else 1 for output in outputs]
        return Program(
            np.array(code, dtype=np.int64),
            np.concatenate(self.offsets),
            np.concatenate(self.constants),
            self.width,
            arena_size,
            self.work,
            [self.model.sizes[v] for v in self.column],
            [v in self.circuit.pattern.complete for v in self.column],
            sum(self.model.sizes[v] for v in self.soft_start),
            len(self.model.entries) if any(output.action == Action.COUNT for output in outputs) else 0,
            [size for size, output in zip(sizes, outputs, strict=True) if output.action != Action.COUNT],
        )

    # ---- Tables ----

    def layout_of(self, scope: Iterable[int]) -> tuple[int, ...]:
        """The variable that is eliminated last is innermost, so that runs last as long as they can."""
        return tuple(sorted(scope, key=lambda v: (self.rank.get(v, math.inf), v)))

    def buffer(self, layout: tuple[int, ...], depth: float) -> Buffer:
        return Buffer(layout, self.circuit.size_of(layout), depth=depth)

    def constant(self, layout: tuple[int, ...], values: Floats, depth: float = 0, offset: int | None = None) -> Buffer:
        buffer = Buffer(layout, values.size, True, self.n_constants if offset is None else offset, depth)
        if offset is None:
            self.constants.append(values.ravel())
            self.n_constants += values.size
        self.values[buffer] = values.reshape([self.model.sizes[v] for v in layout])
        return buffer

    def build(self, table: Table) -> Buffer:
        v, layout = table.variable, self.layout_of(table.scope)
        if table.kind == "ones":
            return self.constant(layout, np.ones(table.size)) if layout else self.one
        if table.kind == "cpt":
            if not table.varies:
                axes = tuple(u for u in self.model.family(v) if u in table.scope)
                return self.constant(axes, self.model.nodes[v].cpt, self.model.depths[v], self.model.starts[v])
            return self.emit(
                Action.SLICE, self.buffer(layout, self.model.depths[v]), (), *self.slice_numbers(v, layout)
            )
        if table.kind == "indicator":
            return self.emit(Action.INDICATE, self.buffer(layout, 0), (), self.column[v])
        if table.kind == "soft":
            return self.emit(Action.SOFTEN, self.buffer(layout, SOFT_DEPTH), (), int(self.soft_start[v]))
        a, b = (self.buffers[factor] for factor in table.factors)
        if not self.in_logs and a.is_constant and b.is_constant and a.depth + b.depth < 2 * MOST_DEPTH:
            return self.fold(a, b, layout)
        return self.contract(a, b, layout, table.kind == "max")

    def fold(self, a: Buffer, b: Buffer, layout: tuple[int, ...]) -> Buffer:
        """A product that no evidence reaches is the same for every row."""
        label = {v: i for i, v in enumerate({*a.layout, *b.layout})}
        a_axes, b_axes, axes = ([label[v] for v in each] for each in (a.layout, b.layout, layout))
        operands: list[Any] = [self.values[a], a_axes, self.values[b], b_axes, axes]
        values = np.asarray(np.einsum(*operands))
        return self.constant(layout, values, -math.log2(values.min(where=values > 0, initial=1)))

    def rescaled(self, buffer: Buffer, in_total: bool) -> Buffer:
        if not self.in_logs and not buffer.is_constant and buffer.depth > MOST_DEPTH:
            buffer.depth = 0
            self.emit(Action.RESCALE, None, (buffer,), buffer.size, in_total)
        return buffer

    def contract(self, a: Buffer, b: Buffer, layout: tuple[int, ...], maximizes: bool) -> Buffer:
        a, b = (b, a) if b.size > a.size else (a, b)
        run = self.best_run(a, b, layout) if self.width == 1 else ()
        if set(run) & set(b.layout) and b.layout[-len(run) :] != run:
            b = self.emit_contraction(b, self.one, _ending_in(b.layout, run), (), False)
        out = self.emit_contraction(a, b, _ending_in(layout, run), run, maximizes)
        return out if set(run) <= set(layout) else self.emit_contraction(out, self.one, layout, (), maximizes)

    def best_run(self, a: Buffer, b: Buffer, layout: tuple[int, ...]) -> tuple[int, ...]:
        """The last axes of the larger factor that lanes should run along.

        The smaller one may first need to be spread over them, and the result may need them summed out,
        both a value at a time.
        """
        size_of, work = self.circuit.size_of, self.circuit.size_of({*a.layout, *b.layout})
        best, least = 0, float(work)
        for n in range(1, len(a.layout) + 1):
            run, length = a.layout[-n:], size_of(a.layout[-n:])
            cost = work * (1 + math.ceil(length / SHORTEST_RUN)) / length / 2
            if set(run) & set(b.layout) and b.layout[-n:] != run:
                cost += 2 * size_of({*b.layout, *run})
            if not set(run) <= set(layout):
                cost += size_of({*layout, *run}) + 16
            if cost < least:
                best, least = n, cost
            if length >= LONG_RUN:
                break
        return a.layout[len(a.layout) - best :]

    # ---- Steps ----

    def emit(self, action: Action, out: Buffer | None, reads: tuple[Buffer, ...], *numbers: int) -> Buffer:
        self.steps.append(
            Step(action, out, reads, numbers if action == Action.CONTRACT or out is None else (out.size, *numbers))
        )
        self.work += 8 * (out or reads[0]).size + 20
        return out or reads[0]

    def strides(self, buffer: Buffer) -> dict[int, int]:
        strides, stride = {}, 1 if buffer.is_constant else self.width
        for v in reversed(buffer.layout):
            strides[v], stride = stride, stride * self.model.sizes[v]
        return strides

    def offset_table(self, variables: Iterable[int], *strides: dict[int, int]) -> tuple[int, int]:
        """The length and the place of a table with a row per setting of the variables, and a column per buffer."""
        table = np.zeros((1, len(strides)), dtype=np.int32)
        for v in variables:
            steps = np.arange(self.model.sizes[v], dtype=np.int32)[:, None] * np.array(
                [s.get(v, 0) for s in strides], np.int32
            )
            table = (table[:, None] + steps).reshape(-1, len(strides))
        return self.stored(table)

    def stored(self, table: Array) -> tuple[int, int]:
        self.offsets.append(table.ravel())
        self.n_offsets += table.size
        return len(table), self.n_offsets - table.size

    def emit_contraction(
        self, a: Buffer, b: Buffer, layout: tuple[int, ...], run: tuple[int, ...], maximizes: bool
    ) -> Buffer:
        out, kept = self.buffer(layout, a.depth + b.depth), [v for v in layout if v not in run]
        only_a, only_b = ([v for v in kept if v in x.layout and v not in y.layout] for x, y in ((a, b), (b, a)))
        if self.circuit.size_of(only_b) > self.circuit.size_of(only_a):  # registers hold several rows of the first
            a, b, only_a, only_b = b, a, only_b, only_a
        outer = [v for v in kept if v not in only_a and v not in only_b] + only_b
        summed = [v for v in dict.fromkeys(a.layout + b.layout) if v not in layout]
        in_a, in_b, in_out = map(self.strides, (a, b, out))
        a_runs, b_runs = (bool(set(run) & set(x.layout)) if self.width == 1 else not x.is_constant for x in (a, b))
        self.work += self.circuit.size_of([*layout, *summed])
        return self.emit(
            Action.CONTRACT,
            out,
            (a, b),
            self.width * self.circuit.size_of(run),
            a_runs | b_runs << 1 | maximizes << 2,
            *self.offset_table(outer, in_a, in_b, in_out),
            *self.offset_table(only_a, in_a, in_out),
            *self.offset_table(summed, in_a, in_b),
        )

    def slice_numbers(self, v: int, layout: tuple[int, ...]) -> tuple[int, ...]:
        """Where v's CPT starts, each entry's offset in it, and the columns of evidence that shift them."""
        strides = self.model.strides(v)
        observed = [(self.column[u], stride) for u, stride in strides.items() if u in self.circuit.pattern.complete]
        return self.model.starts[v], self.offset_table(layout, strides)[1], *self.stored(np.array(observed, np.int32))

    def emit_output(self, output: Output, position: int) -> None:
        buffer = self.buffers[output.table]
        if output.action == Action.COUNT:
            numbers = self.slice_numbers(output.variable, buffer.layout)
        else:
            numbers = position, self.offset_table(output.axes, self.strides(buffer))[1]
        self.emit(output.action, None, (buffer,), buffer.size, *numbers)

    # ---- Memory ----

    def allocate(self) -> int:
        """Give each table the smallest gap in the arena that is free for its whole life. Returns the arena's size."""
        last_read = {buffer: step for step in self.steps for buffer in step.reads}
        gaps: list[tuple[int, int]] = []  # length and offset
        end = 0

        def length(buffer: Buffer) -> int:
            return -(-buffer.size * self.width // 8) * 8

        for step in self.steps:
            if step.out is not None:
                needed = length(step.out)
                at = bisect.bisect_left(gaps, (needed, 0))
                if at == len(gaps) or gaps[at][0] > 4 * needed:
                    step.out.offset, end = end, end + needed
                else:
                    room, step.out.offset = gaps.pop(at)
                    if room > needed:
                        bisect.insort(gaps, (room - needed, step.out.offset + needed))
            for buffer in set(step.reads):
                if not (self.in_logs or buffer.is_constant) and last_read[buffer] is step:
                    bisect.insort(gaps, (length(buffer), buffer.offset))
        return end

    @staticmethod
    def addresses(step: Step) -> list[int]:
        """Of the result and two operands. A constant's is stored as -1 - offset."""
        buffers = [step.out, *step.reads, None, None][:3]
        return [0 if b is None else -1 - b.offset if b.is_constant else b.offset for b in buffers]


def _ending_in(layout: tuple[int, ...], run: tuple[int, ...]) -> tuple[int, ...]:
    return (*(v for v in layout if v not in run), *run)

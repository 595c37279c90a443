"""Inference as a circuit of pairwise table products, before any number is touched.

Variable elimination gives a tree of products whose root is the probability of the evidence. The derivative
of that by a table, times the table, is the joint of its variables and the evidence. Derivatives are pairwise
products too, so one pass back down the tree gives every marginal: the messages of a junction tree.
"""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from probkern.bayesnet._graph import reachable
from probkern.bayesnet._model import Model
from probkern.bayesnet._ordering import elimination_order

Scope = frozenset[int]
PLANS_KEPT = 128  # by each cache of circuits or what is compiled from them
TABLES_COMPARED = 24  # of those that have a variable, from the top: a hub is in thousands
PAIRS_COMPARED = 6  # among this many of a bucket's smallest tables


class Pattern(NamedTuple):
    """Which variables the evidence is on."""

    complete: Scope = Scope()  # observed in every row, so they are sliced out of the tables
    partial: Scope = Scope()  # observed in some rows
    soft: Scope = Scope()  # given a likelihood per state


@dataclass(eq=False, slots=True)
class Table:
    """A "cpt" is sliced at the complete evidence; an "indicator" holds partial evidence, and "ones" nothing."""

    kind: Literal["cpt", "indicator", "soft", "ones", "sum", "max"]
    scope: Scope
    size: int
    variable: int = -1
    factors: tuple[Table, ...] = ()
    varies: bool = False  # from row to row
    consumer: Table | None = field(default=None, repr=False)
    in_total: bool = True  # a factor of the probability of the evidence, unlike a derivative

    def __post_init__(self) -> None:
        self.varies |= any(factor.varies for factor in self.factors)


class Circuit:
    """Sums out all but the `kept` variables, and maximises over the `maximized` ones last.

    Only what bears on `targets` is built, and what could make the evidence impossible. With `whole`, all
    that bears on the probability of the evidence is. `joined` variables end up in one table. With
    `constants_first`, the variables that no row's own tables have go first, as their sums are done only once.
    """

    def __init__(
        self,
        model: Model,
        pattern: Pattern,
        targets: Iterable[int],
        *,
        whole: bool = False,
        kept: Scope = frozenset(),
        maximized: Scope = frozenset(),
        joined: Scope = frozenset(),
        constants_first: bool = False,
        order: list[int] | None = None,
    ) -> None:
        self.model, self.pattern = model, pattern
        self.one = Table("ones", Scope(), 1)
        self.variables = reachable(model.parents, itertools.chain(targets := set(targets), *pattern))
        self._joined = self._table("ones", joined)
        leaves = self._leaves()
        self.leaves = leaves if whole else self._bearing_on(targets, leaves)
        summed = {v for leaf in self.leaves for v in leaf.scope} - kept - maximized
        scopes = (leaf.scope for leaf in self.leaves)
        first = summed.difference(*(leaf.scope for leaf in self.leaves if leaf.varies)) if constants_first else set()
        stages = [first, summed - first, set(maximized)]
        self.order = elimination_order(scopes, model.sizes, stages) if order is None else order
        self.products: list[Table] = []
        self._holders: dict[int, dict[Table, None]] = {}  # the unconsumed tables that have each variable, in order
        self._roots = dict.fromkeys(self.leaves)
        for leaf in self.leaves:
            for v in leaf.scope:
                self._holders.setdefault(v, {})[leaf] = None
        for v in self.order:
            self._eliminate(v, *((maximized, "max") if v in maximized else (summed, "sum")))
        self._derivatives = dict.fromkeys(self._roots, self.one)
        self.result = self._product_of(sorted(self._roots, key=lambda table: table.size))

    def scope_of(self, variables: Iterable[int]) -> Scope:
        """Those that tables have an axis for."""
        return Scope(v for v in variables if self.model.sizes[v] > 1 and v not in self.pattern.complete)

    def size_of(self, scope: Iterable[int]) -> int:
        return math.prod(map(self.model.sizes.__getitem__, scope))

    def cost_of_rows(self, n_rows: int) -> int:
        """The multiplications on the way up."""
        return sum(self._work(product) * (n_rows if product.varies else 1) for product in self.products)

    def _work(self, product: Table) -> int:
        return self.size_of(product.factors[0].scope | product.factors[1].scope)

    def _table(self, kind: Literal["cpt", "indicator", "soft", "ones"], variables: Iterable[int], v: int = -1) -> Table:
        scope = self.scope_of(variables)
        is_sliced = kind == "cpt" and not self.pattern.complete.isdisjoint(variables)
        return Table(kind, scope, self.size_of(scope), v, varies=is_sliced or kind in ("indicator", "soft"))

    def _leaves(self) -> list[Table]:
        leaves = [self._table("cpt", self.model.family(v), v) for v in sorted(self.variables)]
        leaves += [self._table("indicator", [v], v) for v in sorted(self.pattern.partial)]
        leaves += [self._table("soft", [v], v) for v in sorted(self.pattern.soft)]
        return leaves + [self._joined] * bool(self._joined.scope)

    def _bearing_on(self, targets: set[int], leaves: list[Table]) -> list[Table]:
        """Any other part of the sliced network only multiplies the result by a positive number."""
        links: dict[int, list[int]] = {v: [] for v in self.variables}
        for leaf in leaves:
            for v in leaf.scope:
                links[v] += leaf.scope
        risky = {leaf for leaf in leaves if leaf.kind == "cpt" and self.model.has_zeros[leaf.variable]}
        needed = reachable(links, targets.union(*(leaf.scope for leaf in risky)))
        return [leaf for leaf in leaves if leaf in risky or not leaf.scope.isdisjoint(needed)]

    # ---- Up the tree ----

    def _eliminate(self, v: int, removable: set[int] | Scope, kind: Literal["sum", "max"]) -> None:
        by_scope: dict[Scope, Table] = {}
        for table in list(self._holders.get(v, ())):
            twin = by_scope.pop(table.scope, None)
            by_scope[table.scope] = table if twin is None else self._combine(twin, table, removable, kind)
        bucket = sorted(by_scope.values(), key=lambda table: table.size)
        while len(bucket) > 1:
            pairs = itertools.combinations(bucket[:PAIRS_COMPARED], 2)
            a, b = min(pairs, key=lambda pair: self.size_of(pair[0].scope | pair[1].scope))
            bucket = [self._combine(a, b, removable, kind), *(table for table in bucket if table not in (a, b))]
        if bucket and v in bucket[0].scope:
            self._combine(bucket[0], self.one, removable, kind)

    def _combine(self, a: Table, b: Table, removable: set[int] | Scope, kind: Literal["sum", "max"]) -> Table:
        """Their product, less each variable that no other table has."""
        for table in (a, b):
            self._roots.pop(table, None)
            for v in table.scope:
                del self._holders[v][table]
        scope = Scope(v for v in a.scope | b.scope if self._holders[v] or v not in removable)
        product = a.consumer = b.consumer = Table(kind, scope, self.size_of(scope), factors=(a, b))
        for v in scope:
            self._holders[v][product] = None
        self._roots[product] = None
        self.products.append(product)
        return product

    def _product_of(self, tables: list[Table]) -> Table:
        product = tables[0] if tables else self.one
        for table in tables[1:]:
            scope = product.scope | table.scope
            product = Table("sum", scope, self.size_of(scope), factors=(product, table))
        return product

    # ---- And back down ----

    def _contraction(self, a: Table, b: Table, scope: Scope) -> Table:
        a, b = (b, a) if a is self.one else (a, b)
        if b is self.one and scope == a.scope:
            return a
        return Table("sum", scope, self.size_of(scope), factors=(a, b), in_total=False)

    def _path_to_derivative(self, table: Table) -> list[tuple[Table, Table]]:
        """Each table from this one up whose derivative is still to be built, with its consumer."""
        path = []
        while table not in self._derivatives and table.consumer is not None:
            path.append((table, table.consumer))
            table = table.consumer
        return path

    def posterior_at(self, table: Table, scope: Scope) -> Table:
        """The posterior of some of a table's variables, up to a factor per row."""
        for factor, product in reversed(self._path_to_derivative(table)):
            above, other = self._derivatives[product], product.factors[product.factors[0] is factor]
            self._derivatives[factor] = self._contraction(above, other, factor.scope & (above.scope | other.scope))
        return self._contraction(table, self._derivatives[table], scope)

    def joined_posterior(self) -> Table:
        return self.posterior_at(self._joined, self._joined.scope) if self._joined.scope else self.one

    def sum_of_result(self) -> Table:
        """The probability of the evidence, where variables are kept."""
        return Table("sum", Scope(), 1, factors=(self.result, self.one))

    def marginals(self, targets: Iterable[int]) -> list[Table]:
        """Each from whichever table that has it adds the least work."""
        having: dict[int, list[Table]] = {}
        for table in self.leaves + self.products:
            for v in table.scope:
                having.setdefault(v, []).append(table)

        def extra_work(table: Table) -> int:
            return table.size + sum(self._work(product) for _, product in self._path_to_derivative(table))

        wanted, rank = list(targets), {v: i for i, v in enumerate(self.order)}
        found = {}
        for v in sorted(wanted, key=lambda v: -rank.get(v, 0)):  # from the top, so that paths stay short
            found[v] = (
                self.posterior_at(min(having[v][-TABLES_COMPARED:], key=extra_work), Scope([v]))
                if v in having
                else self.one
            )
        return [found[v] for v in wanted]

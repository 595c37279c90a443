"""A network's variables, edges and CPTs, and the questions that need no inference."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import checked_floats, frozen_floats
from probkern._core.labels import Labels, in_state_order, is_null
from probkern._core.types import Floats, State
from probkern.bayesnet._evidence import by_variable, unknown_variable
from probkern.bayesnet._graph import children_of, d_connected, reachable, topological_order
from probkern.bayesnet._node import MAX_PARENTS, Node

ROW_TOLERANCE = 1e-5
MOST_ENTRIES = 1 << 28  # in one CPT

Names = str | Iterable[str]


def name_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _parent_list(parents: Names) -> list[str]:
    if isinstance(parents, set | frozenset) and len(parents) > 1:
        raise TypeError(f"parents must be a list, in the order of the CPT's axes, not the set {parents!r}.")
    return name_list(parents)


class Structure:
    """Its arrays are read-only and every change goes through `_replace_nodes`, so nothing derived goes stale."""

    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}
        self._unset: frozenset[str] = frozenset()  # variables whose CPTs are only uniform placeholders

    def _replace_nodes(self, nodes: Iterable[Node], unset: Iterable[str] = ()) -> None:
        changed = {node.name: node._replace(cpt=frozen_floats(node.cpt, "cpt")) for node in nodes}
        self._nodes.update(changed)
        self._unset = self._unset.difference(changed).union(unset) if self._unset or unset else self._unset
        self.__dict__ = self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        """All but the cached properties."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_nodes": {}}
        self._replace_nodes(state["_nodes"].values(), state["_unset"])

    # ---- Building ----

    def add(self, name: str, states: Sequence[State], parents: Names = (), cpt: ArrayLike | None = None) -> Self:
        """Add a variable after its parents. The axes of `cpt` are the parents, then the variable.

        Without a CPT, it must get one from `set_cpt` or `fit` before any inference.
        """
        if not isinstance(name, str):
            raise TypeError(f"A variable's name must be a string, not {name!r}.")
        if name in self._nodes:
            raise ValueError(f"The network has a variable {name!r} already. To change it, use set_cpt.")
        if isinstance(states, str) or not isinstance(states, Iterable) or isinstance(states, set | frozenset):
            raise TypeError(f"The states of {name!r} must be a list of labels, not {states!r}.")
        labels = tuple(state.item() if isinstance(state, np.generic) else state for state in states)
        is_label = [isinstance(state, str | int | float) and not is_null(state) for state in labels]
        if not labels or not all(is_label) or len(set(labels)) < len(labels):
            raise ValueError(
                f"The states of {name!r} must be different strings, numbers or booleans, not {list(labels)}."
            )
        self._replace_nodes([self._node(name, labels, _parent_list(parents), cpt)], [name] * (cpt is None))
        return self

    def set_cpt(self, name: str, cpt: ArrayLike, parents: Names | None = None) -> Self:
        """Replace a variable's CPT, and its parents if they are given."""
        old = self._get(name)
        node = self._node(name, old.states, old.parents if parents is None else _parent_list(parents), cpt)
        if parents is not None:
            topological_order(self._parents | {name: node.parents})
        self._replace_nodes([node], [name] * (cpt is None))
        return self

    def _node(self, name: str, states: tuple[State, ...], parents: Sequence[str], cpt: ArrayLike | None) -> Node:
        if name in parents:
            raise ValueError(f"A network can have no cycle, but {name!r} is its own parent.")
        if absent := [parent for parent in parents if parent not in self._nodes]:
            raise ValueError(f"Add {absent[0]!r} before its child {name!r}. That order also rules out a cycle.")
        if len(set(parents)) < len(parents):
            raise ValueError(f"A parent of {name!r} is named twice in {list(parents)}.")
        shape = (*(len(self._nodes[parent].states) for parent in parents), len(states))
        if np.prod(shape, dtype=np.float64) > MOST_ENTRIES or len(parents) > MAX_PARENTS:
            raise ValueError(
                f"The CPT of {name!r} would have shape {shape}, "
                f"but the limits are 2^28 entries and {MAX_PARENTS} parents."
            )
        if cpt is None:
            return Node(name, states, tuple(parents), np.full(shape, 1 / len(states)))
        cpt = in_state_order(cpt, [*(Labels(p, self._nodes[p].states) for p in parents), Labels(name, states)])
        table = checked_floats(cpt, f"The CPT of {name!r}, with axes {[*parents, name]},", shape)
        totals = table.sum(axis=-1, keepdims=True)
        if (faulty := (np.abs(totals - 1) > ROW_TOLERANCE)[..., 0] | (table < 0).any(axis=-1)).any():
            row = tuple(np.argwhere(faulty)[0]) if parents else ()
            given = ", ".join(
                f"{parent}={self._nodes[parent].states[i]!r}" for parent, i in zip(parents, row, strict=True)
            )
            raise ValueError(
                f"P({name}{' | ' * bool(parents)}{given}) is {table[row]}, but must be probabilities that sum to 1. "
                "The variable's own axis comes last."
            )
        return Node(name, states, tuple(parents), np.where(np.abs(totals - 1) > 1e-12, table / totals, table))

    def do(self, interventions: Mapping[str, State]) -> Self:
        """A new network in which each of these variables is cut from its parents and set to a state."""
        nodes = []
        for name, state in by_variable(interventions, "interventions"):
            states = self._get(name).states
            nodes.append(Node(name, states, (), np.eye(1, len(states), Labels(name, states).required_code(state))[0]))
        other = copy.copy(self)
        other._replace_nodes(nodes)
        return other

    # ---- Reading ----

    def _get(self, name: str) -> Node:
        if name not in self._nodes:
            raise unknown_variable(name, self.variables)
        return self._nodes[name]

    def _require_cpts(self, names: Iterable[str]) -> None:
        if self._unset and (lacking := sorted(self._unset.intersection(names))):
            raise ValueError(f"{lacking[0]!r} has no CPT yet. Give it one with set_cpt, or call fit.")

    @property
    def variables(self) -> list[str]:
        """In the order in which they were added."""
        return list(self._nodes)

    @property
    def edges(self) -> list[tuple[str, str]]:
        return [(parent, node.name) for node in self._nodes.values() for parent in node.parents]

    def states(self, name: str) -> list[State]:
        """The variable's states, in the order of its axis."""
        return list(self._get(name).states)

    def cpt(self, name: str) -> Floats:
        """Read-only. Its axes are the parents, then the variable."""
        self._require_cpts([name])
        return self._get(name).cpt

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self._nodes)} variables and {len(self.edges)} edges>"

    # ---- The graph ----

    @cached_property
    def _parents(self) -> dict[str, tuple[str, ...]]:
        return {name: node.parents for name, node in self._nodes.items()}

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        return children_of(self._parents)

    def _in_order(self, names: set[str]) -> list[str]:
        return [name for name in self._nodes if name in names]

    def parents(self, name: str) -> list[str]:
        """In the order of the CPT's axes."""
        return list(self._get(name).parents)

    def children(self, name: str) -> list[str]:
        """The variables that have it as a parent."""
        return list(self._children[self._get(name).name])

    def ancestors(self, name: str) -> list[str]:
        """The variables with a directed path to it."""
        return self._in_order(reachable(self._parents, self.parents(name)))

    def descendants(self, name: str) -> list[str]:
        """The variables with a directed path from it."""
        return self._in_order(reachable(self._children, self.children(name)))

    def markov_blanket(self, name: str) -> list[str]:
        """Its parents, its children, and their other parents."""
        families = ([child, *self._parents[child]] for child in self.children(name))
        return self._in_order(set(self.parents(name)).union(*families) - {name})

    def is_d_separated(self, x: Names, y: Names, given: Names = ()) -> bool:
        """Whether the graph makes the variables x independent of the variables y, given some others."""
        xs, ys, known = ({self._get(name).name for name in name_list(names)} for names in (x, y, given))
        return d_connected(self._parents, self._children, xs - known, known).isdisjoint(ys)

    def to_networkx(self) -> Any:
        """A networkx.DiGraph, whose nodes carry their `states`."""
        import networkx

        graph: Any = networkx.DiGraph()
        graph.add_nodes_from((name, {"states": list(node.states)}) for name, node in self._nodes.items())
        graph.add_edges_from(self.edges)
        return graph

    def to_dot(self) -> str:
        """The graph in Graphviz's language."""
        # In a label, Graphviz gives backslashes and HTML entities a meaning of their own.
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n", "\r": "\\r"})
        quoted = {name: f'"{name.translate(escapes)}"' for name in self._nodes}
        lines = [f"{text} [label={text}]" for text in quoted.values()] + [
            f"{quoted[a]} -> {quoted[b]}" for a, b in self.edges
        ]
        return "digraph {\n" + "".join(f"    {line};\n" for line in lines) + "}\n"

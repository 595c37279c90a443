"""Fitted attributes that read otherwise than they are held."""

from functools import partial
from typing import Any


class Attribute:
    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: object, owner: type) -> Any:
        if model is None:
            return self
        if self.name not in vars(model):
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self.name!r}")
        return self.read(vars(model))

    def __set__(self, model: object, value: Any) -> None:
        vars(model)[self.name] = value

    def read(self, state: dict[str, Any]) -> Any:
        raise NotImplementedError


class Unwrapped(Attribute):
    """A number where its array has no axes."""

    def read(self, state: dict[str, Any]) -> Any:
        return state[self.name][()]


class Deferred(Attribute):
    """Held as the call that works it out, until it is first read."""

    def read(self, state: dict[str, Any]) -> Any:
        if isinstance(state[self.name], partial):
            state[self.name] = state[self.name]()
        return state[self.name]

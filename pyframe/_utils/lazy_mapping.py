"""A mapping whose values are created on first access."""

from collections.abc import Callable, Iterator, Mapping
from threading import RLock
from typing import Any

from pyframe._utils.errors import UsageError, format_unknown_name


class LazyMapping[Value](Mapping[str, Value]):
    """A thread-safe mapping that creates each value once. An unknown name raises a UsageError that lists the others.

    Args:
        kind: What the names denote, for that message: "scorer".
        factories: The function that creates each value, by name.
    """

    def __init__(self, kind: str, factories: Mapping[str, Callable[[], Value]]) -> None:
        self._kind, self._factories = kind, factories
        self._values: dict[str, Value] = {}
        self._lock = RLock()

    def __getstate__(self) -> tuple[Any, ...]:
        """Omit the values, which a copy creates again."""
        return self._kind, self._factories

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        LazyMapping.__init__(self, *state)

    def __getitem__(self, name: str) -> Value:
        if name not in self._factories:
            raise UsageError(format_unknown_name(self._kind, name, self._factories))
        if name not in self._values:
            with self._lock:
                if name not in self._values:
                    self._values[name] = self._factories[name]()
        return self._values[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._factories else default

    def __contains__(self, name: object) -> bool:
        return name in self._factories

    def __iter__(self) -> Iterator[str]:
        return iter(self._factories)

    def __len__(self) -> int:
        return len(self._factories)

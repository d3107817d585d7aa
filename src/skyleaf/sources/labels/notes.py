"""Counting what was repaired, dropped or assumed while labels were read."""

from collections import Counter


class Notes:
    """One sentence for each kind of event, with how often it happened and the first place."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first: dict[tuple[str, str], str] = {}

    def add(self, event: str, things: str, place: object, count: int = 1) -> None:
        if count:
            self._counts[things, event] += int(count)
            self._first.setdefault((things, event), str(place))

    def sentences(self) -> list[str]:
        return [
            f"{things.capitalize()} that {event}: {count:,} (first: {self._first[things, event]})."
            for (things, event), count in self._counts.items()
        ]

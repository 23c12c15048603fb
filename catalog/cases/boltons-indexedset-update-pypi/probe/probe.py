from collections.abc import Iterable

from answering import answer
from boltons.setutils import IndexedSet


def updated(start: list[object], *others: Iterable[object]) -> dict[str, object]:
    members = IndexedSet(start)
    members.update(*others)
    return {"members": repr(list(members)), "indexes": [members.index(member) for member in members]}


answer(globals())

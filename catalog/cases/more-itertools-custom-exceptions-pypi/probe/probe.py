from collections.abc import Callable

from answering import answer
from more_itertools import one, only  # noqa: F401

shown: list[object] = []


class Never(Exception):
    def __bool__(self) -> bool:
        return False


class Empty(Exception):
    def __len__(self) -> int:
        return 0


class FalseType(type):
    def __bool__(cls) -> bool:
        return False


class FalseClass(Exception, metaclass=FalseType):
    pass


class Item:
    def __repr__(self) -> str:
        shown.append(self)
        return "Item()"


class Unprintable:
    def __repr__(self) -> str:
        shown.append(self)
        raise RuntimeError("no repr")


def outcome(function: Callable[..., object], items: list[object], **options: object) -> dict[str, object]:
    shown.clear()
    try:
        return {"returned": function(iter(items), **options)}
    except Exception as error:
        given = any(error is option or type(error) is option for option in options.values())
        return {"raised": type(error).__name__, "message": str(error), "as given": given, "reprs": len(shown)}


answer(globals())

from typing import Any

from answering import answer
from sympy import Array, Derivative, Identity, ImmutableMatrix, Integer, MatrixSymbol, Symbol, Trace, symbols

SHAPES = {"A": "nn", "B": "nn", "X": "nn", "R": "nm", "S": "mn", "b": "n1", "x": "n1"}
NUMBERS = {"n": Integer(3), "m": Integer(2), "1": Integer(1)}
SYMBOLS = {**NUMBERS, **dict(zip("nm", symbols("n m", integer=True, positive=True), strict=True))}
point: dict[Any, Any] = {}


def variables(sizes: dict[str, Any]) -> dict[str, Any]:
    return {name: MatrixSymbol(name, sizes[rows], sizes[columns]) for name, (rows, columns) in SHAPES.items()}


def evaluate_at(t: int, **matrices: list[list[int]]) -> None:
    point[Symbol("t")] = Integer(t)
    point.update({symbol: ImmutableMatrix(matrices[name]) for name, symbol in variables(NUMBERS).items()})


def derivative(expression: str, by: str, times: int, symbolic_sizes: bool) -> dict[str, object]:
    matrices = variables(SYMBOLS if symbolic_sizes else NUMBERS)
    names = {"Trace": Trace, "Identity": Identity, "t": Symbol("t"), **matrices}
    result = eval(expression, names).diff(eval(by, names), times)
    if result.has(Derivative):
        return {"unevaluated": str(result)}
    result = result.xreplace({SYMBOLS[size]: NUMBERS[size] for size in "nm"})
    entries = Array(result.as_explicit() if hasattr(result, "as_explicit") else result)
    flat = entries.reshape(len(entries))
    return {"shape": list(map(int, entries.shape)), "entries": [float(each.xreplace(point).doit()) for each in flat]}


answer(globals())

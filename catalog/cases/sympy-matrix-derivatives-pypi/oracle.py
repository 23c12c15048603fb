"""Expected derivatives are difference quotients in exact fractions, and owe nothing to SymPy."""

from fractions import Fraction
from random import Random
from typing import Any

from examining import Checks, Question, judge

SHAPES = {"A": (3, 3), "B": (3, 3), "X": (3, 3), "R": (3, 2), "S": (2, 3), "b": (3, 1), "x": (3, 1)}
STEP = Fraction(1, 10**30)
Point = dict[str, Any]


class Matrix:
    def __init__(self, rows: Any) -> None:
        self.rows = [list(row) for row in rows]
        self.shape = len(self.rows), len(self.rows[0])

    @property
    def T(self) -> "Matrix":
        return Matrix(zip(*self.rows, strict=True))

    def __getitem__(self, at: tuple[int, int]) -> Any:
        return self.rows[at[0]][at[1]]

    def __add__(self, other: "Matrix") -> "Matrix":
        return Matrix(map(sum, zip(*pair, strict=True)) for pair in zip(self.rows, other.rows, strict=True))

    def __mul__(self, other: Any) -> "Matrix":
        if not isinstance(other, Matrix):
            return Matrix([entry * other for entry in row] for row in self.rows)
        return Matrix([sum(map(Fraction.__mul__, row, column)) for column in other.T.rows] for row in self.rows)

    __rmul__ = __mul__

    def __truediv__(self, scalar: Fraction) -> "Matrix":
        return self * (1 / scalar)

    def __pow__(self, exponent: int) -> "Matrix":
        return self if exponent == 1 else self * self ** (exponent - 1)


def evaluate(expression: str, point: Point) -> Any:
    def trace(matrix: Matrix) -> Any:
        return sum(matrix[i, i] for i in range(matrix.shape[0]))

    return eval(expression, {"Trace": trace, "Identity": lambda _: Matrix([[Fraction(1)]]), **point})


def nudged(point: Point, by: str) -> list[Point]:
    """The point moved by one step along each entry of the variable."""
    if by == "t":
        return [{**point, "t": point["t"] + STEP}]
    name, points = by[0], []
    for i in range(SHAPES[name][0]):
        for j in range(SHAPES[name][1]):
            if by in (name, f"{name}[{i}, {j}]"):
                points.append({**point, name: Matrix(point[name].rows)})
                points[-1][name].rows[i][j] += STEP
    return points


def entries(expression: str, by: str, times: int, point: Point) -> list[Fraction]:
    if not times:
        value = evaluate(expression, point)
        return [entry for row in value.rows for entry in row] if isinstance(value, Matrix) else [value]
    here = entries(expression, by, times - 1, point)
    moved = [entries(expression, by, times - 1, there) for there in nudged(point, by)]
    return [(after - before) / STEP for there in moved for after, before in zip(there, here, strict=True)]


def checks(rng: Random) -> Checks:
    t, j, k = rng.randint(2, 9), rng.randint(2, 9), rng.randint(2, 9)
    numbers = {name: [[rng.randint(1, 99) for _ in range(c)] for _ in range(r)] for name, (r, c) in SHAPES.items()}
    point: Point = {name: Matrix(map(Fraction, row) for row in rows) for name, rows in numbers.items()}
    point["t"] = Fraction(t)

    def derive(expression: str, by: str, times: int = 1) -> list[Question]:
        axes = [*SHAPES.get(by, ()) * times, *getattr(evaluate(expression, point), "shape", ())]
        shape = [size for size in axes if size > 1]
        shape += [1] * (2 - len(shape))
        values = [float(round(entry, 24)) for entry in entries(expression, by, times, point)]
        expected = {"shape": shape, "entries": values}
        return [(f"derivative({expression!r}, {by!r}, {times}, {symbolic})", expected) for symbolic in (False, True)]

    quadratic = f"Trace(x.T*A*x) + {j}*Trace(b.T*x) + {k}"
    return {
        "trace_sums": [
            (f"evaluate_at({t}, **{numbers})", None),
            *derive(f"Trace(X) + {k}*Trace(X**2)", "X"),
            *derive(f"Trace(A*X)**2 + Trace(X*X.T) - {j}", "X"),
            *derive(f"Trace(R.T*R) + {k}*Trace(S*R) + t", "R"),
        ],
        "quadratic_gradient_and_hessian": [*derive(quadratic, "x"), *derive(quadratic, "x", 2)],
        "negative_trace_powers": [
            *derive("1/Trace(X)", "X"),
            *derive(f"{k}/Trace(A*X)**2", "X"),
            *derive(f"{j}/Trace(R.T*R)", "R"),
        ],
        "scaled_vector_jacobian": [*derive("x/Trace(x.T*x)", "x"), *derive("A*x/Trace(b.T*x)", "x")],
        "single_entries": [
            *derive("R[2, 1]", "R"),
            *derive("X[0, 1]*Trace(X)", "X"),
            *derive("R", "R[1, 0]"),
            *derive("A*X", "X[2, 0]"),
        ],
        "matrix_powers": [*derive("(t*X)**2", "t"), *derive("(A + t*B)**3", "t"), *derive("X**2", "X[1, 2]")],
        "four_axes": [*derive("X/Trace(X)", "X"), *derive("R/Trace(S*R)", "R")],
        "earlier_results": [
            *derive("Trace(A*X*B)", "X"),
            *derive("b.T*X*x", "X"),
            *derive("A*x", "x"),
            *derive(f"x.T*A*x + b.T*x + {k}*Identity(1)", "x"),
            *derive("t*A", "t"),
            *derive("Trace(A)", "X"),
            *derive("A*R", "R"),
        ],
    }


if __name__ == "__main__":
    judge(checks)

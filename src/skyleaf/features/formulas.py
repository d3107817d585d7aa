"""Users' formulas over bands. They are parsed and walked, never run as Python."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from skyleaf.errors import SkyleafError
from skyleaf.quiet import ignoring

MAX_LENGTH = 300
Lookup = Callable[[str], np.ndarray]

_ARITHMETIC: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_LOGIC: dict[type, Any] = {
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    "sqrt": np.sqrt,
    "abs": np.abs,
    "log": np.log,
    "log10": np.log10,
    "exp": np.exp,
    "atan": np.arctan,
    "min": np.minimum,
    "max": np.maximum,
}
_ALLOWED = f"use names, numbers, + - * / ^, < >, and, or, not, and {', '.join(_FUNCTIONS)}"


@dataclass(frozen=True)
class Formula:
    """An expression and the `names` that it uses, in lower case. A comparison gives 1 or 0."""

    text: str
    names: frozenset[str]
    _tree: ast.expr

    @classmethod
    def parse(cls, text: str) -> "Formula":
        if len(text) > MAX_LENGTH:
            raise SkyleafError(f"The formula '{text[:30]}...' is over {MAX_LENGTH} characters; split it.")
        names: set[str] = set()

        def note(name: str) -> np.ndarray:
            names.add(name)
            return np.ones(1, np.float32)

        try:
            with ignoring("invalid"):
                tree = ast.parse(text.strip().lower().replace("^", "**"), mode="eval").body
            cls(text, frozenset(), tree)(note)
        except (SyntaxError, ValueError, OverflowError, RecursionError) as error:
            raise SkyleafError(
                f"The formula '{text}' cannot be read ({error.args[0]}); {_ALLOWED}."
            ) from None
        if not names:
            raise SkyleafError(f"The formula '{text}' uses no band; write it as (nir - red) / (nir + red).")
        return cls(text, frozenset(names), tree)

    def __call__(self, lookup: Lookup) -> np.ndarray:
        """The value at each pixel; not finite where it is undefined."""
        with np.errstate(all="ignore"):
            return _value(self._tree, lookup)


def _value(node: ast.expr, lookup: Lookup) -> Any:
    match node:
        case ast.Name(name):
            return lookup(name)
        case ast.Constant(int() | float() as number):
            return np.float32(number)
        case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
            return _ARITHMETIC[type(op)](_value(left, lookup), _value(right, lookup))
        case ast.UnaryOp(op, operand) if function := _ARITHMETIC.get(type(op)) or _LOGIC.get(type(op)):
            return function(_value(operand, lookup)).astype(np.float32)
        case ast.BoolOp(op, operands):
            return reduce(_LOGIC[type(op)], (_value(each, lookup) for each in operands)).astype(np.float32)
        case ast.Compare(left, ops, rights) if all(type(op) in _LOGIC for op in ops):
            sides = [_value(each, lookup) for each in (left, *rights)]
            tests = (_LOGIC[type(op)](a, b) for op, a, b in zip(ops, sides, sides[1:], strict=False))
            return reduce(np.logical_and, tests).astype(np.float32)
        case ast.Call(ast.Name(name), operands, []) if name in _FUNCTIONS and (
            len(operands) == _FUNCTIONS[name].nin
        ):
            return _FUNCTIONS[name](*(_value(each, lookup) for each in operands))
    raise ValueError(f"'{ast.unparse(node)}' is not allowed")

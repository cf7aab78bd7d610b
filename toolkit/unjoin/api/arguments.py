"""Holds the API's arguments to their annotations: `force="no"` must not pass for true, nor a list for a name."""

import builtins
import functools
import inspect
import re
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from numbers import Integral, Real
from types import UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

from unjoin.errors import UnjoinError

Class = TypeVar("Class", bound=type)
Given = ParamSpec("Given")
Result = TypeVar("Result")


class _Ours:
    """Stands for a class of ours that a module imports only for the type checker."""


class _Unimported(dict[str, type]):
    def __missing__(self, name: str) -> type:
        return type(name, (_Ours,), {})


def checked(owner: Class) -> Class:
    """Check the arguments of each public method, inherited ones too."""
    for name, method in inspect.getmembers(owner, inspect.isfunction):
        if not name.startswith("_"):
            setattr(owner, name, with_checks(method))
    return owner


def with_checks(method: Callable[Given, Result]) -> Callable[Given, Result]:
    """Check the arguments of one function."""

    @functools.wraps(method)
    def call(*arguments: Given.args, **keywords: Given.kwargs) -> Result:
        signature = inspect.signature(method)
        try:
            given = signature.bind(*arguments, **keywords).arguments
        except TypeError as error:
            raise UnjoinError(f"{method.__name__}: {error}; see help() on that method") from None
        # The annotations are text, and get_type_hints would need every feature imported.
        names = ChainMap[str, Any](method.__globals__, vars(builtins), _Unimported())
        for name, value in given.items():
            parameter = signature.parameters[name]
            if parameter.kind is parameter.VAR_POSITIONAL:
                for each in value:
                    require(f"each of *{name}", each, eval(parameter.annotation, {}, names))
            elif parameter.kind is not parameter.VAR_KEYWORD and parameter.annotation is not parameter.empty:
                require(name, value, eval(parameter.annotation, {}, names))
        return method(*arguments, **keywords)

    return call


def require(name: str, value: object, hint: Any) -> None:
    if not _fits(value, hint):
        wanted = re.sub(r"[\w.]+\.", "", inspect.formatannotation(hint))
        raise UnjoinError(f"{name} must be {wanted}, which this {type(value).__name__} is not")


def _fits(value: object, hint: Any) -> bool:
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return any(_fits(value, each) for each in inner)
    if origin is Mapping:
        return isinstance(value, Mapping) and all(_fits(k, inner[0]) and _fits(v, inner[1]) for k, v in value.items())
    if origin in (Iterable, Sequence):
        if isinstance(value, str | bytes) or not isinstance(value, Iterable if origin is Iterable else Collection):
            return False
        return not isinstance(value, Collection) or all(_fits(item, inner[0]) for item in value)
    if origin in (int, float):
        return isinstance(value, Integral if origin is int else Real) and not isinstance(value, bool)
    if origin is Any or not isinstance(origin, type):
        return True
    return type(value).__module__.startswith("unjoin.") if issubclass(origin, _Ours) else isinstance(value, origin)

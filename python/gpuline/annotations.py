"""Annotations, recorded under `gpuline record` or with GPULINE_CONFIG set. Otherwise they do nothing."""

import ctypes
import functools
import inspect
import os
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from ._native import library_folder

LIBRARY = "libgpuline.so.1"
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


@functools.cache
def _library() -> ctypes.CDLL:
    # A process must have one recorder, so the copy that the launcher loaded comes first.
    # The calls are short, and keep the interpreter's lock.
    try:
        return ctypes.PyDLL(LIBRARY, os.RTLD_NOLOAD)
    except OSError:
        return ctypes.PyDLL(str(library_folder() / LIBRARY))


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _set(key: str, value: object) -> None:
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        _library().gpuline_set_int(_bytes(key), ctypes.c_int64(value))
    elif isinstance(value, float):
        _library().gpuline_set_double(_bytes(key), ctypes.c_double(value))
    else:
        _library().gpuline_set_string(_bytes(key), _bytes(str(value)))


def _suspends(function: object) -> bool:
    return (
        inspect.iscoroutinefunction(function)
        or inspect.isgeneratorfunction(function)
        or inspect.isasyncgenfunction(function)
    )


class region:
    """`with region("step", batch=3):`, or `@region()` on a function, whose name is then the default."""

    def __init__(self, name: str = "", /, **attributes: object) -> None:
        if not isinstance(name, str):
            raise TypeError("a region's name is text; as a decorator, write @gpuline.region()")
        self._name, self._attributes = _bytes(name), attributes

    def __enter__(self) -> None:
        _library().gpuline_begin(self._name)
        for key, value in self._attributes.items():
            _set(key, value)

    def __exit__(self, *_: object) -> None:
        _library().gpuline_end()

    def __call__(self, function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        if _suspends(function):
            raise TypeError("regions nest within a thread, so one cannot span a function that is suspended")
        named = self if self._name else region(function.__qualname__, **self._attributes)

        @functools.wraps(function)
        def annotated(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            with named:
                return function(*arguments, **keywords)

        return annotated


def mark(name: str) -> None:
    _library().gpuline_mark(_bytes(name))


def counter(name: str, value: float) -> None:
    _library().gpuline_counter(_bytes(name), ctypes.c_double(value))


def frame() -> None:
    _library().gpuline_frame()


def name_thread(name: str) -> None:
    _library().gpuline_name_thread(_bytes(name))


def metadata(key: str, value: str) -> None:
    _library().gpuline_metadata(_bytes(key), _bytes(value))


def snapshot() -> None:
    _library().gpuline_snapshot()

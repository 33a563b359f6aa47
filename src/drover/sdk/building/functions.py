"""Makes a script of a Python function. It travels as source, so the image may have any release of Python 3."""

import ast
import builtins
import dis
import inspect
import pathlib
import sys
import textwrap
import types
from collections.abc import Callable, Iterator, Mapping

from drover.sdk.building.checks import InvalidSpec

SCRIPT_PATH = "/var/run/drover-function/drover_main.py"
_MOVE = "Move it inside the function, or into a module that the job can import."
_FUTURE = "from __future__ import annotations"  # So that a name that stands only in an annotation need not come along.


def script_of(function: Callable[..., object], arguments: Mapping[str, object]) -> str:
    """With the modules, constants, functions and classes that the function uses from around it."""
    if not isinstance(function, types.FunctionType) or function.__name__ == "<lambda>":
        raise InvalidSpec(("function",), "must be a function that was defined with def")
    try:
        inspect.signature(function).bind(**arguments)
    except TypeError as error:
        raise InvalidSpec(("arguments",), f"do not fit {function.__name__}: {error}") from None
    for name, value in arguments.items():
        if not _is_plain(value):
            hint = "Pass numbers, text, and lists and dicts of them. Let the function load or make anything else."
            raise InvalidSpec(("arguments",), f"hold a {type(value).__name__} as {name}, which cannot travel", hint)
    script = _Script(inspect.unwrap(function))
    script.define(function.__name__, function)
    call = f"{function.__name__}(**{dict(arguments)!r})"
    if inspect.iscoroutinefunction(function):
        call = f"__import__('asyncio').run({call})"
    # As `python -c` has it, so that the job's code can be imported.
    start = f"{_FUTURE}\n\n__import__('sys').path.insert(0, '')"
    return "\n\n".join((start, *script.parts, f'if __name__ == "__main__":\n    {call}\n'))


class _Script:
    def __init__(self, function: types.FunctionType) -> None:
        self._module, self._globals = function.__module__, function.__globals__
        self._seen: set[str] = set()
        self.parts: list[str] = []

    def define(self, name: str, value: object) -> None:
        if name in self._seen:
            return
        self._seen.add(name)
        if isinstance(value, types.ModuleType):
            self.parts.append(f"import {name}" if value.__name__ == name else f"import {value.__name__} as {name}")
        elif _is_plain(value):
            self.parts.append(f"{name} = {value!r}")
        elif isinstance(value, pathlib.PurePath):
            self.parts.append(f"{name} = __import__('pathlib').Path({value.as_posix()!r})")
        elif not isinstance(value, types.FunctionType | types.BuiltinFunctionType | type):
            raise InvalidSpec(("function",), f"uses {name}, a {type(value).__name__}, which cannot travel", _MOVE)
        elif value.__module__ == self._module:
            self._copy(name, value)
        elif getattr(sys.modules.get(value.__module__), own := value.__name__, None) is value:
            self.parts.append(f"from {value.__module__} import {own} as {name}")
        else:
            raise InvalidSpec(("function",), f"uses {name}, which cannot be imported by its name", _MOVE)

    def _copy(self, name: str, value: Callable[..., object]) -> None:
        source = _source(name, value)
        around = self._globals | _enclosed(value)
        code = compile(f"{_FUTURE}\n{source}", name, "exec")
        imported = [each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.Attribute)]
        self._seen.add(value.__name__)
        for used in dict.fromkeys(_outer_names(code)):
            if used in around and not used.startswith("__") and around[used] is not getattr(builtins, used, self):
                self.define(used, around[used])
        # `import a.b` binds only `a`, and `a` alone may not bring `a.b`.
        for dotted in sorted({ast.unparse(each) for each in imported} & sys.modules.keys()):
            if f"import {dotted.partition('.')[0]}" in self.parts and sys.modules[dotted].__name__ == dotted:
                self.parts.append(f"import {dotted}")
        self.parts.append(source if name == value.__name__ else f"{source}\n{name} = {value.__name__}")


def _source(name: str, value: Callable[..., object]) -> str:
    try:
        source = _class_source(value) if inspect.isclass(value) else inspect.getsource(value)
        if source[:1].isspace():  # Taking the indentation off would change text that spans lines.
            source = "if True:\n" + source if "'''" in source or '"""' in source else textwrap.dedent(source)
        compile(source, name, "exec")
    except SyntaxError:
        try:
            compile(source := "if True:\n" + inspect.getsource(value), name, "exec")
        except SyntaxError as error:
            raise InvalidSpec(("function",), f"needs {name}, which cannot stand alone: {error.msg}", _MOVE) from None
    except (OSError, TypeError):
        hint = "Define it in a file, or in a cell of a notebook."
        raise InvalidSpec(("function",), f"needs the source of {name}, which Python does not have", hint) from None
    if value.__name__ == "<lambda>":
        raise InvalidSpec(("function",), f"uses {name}, a lambda, which cannot travel", "Define it with def.")
    return source.rstrip()


def _class_source(form: type) -> str:
    """A notebook's class has no file, but its methods know their cell."""
    for method in (each for each in vars(form).values() if inspect.isfunction(each)):
        try:
            lines, at = inspect.findsource(method)
        except OSError:
            continue  # It was generated, as a dataclass's are.
        for node in ast.walk(ast.parse("".join(lines))):
            if (
                isinstance(node, ast.ClassDef)
                and node.name == form.__name__
                and node.lineno <= at + 1 <= (node.end_lineno or 0)
            ):
                first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                return "".join(lines[first - 1 : node.end_lineno])
    return inspect.getsource(form)


def _enclosed(value: Callable[..., object]) -> dict[str, object]:
    members = vars(value).values() if inspect.isclass(value) else [inspect.unwrap(value)]
    functions = (each for each in members if inspect.isfunction(each))
    return {name: each for function in functions for name, each in inspect.getclosurevars(function).nonlocals.items()}


def _outer_names(code: types.CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _outer_names(inner)


def _is_plain(value: object) -> bool:
    if not isinstance(value, int | float | complex | str | bytes | list | tuple | set | dict | None):
        return False
    try:
        return bool(ast.literal_eval(repr(value)) == value)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return False

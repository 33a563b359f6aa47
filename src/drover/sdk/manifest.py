"""Reads manifests as people save them, and remembers the line of each field for error messages."""

import codecs
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path as File

import yaml

from drover.errors import InvalidInput
from drover.objects.meta import Json
from drover.objects.nesting import MOST_LEVELS
from drover.objects.schema import Path

MOST_BYTES = 3 * 1024 * 1024  # The API server's own limit on one request.
MOST_VALUES = 200_000  # After anchors are expanded.

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_scalars = yaml.constructor.SafeConstructor()
# What pasting does to a manifest, and a parser's own message would not explain.
_SLIPS = (
    (r" *\t", "is indented with a tab", "Indent with spaces."),
    (r"[^#]*?(^|[ :=-])[\u00a0\u3000]", "has a special space, as web pages have", "Type a plain space in its place."),
    (r"\s*```", "is a Markdown code fence", "Remove it, and the one at the end."),
    (r"\s*//", "is a comment that neither YAML nor JSON has", "Remove it."),
)


@dataclass(frozen=True)
class Document:
    """One Kubernetes object, and where it came from."""

    content: Json
    source: str
    lines: Mapping[Path, int] = field(default_factory=dict)
    root: Path = ()

    def where(self, path: Path = ()) -> str:
        """`job.yaml:12`, for the field or else the nearest one around it."""
        path = (*self.root, *path)
        line = next((self.lines[path[:n]] for n in range(len(path), -1, -1) if path[:n] in self.lines), None)
        return f"{self.source}:{line}" if line else self.source


def read_file(path: str | File) -> list[Document]:
    return read_manifest(_read_bytes(path), str(path))


def read_text(path: str | File) -> str:
    """Of any small file that a person wrote, with plain line endings."""
    return decode_text(_read_bytes(path), str(path))


def read_values(text: str, source: str, *, as_text: bool = False) -> list[tuple[object, dict[Path, int]]]:
    """Each document of YAML or JSON, with the lines of its parts. `as_text` keeps `010` and `1.0` as they are."""
    try:
        return list(_parse(text, source, as_text=as_text))
    except yaml.YAMLError as error:
        return [(_parse_json(text, source, error), {})]


def read_manifest(data: bytes, source: str) -> list[Document]:
    """YAML or JSON, of one object, several, or a List."""
    roots = read_values(decode_text(data, source), source)
    documents = [each for value, lines in roots for each in _objects(value, source, lines, ())]
    if not documents:
        raise InvalidInput(f"{source} is empty.", "A manifest starts with apiVersion and kind: see examples/.")
    return documents


def _read_bytes(path: str | File) -> bytes:
    try:
        with File(path).open("rb") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None


def decode_text(data: bytes, source: str) -> str:
    if len(data) > MOST_BYTES:
        raise InvalidInput(f"{source} is larger than {MOST_BYTES >> 20} MiB, which is the limit.")
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"{source}:{line}: this is not UTF-8 text.", "Save the file as UTF-8.") from None
    if "\0" in text:
        raise InvalidInput(f"{source} is not UTF-8 text: it holds zero bytes.", "Save the file as UTF-8.")
    # Files joined with `cat` each bring their own byte order mark, and DOS tools end one with Ctrl-Z.
    return re.sub(r"^\ufeff+", "", re.sub(r"\r\n?", "\n", text), flags=re.MULTILINE).removesuffix("\x1a")


def _parse(text: str, source: str, *, as_text: bool) -> Iterator[tuple[object, dict[Path, int]]]:
    depth = 0
    for count, event in enumerate(yaml.parse(text, _Loader)):  # First without recursion, which has no limit in C.
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        _check_size(depth, count // 3, f"{source}:{event.start_mark.line + 1}" if event.start_mark else source)
    builder = _Builder(source, as_text=as_text)
    for node in yaml.compose_all(text, _Loader):
        builder.lines = {(): node.start_mark.line + 1}
        yield builder.build(node, ()), builder.lines


def _check_size(depth: int, values: int, where: str) -> None:
    if depth > MOST_LEVELS:
        raise InvalidInput(f"{where}: this is nested more than {MOST_LEVELS} levels deep, which is the limit.")
    if values > MOST_VALUES:
        raise InvalidInput(f"{where}: the manifest holds more than {MOST_VALUES:,} values, which is the limit.")


class _Builder:
    """Turns YAML's nodes into what kubectl would send."""

    def __init__(self, source: str, *, as_text: bool) -> None:
        self._source, self._values = source, 0
        self._typed = ("null",) if as_text else ("null", "bool", "int", "float")
        self.lines: dict[Path, int] = {}

    def build(self, node: yaml.Node, path: Path, depth: int = 0) -> object:
        self._values += 1
        _check_size(depth, self._values, self._at(node))
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            self.lines.update(((*path, index), item.start_mark.line + 1) for index, item in enumerate(node.value))
            return [self.build(item, (*path, index), depth + 1) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        return self._scalar(node)

    def _mapping(self, node: yaml.MappingNode, path: Path, depth: int) -> Json:
        merged: Json = {}
        own: Json = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InvalidInput(
                    f"{self._at(key)}: a key must be text.", "Is this a template that was not filled in?"
                )
            if key.tag == f"{_TAG}merge":
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(fields := self.build(base, path, depth), dict):
                        raise InvalidInput(f"{self._at(key)}: only a mapping can be merged with <<.")
                    merged = fields | merged
                continue
            if key.value[:1].isspace() and (slip := slip_in(key.value, self._at(key))):
                raise slip
            first = self.lines.get((*path, key.value))
            self.lines[*path, key.value] = key.start_mark.line + 1
            built = self.build(value, (*path, key.value), depth)
            # A value that is merely repeated does no harm. A block that is was meant to get another name.
            if key.value in own and (own[key.value] != built or isinstance(built, dict)):
                hint = "Keep one. Between two objects, put a line of three dashes: ---"
                raise InvalidInput(f"{self._at(key)}: {key.value} is already set, on line {first}.", hint)
            own[key.value] = built
        return merged | own

    def _scalar(self, node: yaml.ScalarNode) -> object:
        form = node.tag.removeprefix(_TAG)
        # Kubernetes has no dates, and does not read 1:30 as 90.
        if form not in self._typed or ":" in node.value:
            return node.value
        try:
            value = _scalars.yaml_constructors[node.tag](_scalars, node)
        except (ValueError, KeyError, IndexError):
            return node.value
        if isinstance(value, float) and not math.isfinite(value):
            return node.value
        return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value

    def _at(self, node: yaml.Node) -> str:
        return f"{self._source}:{node.start_mark.line + 1}"


def _parse_json(text: str, source: str, error: yaml.YAMLError) -> object:
    """JSON is nearly a part of YAML, but for its tabs and escapes."""
    if not text.lstrip().startswith(("{", "[")):
        raise _syntax_error(text, source, error)
    try:
        return json.loads(text)
    except json.JSONDecodeError as fault:
        raise InvalidInput(f"{source}:{fault.lineno}: this is not valid JSON: {fault.msg}.") from None
    except (RecursionError, ValueError):
        raise InvalidInput(f"{source} is nested too deeply, or holds a number that is too long.") from None


def _syntax_error(text: str, source: str, error: yaml.YAMLError) -> InvalidInput:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return InvalidInput(f"{source} is not YAML: {str(error).splitlines()[0]}.")
    number = error.problem_mark.line + 1
    if "nesting depth" in str(error.problem):  # Newer parsers look ahead, and meet a limit of their own first.
        _check_size(MOST_LEVELS + 1, 0, f"{source}:{number}")
    first = max(number - 2, 0)  # A parser often stumbles only on the line after the fault.
    for at, line in enumerate(text.split("\n")[first:number], start=first + 1):
        if slip := slip_in(line, f"{source}:{at}"):
            return slip
    context = f" {error.context} that starts on line {error.context_mark.line + 1}" if error.context_mark else ""
    return InvalidInput(
        f"{source}:{number}: this is not valid YAML: {error.problem}{context}.",
        "Check the indentation and the quotes, on that line and the one before.",
    )


def slip_in(line: str, where: str) -> InvalidInput | None:
    found = ((cause, remedy) for pattern, cause, remedy in _SLIPS if re.match(pattern, line))
    return next((InvalidInput(f"{where}: this line {cause}.", remedy) for cause, remedy in found), None)


def _objects(value: object, source: str, lines: Mapping[Path, int], root: Path) -> Iterator[Document]:
    if value is None:
        return
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _objects(item, source, lines, (*root, index))
    elif not isinstance(value, dict):
        where = Document({}, source, lines, root).where()
        raise InvalidInput(f"{where}: this is not a Kubernetes object.", "An object has apiVersion, kind and metadata.")
    elif str(value.get("kind")).endswith("List") and "items" in value:
        yield from _objects(value["items"], source, lines, (*root, "items"))
    else:
        yield Document(value, source, lines, root)

"""Settings as command-line flags: each field of a dataclass is one, with the field's limits and help."""

import argparse
import ast
import dataclasses
import inspect
import itertools
import re
import textwrap
import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NoReturn

from gym_crack.core.settings import allowed, annotations, check

Alternatives = Annotated[dict[str, list], "each key has a list of values"]
"""The type of a flag such as `--grid a=1,2 b=3`."""


def literal(text: str) -> object:
    """A Python literal, or else the text itself."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return {"true": True, "false": False, "null": None}.get(text, text)


def alternatives(text: str) -> list[object]:
    """The values of `a,b,c`."""
    values = literal(f"[{text}]")
    return values if isinstance(values, list) else [literal(part.strip()) for part in text.split(",")]


def assignments(flag: str, words: Sequence[str], several: bool) -> dict:
    """`KEY=VALUE` words, also when commas join them. With `several`, each key has a list of values."""
    found: dict = {}
    for word in (part for whole in words for part in re.split(r",\s*(?=[\w-]+=)", whole.rstrip(","))):
        key, equals, text = word.partition("=")
        if not equals:
            raise ValueError(f"{word!r} after {flag} must have the form KEY={'A,B' if several else 'VALUE'}.")
        key = key.strip().replace("-", "_")
        if several:
            found.setdefault(key, []).extend(alternatives(text))
        elif found.setdefault(key, literal(text)) != literal(text):
            raise ValueError(f"{flag} gives {key} twice, as {found[key]!r} and as {text}.")
    return found


def contains(annotation: object, kind: type) -> bool:
    """Whether an annotation allows a `kind` such as `tuple`."""
    origin = typing.get_origin(annotation)
    if kind in (annotation, origin):
        return True
    return origin is not dict and any(contains(part, kind) for part in typing.get_args(annotation))


def readings(words: Sequence[str], listed: bool) -> Iterator[object]:
    """What the words after a flag may mean, from the likeliest on."""
    if len(words) == 1:
        yield from (literal(words[0]), words[0])
    if listed:
        values = [value for word in words for value in alternatives(word.strip(","))]
        yield values
        yield [values[start : start + 3] for start in range(0, len(values), 3)]  # Several points.


def help_texts(kind: type) -> dict[str, str]:
    """The docstring below each field of a dataclass."""
    texts = {}
    for owner in filter(dataclasses.is_dataclass, reversed(kind.__mro__)):
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
        for field, below in itertools.pairwise(definition.body):  # type: ignore[attr-defined]
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                texts[ast.unparse(field.target)] = " ".join(ast.literal_eval(below.value).split())
    return texts


class Flags(argparse.ArgumentParser):
    """A parser whose result holds only the flags that were typed, so that a preset or a run can supply the rest."""

    def __init__(self, prog: str, description: str, groups: Mapping[str, type], explain: bool) -> None:
        super().__init__(prog, "%(prog)s [FLAGS]", description, allow_abbrev=False, argument_default=argparse.SUPPRESS)
        self.annotations: dict[str, list[object]] = {}
        for title, kind in groups.items():
            group, texts = self.add_argument_group(title), help_texts(kind) if explain else {}
            for field in dataclasses.fields(kind):
                annotation = annotations(kind)[field.name]
                if field.name not in self.annotations:
                    self._add(group, field, annotation, texts.get(field.name, ""))
                self.annotations.setdefault(field.name, []).append(annotation)

    def _add(self, group: argparse._ArgumentGroup, field: dataclasses.Field, annotation: object, text: str) -> None:
        flag = "--" + field.name.replace("_", "-")
        if any(mark in repr(annotation) for mark in ("Interval", "Literal")):  # Other types set no limits.
            text += f" It is {allowed(annotation).partition(', or a list')[0]}."
        if field.default not in (dataclasses.MISSING, None, ()):
            text += f" Default: {field.default}."
        text = text.replace("%", "%%")
        if field.metadata.get("positional"):
            self.usage = f"%(prog)s [{field.name.upper()} ...] [FLAGS]"
            group.add_argument(field.name, nargs="*", default=[], help=text)
        elif annotation is bool:
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
        else:
            many = contains(annotation, tuple) or contains(annotation, dict)
            metavar = "KEY=VALUE" if contains(annotation, dict) else "X"
            group.add_argument(flag, action="extend", nargs="+" if many else 1, metavar=metavar, help=text)

    def error(self, message: str) -> NoReturn:
        """Raise, so that every mistake is reported the same way."""
        raise ValueError(f"{message}. See `{self.prog} --help`.")

    def typed(self, words: Sequence[str]) -> dict[str, Any]:
        """The value of each flag among `words`."""
        spelled = [re.sub(r"^--[^=]*", lambda flag: flag[0].replace("_", "-"), word) for word in words]
        # Python's parser takes `-1e3` or `-20,0,2` for a flag, unless a space leads it.
        spelled = [f" {word}" if re.match(r"-\.?\d", word) else word for word in spelled]
        parsed = vars(self.parse_intermixed_args(spelled))
        return {name: self._value(name, texts) for name, texts in parsed.items() if texts != []}

    def _value(self, name: str, texts: bool | list[str]) -> object:
        if isinstance(texts, bool):
            return texts
        flag, options = "--" + name.replace("_", "-"), self.annotations[name]
        words = [text.strip() for text in texts]
        if options[0] == tuple[str, ...]:
            return tuple(texts)
        if options[0] == Alternatives or typing.get_origin(options[0]) is dict:
            return assignments(flag, words, several=options[0] == Alternatives)
        listed = any(contains(option, tuple) for option in options)
        if not listed and len(words := list(dict.fromkeys(words))) > 1:
            raise ValueError(f"{flag} takes one value, but was given {' and '.join(words)}.")
        for reading, option in itertools.product(readings(words, listed), options):
            try:
                return check(name, reading, option)
            except ValueError:
                continue
        return next(readings(words, listed))  # The settings that it goes into will say what is wrong with it.

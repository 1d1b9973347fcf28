"""Every public name has a docstring of its own, since `help()` and the API pages show nothing else."""

import ast
import inspect
from functools import cached_property
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import pytest

import phonebeam

PACKAGE = Path(phonebeam.__file__).parent
MEMBER_KINDS = (property, cached_property, classmethod, staticmethod)


def public_modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        if "\n__all__ = " in path.read_text(encoding="utf-8"):
            parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")


def is_documented(module, name):
    """Read the source, since a dataclass or a named tuple makes up a `__doc__`, and a constant has none."""
    statements = ast.parse(inspect.getsource(import_module(module))).body
    for statement, following in pairwise([*statements, None]):
        match statement:
            case ast.ImportFrom() if name in [alias.name for alias in statement.names]:
                return is_documented(statement.module, name)
            case ast.ClassDef() | ast.FunctionDef() if statement.name == name:
                return bool(ast.get_docstring(statement))
            case ast.Assign(targets=[ast.Name(target)]) | ast.AnnAssign(target=ast.Name(target)) if target == name:
                return isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
    return False


def undocumented_members(cls):
    """The public methods and properties that Phonebeam defines. An override does not inherit a docstring."""
    members = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("phonebeam"):
            members |= vars(base)
    for name, member in members.items():
        is_callable = inspect.isfunction(member) or isinstance(member, MEMBER_KINDS)
        if is_callable and not name.startswith("_") and not member.__doc__:
            yield f"{cls.__name__}.{name}"


@pytest.mark.parametrize("module", list(public_modules()))
def test_every_public_name_has_a_docstring(module):
    loaded = import_module(module)
    missing = []
    for name in loaded.__all__:
        value = getattr(loaded, name)
        is_definition = inspect.isclass(value) or inspect.isfunction(value)
        if not is_documented(value.__module__ if is_definition else module, name):
            missing.append(name)
        if inspect.isclass(value):
            missing += undocumented_members(value)
    assert not missing, ", ".join(missing)

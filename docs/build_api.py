"""Write docs/api/ from the docstrings, a page for each public module. The source is parsed and never imported."""

import re
from pathlib import Path

import griffe
import mdformat
from griffe2md import ConfigDict, render_object_docs

DOCS = Path(__file__).parent
CONFIG: ConfigDict = {
    "members_order": "source",
    "separate_signature": False,
    "show_bases": False,
    "show_object_full_path": False,
    "show_root_full_path": False,
    "show_root_members_full_path": False,
    "summary": False,
}
# griffe2md links every type and attribute to an anchor that only a documentation site would have.
DEAD_LINK = re.compile(r"\[([\w*]+)\]\(#[\w.]+\)")


def public_modules(module: griffe.Module) -> list[griffe.Module]:
    """The modules that define `__all__`, from this one down."""
    modules = [module] if module.exports else []
    for member in module.members.values():
        if isinstance(member, griffe.Module):
            modules += public_modules(member)
    return modules


def page_of(module: griffe.Module) -> str:
    names = sorted(map(str, module.exports or ()), key=str.lower)
    parts = ["<!-- Written by `make docs` from the docstrings. Edit those, not this page. -->", f"# `{module.path}`"]
    if module.docstring:
        parts.append(module.docstring.value)
    parts.append(", ".join(f"[`{name}`](#{name})" for name in names))
    for name in names:
        parts.append(f'<a name="{name}"></a>')
        parts.append(DEAD_LINK.sub(r"\1", render_object_docs(module[name], CONFIG)))
    return mdformat.text("\n\n".join(parts))


def main() -> None:
    loader = griffe.GriffeLoader(search_paths=[DOCS.parent / "decoder"], docstring_parser="google")
    package = loader.load("phonebeam")
    assert isinstance(package, griffe.Module)
    for module in public_modules(package):
        (DOCS / "api" / f"{module.path}.md").write_text(page_of(module), encoding="utf-8")


if __name__ == "__main__":
    main()

"""Writes docs/reference/ from the signatures and docstrings of `roomears.bss`: python docs/make_reference.py"""

import ast
from pathlib import Path

DOCS = Path(__file__).parent
LIBRARY = DOCS.parent / "roomears" / "bss"
INNER = ("checks",)
WIDTH = 110
NOTICE = "<!-- Written by docs/make_reference.py, from the docstrings. -->"


def pages() -> dict[str, str]:
    """By file name."""
    modules = {path.stem: path for path in LIBRARY.glob("[a-z]*.py") if path.stem not in INNER}
    modules |= {path.parent.name: path for path in LIBRARY.glob("*/__init__.py")}
    trees = {name: parsed(modules[name]) for name in sorted(modules)}
    rows = [f"| [`{name}`]({name}.md) | {summary(tree)} |" for name, tree in trees.items()]
    index = ["# `roomears.bss`", described(parsed(LIBRARY / "__init__.py")), "| Module | What |\n|---|---|"]
    texts = {"README": "\n\n".join(index) + "\n" + "\n".join(rows)}
    for name, tree in trees.items():
        entries = [entry(node, "##") for node in public(tree, f"roomears.bss.{name}.")]
        texts[name] = "\n\n".join([f"# `roomears.bss.{name}`", described(tree), *entries])
    return {f"{name}.md": f"{NOTICE}\n{text}\n" for name, text in texts.items()}


def parsed(path: Path) -> ast.Module:
    return ast.parse(path.read_text(encoding="utf-8"))


def public(parent: ast.Module | ast.ClassDef, package: str = "") -> list[ast.FunctionDef | ast.ClassDef]:
    """What it defines, and what a package brings up from its own modules."""
    found: list[ast.FunctionDef | ast.ClassDef] = []
    for node in parent.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
            found.append(node)
        elif package and isinstance(node, ast.ImportFrom) and (module := node.module or "").startswith(package):
            names = [alias.name for alias in node.names]
            found += [
                own for own in public(parsed(DOCS.parent / f"{module.replace('.', '/')}.py")) if own.name in names
            ]
    return found


def entry(node: ast.FunctionDef | ast.ClassDef, heading: str) -> str:
    parts = [f"{heading} `{node.name}`", f"```python\n{signature(node)}\n```", described(node)]
    if isinstance(node, ast.ClassDef):
        parts += [entry(method, "###") for method in public(node)]
    return "\n\n".join(filter(None, parts))


def signature(node: ast.FunctionDef | ast.ClassDef) -> str:
    if isinstance(node, ast.FunctionDef):
        returns = ast.unparse(node.returns) if node.returns else "None"
        is_property = any("property" in ast.unparse(own) for own in node.decorator_list)
        return f"{node.name}: {returns}" if is_property else call(node.name, parameters(node), f" -> {returns}")
    made = [parameters(own) for own in node.body if isinstance(own, ast.FunctionDef) and own.name == "__init__"]
    fields = [ast.unparse(own) for own in node.body if isinstance(own, ast.AnnAssign)]
    return call(node.name, made[0] if made else fields, "")


def parameters(node: ast.FunctionDef) -> list[str]:
    given = node.args
    defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults + given.kw_defaults
    found = [
        ast.unparse(own) + (f" = {ast.unparse(default)}" if default else "")
        for own, default in zip(given.args + given.kwonlyargs, defaults, strict=True)
    ]
    found[len(given.args) : len(given.args)] = ["*"] * bool(given.kwonlyargs)
    return [own for own in found if own not in ("self", "cls")]


def call(name: str, given: list[str], returns: str) -> str:
    line = f"{name}({', '.join(given)}){returns}"
    return line if len(line) <= WIDTH else "\n".join([f"{name}(", *(f"    {own}," for own in given), f"){returns}"])


def described(node: ast.Module | ast.FunctionDef | ast.ClassDef) -> str:
    return ast.get_docstring(node) or ""


def summary(tree: ast.Module) -> str:
    return described(tree).split("\n\n")[0].replace("\n", " ")


if __name__ == "__main__":
    (folder := DOCS / "reference").mkdir(exist_ok=True)
    for stale in folder.glob("*.md"):
        stale.unlink()
    for file, page in pages().items():
        (folder / file).write_text(page, encoding="utf-8")

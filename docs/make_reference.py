"""Writes reference/*.md from the docstrings of all public names.

Annotations are left out, as their text depends on the versions of Python and NumPy.
"""

import inspect
import pkgutil
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path

import probkern
from probkern import mcmc, stats

FOLDER = Path(__file__).parent / "reference"
TOP = "probkern"
NOTICE = "`python docs/make_reference.py` writes this page from the docstrings."
PLUMBING = {"checked"}  # public to the package's other modules, but not to its users


def public_modules():
    areas = sorted(each.name for each in pkgutil.iter_modules(probkern.__path__) if not each.name.startswith("_"))
    return {TOP: probkern} | {area: import_module(f"{TOP}.{area}") for area in areas}


def returned_classes():
    """Those that callers receive, but never name."""
    frozen = {
        "frozen continuous family": stats.norm(),
        "frozen discrete family": stats.poisson(1),
        "frozen dirichlet": stats.dirichlet([1, 1]),
        "frozen multinomial": stats.multinomial(1, [1]),
        "frozen multivariate_normal": stats.multivariate_normal(),
        "frozen multivariate_t": stats.multivariate_t(),
    }
    return {"stats": {name: type(each) for name, each in frozen.items()}, "mcmc": {"Summary": mcmc._summary.Summary}}


def is_ours(value):
    return getattr(value, "__module__", "").partition(".")[0] == TOP


def lineage(value):
    """Our classes that give it its methods, nearest first."""
    if inspect.isroutine(value):
        return []
    return list(filter(is_ours, (value if inspect.isclass(value) else type(value)).__mro__))


def members(cls):
    """The public methods and properties that this very class defines."""
    return {
        name: getattr(cls, name)
        for name, raw in vars(cls).items()
        if (name == "__call__" or not name.startswith("_")) and name not in PLUMBING
        if inspect.isroutine(raw) or isinstance(raw, classmethod | staticmethod | property | cached_property)
    }


def call(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def prose(value, indent=""):
    """Its docstring as Markdown, with markup escaped outside backticks."""
    pieces = re.split(r"(`[^`]*`)", inspect.getdoc(value) or "")
    pieces[::2] = [re.sub(r"([*$~\\]|<(?=\w)|(?<!\w)_)", r"\\\1", piece) for piece in pieces[::2]]
    return re.sub(r"\n(?=.)", "\n" + indent, "".join(pieces))


def listing(found):
    lines, plain = [], []
    for name, member in found.items():
        if callable(member) or inspect.getdoc(member):
            lines.append(f"- `{call(name, member) if callable(member) else name}`: {prose(member, '  ')}")
        else:
            plain.append(f"`{name}`")
    return "\n".join(lines + [f"- Properties: {', '.join(plain)}."] * bool(plain))


class Reference:
    """The members of a base class with several public heirs stand once, on the page of the area that defines it."""

    def __init__(self):
        self.modules, returned = public_modules(), returned_classes()
        self.entries = {}
        for area, module in self.modules.items():
            named = {name: getattr(module, name) for name in sorted(getattr(module, "__all__", ()), key=str.lower)}
            self.entries[area] = {k: v for k, v in named.items() if not inspect.ismodule(v)} | returned.get(area, {})
        heirs = {}
        for name, value in (entry for entries in self.entries.values() for entry in entries.items()):
            for cls in filter(members, lineage(value)):
                heirs.setdefault(cls, []).append(name)
        self.shared = {cls: names for cls, names in heirs.items() if len(names) > 1}

    def undocumented(self):
        values = [value for entries in self.entries.values() for value in entries.values()]
        methods = [each for value in values for cls in lineage(value) for each in members(cls).values()]
        return {each for each in values if not each.__doc__} | {
            m for m in methods if callable(m) and not inspect.getdoc(m)
        }

    def home(self, cls):
        area = cls.__module__.split(".")[1]
        return area if area in self.modules else TOP

    def entry(self, area, name, value):
        is_named = name in getattr(self.modules[area], "__all__", ())
        has_call = inspect.isroutine(value) or (is_named and inspect.isclass(value) and is_ours(value.__init__))
        own = {}
        for cls in reversed(lineage(value)):
            own |= {} if cls in self.shared else members(cls)
        links = [
            f"[{cls.__name__}]({self.home(cls)}.md#shared-{cls.__name__.lower()})"
            for cls in lineage(value)
            if cls in self.shared
        ]
        signature = f"`{call(name, value)}`" if has_call else ""
        return [f"## {name}", signature, prose(value), listing(own), f"Also has: {', '.join(links)}." * bool(links)]

    def page(self, area):
        module = self.modules[area]
        blocks = [f"# {module.__name__}", prose(module), NOTICE]
        if area == TOP:
            blocks.append(", ".join(f"[{name}]({name}.md)" for name in self.areas() if name != TOP))
        for name, value in self.entries[area].items():
            blocks += self.entry(area, name, value)
        for cls, names in self.shared.items():
            if self.home(cls) == area:
                blocks += [f"## Shared: {cls.__name__}", f"Of {', '.join(names)}.", listing(members(cls))]
        return "\n\n".join(filter(None, blocks)) + "\n"

    def areas(self):
        return [area for area, entries in self.entries.items() if entries]

    def pages(self):
        return {f"{area}.md": self.page(area) for area in self.areas()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.glob("*.md"):
        old.unlink()
    for name, text in Reference().pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")

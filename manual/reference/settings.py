"""The page of settings, from the fields of `Settings`."""

from manual.reference.markdown import bullets, joined
from whytree.service.kit.settings import Settings

_INTRODUCTION = """\
Each setting is an environment variable, read at start, and shown here with its default. Give every process the same
values. A misspelt name gets a warning. Sizes are set as plain numbers of bytes."""
# The core reads this one itself, since it does not know the service's settings.
_CACHE = "`WHYTREE_CACHE_DIR` (`~/.cache/whytree`): Compiled code. Whoever can write here can run code as whytree."
_SECTION_BY_PREFIX = {"oidc_": "Single sign-on", "max_": "Limits"}
_OTHERS = "The server"


def page() -> str:
    """Every setting with its default and its meaning."""
    sections: dict[str, list[str]] = {_OTHERS: [], **{title: [] for title in _SECTION_BY_PREFIX.values()}}
    for name, field in Settings.model_fields.items():
        if not field.description:
            raise ValueError(f"The setting {name} needs a description.")
        title = next((title for prefix, title in _SECTION_BY_PREFIX.items() if name.startswith(prefix)), _OTHERS)
        sections[title].append(f"`WHYTREE_{name.upper()}`{_default(field.default)}: {field.description}")
    sections[_OTHERS].append(_CACHE)
    return joined("# Settings", _INTRODUCTION, *(f"## {title}\n\n{bullets(each)}" for title, each in sections.items()))


def _default(value: object) -> str:
    if value in (None, [], {}):
        return ""
    if isinstance(value, int) and value and value % 2**20 == 0:
        return f" ({value >> 30} GiB)" if value % 2**30 == 0 else f" ({value >> 20} MiB)"
    return f" (`{','.join(value) if isinstance(value, list) else str(value).lower()}`)"

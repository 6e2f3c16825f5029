import re
import subprocess

from whytree.service.kit.settings import Settings


def as_documented(value):
    if value in (None, [], {}):
        return "unset"
    if isinstance(value, int) and value and value % 2**20 == 0:
        return f"{value >> 30} GiB" if value % 2**30 == 0 else f"{value >> 20} MiB"
    return f"`{','.join(value) if isinstance(value, list) else str(value).lower()}`"


def test_the_operations_page_gives_every_setting_and_its_default(pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "operations.md").read_text()
    documented = dict(re.findall(r"^\| `WHYTREE_(\w+)` \| (.+?) \|", page, re.MULTILINE))
    del documented["CACHE_DIR"]  # the core reads it, without the service's settings
    assert documented == {name.upper(): as_documented(field.default) for name, field in Settings.model_fields.items()}


def test_compose_passes_on_an_exported_database_url(pytestconfig):
    """Compose fills in variables by the shell's rules."""
    (value,) = re.findall(r"WHYTREE_DATABASE_URL: (\S+)", (pytestconfig.rootpath / "docker-compose.yml").read_text())

    def filled(**exported):
        return subprocess.check_output(["sh", "-c", f"echo {value}"], env=exported, text=True).strip()

    assert filled(WHYTREE_DATABASE_URL="postgresql://own/loans") == "postgresql://own/loans"
    assert filled() == "postgresql://whytree@postgres/whytree"

import re
import subprocess

from whytree.service.kit.settings import Settings


def test_compose_passes_on_an_exported_database_url(pytestconfig):
    """Compose fills in variables by the shell's rules."""
    (value,) = re.findall(r"WHYTREE_DATABASE_URL: (\S+)", (pytestconfig.rootpath / "docker-compose.yml").read_text())

    def filled(**exported):
        return subprocess.check_output(["sh", "-c", f"echo {value}"], env=exported, text=True).strip()

    assert filled(WHYTREE_DATABASE_URL="postgresql://own/loans") == "postgresql://own/loans"
    assert filled() == "postgresql://whytree@postgres/whytree"


def test_compose_passes_on_every_sign_on_setting_and_empty_ones_leave_it_off(pytestconfig, monkeypatch):
    compose = (pytestconfig.rootpath / "docker-compose.yml").read_text()
    names = [name for name in Settings.model_fields if name.startswith("oidc_")]
    for name in names:
        variable = f"WHYTREE_{name.upper()}"
        assert f"{variable}: ${{{variable}:-}}" in compose
        monkeypatch.setenv(variable, "")
    assert Settings().model_fields_set.isdisjoint(names)

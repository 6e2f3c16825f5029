import re
import subprocess


def test_compose_passes_on_an_exported_database_url(pytestconfig):
    """Compose fills in variables by the shell's rules."""
    (value,) = re.findall(r"WHYTREE_DATABASE_URL: (\S+)", (pytestconfig.rootpath / "docker-compose.yml").read_text())

    def filled(**exported):
        return subprocess.check_output(["sh", "-c", f"echo {value}"], env=exported, text=True).strip()

    assert filled(WHYTREE_DATABASE_URL="postgresql://own/loans") == "postgresql://own/loans"
    assert filled() == "postgresql://whytree@postgres/whytree"

import io

import pandas as pd
import pytest

from tests.client import new_name, ok, train, upload
from whytree.service.demo import later_loans, synthetic_loans


@pytest.fixture(scope="session")
def loans_data(api):
    return upload(api, synthetic_loans(2000))


@pytest.fixture(scope="session")
def dated_loans(api):
    """A data set with the column `applied_on`, and its rows as a frame."""
    content = later_loans(6000)
    return upload(api, content), pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False)


@pytest.fixture(scope="session")
def loans_file(api, loans_data):
    """An exported version, so that servers with no worker can have a model."""
    name = new_name()
    train(api, loans_data, "status", name, favorable="repaid", protected=["sex", "age"], params={"max_depth": 5})
    return api.get(f"/models/{name}/versions/1/export").content


@pytest.fixture(scope="session")
def install(loans_file):
    """Gives a server the loans model, and returns its name."""

    def install(client, name=None):
        name = name or new_name()
        ok(client.post(f"/models/{name}/import", content=loans_file), 201)
        return name

    return install

from tests.data.conftest import folder, write  # noqa: F401

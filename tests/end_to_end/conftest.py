from tests.rigs.shared_page import page, shared_page  # noqa: F401 (fixtures)

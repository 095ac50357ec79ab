from playwright.sync_api import expect

from tests.rigs.shared_page import page, shared_page  # noqa: F401 (fixtures)

expect.set_options(timeout=30_000)  # for a busy machine

from tests.rigs.extras import need_imaging


def pytest_collect_file():
    need_imaging()

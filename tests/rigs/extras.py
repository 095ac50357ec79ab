"""Skips the tests of an extra that not every machine can install."""

import pytest


def need_imaging():
    pytest.importorskip("radiomics", reason="needs the extra `imaging`, and so a C compiler")

from tests.cds_service.hooks.conftest import clinic_with

__all__ = ["clinic_with"]

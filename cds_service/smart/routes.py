"""The routes of launches and sign-ins, and of the pages behind them."""

from fastapi import APIRouter

from cds_service.audit import pages as audit
from cds_service.pages import patient
from cds_service.smart import launch, staff
from cds_service.worklist import pages as worklist

router = APIRouter(include_in_schema=False)
for _part in (launch, staff, patient, audit, worklist):
    router.include_router(_part.router)

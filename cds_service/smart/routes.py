"""The routes of launches and sign-ins."""

from fastapi import APIRouter

router = APIRouter(include_in_schema=False)

"""What codes mean to us. The meanings are in this folder's CSV files, not in code."""

from mappings.terminology.local_codes import LocalCodesError
from mappings.terminology.lookup import STANDARD, Coding, Concept, Terminology
from mappings.terminology.tables import VERSION, Code, factor, meaning_of_words

__all__ = [
    "STANDARD",
    "VERSION",
    "Code",
    "Coding",
    "Concept",
    "LocalCodesError",
    "Terminology",
    "factor",
    "meaning_of_words",
]

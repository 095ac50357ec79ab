"""Why a scan is not measured."""


class ImageError(ValueError):
    """The message names the cause, and neither a patient nor a path."""

"""The failure of a command that can do none of its work."""

import click


class UnusableError(click.ClickException):
    exit_code = 2

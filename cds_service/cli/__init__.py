"""The `nodule-cds` command. Each subcommand is the function of its name in the module of its name.

Exit status: 0, all was read; 1, some rows or resources were refused; 2, unusable.
"""

from importlib import import_module

import click

from cds_service.cli.extras import needing

# The summaries stand here so that `--help` imports no command.
COMMANDS = {
    "demo": "Run the service with a demo EHR of synthetic patients.",
    "serve": "Run the CDS Hooks service.",
    "assess": "Assess FHIR files or radiology reports.",
    "score": "Assess a table of facts, one nodule a row.",
    "sweep": "List a whole population's nodules, by risk and lateness.",
    "validate": "Check the models against a site's own outcomes.",
    "measure": "Measure nodules on CT.",
    "phantoms": "Make synthetic CT scans to try `measure` and `fit` on.",
    "fit": "Fit or recalibrate a model on a site's own outcomes.",
    "doctor": "Check a site's configuration.",
    "audit": "Query the ledger.",
}
EXTRAS = {
    "sweep": "cohort",
    "validate": "research",
    "measure": "imaging",
    "phantoms": "imaging",
    "fit": "research",
}


class _LazyGroup(click.Group):
    """Imports only the command that runs, so that none pays for another's libraries."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        with needing(EXTRAS.get(cmd_name)):
            module = import_module(f"{__name__}.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nodule-cds", prog_name="nodule-cds")
def main() -> None:
    """Lung-nodule decision support. Not a cleared medical device."""

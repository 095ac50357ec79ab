"""`nodule-cds demo`."""

import asyncio
import socket
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from cds_service.cli.errors import UnusableError
from cds_service.demo.app import create_demo
from cds_service.demo.tour import tour
from cds_service.serving.server import LOOPBACK, listen, server_for

USUAL_PORT = 8000


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), help=f"[default: {USUAL_PORT}, or any that is free]"
)
def demo(port: int | None) -> None:
    """Run the service with a demo EHR of synthetic patients, on loopback. Nothing is kept."""
    with _listener(port) as listener, TemporaryDirectory() as folder, suppress(KeyboardInterrupt):
        asyncio.run(_run(listener, Path(folder)))


def _listener(port: int | None) -> socket.socket:
    try:
        return listen(LOOPBACK, USUAL_PORT if port is None else port)
    except OSError as error:
        if port is None:
            return listen(LOOPBACK, 0)
        raise UnusableError(f"Cannot listen on port {port}: {error.strerror}") from None


async def _run(listener: socket.socket, folder: Path) -> None:
    url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    app, clinic = create_demo(url, folder)
    server = server_for(app)
    serving = asyncio.create_task(server.serve([listener]))
    while not server.started and not serving.done():  # noqa: ASYNC110 (uvicorn has no event for it)
        await asyncio.sleep(0.02)
    if server.started:
        click.echo(await tour(clinic, app.state.runtime))
        click.echo(f"\nOpen {url}/ to see all the patients. Ctrl+C stops the demo.")
    await serving

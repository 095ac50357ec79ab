"""A real Orthanc with DICOMweb.

It listens on every interface and has no setting against that, so it runs in a network namespace of
its own. This file, run there as a script, relays to it from a loopback socket made outside.
"""

import asyncio
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path

import httpx

PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
USER, PASSWORD = "measure", "made-up"
INNER_PORT = 8042
LOSSLESS_JPEG = "1.2.840.10008.1.2.4.70"


class Orthanc:
    def __init__(self, client: httpx.Client) -> None:
        self.client = client
        self.url = str(client.base_url.join("dicom-web"))

    def store(self, *datasets) -> None:
        for dataset in datasets:
            file = BytesIO()
            dataset.save_as(file, enforce_file_format=True)
            self.client.post("instances", content=file.getvalue()).raise_for_status()

    def answers(self) -> bool:
        with suppress(httpx.TransportError):
            return self.client.get("system").is_success
        return False


@contextmanager
def run_orthanc(folder: Path) -> Iterator[Orthanc]:
    import pytest

    from tests.rigs.servers import wait_for

    path = f"{os.environ['PATH']}:/usr/sbin"
    if not (all(shutil.which(it, path=path) for it in ("Orthanc", "ip")) and PLUGIN.exists()):
        pytest.skip("needs Debian's packages orthanc, orthanc-dicomweb and iproute2")
    config = {
        "StorageDirectory": str(folder / "storage"),
        "SyncStorageArea": False,
        "IngestTranscoding": LOSSLESS_JPEG,  # as most archives keep a CT
        "HttpPort": INNER_PORT,
        "DicomServerEnabled": False,
        "AuthenticationEnabled": True,
        "RegisteredUsers": {USER: PASSWORD},
        "Plugins": [str(PLUGIN)],
    }
    (folder / "orthanc.json").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        inside = [sys.executable, "-P", __file__, str(listener.fileno()), folder / "orthanc.json"]
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        with (
            subprocess.Popen(
                ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else []), *inside],
                pass_fds=[listener.fileno()],
                env=os.environ | {"PATH": path},
                start_new_session=True,
            ) as process,
            httpx.Client(
                base_url=url, auth=(USER, PASSWORD), timeout=60, trust_env=False
            ) as client,
        ):
            try:
                orthanc = Orthanc(client)
                wait_for(lambda: process.poll() is not None or orthanc.answers(), "Orthanc", 120)
                assert process.poll() is None, "Orthanc's network namespace could not be made"
                yield orthanc
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


async def _pipe(reader, writer):
    with suppress(OSError):
        while chunk := await reader.read(2**18):
            writer.write(chunk)
            await writer.drain()
    writer.close()


async def _relay(reader, writer):
    with suppress(OSError):
        inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", INNER_PORT)
        await asyncio.gather(_pipe(reader, inner_writer), _pipe(inner_reader, writer))
    writer.close()


async def _inside(descriptor: str, config: str):
    up = await asyncio.create_subprocess_exec("ip", "link", "set", "lo", "up")
    await up.wait()
    log = f"--logfile={config}.log"
    orthanc = await asyncio.create_subprocess_exec("Orthanc", log, config)
    async with await asyncio.start_server(_relay, sock=socket.socket(fileno=int(descriptor))):
        await orthanc.wait()


if __name__ == "__main__":
    asyncio.run(_inside(*sys.argv[1:]))

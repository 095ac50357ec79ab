"""Stands in for the kubelet: runs a namespace's pods as local processes, and reports on them.

A process gets its pod's command, environment and files, and nothing else. Three things differ: a
mount is a temporary folder, a port is a free one, and the address is loopback.
"""

import base64
import os
import re
import subprocess
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.deploy.cluster import Cluster
from tests.deploy.programs import run
from tests.rigs.servers import NODULE_CDS, free_port


class Pod:
    def __init__(self, node: "Node", manifest: dict) -> None:
        self.name, self.spec = manifest["metadata"]["name"], manifest["spec"]
        self.component = manifest["metadata"]["labels"]["app.kubernetes.io/component"]
        [self.container] = self.spec["containers"]
        self.folder = node.folder / self.name
        self.folder.mkdir()
        self.status: dict = {}
        volumes = {it["name"]: node.volume(it, self.folder) for it in self.spec["volumes"]}
        self.mounts = {
            it["mountPath"]: volumes[it["name"]] for it in self.container["volumeMounts"]
        }
        self.ports = {it["name"]: free_port() for it in self.container.get("ports", ())}
        self._options = {
            "cwd": self.mounts.get(self.container.get("workingDir"), self.folder),
            "env": {
                "PATH": f"{NODULE_CDS.parent}:{os.defpath}",
                "TMPDIR": str(self.mounts["/tmp"]),  # noqa: S108 (the pod's own)
                **{it["name"]: self._value(it, node) for it in self.container["env"]},
            },
        }
        command = [self._local(it) for it in self.container["command"]]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._options)

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    def url(self, port: str = "http") -> str:
        return f"http://127.0.0.1:{self.ports[port]}"

    def exec(self, *command: str, stdin: str = "") -> str:
        return run(*map(self._local, command), input=stdin, **self._options)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def observe(self) -> dict:
        if (code := self.process.poll()) is not None:
            if self.spec["restartPolicy"] == "Always":  # As between restarts, which never come.
                return {"phase": "Running", "conditions": []}
            container = {"name": self.container["name"], "image": self.container["image"]}
            container |= {"state": {"terminated": {"exitCode": code}}}
            return {"phase": "Failed" if code else "Succeeded", "containerStatuses": [container]}
        ready = self.status.get("conditions") or self._probes_pass()
        conditions = [{"type": "Ready", "status": "True"}] if ready else []
        return {"phase": "Running", "conditions": conditions}

    def _probes_pass(self) -> bool:
        probes = [it["httpGet"] for key, it in self.container.items() if key.endswith("Probe")]
        with suppress(httpx.TransportError):
            return all(
                httpx.get(self.url(it["port"]) + it["path"], verify=False).is_success  # noqa: S501
                for it in probes
            )
        return False

    def _value(self, variable: dict, node: "Node") -> str:
        if "value" in variable:
            return self._local(variable["value"])
        reference = variable["valueFrom"]["secretKeyRef"]
        return node.entries("secret", reference["name"])[reference["key"]].decode()

    def _local(self, text: str) -> str:
        for port in self.container.get("ports", ()):
            text = re.sub(f"={port['containerPort']}$", f"={self.ports[port['name']]}", text)
        mount = rf"(^|=|sqlite:///)({'|'.join(self.mounts)})(?=/|$)"
        text = re.sub(mount, lambda it: f"{it[1]}{self.mounts[it[2]]}", text, count=1)
        return re.sub("^--host=.*", "--host=127.0.0.1", text)


class Node:
    def __init__(self, cluster: Cluster, namespace: str, folder: Path) -> None:
        self.cluster, self.folder, self._base = cluster, folder, f"/api/v1/namespaces/{namespace}"
        self.pods: list[Pod] = []  # in the order in which they started

    def running(self, component: str = "service") -> list[Pod]:
        return [it for it in self.pods if it.component == component and it.process.poll() is None]

    def last(self, component: str) -> Pod:
        return [it for it in self.pods if it.component == component][-1]

    def volume(self, volume: dict, pod_folder: Path) -> Path:
        folder = pod_folder / volume["name"]
        if claim := volume.get("persistentVolumeClaim"):
            found = self.cluster.get(f"{self._base}/persistentvolumeclaims/{claim['claimName']}")
            folder = self.folder / found["metadata"]["uid"]
        folder.mkdir(exist_ok=True)
        for source in volume.get("projected", {}).get("sources", ()):
            [(kind, reference)] = source.items()
            for name, content in self.entries(kind, reference["name"]).items():
                (folder / name).write_bytes(content)
        return folder

    def sync(self) -> None:
        for claim in self.cluster.get(f"{self._base}/persistentvolumeclaims")["items"]:
            if claim["status"]["phase"] != "Bound":
                name = claim["metadata"]["name"]
                self._report(f"persistentvolumeclaims/{name}", {"phase": "Bound"})
        wanted = {
            it["metadata"]["name"]: it for it in self.cluster.get(f"{self._base}/pods")["items"]
        }
        for pod in self.pods:
            if wanted.pop(pod.name, None) is None:
                pod.stop()
            elif (status := pod.observe()) != pod.status:
                pod.status = status
                self._report(f"pods/{pod.name}", status)
        self.pods += [Pod(self, it) for it in wanted.values()]

    def entries(self, kind: str, name: str) -> dict[str, bytes]:
        found = self.cluster.get(f"{self._base}/{kind.lower()}s/{name}")
        text, encoded = found.get("data", {}), found.get("binaryData", {})
        if kind == "secret":
            text, encoded = {}, text
        return {key: it.encode() for key, it in text.items()} | {
            key: base64.b64decode(it) for key, it in encoded.items()
        }

    def _report(self, path: str, status: dict) -> None:
        headers = {"Content-Type": "application/merge-patch+json"}
        url = f"{self._base}/{path}/status"
        answer = self.cluster.api.patch(url, json={"status": status}, headers=headers)
        assert answer.is_success or answer.status_code == 404, answer.text


@contextmanager
def run_node(cluster: Cluster, namespace: str, folder: Path) -> Iterator[Node]:
    node, stopping = Node(cluster, namespace, folder), threading.Event()

    def keep_in_sync() -> None:
        try:
            while not stopping.wait(0.15):
                node.sync()
        finally:
            for pod in node.pods:
                pod.stop()
                print(f"--- {pod.name}\n{pod.log}")  # noqa: T201 (pytest shows it on a failure)

    with ThreadPoolExecutor(1) as thread:
        syncing = thread.submit(keep_in_sync)
        try:
            yield node
        finally:
            stopping.set()
            syncing.result()

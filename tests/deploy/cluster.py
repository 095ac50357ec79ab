"""A real Kubernetes control plane on loopback: etcd, the API server and its controllers."""

import json
import os
import secrets
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from cds_service.auth.signing import SigningKey
from tests.deploy.programs import need, run
from tests.rigs.servers import free_port, wait_for

CONTROLLERS = "deployment,replicaset,job,serviceaccount,pvc-protection,garbagecollector"


class Cluster:
    def __init__(self, api: httpx.Client, environment: dict[str, str]) -> None:
        self.api, self._environment = api, environment

    def run(self, *command: str | Path, **options) -> str:
        """For helm and kubectl, which see this cluster and no other."""
        return run(*command, env=self._environment, **options)

    def get(self, path: str) -> dict:
        return self.api.get(path).raise_for_status().json()

    def new_namespace(self) -> str:
        """One that admits only pods which meet the `restricted` standard."""
        labels = {f"pod-security.kubernetes.io/{it}": "restricted" for it in ("enforce", "warn")}
        body = {"metadata": {"generateName": "test-", "labels": labels}}
        made = self.api.post("/api/v1/namespaces", json=body).raise_for_status()
        return made.json()["metadata"]["name"]

    def define(self, group: str, kind: str) -> None:
        """A custom resource that takes any fields."""
        plural = f"{kind.lower()}s"
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1", "served": True, "storage": True}
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        }
        self.api.post(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            json={"metadata": {"name": f"{plural}.{group}"}, "spec": spec},
        ).raise_for_status()
        wait_for(lambda: self.api.get(f"/apis/{group}/v1/{plural}").is_success, kind, 120)


@contextmanager
def run_cluster(folder: Path) -> Iterator[Cluster]:
    """Each program's log is in `folder`."""
    need("etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm")
    token, port = secrets.token_hex(), free_port()
    url, authority = f"https://127.0.0.1:{port}", folder / "apiserver.crt"
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "accounts.pem").write_text(SigningKey.generate().pem())
    (folder / "kubeconfig").write_text(_kubeconfig(url, authority, token))
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "KUBECONFIG": str(folder / "kubeconfig"),
    }
    with ExitStack() as stack:

        def start(*command: str) -> subprocess.Popen:
            log = stack.enter_context((folder / f"{command[0]}.log").open("w"))
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        start(
            "etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
        )
        server = start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--service-account-key-file=accounts.pem",
            "--service-account-signing-key-file=accounts.pem",
            f"--service-account-issuer={url}",
        )
        wait_for((folder / "apiserver.key").exists, "the API server's certificate", 120)
        api = httpx.Client(
            base_url=url,
            verify=ssl.create_default_context(cafile=authority),
            headers={"Authorization": f"Bearer {token}"},
            timeout=60,
            trust_env=False,
        )
        stack.enter_context(api)

        def ready() -> bool:
            assert server.poll() is None, (folder / "kube-apiserver.log").read_text()[-2000:]
            with suppress(httpx.TransportError):
                return api.get("/readyz").is_success
            return False

        wait_for(ready, "the API server", 120)
        start(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig",
            "--secure-port=0",
            "--leader-elect=false",
            f"--controllers={CONTROLLERS}",
        )
        yield Cluster(api, environment)


def _kubeconfig(url: str, authority: Path, token: str) -> str:
    cluster = {"server": url, "certificate-authority": str(authority)}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
    )

"""Installs, upgrades and rolls back on a real API server under `restricted`, and calls the pods."""

import datetime as dt
import json
import re

import httpx
import psycopg
import pytest
import yaml
from starlette.responses import JSONResponse, Response

from cds_service.auth.signing import jwk_set
from tests import charts
from tests.deploy.cluster import run_cluster
from tests.deploy.node import Pod, run_node
from tests.deploy.programs import CHART, ROOT, FailedError
from tests.rigs.deployment import Deployment, auditor_header, hook_header, key_of
from tests.rigs.mock_ehr import BASE, MockEhr
from tests.rigs.servers import wait_for
from tests.rigs.service import PATIENT_VIEW, SITE

NAME = "nodule-cds"
LEDGER = "/var/lib/nodule-cds"
RECALIBRATION = ROOT / "tests/scoring/model_files/recalibration.json"
LOCAL_CODES = (
    "system,code,standard_system,standard_code\nurn:oid:1.2.3,TOB,http://loinc.org,72166-2\n"
)


class Release:
    """Two sites, with their keys in a Secret and their local codes among the chart's files."""

    def __init__(self, cluster, node, namespace, folder) -> None:
        self.cluster, self.node, self.namespace = cluster, node, namespace
        self.sites = Deployment(folder, "sqlite:///unused")
        config = re.sub("(?m)^database = .*", "", self.sites.config.read_text())
        self.config = config.replace("[[sites]]", '[[sites]]\nlocal_codes_file = "codes.csv"')
        keys = [f"--from-file={it}" for it in folder.iterdir() if it.suffix in (".pem", ".json")]
        self.kubectl("create", "secret", "generic", "nodule-cds-keys", *keys)
        self.values = {
            "image": {"repository": NAME},
            "config": self.config,
            "secrets": ["nodule-cds-keys"],
            "files": {"codes.csv": LOCAL_CODES},
        }

    def kubectl(self, *arguments: str, **options) -> str:
        return self.cluster.run("kubectl", "-n", self.namespace, *arguments, **options)

    def helm(self, *arguments, **options) -> str:
        waiting = ("--wait=watcher", "--timeout=3m")
        return self.cluster.run("helm", "-n", self.namespace, *arguments, *waiting, **options)

    def apply(self, **values) -> None:
        text = json.dumps(self.values | values)
        self.helm("upgrade", "--install", NAME, CHART, "--values=-", input=text)

    def get(self, kind: str, name: str = NAME) -> dict:
        return json.loads(self.kubectl("get", kind, name, "--output=json"))

    def pods(self, count: int = 1) -> list[Pod]:
        wait_for(lambda: len(self.node.running()) == count, f"{count} pods", 120)
        return self.node.running()

    def call(self, pod: Pod, patient: str, headers: dict | None = None) -> httpx.Response:
        body, headers = self.sites.call(patient), headers or hook_header()
        return httpx.post(pod.url() + PATIENT_VIEW, json=body, headers=headers, timeout=60)

    def cards(self, pod: Pod, patient: str) -> list[dict]:
        return self.call(pod, patient).raise_for_status().json()["cards"]

    def add_claim(self, name: str) -> None:
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        path = f"/api/v1/namespaces/{self.namespace}/persistentvolumeclaims"
        body = {"metadata": {"name": name}, "spec": spec}
        self.cluster.api.post(path, json=body).raise_for_status()


class ExportingEhr(MockEhr):
    """Its bulk export is ready at once."""

    def _get(self, path: str, query: str, accept: str = "fhir+json") -> Response:
        if path.endswith("$export"):
            return Response(status_code=202, headers={"Content-Location": f"{self.base}/Patient/_"})
        if path == "Patient/_":
            kinds = {it["resourceType"] for it in self.resources.values()}
            files = [{"type": it, "url": f"{self.base}/{it}/_file"} for it in kinds]
            now = dt.datetime.now(dt.UTC).isoformat()
            return JSONResponse(
                {"transactionTime": now, "requiresAccessToken": True, "output": files}
            )
        if path.endswith("/_file"):
            return Response("\n".join(map(json.dumps, self.all(path.partition("/")[0]))))
        return super()._get(path, query, accept)

    def _handle(self, seen, path: str, query: str, body: bytes) -> Response:
        if seen.method == "DELETE":
            return Response(status_code=202)
        return super()._handle(seen, path.replace("Group/", "Patient/"), query, body)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with run_cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def release(cluster, tmp_path):
    namespace = cluster.new_namespace()
    with run_node(cluster, namespace, tmp_path) as node:
        yield Release(cluster, node, namespace, tmp_path)


def test_sqlite_through_upgrade_rollback_restore_and_uninstall(release):
    release.apply()
    [first] = release.pods()
    assert release.cards(first, "before")[0]["indicator"] == "warning"
    assert "nodule_cds_requests_total" in httpx.get(first.url("metrics") + "/metrics").text
    assert httpx.get(first.url() + "/metrics").status_code == 404
    heads = first.exec("nodule-cds", "audit", "heads")
    first.exec("nodule-cds", "audit", "backup", f"{LEDGER}/backup.db")

    with pytest.raises(FailedError, match="pre-upgrade hooks failed"):
        release.apply(config=release.config.replace("deadline_ms", "deadline"))
    assert "did you mean `deadline_ms`" in release.node.last("prepare").log
    with pytest.raises(FailedError, match="leave the ledger's records behind"):
        release.apply(postgres={"secret": "database"})
    assert release.pods() == [first]
    assert release.cards(first, "after")[0]["indicator"] == "warning"

    release.apply(config=release.config.replace("[[sites]]", "[[sites]]\nsilent = true"))
    [second] = release.pods()
    assert release.cards(second, "silent") == []

    release.helm("rollback", NAME, "1")
    [third] = release.pods()
    # Only a ledger that remembers the first card tones the second down.
    assert release.cards(third, "after")[0]["indicator"] == "info"

    release.apply(maintenance=True)
    [idle] = release.pods()
    assert third.process.poll() is not None
    idle.exec("sh", "-c", _documented("mkdir replaced"))
    assert "Faults: 0" in idle.exec("nodule-cds", "audit", "verify", "--heads", "-", stdin=heads)
    release.helm("uninstall", NAME)
    release.pods(0)

    release.apply()
    [restored] = release.pods()
    assert release.cards(restored, "before")[0]["indicator"] == "info"
    assert release.cards(restored, "after")[0]["indicator"] == "warning"


def test_a_sweep_writes_to_the_ledger_that_the_service_has_open(release):
    scan = charts.study("swept", dt.datetime.now(dt.UTC).date() - dt.timedelta(days=7))
    ehr = ExportingEhr([charts.patient("swept"), scan, charts.nodule("swept", scan, 12)])
    ehr.register(SITE, jwk_set(key_of(SITE)))
    release.add_claim("work")
    release.kubectl("create", "configmap", "models", f"--from-file=mayo.json={RECALIBRATION}")
    with ehr.serve():
        site = '[[sites]]\nbulk = { group = "all" }\nmodel_files = ["mayo.json"]'
        config = release.config.replace(BASE, ehr.base).replace("[[sites]]", site)
        release.kubectl(
            "create", "secret", "generic", "own", f"--from-literal=config.toml={config}"
        )
        sweep = {"schedules": [{"site": SITE, "schedule": "@weekly", "claim": "work"}]}
        release.apply(config="", configSecret="own", configMaps=["models"], sweep=sweep)
        release.kubectl("create", "job", f"--from=cronjob/{NAME}-sweep-{SITE}", "now")
        wait_for(lambda: ehr.count("export"), "the export", 120)
        assert release.node.last("sweep").process.wait(120) == 0

    [service] = release.pods()
    url = f"{service.url()}/fhir/RiskAssessment?patient=swept"
    found = httpx.get(url, headers=auditor_header(), timeout=60).json()["entry"]
    assert any("mayo" in it["resource"]["method"]["coding"][0]["code"] for it in found)
    assert "swept" in (release.node.last("sweep").mounts["/work"] / "worklist.csv").read_text()


def test_the_manuals_values_give_replicas_on_postgres(release, postgres):
    for kind in ("ServiceMonitor", "PrometheusRule"):
        release.cluster.define("monitoring.coreos.com", kind)
    url = postgres.new_database()
    release.kubectl(
        "create", "secret", "generic", "nodule-cds-database", f"--from-literal=url={url}"
    )
    for block in re.findall(r"(?s)```yaml\n(.*?)```", _manual()):
        if "kind" in (values := yaml.safe_load(block)):
            release.kubectl("apply", "--filename=-", input=block)
        else:
            release.values = values | release.values
    release.apply(replicas=2, autoscaling={"enabled": False})
    one, other = release.pods(2)
    once = hook_header()
    assert release.call(one, "shared", once).json()["cards"][0]["indicator"] == "warning"
    assert release.call(other, "shared", once).status_code == 401
    assert release.cards(other, "shared")[0]["indicator"] == "info"

    with psycopg.connect(url, autocommit=True) as database:
        database.execute("UPDATE alembic_version SET version_num = version_num || '-later'")
        with pytest.raises(FailedError, match="pre-upgrade hooks failed"):
            release.apply()
        assert "a later version" in release.node.last("prepare").log
        assert release.pods(2) == [one, other]
        database.execute("UPDATE alembic_version SET version_num = left(version_num, -6)")

    release.apply(image={"repository": NAME, "tag": "next"})
    assert {it.container["image"] for it in release.node.running()} >= {f"{NAME}:next"}
    assert release.get("horizontalpodautoscaler")["spec"]["minReplicas"] == 2
    assert release.get("poddisruptionbudget")["spec"]["maxUnavailable"] == 1
    assert release.get("ingress")["spec"]["tls"][0]["hosts"] == ["nodules.hospital.example"]
    assert release.get("servicemonitor")["spec"]["endpoints"][0]["port"] == "metrics"
    alerts = yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())
    assert release.get("prometheusrule")["spec"] == alerts
    assert "postgresql:" not in json.dumps(release.get("deployment"))

    release.helm("rollback", NAME, "1")
    assert release.kubectl("get", "horizontalpodautoscalers", "--output=name") == ""
    assert release.cards(release.pods(2)[0], "shared")[0]["indicator"] == "info"

    # The namespace does refuse a pod that is not locked down.
    with pytest.raises(FailedError, match='violates PodSecurity "restricted'):
        release.kubectl("run", "plain", f"--image={NAME}", "--dry-run=server")


def _manual() -> str:
    return (ROOT / "docs" / "deployment.md").read_text()


def _documented(start: str) -> str:
    """The quoted shell command of the manual that starts so."""
    return re.search(f"'({start}[^']*)'", _manual())[1]

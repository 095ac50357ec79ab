"""What the chart renders and refuses, without a cluster."""

import json
import re

import pytest
import yaml

from tests.deploy.programs import CHART, ROOT, FailedError, need, run

LEAST = {"image": {"repository": "nodule-cds"}, "configSecret": "sites"}
POSTGRES = {"postgres": {"secret": "database"}}
INGRESS = {"enabled": True, "host": "cds.example.invalid", "tlsSecret": "tls"}
SWEEP = {"site": "general", "schedule": "@weekly", "claim": "work"}


def render(release: str = "nodule-cds", **values) -> list[dict]:
    need("helm")
    text = run("helm", "template", release, CHART, "--values=-", input=json.dumps(LEAST | values))
    return [it for it in yaml.safe_load_all(text) if it]


def specs(**values) -> dict[str, dict]:
    return {it["kind"]: it.get("spec") for it in render(**values)}


def inline(text: str) -> dict[str, str]:
    return {"config": text, "configSecret": ""}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": {"repository": ""}}, "Set image.repository"),
        ({"configSecret": ""}, "Give the sites"),
        ({"config": 'public_url = "https://a"'}, "Give the sites"),
        (inline('# public_url = "https://a"'), "Set public_url"),
        (inline('public_url = "https://a"\ndatabase = "postgresql://a"'), "Remove database"),
        ({"replicas": 2}, "need PostgreSQL"),
        ({"autoscaling": {"enabled": True}}, "need PostgreSQL"),
        (POSTGRES | {"persistence": {"existingClaim": "a"}}, "is for SQLite"),
        (POSTGRES | {"maintenance": True}, "is for SQLite"),
        (
            POSTGRES | {"autoscaling": {"enabled": True}, "resources": {"requests": {"cpu": None}}},
            "needs resources.requests.cpu",
        ),
        ({"ingress": INGRESS | {"tlsSecret": ""}}, "ingress.tlsSecret"),
        ({"ingress": INGRESS}, "networkPolicy.callers"),
        ({"serviceMonitor": {"enabled": True}}, "networkPolicy.scrapers"),
        ({"sweep": {"schedules": [SWEEP, SWEEP]}}, "general twice"),
        ({"sweep": {"schedules": [SWEEP | {"claim": "nodule-cds"}]}}, "its own claim"),
        ({"replicaCount": 2}, "replicaCount"),
        ({"service": {"port": 65536}}, "service.port"),
        ({"podSecurityContext": {"runAsUser": 0}}, "runAsUser"),
        ({"files": {"config.toml": ""}}, "config.toml"),
    ],
)
def test_values_that_cannot_work_are_refused_by_name(values, message):
    with pytest.raises(FailedError, match=message):
        render(**values)


def test_the_default_is_one_replica_on_a_volume_that_nobody_can_reach():
    made = specs()
    assert made.keys() == {"Deployment", "Job", "NetworkPolicy", "PersistentVolumeClaim", "Service"}
    assert made["Deployment"]["replicas"] == 1
    assert made["Deployment"]["strategy"] == {"type": "Recreate"}
    assert "Ingress" in made["NetworkPolicy"]["policyTypes"]
    assert "ingress" not in made["NetworkPolicy"]


def test_a_configuration_saved_by_notepad_is_accepted():
    assert "Secret" in specs(**inline('\ufeffpublic_url = "https://a"\r\n# database = "b"\r\n'))


def test_an_upgrade_leaves_the_count_to_the_autoscaler():
    assert "replicas" not in specs(**POSTGRES, autoscaling={"enabled": True})["Deployment"]


def test_a_sweep_of_sqlite_runs_on_the_node_of_the_service():
    made = specs(sweep={"schedules": [SWEEP]})
    pod = made["CronJob"]["jobTemplate"]["spec"]["template"]["spec"]
    [term] = pod["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert term["topologyKey"] == "kubernetes.io/hostname"
    assert term["labelSelector"] == made["Deployment"]["selector"]


def test_calls_go_to_no_pod_but_the_service():
    made = specs(sweep={"schedules": [SWEEP]}, podLabels={"app.kubernetes.io/component": "service"})
    selected = [
        made["Service"]["selector"].items() <= it["template"]["metadata"]["labels"].items()
        for it in (made["Deployment"], made["Job"], made["CronJob"]["jobTemplate"]["spec"])
    ]
    assert selected == [True, False, False]


@pytest.mark.parametrize("release", ["a", "a" * 53])
def test_any_site_id_gives_its_own_valid_name(release):
    sites = ["a", "A", "a-", "b" * 40, "b" * 39 + "c"]
    made = render(release, sweep={"schedules": [SWEEP | {"site": it} for it in sites]})
    names = {it["metadata"]["name"] for it in made if it["kind"] == "CronJob"}
    assert len(names) == len(sites)
    assert all(re.fullmatch("[a-z][a-z0-9-]{0,50}[a-z0-9]", it) for it in names)


def test_openshift_can_assign_the_user():
    ids = dict.fromkeys(["runAsUser", "runAsGroup", "fsGroup"])
    context = specs(podSecurityContext=ids)["Deployment"]["template"]["spec"]["securityContext"]
    assert context["runAsNonRoot"]
    assert not context.keys() & ids


def test_the_chart_is_of_this_version():
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert f'\nversion = "{version}"' in (ROOT / "pyproject.toml").read_text()

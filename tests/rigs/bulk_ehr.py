"""The mock EHR with a Bulk Data export of the Group `everyone`, and a site that may use it."""

import datetime as dt
import gzip
import json
from pathlib import Path
from urllib.parse import parse_qsl

from starlette.responses import JSONResponse, RedirectResponse, Response

from cds_service.auth.signing import SigningKey, jwk_set
from tests.rigs.mock_ehr import MockEhr, _refusal

KEY = SigningKey.generate("ES384")
NOT_EXPORTED = {"oracle": {"FamilyMemberHistory", "ServiceRequest", "ImagingStudy"}}


class BulkEhr(MockEhr):
    """An export is a snapshot. It is ready after `polls` polls, and its manifest has two pages.

    With `store`, another BulkEhr, each file redirects there, to a signed link that takes no token.
    `outcomes` go into the manifest's error file.
    """

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.register("us", jwk_set(KEY))
        self.exports, self.polls, self.outcomes, self.store = 0, 1, [], None
        self.files, self.taken, self.signature = {}, None, 0

    def _handle(self, seen, path, query, body):
        if path.startswith("signed/"):
            if "authorization" in seen.headers or query != f"signature={self.signature}":
                return Response(status_code=403)
            return Response(self.files[path.removeprefix("signed/")])
        if not path.startswith(("Group/", "bulk/")):
            return super()._handle(seen, path, query, body)
        if seen.headers.get("authorization", "").removeprefix("Bearer ") not in self.tokens:
            return _refusal(401, "login")
        if path == "Group/everyone/$export" and seen.headers.get("prefer") == "respond-async":
            return self._start(set(dict(parse_qsl(query))["_type"].split(",")))
        if path == f"bulk/status/{self.exports}" and self.files:
            return self._status(seen.method, query)
        name = path.removeprefix("bulk/files/")
        if name not in self.files:
            return _refusal(404, "not-found")
        if self.store:
            self.store.files = self.files
            link = f"{self.store.base}/signed/{name}?signature={self.store.signature}"
            return RedirectResponse(link, 307)
        return Response(gzip.compress(self.files[name]), headers={"Content-Encoding": "gzip"})

    def _start(self, types):
        if types & NOT_EXPORTED.get(self.profile, set()):
            return _refusal(400, "not-supported")
        self.exports += 1
        self.taken = dt.datetime.now(dt.UTC)
        found = {kind: self.all(kind) for kind in sorted(types)}
        found["OperationOutcome"] = self.outcomes
        self.files = {kind: ndjson(resources) for kind, resources in found.items() if resources}
        status = f"{self.base}/bulk/status/{self.exports}"
        return Response(status_code=202, headers={"Content-Location": status})

    def _status(self, method, query):
        if method == "DELETE":
            self.files = {}
            return Response(status_code=202)
        if self.polls:
            self.polls -= 1
            return Response(status_code=202, headers={"Retry-After": "0", "X-Progress": "half"})
        files = [{"type": it, "url": f"{self.base}/bulk/files/{it}"} for it in self.files]
        output = [it for it in files if it["type"] != "OperationOutcome"]
        page = {"transactionTime": self.taken.isoformat(), "requiresAccessToken": True}
        if query:
            return JSONResponse(page | {"output": output[2:], "error": files[len(output) :]})
        following = {"relation": "next", "url": f"{self.base}/bulk/status/{self.exports}?page=2"}
        return JSONResponse(page | {"output": output[:2], "error": [], "link": [following]})


def ndjson(resources):
    return "".join(json.dumps(it, ensure_ascii=False) + "\n" for it in resources).encode()


def write_config(folder: Path, ehr: BulkEhr, site: str = "", bulk: str = "") -> Path:
    """Of the site `north`, with its ledger in `folder`. `site` and `bulk` are further lines."""
    (folder / "backend.pem").write_text(KEY.pem())
    (folder / "keys.json").write_text(json.dumps(jwk_set(KEY)))
    (folder / "sites.toml").write_text(f"""
        database = "sqlite:///{folder}/ledger.db"
        [[sites]]
        id = "north"
        profile = "{ehr.profile}"
        fhir_servers = ["{ehr.base}"]
        client = {{ issuer = "https://ehr.example.invalid", tenant = "t", jwks_file = "keys.json" }}
        backend = {{ client_id = "us", private_key_file = "backend.pem" }}
        {site}
        [sites.bulk]
        group = "everyone"
        {bulk}
    """)
    return folder / "sites.toml"

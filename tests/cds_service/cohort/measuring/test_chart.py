"""Writing with the site's backend credentials, to a server without conditional create."""

import asyncio

from cds_service.cohort.measuring.chart import write
from mappings.fhir.measurements import measurement_observation
from scoring.chart import Measured
from tests.mappings.imaging.scans import DAY
from tests.rigs.deployment import Deployment
from tests.rigs.mock_ehr import MockEhr


def test_each_mask_is_written_once_and_a_persons_note_is_kept(tmp_path):
    with MockEhr().serve() as ehr:
        site = Deployment(tmp_path, "sqlite:///unused", ehr).settings.sites[0]

        def fate(mask, size_mm):
            measured = Measured(values={"measured_long_axis_mm": size_mm})
            resource = measurement_observation(
                measured, patient="p", study="s", scanned=DAY, mask=mask
            )
            return asyncio.run(write(site, resource)).partition(" ")[2]

        assert [fate("1.2/10", 9), fate("1.2/1", 9), fate("1.2/1", 9)] == [
            "written",
            "written",
            "unchanged",
        ]
        ehr.add(ehr.all("Observation")[0] | {"note": [{"text": "Checked"}]})
        assert fate("1.2/10", 11) == "updated"

        first, second = ehr.all("Observation")
    assert [it["component"][0]["valueQuantity"]["value"] for it in (first, second)] == [11, 9]
    assert first["note"] == [{"text": "Checked"}]
    assert ehr.count("token") > 0

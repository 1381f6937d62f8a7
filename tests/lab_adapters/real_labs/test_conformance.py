import pytest

from lab_adapters.conformance import PhysicalLabConformance
from tests.lab_adapters.real_labs.rigs import EVERY, on

pytestmark = pytest.mark.real_labs


@on(*EVERY)
class TestConformance(PhysicalLabConformance):
    @pytest.fixture
    def harness(self, rig):
        rig.hold()
        return rig

import re
from pathlib import Path

import pytest
from models import linear

import popart

HEADERS = Path(__file__).parents[2] / "include" / "popart"


def test_every_field_of_the_cpp_options_can_be_set():
    text = "".join((HEADERS / name).read_text() for name in ("iputuning.hpp", "sessionoptions.hpp"))
    structs = re.findall(r"^struct (\w+)(.*?)^};", text, re.MULTILINE | re.DOTALL)
    assert "SessionOptions" in dict(structs)
    for name, body in structs:
        settings = getattr(popart, name.replace("IpuTuning", "SessionOptions"))()
        fields = re.findall(r"^  [\w:<>, ]+ (\w+)(?: =[^;(]*)?;", body, re.MULTILINE)
        assert fields
        for field in fields:
            setattr(settings, field, getattr(settings, field))


def test_nested_options_write_through():
    options = popart.SessionOptions()
    options.engineOptions["abele.threads"] = "1"
    options.reportOptions = {"showExecutionSteps": "true"}
    options.weightTensorLocationSettings.location.storage = popart.TensorStorage.OffChip
    assert dict(options.engineOptions) == {"abele.threads": "1"}
    assert options.reportOptions["showExecutionSteps"] == "true"
    assert options.weightTensorLocationSettings.location.storage == popart.TensorStorage.OffChip


def test_a_misspelt_or_wrong_option_is_refused():
    with pytest.raises(AttributeError):
        linear(enablePipelinng=True)
    with pytest.raises(popart.popart_exception, match="accumulationFactor"):
        linear(accumulationFactor=2)


def test_patterns_chain():
    patterns = popart.Patterns(popart.PatternsLevel.NoPatterns)
    assert patterns.enablePattern("InPlace", True).enableRuntimeAsserts(False) is patterns
    assert patterns.InPlace
    patterns.InPlace = False
    assert not patterns.isPatternEnabled("InPlace")
    assert popart.Patterns(["InPlace"]).InPlace


def test_devices():
    manager = popart.DeviceManager()
    assert manager.createIpuModelDevice({"numIPUs": 2, "compileIPUCode": False}).numIpus == 2
    with manager.acquireAvailableDevice(numIpus=4) as device:
        assert (device.numIpus, device.isAttached) == (4, True)
    assert not device.isAttached


def test_the_log_has_a_level(capfd):
    logger = popart.getLogger("session")
    logger.info("hidden")
    logger.setLevel("INFO")
    logger.info("shown {}")
    logger.setLevel("WARN")
    logged = capfd.readouterr().err
    assert "shown {}" in logged
    assert "hidden" not in logged

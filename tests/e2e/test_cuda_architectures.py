"""What `-DSACCADE_CUDA_ARCHS=all` asks of each toolkit."""

import re
import subprocess

import pytest
from conftest import ROOT

MAXWELL_TO_TURING = [53, 60, 61, 62, 70, 72, 75]
GPUS = {
    "10.2": MAXWELL_TO_TURING,
    "11.4": [*MAXWELL_TO_TURING, 80, 86, 87],
    "12.9": [*MAXWELL_TO_TURING, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121],
    "13.0": [75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121],
}


@pytest.mark.parametrize("version", GPUS)
def test_all_has_code_for_every_gpu_of_the_toolkit(tmp_path, version):
    (tmp_path / "all.cmake").write_text(
        f'include("{ROOT}/cmake/CudaArchitectures.cmake")\nsaccade_all_architectures(archs {version})\n'
        'saccade_add_gencode(options "${archs}")\nmessage(STATUS "${options}")\n'
    )
    flags = subprocess.check_output(["cmake", "-P", tmp_path / "all.cmake"], text=True)
    binary, ptx = ([int(sm) for sm in re.findall(rf"code={kind}_(\d+)", flags)] for kind in ("sm", "compute"))
    assert set(binary + ptx) <= set(GPUS[version])
    for gpu in GPUS[version]:
        assert min(ptx) <= gpu or any(sm <= gpu and sm // 10 == gpu // 10 for sm in binary), gpu

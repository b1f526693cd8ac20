"""What NVIDIA's compiler makes of every kernel instance. None of this needs a GPU."""

import re
import subprocess
from collections import defaultdict
from functools import cache
from importlib import metadata
from unittest import mock

import pytest

from lpexplore.bundled import KERNELS
from lpexplore.ops import launch
from lpexplore.runtime import nvrtc
from tests.gpu.cases import CASES

pytestmark = pytest.mark.skipif(bool(nvrtc.missing()), reason=str(nvrtc.missing()))

SOURCES = sorted(path.name for path in KERNELS.glob("*.cu") if path.name != "compare.cu")
every_source = pytest.mark.parametrize("source", SOURCES)
every_arch = pytest.mark.parametrize("arch", ["sm_80", "sm_90"])

# What shipped goes an element at a time, and the gradient of a count is zero whatever x and y are.
NO_WIDE_LOADS = re.compile(
    "embedding_backward_(misaligned|paired_atomic)|mean_narrow_|.*_backward.*NonZeros"
)
# The 16-byte loads and stores in one turn of the hot loop.
HOT_LOOPS = {
    "embedding<__half>": (1, 1),
    "lerp_scalar_weight<__half, TwoBranch>": (2, 1),
    "lerp_scalar_weight<float, TwoBranch>": (2, 1),
    "lerp_backward_scalar_weight<__nv_bfloat16, float>": (3, 2),
    "logical_binary<__half, __half, And>": (2, 0),
    "mean_float32_tree<__half, AlongRows>": (4, 0),
    "pairwise_distance<__half, __half, float, Euclidean<float>, AlongRows>": (4, 0),
    "pairwise_distance_backward<__half, __half, float, Euclidean<float>>": (2, 2),
    "mean_backward<__half>": (0, 1),
    "adamw<__half, __half, float, __half, float, ToNearest>": (6, 5),
    "adamw<float, float, float, float, float, ToNearest>": (4, 3),
}


@cache
def instances():
    """The instances in each file that the cases launch, found without running them."""
    found = defaultdict(set)

    def note(path, name, **_):
        return lambda *_: found[path.name].add(name)

    with mock.patch.object(launch, "Kernel", note):
        launch.kernel.cache_clear()
        for case in CASES.values():
            case.run("cpu")
    launch.kernel.cache_clear()
    return {source: sorted(names) for source, names in found.items()}


def compiled(source, arch):
    return nvrtc.compile_cubin(KERNELS / source, instances()[source], arch)


def disassembled(cubin, folder):
    """Each instance's SASS."""
    try:
        files = metadata.files("nvidia-cuda-nvdisasm")
    except metadata.PackageNotFoundError:
        pytest.skip("needs nvidia-cuda-nvdisasm")
    nvdisasm = next(file.locate() for file in files if file.stem == "nvdisasm")
    (folder / "kernels.cubin").write_bytes(cubin.image)
    command = [nvdisasm, "--print-code", folder / "kernels.cubin"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    _, *pieces = re.split(r"^\.text\.(\w+):$", listing, flags=re.MULTILINE)
    sections = dict(zip(pieces[::2], pieces[1::2], strict=True))
    return {name: sections[symbol] for name, symbol in cubin.lowered_names.items()}


def wide_accesses_in_loops(sass):
    """(16-byte loads, 16-byte stores) between each backward branch and its label."""
    labels = {match[1]: match.start() for match in re.finditer(r"^(\.L_\w+):", sass, re.MULTILINE)}
    branches = re.finditer(r"BRA\b[^`\n]*`\((\.L_\w+)\)", sass)
    loops = (sass[labels[branch[1]] : branch.start()] for branch in branches)
    return {
        tuple(len(re.findall(rf"\b{access}\.E\.128", loop)) for access in ("LDG", "STG"))
        for loop in loops
    }


@every_source
def test_the_cases_reach_every_kernel(source):
    defined = set(re.findall(r"__global__ void (\w+)", (KERNELS / source).read_text()))
    assert defined == {name.partition("<")[0] for name in instances()[source]} - {"merge_partials"}


@every_source
@every_arch
def test_every_instance_compiles_cleanly_and_spills_nothing(source, arch):
    cubin = compiled(source, arch)
    assert "warning" not in cubin.log
    for name, symbol in cubin.lowered_names.items():
        statistics = re.search(rf"Function properties for {symbol}\n(.*)", cubin.log)[1]
        assert re.findall(r"(\d+) bytes (?:stack|spill)", statistics) == ["0"] * 3, name


@every_source
@every_arch
def test_the_hot_loops_move_16_bytes_at_a_time(source, arch, tmp_path):
    for name, sass in disassembled(compiled(source, arch), tmp_path).items():
        loops = wide_accesses_in_loops(sass)
        assert any(loads for loads, _ in loops) != bool(NO_WIDE_LOADS.match(name)), name
        if name in HOT_LOOPS:
            assert HOT_LOOPS[name] in loops, name


def test_the_named_hot_loops_exist():
    assert HOT_LOOPS.keys() <= {name for names in instances().values() for name in names}

"""The simulator's C interface, as docs/simulator.md gives it."""

import json
from pathlib import Path

import pytest

import rocwheel
from support.commands import CORE, run
from support.hip import compile_hip

START = f"""
import ctypes, json, sys
from ctypes import byref, c_size_t, c_uint32, c_void_p
path = "{Path(rocwheel.__file__).with_name("librocwheel_simulator.so")}"
simulator = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
simulator.rocwheel_simulator_take_events.restype = ctypes.c_char_p
start = simulator.rocwheel_simulator_start
events = lambda: json.loads(simulator.rocwheel_simulator_take_events())
"""
# HIP arrives as a dependency of a library that is not opened globally.
LAUNCH = """
assert start(sys.argv[1].encode()) == 0
ctypes.CDLL(sys.argv[2])
kernels, hip = ctypes.CDLL(sys.argv[3]), ctypes.CDLL(None)

def upload(words):
    address, array = c_void_p(), (c_uint32 * len(words))(*words)
    assert hip.hipMalloc(byref(address), c_size_t(4 * len(words))) == 0
    assert hip.hipMemcpy(address, array, c_size_t(4 * len(words)), 1) == 0
    return address

def download(address, count):
    array = (c_uint32 * count)()
    assert hip.hipMemcpy(array, address, c_size_t(4 * count), 2) == 0
    return list(array)

output = upload([7] * 100)
kernels.launch_reverse(1, 100, upload(range(100)), output)
print(json.dumps([events(), download(output, 100)]))
"""
ARITHMETIC = """
import random
rng, edges = random.Random(1), [0, 1, 2, 31, 32, 0xFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
inputs = [rng.choice([rng.choice(edges), rng.getrandbits(32)]) for _ in range(3 * 400)]
expected = (c_uint32 * (400 * 128))()
kernels.on_host(400, (c_uint32 * len(inputs))(*inputs), expected)
for kernel, groups, items in [("by_lane", 5, 80), ("by_group", 400, 1)]:
    output = upload([0] * len(expected))
    kernels["launch_" + kernel](groups, items, upload(inputs), output)
    assert [(each["kernel"], each["level"]) for each in events()] == [(kernel, "computed")]
    pairs = enumerate(zip(download(output, len(expected)), expected))
    wrong = {index % 128 for index, (ours, theirs) in pairs if ours != theirs}
    assert not wrong, (kernel, wrong)
"""


def launch(environment, folder, target, *flags, then=""):
    """The library of kernels, the events of one launch from it, and the numbers that that gave."""
    flags = [f"--offload-arch={target}", "-ffp-contract=off", *flags]
    compiled = compile_hip("simulated.hip", folder / "kernels.o", *flags)
    library = folder / "libkernels.so"
    [hip] = (environment.site / CORE).glob("lib/libamdhip64.so.*")
    run("clang-19", "-shared", compiled, hip, "-lm", "-o", library)
    env = {"HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "home")}
    printed = environment.evaluate(START + LAUNCH + then, target, hip, library, env=env)
    assert not (folder / "home").exists()
    return str(library), *json.loads(printed)


@pytest.mark.corpus
@pytest.mark.parametrize("flag", ["-mno-wavefrontsize64", "-mwavefrontsize64"])
def test_kernels_give_the_hosts_bits(corpus_environment, tmp_path, flag):
    library, events, output = launch(corpus_environment, tmp_path, "gfx1100", flag, then=ARITHMETIC)
    event = {"event": "launch", "kernel": "reverse", "code_object": library}
    assert events == [{**event, "level": "computed", "reason": None}]
    assert output == list(range(100))[::-1]


@pytest.mark.corpus
def test_a_gpu_with_no_interpreter_launches_and_writes_nothing(corpus_environment, tmp_path):
    _, [event], output = launch(corpus_environment, tmp_path, "gfx803")
    assert (event["level"], event["reason"]) == ("launched", "gfx803 kernels are not interpreted")
    assert output == [7] * 100


@pytest.mark.corpus
def test_a_program_may_open_hsas_unversioned_name(corpus_environment, tmp_path):
    """RCCL does, and finds the wheels' empty library of that name."""
    forwarder = tmp_path / "libhsa-runtime64.so"
    run("cc", "-shared", "-xc", "/dev/null", "-o", forwarder)
    again = f"""ctypes.CDLL("{forwarder}")
kernels.launch_reverse(1, 100, upload(range(100)), output)
assert download(output, 100)[0] == 99"""
    launch(corpus_environment, tmp_path, "gfx1100", then=again)


def test_one_known_gpu_can_be_started(sample_environment):
    program = (
        START + "print(json.dumps([(start(name.encode()), events()) for name in sys.argv[1:]]))"
    )
    answers = json.loads(sample_environment.evaluate(program, "gfx9999", "gfx1100", "gfx1101"))
    refused = {"event": "refused", "call": "rocwheel_simulator_start"}
    assert answers == [
        [101, [{**refused, "cause": "gfx9999 is not a known GPU"}]],
        [0, []],
        [1, [{**refused, "cause": "the simulator has been started already"}]],
    ]

"""record --gpu-counters: on a stand-in for NVML, and on a sysfs and a /proc laid out as the kernel's."""

import ctypes
import json
import os
import shutil
import struct
import time
from pathlib import Path

import pytest
from support import BUILD, REPLAY, child_named, compiles, needs_cuda, notes, record, run, spans, sql, summary
from test_control import PUPPET, Run, wait_for

pytestmark = pytest.mark.records
NVMLS = sorted((BUILD / "tests").glob("nvml-*"))
needs_nvml = pytest.mark.skipif(not NVMLS, reason="NVML's headers (build/nvml) are absent")
ALL_OF_NVML = (
    "clock=1900 memory_clock=2600 power=250500 limit=700000 temperature=61 used=5 busy=97 sent=30 received=40"
)
THROTTLING = ("throttled by power", "throttled by heat", "throttled by hardware")
CLOCK = "GPU clock"


class Machine:
    def __init__(self, folder):
        self.root, self.trace = folder / "root", folder / "run.gpuline"
        self.root.mkdir()
        self.env = {"GPULINE_SYSTEM_ROOT": str(self.root), "STANDIN_NVML": str(folder / "nvml")}
        self.env["LD_LIBRARY_PATH"] = str(NVMLS[-1] if NVMLS else folder)

    def write(self, folder, files):
        """Each file changes at once, as those of sysfs do."""
        for name, value in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / "next").write_bytes(value if isinstance(value, bytes) else f"{value}\n".encode())
            (self.root / "next").rename(folder / name)

    def nvml(self, *gpus):
        self.write(self.root.parent, {"nvml": "\n".join(f"gpu {gpu}" for gpu in gpus)})

    def gpu(self, driver, bus, files=None):
        """As in sysfs, the driver's folder has a link to the device's."""
        address = f"0000:{bus:02x}:00.0"
        folder, drivers = self.root / "sys/devices" / address, self.root / "sys/bus/pci/drivers" / driver
        self.write(folder, {"power/runtime_status": "active", "power/control": "on"} | (files or {}))
        (drivers / "module").mkdir(parents=True, exist_ok=True)
        (drivers / address).symlink_to(folder)
        return folder

    def run(self, *flags, program=PUPPET):
        return Run(self.trace, "--gpu-counters", *flags, program=program, env=self.env)

    def samples(self, trace=None):
        """By device, or for a GPU that has none by its address; then by name."""
        found = {}
        query = "SELECT device, track, name, value FROM counters ORDER BY time_ns"
        for device, track, name, value in sql(trace or self.trace, query):
            owner = device or track.removeprefix(f"{name} of ").split()[0]
            found.setdefault(owner, {}).setdefault(name, []).append(value)
        return found

    def so_far(self, owner, name):
        return self.samples(f"{self.trace}.recording").get(owner, {}).get(name, [])

    def wait_for_more(self, owner, name, count=2):
        before = len(self.so_far(owner, name))
        wait_for(lambda: len(self.so_far(owner, name)) >= before + count)

    def first_readings(self):
        with self.run():
            pass
        return {
            owner: {name: each[0] for name, each in named.items()} for owner, named in self.samples().items()
        }

    def message(self, code):
        return next(note["message"] for note in summary(self.trace)["notes"] if note["code"] == code)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def throttled(*values):
    return dict(zip(THROTTLING, values, strict=True))


@needs_nvml
def test_the_layouts_are_those_of_the_real_headers():
    for header in (BUILD / "nvml").glob("*/targets/*/include/nvml.h"):
        compiles("nvml.c", header.parent)


@pytest.mark.parametrize("library", NVMLS, ids=lambda path: path.name)
@pytest.mark.parametrize("is_in_sysfs", [True, False])
def test_nvml_gives_what_each_gpu_supports(machine, library, is_in_sysfs):
    machine.env["LD_LIBRARY_PATH"] = str(library)
    machine.nvml(f"bus=26 uuid=1 {ALL_OF_NVML} reasons=4", "bus=2 hidden=1", "bus=3 temperature=40")
    for bus in (26, 2, 3, 4) if is_in_sysfs else ():
        machine.gpu("nvidia", bus)
    assert machine.first_readings() == {
        "0000:1a:00.0": {
            CLOCK: 1900,
            "memory clock": 2600,
            "power": 250.5,
            "power limit": 700,
            "temperature": 61,
        }
        | {"memory used": 5 << 30, "utilization": 97, "PCIe sent": 30, "PCIe received": 40}
        | throttled(1, 0, 0),
        "0000:03:00.0": {"temperature": 40},
    }
    assert not [code for code in notes(summary(machine.trace)) if code.startswith("gpu-") or "running" in code]


@needs_nvml
def test_idleness_and_set_clocks_are_no_throttling(machine):
    expected = {0x113: (0, 0, 0), 0x20: (0, 1, 0), 0x48: (0, 1, 0), 0x88: (1, 0, 0), 0x8: (0, 0, 1)}
    machine.nvml(*(f"bus={bus} reasons={bits}" for bus, bits in enumerate(expected)))
    assert machine.first_readings() == {
        f"0000:{bus:02x}:00.0": throttled(*values) for bus, values in enumerate(expected.values())
    }


@needs_nvml
@needs_cuda
def test_cuda_devices_get_their_counters_by_uuid_and_not_by_number(machine):
    machine.nvml("bus=1 uuid=7 clock=700", "bus=2 uuid=8 clock=800", "bus=3 uuid=9 clock=900")
    with machine.run(program=(REPLAY, BUILD / "tests" / "cupti-toolkit" / "libcupti.so.13")) as program:
        program.do("init", "device device=0 uuid=9 name=A", "device device=1 uuid=7 name=B")
        program.do("kernel id=1 device=0 stream=7 name=k", "kernel id=2 device=1 stream=8 name=k")
    clocks = {owner: set(named[CLOCK]) for owner, named in machine.samples().items()}
    assert clocks == {"GPU 0": {900}, "GPU 1": {700}, "0000:02:00.0": {800}}


def test_hip_devices_get_theirs_by_pci_address(machine):
    for bus in (0x0C, 0x22, 0x38):
        machine.gpu("amdgpu", bus, {"gpu_busy_percent": bus})
    standin = BUILD / "tests" / "rocprofiler-sdk"
    machine.env["LD_LIBRARY_PATH"] = str(standin)
    with machine.run(program=(REPLAY, standin / "librocprofiler-sdk.so")) as program:
        program.do("init", "kernel id=1 device=0 name=k", "kernel id=2 device=1 name=k")
    found = {owner: set(named["utilization"]) for owner, named in machine.samples().items()}
    assert found == {"GPU 0": {0x38}, "GPU 1": {0x22}, "0000:0c:00.0": {0x0C}}


@needs_nvml
def test_a_gpu_that_is_lost_or_hangs_costs_only_its_own_counters(machine):
    machine.nvml("bus=1 clock=1", "bus=2 clock=2", "bus=3 clock=3")
    with machine.run():
        machine.nvml("bus=1 lost=1", "bus=2 hangs=1", "bus=3 clock=3")
        machine.wait_for_more("0000:03:00.0", CLOCK, 3)
        wait_for(lambda: "gpu-counters-lost" in notes(summary(f"{machine.trace}.recording")))
    assert [set(named[CLOCK]) for _, named in sorted(machine.samples().items())] == [{1}, {2}, {3}]
    assert "0000:01:00.0 (Stand-in GPU) stop early: GPU is lost" in machine.message("gpu-counters-lost")
    assert "still-running" not in notes(summary(machine.trace))


@needs_nvml
def test_a_library_that_crashes_or_hangs_does_not_stop_the_run(machine):
    machine.gpu("nvidia", 1)
    for fault, cause in (("crashes", "perhaps in a driver's library"), ("hangs", "slow to answer")):
        machine.nvml(f"bus=1 {fault}=1")
        with machine.run() as program:
            program.do("step")
        assert cause in machine.message("gpu-counters-unavailable") and summary(machine.trace)["events"] == 1
    machine.nvml("bus=1 clock=1")
    with machine.run() as program:
        children = Path(f"/proc/{program.process.pid}/task/{program.process.pid}/children")
        helper = str(child_named(program.process.pid, "gpu-counters"))
        machine.nvml("bus=1 crashes=1")
        wait_for(lambda: helper not in children.read_text().split())
    assert "perhaps in a driver's library" in machine.message("gpu-counters-lost")


@needs_nvml
def test_a_total_that_wraps_gives_no_rate(machine):
    machine.nvml("bus=1 nvlink=4000000000")
    with machine.run():
        machine.nvml("bus=1 nvlink=5")
        machine.wait_for_more("0000:01:00.0", "NVLink sent", 3)
        machine.nvml("bus=1 nvlink=1005")
        wait_for(lambda: any(machine.so_far("0000:01:00.0", "NVLink sent")))
    (named,) = machine.samples().values()
    (rate,) = filter(None, named.pop("NVLink sent"))
    assert 0 < rate < 1000 / 0.04 and named == {}


def test_with_no_gpu_the_run_goes_on_and_doctor_says_why(machine):
    trace, result = record(machine.root, *PUPPET, flags=["--gpu-counters"], input=b"step\n", env=machine.env)
    assert "there is no GPU of NVML, amdgpu, i915 or xe" in result.err and summary(trace)["events"] == 1

    def row():
        return json.loads(run("doctor", "--json", env=machine.env).out)["sources"][-1]

    assert (row()["name"], row()["can_record"]) == ("sensors", False) and row()["fix"]
    machine.gpu("amdgpu", 3, {"gpu_busy_percent": 1, "mem_info_vram_used": 2})
    machine.gpu("nvidia", 4)
    assert row()["can_record"] and "0000:03:00.0 (amdgpu): memory used, utilization" in row()["detail"]
    assert ("Driver Not Loaded" if NVMLS else "no libnvidia-ml") in row()["detail"]


def metrics(version, size, at, bits):
    """amdgpu fills what a chip lacks with ones."""
    table = bytearray(struct.pack("<HBB", size, *version).ljust(size, b"\xff"))
    struct.pack_into("<Q", table, at, bits)
    return {"gpu_metrics": bytes(table)}


def hwmon(number, name, **files):
    return {f"hwmon/hwmon{number}/{file}": value for file, value in (files | {"name": name}).items()}


def test_amdgpu(machine):
    card = hwmon(4, "amdgpu", freq1_input=2_100_000_000, freq2_input=1_000_000_000, power1_average=203_000_000)
    card |= hwmon(4, "amdgpu", power1_cap=255_000_000, temp1_input=54_000, temp1_label="edge")
    card |= {"gpu_busy_percent": 99, "mem_info_vram_used": 3 << 32}
    machine.gpu("amdgpu", 1, card | metrics((1, 3), 120, 112, 1 << 36))
    instinct = hwmon(5, "amdgpu", power1_input=500_000_000, temp2_input=70_000, temp2_label="junction")
    # A read that fails, as each does during a reset.
    instinct |= {"gpu_busy_percent/unreadable": 0}
    machine.gpu("amdgpu", 2, instinct | metrics((1, 5), 360, 112, 1))
    machine.gpu("amdgpu", 3, metrics((2, 3), 152, 120, 1 << 5 | 1 << 57))
    machine.gpu("amdgpu", 4, metrics((2, 2), 128, 120, 2**64 - 1))
    assert machine.first_readings() == {
        "0000:01:00.0": {CLOCK: 2100, "memory clock": 1000, "power": 203, "power limit": 255}
        | {"temperature (edge)": 54, "utilization": 99, "memory used": 3 << 32}
        | throttled(0, 1, 0),
        "0000:02:00.0": {"power": 500, "temperature (junction)": 70},
        "0000:03:00.0": throttled(1, 0, 1),
    }
    assert "0000:04:00.0 (amdgpu): its driver gives no counters" in machine.message("gpu-counters-unavailable")


def intel_reasons(prefix, *those_set):
    reasons = ("pl1", "pl2", "pl4", "thermal", "prochot", "ratl", "vr_thermalert", "vr_tdc")
    return {prefix + reason: int(reason in those_set) for reason in reasons}


def test_i915_and_xe(machine):
    arc = {"drm/card1/gt/gt0/rps_act_freq_mhz": 2400} | intel_reasons(
        "drm/card1/gt/gt0/throttle_reason_", "pl2"
    )
    arc |= hwmon(2, "i915_gt0", power1_max=1) | hwmon(3, "i915", power1_max=190_000_000, energy1_input=10**12)
    folder = machine.gpu("i915", 1, arc)
    machine.gpu("i915", 2, {"drm/card0/gt_act_freq_mhz": 300})
    xe = {"tile0/gt0/freq0/act_freq": 2850} | intel_reasons("tile0/gt0/freq0/throttle/reason_", "prochot")
    machine.gpu("xe", 3, xe | hwmon(6, "xe", power1_max=0, power2_max=150_000_000))
    with machine.run():
        machine.write(folder, hwmon(3, "i915", energy1_input=10**12 + 10**7))
        wait_for(lambda: any(machine.so_far("0000:01:00.0", "power")))
    found = machine.samples()
    (watts,) = filter(None, found["0000:01:00.0"].pop("power"))
    assert 10 / 60 < watts < 10 / 0.04
    assert {owner: {name: each[0] for name, each in named.items()} for owner, named in found.items()} == {
        "0000:01:00.0": {CLOCK: 2400, "power limit": 190} | throttled(1, 0, 0),
        "0000:02:00.0": {CLOCK: 300},
        "0000:03:00.0": {CLOCK: 2850, "power limit (package)": 150} | throttled(0, 1, 0),
    }


def open_drm_file(machine, program, fd, node, text):
    """Under the pid of the recorded program, which is the launcher's last child."""
    pid = program.process.pid
    folder = machine.root / "proc" / Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[-1]
    machine.write(folder, {f"fdinfo/{fd}": f"pos:\t0\n{text}"})
    (folder / "fd").mkdir(exist_ok=True)
    if not (folder / "fd" / str(fd)).is_symlink():
        (folder / "fd" / str(fd)).symlink_to(f"/dev/dri/{node}")
    return folder / "fdinfo"


def test_the_programs_own_use_counts_each_client_once(machine):
    machine.gpu("xe", 3, {"drm/renderD128/dev": "226:128", "tile0/gt0/freq0/act_freq": 1})
    machine.gpu("amdgpu", 4, {"drm/renderD129/dev": "226:129", "gpu_busy_percent": 1})
    xe, amd, use = "0000:03:00.0", "0000:04:00.0", "program's use of ccs"

    def of_xe(busy, whole):
        return (
            f"drm-driver:\txe\ndrm-client-id:\t7\ndrm-pdev:\t{xe}\ndrm-total-vram0:\t9 MiB\n"
            "drm-resident-vram0:\t3 MiB\ndrm-resident-system:\t4096\n"
            f"drm-cycles-ccs:\t{busy}\ndrm-total-cycles-ccs:\t{whole}\ndrm-engine-capacity-ccs:\t4"
        )

    def of_amd(client, gfx_ns):
        return (
            f"drm-client-id:\t{client}\ndrm-pdev:\t{amd}\ndrm-memory-vram:\t5 KiB\ndrm-engine-gfx:\t{gfx_ns} ns"
        )

    with machine.run() as program:
        for fd, client in ((4, 1), (5, 1), (6, 2)):
            open_drm_file(machine, program, fd, "renderD129", of_amd(client, 10**15))
        open_drm_file(machine, program, 3, "renderD128", of_xe(1000, 10_000))
        machine.wait_for_more(xe, "program's device memory")
        # The busy count falls for a moment, and then the GPU's clock wraps.
        for busy, whole in ((3000, 11_000), (2000, 12_000), (4000, 13_000), (4000, 50), (8000, 1050)):
            open_drm_file(machine, program, 3, "renderD128", of_xe(busy, whole))
            machine.wait_for_more(xe, "program's device memory", 3)
        open_drm_file(machine, program, 6, "renderD129", of_amd(2, 10**15 + 10**6))
        wait_for(lambda: any(machine.so_far(amd, "program's use of gfx")))
    found = machine.samples()
    assert found[xe][use] == [50, 0, 25, 100]
    assert (found[xe]["program's device memory"][-1], found[xe]["program's system memory"][-1]) == (
        3 << 20,
        4096,
    )
    assert (
        found[amd]["program's device memory"][-1] == 10 << 10 and max(found[amd]["program's use of gfx"]) < 2.5
    )


class Reads:
    """Tells whether any file in some folders has been opened."""

    def __init__(self, *folders):
        libc, opened = ctypes.CDLL(None), 0x20
        self.events = os.fdopen(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0)
        assert all(
            libc.inotify_add_watch(self.events.fileno(), bytes(folder), opened) > 0 for folder in folders
        )

    def happened(self):
        with self.events:
            return bool(self.events.read(4096))


def test_a_sleeping_gpu_is_not_woken_and_an_idle_one_is_let_sleep(machine):
    sleeps = {"power/control": "auto", "power/autosuspend_delay_ms": 3_600_000}
    clock = hwmon(1, "amdgpu", freq1_input=5_000_000) | {"drm/renderD128/dev": "226:128"}
    asleep = machine.gpu("amdgpu", 1, clock | sleeps | {"power/runtime_status": "suspended"})
    machine.gpu("amdgpu", 2, hwmon(2, "amdgpu", freq1_input=1) | sleeps | {"gpu_busy_percent": 0})
    machine.gpu("nvidia", 3, {"power/runtime_status": "suspended"})
    machine.nvml("bus=3 clock=1")
    reads = Reads(asleep, asleep / "hwmon/hwmon1")
    with machine.run() as program:
        reads_of_client = Reads(open_drm_file(machine, program, 3, "renderD128", "drm-client-id:\t1"))
        machine.wait_for_more("0000:01:00.0", "asleep", 8)
        assert not reads.happened() and not reads_of_client.happened()
        machine.write(asleep, {"power/runtime_status": "active"})
        machine.wait_for_more("0000:01:00.0", CLOCK, 3)
    found = machine.samples()
    assert (found["0000:01:00.0"]["asleep"][-1], len(found["0000:02:00.0"][CLOCK])) == (0, 1)
    assert list(found["0000:03:00.0"]) == ["asleep"] and not list(machine.root.parent.glob("nvml.woke*"))


def test_a_gpu_that_is_unplugged_is_noted(machine):
    folder = machine.gpu("amdgpu", 1, {"gpu_busy_percent": 1})
    with machine.run():
        shutil.rmtree(folder)
        wait_for(lambda: "gpu-counters-lost" in notes(summary(f"{machine.trace}.recording")))
    assert "its driver has let go of it" in machine.message("gpu-counters-lost")


def test_nothing_is_read_while_paused_and_our_reads_are_not_the_programs(machine):
    folder = machine.gpu("amdgpu", 1, {"gpu_busy_percent": 1})
    with machine.run("--paused", "--trace", "io"):
        reads = Reads(folder)
        time.sleep(0.3)
        assert not reads.happened()
        machine.write(folder, {"gpu_busy_percent": 2})
        run("start", machine.trace)
        machine.wait_for_more("0000:01:00.0", "utilization")
    assert set(machine.samples()["0000:01:00.0"]["utilization"]) == {2}
    assert [span for span in spans(machine.trace) if span["kind"] != "counter"] == []

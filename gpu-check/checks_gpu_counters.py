"""--gpu-counters, against nvidia-smi where there is one, and else on whatever GPU OpenCL has."""

import json
import shutil
from typing import Any

from harness import Check, Failed, Skipped, check

QUERY = "SELECT device, name, min(value) AS least, max(value) AS most FROM counters GROUP BY 1, 2"
# What no working GPU is outside of. A wrong unit is.
PLAUSIBLE = {"GPU clock": (100, 5000), "power": (1, 2500), "temperature": (5, 120), "utilization": (0, 100)}


def agree_with_nvidia_smi(c: Check, ours: dict[str, Any]) -> None:
    c.equal(
        "NVML gives the clock, the power and the reasons",
        {"GPU clock", "power", "throttled by power"} - set(ours),
        set(),
    )
    limits = c.run(["nvidia-smi", "--query-gpu=enforced.power.limit", "--format=csv,noheader,nounits"]).split()
    if "power limit" in ours:
        found = f"{ours['power limit']['most']:.2f}"
        c.holds("the power limit is nvidia-smi's", found in limits, f"{found} W, of {', '.join(limits)}")


@check(seconds=40)
def counters(c: Check) -> None:
    is_nvidia = shutil.which("nvidia-smi") is not None
    sensors = json.loads(c.run([c.setting.gpuline, "doctor", "--json"]))["sources"][-1]
    if not sensors["can_record"]:
        raise Failed(sensors["detail"]) if is_nvidia else Skipped("a driver that has counters is not installed")
    c.say("INFO", sensors["detail"])
    program = c.setting.programs / ("streams" if is_nvidia else "opencl-overlap")
    trace = c.record([program], "--gpu-counters")
    rows = json.loads(c.run([c.setting.gpuline, "sql", "--json", trace.path, QUERY]))["rows"]
    ours = {row["name"]: row for row in rows if row["device"]}
    c.holds("the GPU that ran the kernels has counters", bool(ours), ", ".join(ours) or "none")
    for name, (least, most) in PLAUSIBLE.items():
        if name in ours:
            c.holds(f"{name} is plausible", least <= ours[name]["most"] <= most, f"up to {ours[name]['most']}")
    if is_nvidia:
        agree_with_nvidia_smi(c, ours)

"""Checks gpuline against a real GPU, and prints PASS, FAIL, SKIP or INFO for each thing.

The report and the raw recordings are left in $OUT, or else in a folder named results beside this script.
Attach them to a bug report.
"""

import argparse
import os
import signal
import sys
import tarfile
import tempfile
import time
import traceback
from pathlib import Path

# Each of these adds its checks as it is imported, and they run in this order.
import checks_cuda  # noqa: F401
import checks_gpu_counters  # noqa: F401
import checks_opencl_vulkan  # noqa: F401
import checks_opengl  # noqa: F401
import checks_python  # noqa: F401
from harness import CHECKS, HERE, Check, Failed, Report, Setting, Skipped

TIME_LIMIT_S = 420
KEPT_FOR_EACH_LATER_CHECK_S = 6
PACKING_LIMIT_S = 30
# Few and small, for machines from which only so much can be copied back.
ARCHIVES_MAX, ARCHIVE_MAX_BYTES = 3, 15 << 20


def out_of_time(*_: object) -> None:
    raise Failed("it used up its time")


def run_checks(names: list[str], setting: Setting, report: Report, limit_s: float) -> None:
    end = time.monotonic() + limit_s
    for index, name in enumerate(names):
        function, own_limit_s = CHECKS[name]
        # One that hangs must leave time for those after it.
        left_s = end - time.monotonic()
        later = len(names) - index - 1
        seconds = min(own_limit_s, max(left_s - later * KEPT_FOR_EACH_LATER_CHECK_S, left_s / (later + 1)))
        check = Check(name, setting, report, seconds)
        try:
            if seconds <= 0:
                raise Failed("it was not run, as no time was left")
            # Commands have their own deadline. This is for a check that hangs between them.
            signal.setitimer(signal.ITIMER_REAL, seconds + 3)
            function(check)
        except Skipped as reason:
            check.say("SKIP", str(reason))
        except Failed as reason:
            check.say("FAIL", str(reason))
        except Exception:
            check.say("FAIL", f"the check itself broke:\n{traceback.format_exc(limit=-2).rstrip()}")
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


def pack_recordings(work: Path, out: Path, report: Report) -> None:
    files = sorted([*work.glob("*.recording"), *work.glob("*.json")], key=lambda path: path.stat().st_size)
    for number in range(1, ARCHIVES_MAX + 1):
        room, chosen = ARCHIVE_MAX_BYTES, []
        while files and files[0].stat().st_size <= room:
            room -= files[0].stat().st_size
            chosen.append(files.pop(0))
        if chosen:
            with tarfile.open(out / f"recordings-{number}.tar.gz", "w:gz", compresslevel=6) as archive:
                for path in chosen:
                    archive.add(path, path.name)
    if files:
        report.say("INFO", f"too large to keep: {' '.join(path.name for path in files)}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="gpu-check/run", description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"default: all of {', '.join(CHECKS)}")
    parser.add_argument("--seconds", type=float, default=TIME_LIMIT_S, help="the time for all checks together")
    parser.add_argument("--launches", type=int, default=3_000_000, help="the kernels in the longest run")
    parser.add_argument("--gpuline", type=Path, default=HERE / "bin" / "gpuline")
    parser.add_argument("--programs", type=Path, default=HERE / "bin", help="the folder of the test programs")
    options = parser.parse_args()
    if unknown := set(options.checks) - set(CHECKS):
        parser.error(f"there is no check named {', '.join(sorted(unknown))}")

    started = time.monotonic()
    out = Path(os.environ.get("OUT") or HERE / "results")
    out.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGALRM, out_of_time)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped by SIGTERM"))
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as work, open(out / "report.txt", "w") as log:
        report = Report(log)
        setting = Setting(options.gpuline.resolve(), options.programs.resolve(), Path(work), options.launches)
        try:
            run_checks(options.checks or list(CHECKS), setting, report, options.seconds)
        finally:
            signal.setitimer(signal.ITIMER_REAL, PACKING_LIMIT_S)
            try:
                pack_recordings(Path(work), out, report)
            except (Failed, OSError) as reason:
                report.say("FAIL", f"keeping the recordings: {reason}")
            signal.setitimer(signal.ITIMER_REAL, 0)
        return report.finish(f"in {time.monotonic() - started:.0f} s; the report and recordings are in {out}")


if __name__ == "__main__":
    sys.exit(main())

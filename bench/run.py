"""Measures each target beside its peer or baseline in the same run. Name benchmarks to run only those;
--billion adds the largest size."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from conclusions import growth, replay_errors, savings
from importers import eight_exports, ftrace, nsys, parquet, xplane
from kineto import cluster, first_picture, import_speed, memory, perfetto, ranks, size
from live import (
    event_to_screen,
    exit_to_trace,
    gpu_exit_to_trace,
    lammps_live,
    mpi_exit_to_trace,
    recorded,
    recorded_gpu,
    whole_run_so_far,
)
from measuring import ROOT, Result
from parallel import halo, lammps, regions
from python_programs import python_stacks, pytorch
from recorders import cuda_records, nvtx_cost, opencl_overhead, opengl_overhead, vulkan_overhead
from scale import eight_stores, scale, shapes
from stacks import stacks_kernels, stacks_lammps, stacks_repeated

BENCHMARKS: list[Callable[[Path], Iterator[Result]]] = [
    import_speed,
    memory,
    size,
    scale,
    eight_stores,
    shapes,
    ranks,
    cluster,
    first_picture,
    perfetto,
    ftrace,
    nsys,
    xplane,
    eight_exports,
    parquet,
    opencl_overhead,
    opengl_overhead,
    vulkan_overhead,
    cuda_records,
    nvtx_cost,
    regions,
    halo,
    lammps,
    exit_to_trace,
    gpu_exit_to_trace,
    mpi_exit_to_trace,
    event_to_screen,
    whole_run_so_far,
    recorded,
    recorded_gpu,
    lammps_live,
    stacks_lammps,
    stacks_kernels,
    stacks_repeated,
    python_stacks,
    pytorch,
    savings,
    replay_errors,
    growth,
]


def main(names: list[str]) -> int:
    known = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    if unknown := set(names) - set(known):
        print(f"no benchmark {', '.join(unknown)}; there are {', '.join(known)}", file=sys.stderr)
        return 2
    print("| work | measured | target | |\n|---|---|---|---|")
    missed = False
    for name in names or known:
        with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
            for result in known[name](Path(scratch)):
                verdict = {True: "met", False: "MISSED", None: ""}[result.met]
                print(f"| {result.work} | {result.figure} | {result.target} | {verdict} |", flush=True)
                missed |= result.met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main([word for word in sys.argv[1:] if word != "--billion"]))

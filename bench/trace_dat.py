"""Writes trace.dat files of version 6, for the benchmarks and the tests."""

import random
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

PAGE_BYTES = 4096
DELTA_BITS = 27
LONG_DELTA = 30
LONGEST_SHORT_WORDS = 28
CLOCK_OPTION = 4
COMMON = [
    "unsigned short common_type",
    "unsigned char common_flags",
    "unsigned char common_preempt_count",
    "int common_pid",
]
JOB = ["void * entity", "void * fence", "u64 id", "__data_loc char[] name"]
FENCE = ["__data_loc char[] driver", "__data_loc char[] timeline", "unsigned int context", "unsigned int seqno"]
TASK = ["char {}comm[16]", "int {}pid", "int {}prio"]
FORMATS = {
    "print": ["unsigned long ip", "char buf[]"],
    "sched_switch": [*(f.format("prev_") for f in TASK), "long prev_state", *(f.format("next_") for f in TASK)],
    "sched_waking": [*(f.format("") for f in TASK), "int target_cpu"],
    "drm_sched_job": JOB,
    "drm_run_job": JOB,
    "drm_sched_process_job": ["void * fence"],
    "dma_fence_init": FENCE,
    "dma_fence_signaled": FENCE,
    "drm_vblank_event": ["int crtc", "unsigned int seq"],
}

# Its time, its thread, its name, and its fields in the order of FORMATS.
Event = tuple[int, int, str, tuple[int | str, ...]]
Page = tuple[int, bytes]


@dataclass
class Machine:
    order: str = "<"
    long_bytes: int = 8
    threads: dict[int, str] = field(default_factory=dict)

    def pack(self, codes: str, *values: int | bytes) -> bytes:
        return struct.pack(
            self.order
            + codes.replace("l", "q" if self.long_bytes == 8 else "i").replace(
                "L", "Q" if self.long_bytes == 8 else "I"
            ),
            *values,
        )

    def sized(self, text: str, code: str = "Q") -> bytes:
        return self.pack(code, len(text.encode())) + text.encode()


def code_of(declaration: str) -> str:
    kinds = {
        "__data_loc": "I",
        "[16]": "16s",
        "[]": "0s",
        "*": "L",
        "unsigned long": "L",
        "long": "l",
        "u64": "Q",
    }
    kinds |= {"short": "H", "char": "B", "unsigned": "I", "int": "i"}
    return next(code for word, code in kinds.items() if word in declaration)


def size_of(machine: Machine, declaration: str) -> int:
    code = code_of(declaration)
    return len(machine.pack(code, b"" if code.endswith("s") else 0))


def describe(machine: Machine, name: str) -> str:
    lines, offset, shown, values = [], 0, [], []
    for declaration in COMMON + FORMATS[name]:
        code = code_of(declaration)
        size = size_of(machine, declaration)
        lines.append(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{int(code in 'il')};\n")
        offset += size
        key = declaration.split()[-1].split("[")[0]
        if key.startswith("common_"):
            lines[-1] += "\n" * (key == "common_pid")
            continue
        shown.append(f"{key}={'%s' if 'char' in declaration else '%p' if '*' in declaration else '%d'}")
        values.append(f"__get_str({key})" if "__data_loc" in declaration else f"REC->{key}")
    number = list(FORMATS).index(name) + 1
    printed = f'"{" ".join(shown)}", {", ".join(values)}' if name != "print" else '"%s", REC->buf'
    return f"name: {name}\nID: {number}\nformat:\n{''.join(lines)}\nprint fmt: {printed}\n"


def record(machine: Machine, event: Event) -> bytes:
    _, pid, name, values = event
    codes = "HBBi" + "".join(map(code_of, FORMATS[name]))
    size = sum(size_of(machine, declaration) for declaration in COMMON + FORMATS[name])
    fixed: list[int | bytes] = [list(FORMATS).index(name) + 1, 0, 0, pid]
    tail = b""
    for declaration, value in zip(FORMATS[name], values, strict=True):
        text = str(value).encode() + b"\0"
        if "__data_loc" in declaration:
            fixed.append(len(text) << 16 | size + len(tail))
        else:
            fixed.append(text if isinstance(value, str) else value)
        tail += text if "[]" in declaration else b""
    data = machine.pack(codes, *fixed) + tail
    return data + bytes(-len(data) % 4)


def pages(machine: Machine, events: Iterable[Event]) -> Iterator[Page]:
    def head(kind: int, delta: int) -> bytes:
        return machine.pack("I", delta << 5 | kind if machine.order == "<" else kind << DELTA_BITS | delta)

    start = last = 0
    body = b""
    for event in events:
        data = record(machine, event)
        if body and len(body) + len(data) + 16 > PAGE_BYTES - 16:
            yield start, body
            body = b""
        if not body:
            start = last = event[0]
        high, low = divmod(event[0] - last, 1 << DELTA_BITS)
        if high:
            body, low = body + head(LONG_DELTA, low) + machine.pack("I", high), 0
        words = len(data) // 4
        body += (
            head(words, low)
            if words <= LONGEST_SHORT_WORDS
            else head(0, low) + machine.pack("I", len(data) + 4)
        ) + data
        last = event[0]
    if body:
        yield start, body


def write(path: Path, machine: Machine, cores: list[list[Page]], repeats: int = 1, period_ns: int = 0) -> None:
    word = machine.long_bytes
    page_header = (
        "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
        f"\tfield: local_t commit;\toffset:8;\tsize:{word};\tsigned:1;\n"
        f"\tfield: char data;\toffset:{8 + word};\tsize:{PAGE_BYTES - 8 - word};\tsigned:1;\n"
    )
    out = b"\x17\x08Dtracing6\0" + machine.pack("BBI", machine.order == ">", word, PAGE_BYTES)
    out += b"header_page\0" + machine.sized(page_header) + b"header_event\0" + machine.sized("#\n")
    out += (
        machine.pack("I", 1) + machine.sized(describe(machine, "print")) + machine.pack("I", len(FORMATS) - 1)
    )
    for name in list(FORMATS)[1:]:
        out += (
            name.split("_")[0].encode() + b"\0" + machine.pack("I", 1) + machine.sized(describe(machine, name))
        )
    out += machine.pack("II", 0, 0) + machine.sized(
        "".join(f"{pid} {name}\n" for pid, name in machine.threads.items())
    )
    out += machine.pack("I", len(cores)) + b"options  \0" + machine.pack("HIH", CLOCK_OPTION, 0, 0)
    out += b"flyrecord\0"
    clock = machine.sized("[local] global\n")
    offset = first = (len(out) + 16 * len(cores) + len(clock)) // PAGE_BYTES * PAGE_BYTES + PAGE_BYTES
    for core in cores:
        out += machine.pack("QQ", offset, len(core) * repeats * PAGE_BYTES)
        offset += len(core) * repeats * PAGE_BYTES
    with path.open("wb") as file:
        file.write((out + clock).ljust(first, b"\0"))
        for core in cores:
            for shift in range(0, repeats * period_ns or 1, period_ns or 1):
                for start, body in core:
                    file.write((machine.pack("QL", start + shift, len(body)) + body).ljust(PAGE_BYTES, b"\0"))


def desktop(machine: Machine, cpu: int, end_ns: int) -> Iterator[Event]:
    """A core of a busy desktop, in the proportions of the corpus's captures. It ends idle, so it can repeat."""
    chance = random.Random(cpu)
    pids = [1000 + 50 * cpu + i for i in range(50)]
    machine.threads |= {pid: f"worker{pid}" for pid in pids}
    now, jobs, idle = 1000, 0, (f"swapper/{cpu}", 0, 120)

    def later() -> int:
        nonlocal now
        now += chance.randrange(2000, 120_000)
        return now

    while now < end_ns - 2_000_000:
        pid = chance.choice(pids)
        task = (machine.threads[pid], pid, 120)
        yield later(), 0, "sched_waking", (*task, cpu)
        yield later(), 0, "sched_switch", (*idle, 0, *task)
        if chance.random() < 0.1:
            jobs += 1
            job, fence = (
                (0xC0001000, 0xC0002000 + 64 * (jobs % 40 + 40 * cpu), jobs, f"ring{cpu}"),
                ("drm_sched", "gfx", pid, jobs),
            )
            yield later(), pid, "print", (0, f"B|{pid}|submit\n")
            yield later(), pid, "dma_fence_init", fence
            yield later(), pid, "drm_sched_job", job
            yield later(), pid, "print", (0, f"E|{pid}\n")
            yield later(), pid, "drm_run_job", job
            yield later(), pid, "drm_sched_process_job", (job[1],)
        yield later(), pid, "sched_switch", (*task, 1, *idle)


def generate(path: Path, size: int) -> int:
    """Gives the number of jobs."""
    machine, period_ns = Machine(), 1_000_000_000
    events = [list(desktop(machine, cpu, period_ns)) for cpu in range(4)]
    cores = [list(pages(machine, core)) for core in events]
    repeats = max(round(size / PAGE_BYTES / sum(map(len, cores))), 1)
    write(path, machine, cores, repeats, period_ns)
    return repeats * sum(event[2] == "drm_run_job" for core in events for event in core)

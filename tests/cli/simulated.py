"""A host and a GPU with streams, simulated, so that a test knows the true time of a program and of its fix."""

from support import EPOCH_US, write_trace

CALL_US, LATENCY_US = 4, 3
COPY_NAMES = {1: "Memcpy HtoD (Pageable -> Device)", 2: "Memcpy HtoD (Pinned -> Device)"}
PAGEABLE, PINNED, DEFAULT_STREAM = 1, 2, 7


class Program:
    """Times are in microseconds. Kernels take turns with each other, as do copies."""

    def __init__(self, vendor="cuda"):
        self.vendor, self.now = vendor, 1000
        self.free, self.calls, self.work, self.regions = {}, [], [], []

    @property
    def length_ns(self):
        return 1000 * (max(end for _, _, end, *_ in self.work) - min(start for _, start, *_ in self.work))

    def call(self, name, us=CALL_US):
        self.calls.append((self.vendor + name, self.now, self.now + us))
        self.now += us

    def issue(self, engine, us, stream, name):
        blockers = self.free if stream == DEFAULT_STREAM else (engine, stream, DEFAULT_STREAM)
        start = max([self.now + CALL_US + LATENCY_US, *(self.free.get(key, 0) for key in blockers)])
        self.free[engine] = self.free[stream] = start + us
        self.work.append((engine, start, start + us, stream, name, len(self.calls) + 1))

    def launch(self, us, stream=13, name="work"):
        self.issue("kernel", us, stream, name)
        self.call("LaunchKernel")

    def copy(self, us, stream=14, memory=PINNED, blocking=False):
        self.issue("copy", us, stream, memory)
        held = blocking or memory == PAGEABLE
        self.call("Memcpy" if blocking else "MemcpyAsync", self.free[stream] - self.now if held else CALL_US)

    def wait_for(self, stream, other):
        self.free[stream] = max(self.free.get(stream, 0), self.free.get(other, 0))
        self.call("StreamWaitEvent")

    def sync(self):
        self.call("DeviceSynchronize", max([self.now, *self.free.values()]) - self.now + CALL_US)

    def compute(self, us, name="prepare"):
        self.regions.append((name, self.now, self.now + us))
        self.now += us

    def steps(self, count, body):
        for step in range(count):
            start = self.now
            body(self, step)
            self.regions.append((f"step {step}", start, self.now))
        return self

    def script(self):
        """For the CUPTI stand-in."""
        lines = ["init", f"stream stream={DEFAULT_STREAM} flag=3"]
        for number, (name, start, end) in enumerate(self.calls, 1):
            lines.append(f"call id={number} start={start}000 end={end}000 name={name}_v3020")
        for engine, start, end, stream, name, number in self.work:
            rest = f"name={name}" if engine == "kernel" else f"bytes=1000 kind=1 from={name} to=3"
            lines.append(f"{engine} id={number} stream={stream} start={start}000 end={end}000 {rest}")
        return "\n".join([*lines, ""])

    def write(self, path):
        """As PyTorch would."""

        def event(category, name, start, end, pid=50, tid=50, **args):
            times = {"ts": EPOCH_US + start, "dur": end - start}
            return {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, **times, "args": args}

        events = [event("user_annotation", *region) for region in self.regions]
        events += [event("cuda_runtime", *call, correlation=i) for i, call in enumerate(self.calls, 1)]
        for engine, start, end, stream, name, number in self.work:
            kind = ("kernel", name) if engine == "kernel" else ("gpu_memcpy", COPY_NAMES[name])
            events.append(event(*kind, start, end, 0, stream, device=0, stream=stream, correlation=number))
        return write_trace(path, events)

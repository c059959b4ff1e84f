"""OpenGL and OpenGL ES through EGL, where the machine has a driver for them."""

from collections import Counter

from checks_opencl_vulkan import NVIDIA_EGL, working_environment
from harness import Check, Word, check

FRAMES = 12
PASSES = ("shadows", "lighting", "post")


@check(seconds=40)
def opengl(c: Check) -> None:
    program, nvidia = c.setting.programs / "opengl_cases", {"__EGL_VENDOR_LIBRARY_FILENAMES": str(NVIDIA_EGL)}
    env = working_environment(c, [program, "names"], nvidia)
    for flavour in ("egl", "es"):
        trace = c.record([program, "planted", flavour], env=env, notes={"tiled-timestamps"})
        work = trace.spans("--kind", "kernel,copy")
        c.say("INFO", f"{flavour}: {[device['name'] for device in trace.summary['devices']]}")
        expected = dict.fromkeys(("glTexSubImage2D", *PASSES, "glReadPixels"), FRAMES)
        c.equal("passes and copies", dict(Counter(span["name"] for span in work)), expected)
        own_ns = sum(int(line.split()[1]) for line in trace.output.splitlines())
        ours_ns = sum(span["duration_ns"] for span in work if span["name"] in PASSES)
        c.near("the passes' time, against the program's queries", ours_ns, own_ns, 0.02)
        c.follow_their_calls(trace)
    command: list[Word] = [program, "state"]
    is_same = c.record(command, env=env, notes={"tiled-timestamps"}).output == c.run(command, env=env)
    c.holds("state, errors and queries are as without gpuline", is_same, "by what the program prints")

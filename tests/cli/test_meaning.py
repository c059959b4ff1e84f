"""What spans are taken to mean on import, and the analyses' memory on hard shapes."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from support import (
    BUILD,
    CORPUS,
    ROOT,
    counts,
    kernel,
    limited,
    needs_corpus,
    region,
    run,
    spans,
    sql,
    summary,
    write_trace,
)

CALLS = {
    "cudaStreamSynchronize": "wait",
    "cudaStreamSynchronize_ptsz_v7000": "wait",
    "__cudaLaunchKernel_ptsz": "launch",
    "cuCtxSynchronize": "device-wait",
    "cuMemcpyDtoHAsync_v2": "copy",
    "cudaMemcpy": "blocking-copy",
    "cudaGraphExecMemcpyNodeSetParams": None,
    "cuMemGetAllocationGranularity": None,
    "cudaMemcpyNot": None,
    "hipMemcpyAsync_spt": "copy",
    "hsa_executable_freeze": None,
    "hsa_amd_memory_pool_free": "free",
    "clFinish": "wait",
    "clEnqueueBarrierWithWaitList": "stream-wait",
    "urQueueFinish": "wait",
    "zeEventHostSynchronize": "wait",
    "zeMemAllocDevice": "allocate",
    "vkQueueSubmit2": "launch",
    "MPI_Sendrecv": "send-receive",
    "MPI_Send_init": None,
    "lock wait": None,
}
KERNELS = {
    "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)": "collective",
    "ncclDevKernel_SendRecv": "communication",
    "void vllm::cross_device_reduce_1stage<__nv_bfloat16, 4>(vllm::RankData*, int)": "collective",
    "void quickreduce::allreduce_prototype_twoshot<quickreduce::AllReduceTwoshot<__half> >(int)": "collective",
    "aiter::allgather_vec.kd": "collective",
    "_ZN5aiter26cross_device_reduce_2stageIQQ": "collective",
    "_ZN5aiter99cross_device_reduce_2stage": None,
    "void aiter::local_device_load_rmsnorm<__half, 256, 2>(int)": None,
    "void wrapper<vllm::cross_device_reduce_1stage>(int)": None,
    "void deep_ep::intranode::notify_dispatch<8>(int const*)": "collective",
    "void deep_ep::internode_ll::dispatch<false, 7168>(void*)": "communication",
    "void deep_ep::layout::get_dispatch_layout<256, 4, 8>(long const*)": None,
    "void moe::dispatch<8>(int*)": None,
    "void barrier_on_stream_kernel_threadgroup<(threadgroup_t)1>(int, int)": "collective",
    "nvshmemi_proxy_rma_entrypoint(void*, void*)": "communication",
    "rocshmem::rocshmem_barrier_all_kernel()": "collective",
    "void (anonymous namespace)::multimem_all_reduce_kernel<c10::BFloat16, 16>(int)": "collective",
    "c10d::symmetric_memory::barrier_kernel(unsigned int**, int)": "collective",
    "barrier_kernel": None,
    "barrier": None,
    "__amd_rocclr_fillBufferAligned": "blit-fill",
    "cudaFree": None,
}
REGIONS = {
    ("aten::mm", "cpu_op"): "operator",
    ("vllm::attention", "cpu_op"): "other-operator",
    ("nn.Module: Linear_3", "python_function"): "module",
    ("train.py(12): main", "python_function"): "python-frame",
    ("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", ""): "loader",
    ("ProfilerStep#4", ""): "step",
    ("Time_Step 12", ""): "step",
    ("stepper", ""): None,
    ("parallel", ""): None,
    ("lock", ""): None,
    ("cpu_op", ""): None,
    ("cudaFree", ""): None,
}


def roles_in(path):
    return [(span["name"], span["role"] or None) for span in spans(path)]


def test_whole_names_give_roles_and_keep_them(tmp_path):
    events = [region(name, 0, 1, cat="cuda_runtime") for name in CALLS]
    events += [kernel(name, 0, 1) for name in KERNELS]
    events += [region(name, 0, 1, cat=category) for name, category in REGIONS]
    trace = write_trace(tmp_path / "a.json", [event | {"ts": 10 + 2 * i} for i, event in enumerate(events)])
    expected = [*CALLS.items(), *KERNELS.items(), *((name, role) for (name, _), role in REGIONS.items())]
    assert roles_in(trace) == expected
    for copy in ("b.gpuline", "b.json", "b.pftrace"):
        run("convert", trace, "-o", tmp_path / copy)
        assert roles_in(tmp_path / copy) == expected


@pytest.mark.parametrize(
    ("table", "headers"),
    [
        ("cuda.c", [*BUILD.glob("cupti/*/targets/*/include/cupti_*_cbid.h")]),
        ("opencl.c", [*Path("/usr/include/CL").glob("cl*.h")]),
        ("vulkan.c", [*Path("/usr/include/vulkan").glob("vulkan_core.h")]),
    ],
)
def test_a_tables_calls_are_in_the_vendors_headers(table, headers):
    if not headers:
        pytest.skip("the vendor's headers are absent")
    listed = re.findall(r'"((?:cuda|cu|cl|vk)[A-Z]\w+)"', (ROOT / "src" / "vendors" / table).read_text())
    declared = set(re.findall(r"(?:cuda|cu|cl|vk)[A-Z][A-Za-z0-9]+", "".join(h.read_text() for h in headers)))
    assert len(listed) == len(set(listed)) > 10
    # Our recorder names a spin on a query after that query.
    newer_than_debian_12 = {"vkCreateShadersEXT"}
    assert {name.removesuffix("_loop") for name in listed} - declared <= newer_than_debian_12


def test_the_same_run_has_the_same_causes_under_each_vendors_names(tmp_path):
    def findings(launch, wait):
        events = []
        for step in range(8):
            start, link = 1000 + 1500 * step, {"correlation": step + 1}
            events += [
                region(launch, start, 5, cat="cuda_runtime", args=link),
                kernel("work", start + 10, 1000, **link),
                region(wait, start + 6, 1010, cat="cuda_runtime"),
            ]
        report = json.loads(run("explain", "--json", write_trace(tmp_path / "a.json", events)).out)
        return [(finding["cause"], finding["ns"]) for finding in report["findings"]]

    for names in [
        ("cudaLaunchKernel", "cudaStreamSynchronize"),
        ("hipLaunchKernel", "hipStreamSynchronize"),
        ("clEnqueueNDRangeKernel", "clFinish"),
        ("urEnqueueKernelLaunch", "urQueueFinish"),
        ("zeCommandListAppendLaunchKernel", "zeCommandListHostSynchronize"),
        ("vkQueueSubmit", "vkQueueWaitIdle"),
    ]:
        assert findings(*names) == [("host-sync", 7 * 500_000)], names
    assert "host-sync" not in dict(findings("cudaLaunchKernel", "cudaGraphExecMemcpyNodeSetParams"))


def test_counters_in_names_become_arguments(tmp_path):
    names = {
        "aten::to, op_id = 999599": ("aten::to", {"op_id": 999599}),
        "aten::to, seq = 3, op_id = 7, sizes = [[2, 3], []]": (
            "aten::to",
            {"seq": 3, "op_id": 7, "sizes": "[[2, 3], []]"},
        ),
        "<built-in method dim of Tensor object at 0x7f46a0>": (
            "<built-in method dim of Tensor object>",
            {"object": "0x7f46a0"},
        ),
        "solve, sizes = large": ("solve, sizes = large", {}),
        "read, seq = forward": ("read, seq = forward", {}),
        "fault at 0x10": ("fault at 0x10", {}),
    }
    trace = write_trace(tmp_path / "a.json", [region(name, 10 + 2 * i, 1) for i, name in enumerate(names)])
    assert [(span["name"], span["args"]) for span in spans(trace)] == list(names.values())
    assert [(row["name"], row["count"]) for row in summary(trace)["top_regions"]][0] == ("aten::to", 2)


def test_a_number_with_an_exponent_is_a_number(tmp_path):
    line = b'{"ph": "X", "name": "step", "pid": 1, "tid": 1, "ts": %d, "dur": 1, "args": {"rate": %s}}'
    trace = write_trace(tmp_path / "a.json", [line % (10, b"9.5e-05"), line % (20, b"0.001")])
    assert [span["args"]["rate"] for span in spans(trace, "--where", "rate<0.0001")] == [9.5e-05]


@needs_corpus
def test_real_traces():
    report = json.loads(run("explain", "--json", CORPUS / "reported" / "intel-sync.json").out)
    assert report["findings"][0]["cause"] == "host-sync"
    nvtx = counts(spans(CORPUS / "nsys" / "2026.2-h100-2gpu-nvtx.sqlite", "--name", "^aten::to"))
    assert nvtx["aten::to"] > 100
    assert not any("op_id" in name for name in nvtx)
    query = "SELECT DISTINCT device, unit FROM counters"
    # Its one GPU is number 2 to the operations and number 0 to the monitor, which must not make a second.
    assert sql(CORPUS / "rocprof" / "rpd-matmul.rpd", query) == [(None, "MHz")]


def test_a_vendors_name_above_the_importers_is_caught(tmp_path):
    for name in ("src/analysis/a.c", "src/import/b.c"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text('/* As "cudaFree" does. */\nf("idle", \'"\', "cudaMemcpy");\n')
    script = ROOT / "scripts" / "check_vendor_strings.py"
    result = subprocess.run([script, tmp_path], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (
        1,
        'src/analysis/a.c:2: "cudaMemcpy" is a vendor\'s name; give the span a role in src/vendors\n',
    )


@pytest.mark.unsanitized
def test_frames_are_not_kept_in_memory(tmp_path):
    count, line = 600_000, b'{"ph":"X","name":"frame","pid":1,"tid":1,"ts":%d,"dur":%d}'
    lines = [line % (40 * i + 1, 30 if i % 100 == 0 else 10) for i in range(count)]
    stored = tmp_path / "a.gpuline"
    run("convert", write_trace(tmp_path / "a.json", lines), "-o", stored)
    text = limited("-d 48000", "frames", stored, "--memory", "16M").out
    assert "600,000 frames: median 10.00 us" in text
    assert "6,000 late (over 15.00 us)" in text

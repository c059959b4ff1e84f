"""Writes a database with the tables, columns and proportions of an Nsight Systems export."""

import sqlite3
from pathlib import Path

BYTES_A_LAUNCH = 137
THREAD = 1 << 48 | 4242 << 24 | 4242
# Each table's rows for launch number i, which is made at t.
TABLES = {
    "CUPTI_ACTIVITY_KIND_RUNTIME": (
        "1",
        f"start=t end=t+3000+j eventClass=0 globalTid={THREAD} correlationId=i nameId=1+(i%10=0) returnValue=0 "
        "callchainId=NULL",
    ),
    "CUPTI_ACTIVITY_KIND_KERNEL": (
        "i%10",
        "start=t+6000+j end=t+9000+3*j deviceId=0 contextId=1 greenContextId=NULL streamId=7+i%3 "
        "correlationId=i "
        f"globalPid={THREAD - 4242} demangledName=3+i%200 shortName=3+i%200 mangledName=3+i%200 launchType=1 "
        "cacheConfig=1 registersPerThread=32+i%200/4 gridX=64*(1+i%200) gridY=1 gridZ=1 blockX=256 blockY=1 "
        "blockZ=1 staticSharedMemory=0 dynamicSharedMemory=i%5*8192 localMemoryPerThread=0 "
        "localMemoryTotal=255066112 gridId=i sharedMemoryExecuted=65536 graphNodeId=NULL "
        "sharedMemoryLimitConfig=0",
    ),
    "CUPTI_ACTIVITY_KIND_MEMCPY": (
        "i%10=0",
        "start=t+6000+j end=t+30000+j deviceId=0 contextId=1 streamId=13 correlationId=i "
        f"globalPid={THREAD - 4242} "
        "bytes=262144 copyKind=1 deprecatedSrcId=NULL srcKind=1 dstKind=2 srcDeviceId=NULL dstDeviceId=NULL",
    ),
    "NVTX_EVENTS": (
        "i%2",
        "start=t-100 end=t+19000 eventType=59 rangeId=NULL category=NULL color=NULL text=NULL "
        f"globalTid={THREAD} "
        "endGlobalTid=NULL textId=3+i%200 domainId=0",
    ),
}


def generate(path: Path, size: int) -> dict[str, int]:
    """Gives the known totals."""
    launches = size // BYTES_A_LAUNCH // 10 * 10
    database = sqlite3.connect(path)
    database.execute("CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value TEXT)")
    kernels = [
        f"void at::native::elementwise_kernel<128, {i}, Functor<float>>(int, float *)" for i in range(200)
    ]
    names = ["cudaLaunchKernel_v7000", "cudaMemcpyAsync_v3020", *kernels]
    database.executemany("INSERT INTO StringIds VALUES (?, ?)", enumerate(names, 1))
    for table, (condition, columns) in TABLES.items():
        values = ", ".join("{2} AS {0}".format(*column.partition("=")) for column in columns.split())
        database.execute(
            f"CREATE TABLE {table} AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT "
            f"{launches}) "
            f"SELECT {values} FROM (SELECT i, i * 10000 AS t, i * 2654435761 % 2039 AS j FROM n) WHERE "
            f"{condition}"
        )
    database.commit()
    database.close()
    return {"kernels": launches // 10 * 9, "copies": launches // 10, "copy_ns": launches // 10 * 24000}

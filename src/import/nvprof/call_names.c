#include "import/nvprof/call_names.h"

#include "base/memory.h"

// clang-format off
static const char *const runtime[] = {
    [1] = "cudaDriverGetVersion", [2] = "cudaRuntimeGetVersion", [3] = "cudaGetDeviceCount",
    [4] = "cudaGetDeviceProperties", [8] = "cudaConfigureCall", [9] = "cudaSetupArgument",
    [10] = "cudaGetLastError", [11] = "cudaPeekAtLastError", [13] = "cudaLaunch", [16] = "cudaSetDevice",
    [17] = "cudaGetDevice", [20] = "cudaMalloc", [21] = "cudaMallocPitch", [22] = "cudaFree",
    [25] = "cudaMallocHost", [26] = "cudaFreeHost", [27] = "cudaHostAlloc", [28] = "cudaHostGetDevicePointer",
    [30] = "cudaMemGetInfo", [31] = "cudaMemcpy", [32] = "cudaMemcpy2D", [39] = "cudaMemcpyToSymbol",
    [40] = "cudaMemcpyFromSymbol", [41] = "cudaMemcpyAsync", [44] = "cudaMemcpy2DAsync",
    [47] = "cudaMemcpyToSymbolAsync", [48] = "cudaMemcpyFromSymbolAsync", [49] = "cudaMemset",
    [51] = "cudaMemsetAsync", [55] = "cudaBindTexture", [58] = "cudaUnbindTexture",
    [126] = "cudaThreadSynchronize", [129] = "cudaStreamCreate", [130] = "cudaStreamDestroy",
    [131] = "cudaStreamSynchronize", [132] = "cudaStreamQuery", [133] = "cudaEventCreate",
    [134] = "cudaEventCreateWithFlags", [135] = "cudaEventRecord", [136] = "cudaEventDestroy",
    [137] = "cudaEventSynchronize", [138] = "cudaEventQuery", [139] = "cudaEventElapsedTime",
    [144] = "cudaMemcpy3D", [145] = "cudaMemcpy3DAsync", [147] = "cudaStreamWaitEvent",
    [152] = "cudaHostRegister", [153] = "cudaHostUnregister", [160] = "cudaMemcpyPeer",
    [161] = "cudaMemcpyPeerAsync", [164] = "cudaDeviceReset", [165] = "cudaDeviceSynchronize",
    [171] = "cudaProfilerStart", [172] = "cudaProfilerStop", [198] = "cudaStreamCreateWithFlags",
    [200] = "cudaDeviceGetAttribute", [201] = "cudaStreamDestroy", [202] = "cudaStreamCreateWithPriority",
    [205] = "cudaDeviceGetStreamPriorityRange", [206] = "cudaMallocManaged", [211] = "cudaLaunchKernel",
    [213] = "cudaLaunch_ptsz", [214] = "cudaLaunchKernel_ptsz", [215] = "cudaMemcpy_ptds",
    [216] = "cudaMemcpy2D_ptds", [223] = "cudaMemcpyToSymbol_ptds", [224] = "cudaMemcpyFromSymbol_ptds",
    [225] = "cudaMemcpyAsync_ptsz", [228] = "cudaMemcpy2DAsync_ptsz", [231] = "cudaMemcpyToSymbolAsync_ptsz",
    [232] = "cudaMemcpyFromSymbolAsync_ptsz", [233] = "cudaMemset_ptds", [235] = "cudaMemsetAsync_ptsz",
    [239] = "cudaStreamSynchronize_ptsz", [240] = "cudaStreamQuery_ptsz", [242] = "cudaEventRecord_ptsz",
    [245] = "cudaMemcpy3D_ptds", [246] = "cudaMemcpy3DAsync_ptsz", [247] = "cudaStreamWaitEvent_ptsz",
    [252] = "cudaMemPrefetchAsync", [253] = "cudaMemPrefetchAsync_ptsz", [269] = "cudaLaunchCooperativeKernel",
    [270] = "cudaLaunchCooperativeKernel_ptsz", [284] = "cudaLaunchHostFunc", [285] = "cudaLaunchHostFunc_ptsz",
    [311] = "cudaGraphLaunch", [312] = "cudaGraphLaunch_ptsz", [373] = "cudaMallocAsync",
    [374] = "cudaMallocAsync_ptsz", [375] = "cudaFreeAsync", [376] = "cudaFreeAsync_ptsz",
    [430] = "cudaLaunchKernelExC", [431] = "cudaLaunchKernelExC_ptsz"
};

static const char *const driver[] = {
    [1] = "cuInit", [2] = "cuDriverGetVersion", [3] = "cuDeviceGet", [4] = "cuDeviceGetCount",
    [5] = "cuDeviceGetName", [6] = "cuDeviceComputeCapability", [8] = "cuDeviceGetProperties",
    [9] = "cuDeviceGetAttribute", [16] = "cuCtxGetDevice", [17] = "cuCtxSynchronize", [19] = "cuModuleLoadData",
    [22] = "cuModuleUnload", [23] = "cuModuleGetFunction", [38] = "cuMemFreeHost", [39] = "cuMemHostAlloc",
    [43] = "cuMemcpyHtoD", [45] = "cuMemcpyDtoH", [47] = "cuMemcpyDtoD", [56] = "cuMemcpy2D",
    [58] = "cuMemcpy3D", [60] = "cuMemcpyHtoDAsync", [62] = "cuMemcpyDtoHAsync", [64] = "cuMemcpyDtoDAsync",
    [68] = "cuMemcpy2DAsync", [69] = "cuMemcpy3DAsync", [71] = "cuMemsetD8", [75] = "cuMemsetD32",
    [115] = "cuLaunch", [118] = "cuEventCreate", [119] = "cuEventRecord", [120] = "cuEventQuery",
    [121] = "cuEventSynchronize", [123] = "cuEventElapsedTime", [124] = "cuStreamCreate",
    [125] = "cuStreamQuery", [126] = "cuStreamSynchronize", [127] = "cuStreamDestroy",
    [216] = "cuMemsetD8Async", [220] = "cuMemsetD32Async", [235] = "cuCtxCreate_v2", [242] = "cuMemGetInfo_v2",
    [243] = "cuMemAlloc_v2", [245] = "cuMemFree_v2", [248] = "cuMemcpy_v2", [249] = "cuMemsetD8_v2",
    [251] = "cuMemsetD32_v2", [259] = "cuDeviceTotalMem_v2", [276] = "cuMemcpyHtoD_v2",
    [277] = "cuMemcpyHtoDAsync_v2", [278] = "cuMemcpyDtoH_v2", [279] = "cuMemcpyDtoHAsync_v2",
    [280] = "cuMemcpyDtoD_v2", [281] = "cuMemcpyDtoDAsync_v2", [287] = "cuMemcpy2D_v2",
    [289] = "cuMemcpy2DAsync_v2", [290] = "cuMemcpy3D_v2", [291] = "cuMemcpy3DAsync_v2",
    [294] = "cuMemAllocHost_v2", [295] = "cuStreamWaitEvent", [303] = "cuCtxSetCurrent",
    [304] = "cuCtxGetCurrent", [305] = "cuMemcpy", [306] = "cuMemcpyAsync", [307] = "cuLaunchKernel",
    [318] = "cuMemcpyPeer", [319] = "cuMemcpyPeerAsync", [323] = "cuCtxPushCurrent_v2",
    [325] = "cuEventDestroy_v2", [332] = "cuDeviceGetPCIBusId", [386] = "cuDevicePrimaryCtxRetain",
    [387] = "cuDevicePrimaryCtxRelease", [388] = "cuDevicePrimaryCtxSetFlags", [397] = "cuMemcpyHtoD_v2_ptds",
    [398] = "cuMemcpyDtoH_v2_ptds", [399] = "cuMemcpyDtoD_v2_ptds", [405] = "cuMemcpy2D_v2_ptds",
    [407] = "cuMemcpy3D_v2_ptds", [408] = "cuMemcpy_ptds", [409] = "cuMemcpyPeer_ptds",
    [411] = "cuMemsetD8_v2_ptds", [413] = "cuMemsetD32_v2_ptds", [418] = "cuMemcpyAsync_ptsz",
    [421] = "cuMemcpyHtoDAsync_v2_ptsz", [422] = "cuMemcpyDtoHAsync_v2_ptsz",
    [423] = "cuMemcpyDtoDAsync_v2_ptsz", [424] = "cuMemcpy2DAsync_v2_ptsz", [425] = "cuMemcpy3DAsync_v2_ptsz",
    [426] = "cuMemcpyPeerAsync_ptsz", [428] = "cuMemsetD8Async_ptsz", [430] = "cuMemsetD32Async_ptsz",
    [436] = "cuStreamWaitEvent_ptsz", [439] = "cuStreamQuery_ptsz", [440] = "cuStreamSynchronize_ptsz",
    [441] = "cuEventRecord_ptsz", [442] = "cuLaunchKernel_ptsz", [467] = "cuMemPrefetchAsync",
    [468] = "cuMemPrefetchAsync_ptsz", [477] = "cuLaunchCooperativeKernel",
    [478] = "cuLaunchCooperativeKernel_ptsz", [482] = "cuDeviceGetUuid", [514] = "cuGraphLaunch",
    [515] = "cuGraphLaunch_ptsz", [527] = "cuLaunchHostFunc", [528] = "cuLaunchHostFunc_ptsz",
    [626] = "cuGetProcAddress", [652] = "cuLaunchKernelEx", [653] = "cuLaunchKernelEx_ptsz",
    [673] = "cuModuleGetLoadingMode"
};
// clang-format on

const char *cuda_call_name(bool of_driver, int64_t number)
{
    if ((uint64_t)number >= (of_driver ? COUNT_OF(driver) : COUNT_OF(runtime)))
        return NULL;
    return (of_driver ? driver : runtime)[number];
}

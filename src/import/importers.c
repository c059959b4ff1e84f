#include "import/importer.h"

#include "import/cali/cali.h"
#include "import/chrome/chrome.h"
#include "import/cuda_log/cuda_log.h"
#include "import/ftrace/ftrace.h"
#include "import/recording/recording.h"
#include "import/stored/stored.h"

const struct importer importers[] = {
    {"gpuline", "gpuline's own traces (.gpuline)", stored_probe, stored_read},
    {"recording", "gpuline's raw files, from GPULINE_CONFIG or an interrupted run (.recording)",
     recording_probe, recording_read},
    {"chrome", "Chrome trace JSON: PyTorch, TensorFlow, rocprof, rpd, TAU, Horovod", chrome_probe, chrome_read},
    {"cuda-log", "logs of NVIDIA's old command-line profiler, CSV or key-value", cuda_log_probe, cuda_log_read},
    {"cali", "Caliper's event traces (.cali)", cali_probe, cali_read},
    {"trace.dat", "trace-cmd's and gpuvis's files, versions 6 and 7 (trace.dat)", trace_dat_probe,
     trace_dat_read},
    {"ftrace-text", "the text of trace-cmd report, tracefs, systrace and perf script", ftrace_text_probe,
     ftrace_text_read},
    {"system", "gpuline's raw kernel events, from an interrupted run (.system)", system_log_probe,
     system_log_read},
};

const size_t importer_count = COUNT_OF(importers);

#include "model/note_table.h"

#include <string.h>

/* Each row is a code, a severity, a meaning and a remedy. */
static const struct note_kind files_notes[] = {
    {"truncated", SEVERITY_LOSS, "The file is cut off, or was never closed. Its whole events were read.",
     "Copy the file again, or let the program that writes it finish."},
    {"damaged-input", SEVERITY_LOSS, "Compressed or archived data ends early or is damaged.",
     "Copy the file again."},
    {"damaged-event", SEVERITY_LOSS,
     "An event or a record could not be read. Reading went on with the next whole one.", NULL},
    {"damaged-block", SEVERITY_LOSS, "A block of a .gpuline file failed its checksum, and was left out.",
     "Copy the file again, or convert its source again."},
    {"newer-format", SEVERITY_WARNING,
     "A later gpuline wrote kinds, roles, types of argument or rows that this one does not know. They are "
     "shown as the nearest that it knows, and unknown arguments are left out.",
     "Use a newer gpuline."},
    {"newer-record", SEVERITY_LOSS,
     "A recording holds records of a kind that a later gpuline writes. They were left out.",
     "Use a newer gpuline."},
    {"skipped-file", SEVERITY_WARNING, "A file in a folder or an archive is not a trace.",
     "Name the traces themselves."},
    {"same-run", SEVERITY_INFO, "A file repeats another one beside it, and is not counted again.", NULL},
    {"repeated-run", SEVERITY_WARNING, "The input holds a run twice. The fullest file of it was read.",
     "Name the file that you want."},
    {"maybe-repeated", SEVERITY_WARNING, "Two traces in an archive are named like one run. Both were read.",
     "Unpack the archive and name the folder."},
    {"missing-column", SEVERITY_WARNING, "A table lacks a column that its tool writes.",
     "Use the tool's own file."},
    {"leading-text", SEVERITY_WARNING, "Text before the trace was skipped.", NULL},
    {"raw-backslashes", SEVERITY_WARNING,
     "A JSON string has backslashes that are not escaped. They were kept as text.", NULL},
    {"raw-quotes", SEVERITY_WARNING, "A JSON string has quotes that are not escaped. They were kept as text.",
     NULL},
    {"decimal-commas", SEVERITY_WARNING,
     "Numbers in JSON have a locale's decimal commas. They were read as points.", NULL},
    {"unknown-device-rows", SEVERITY_WARNING,
     "Rows look like a device's, but are of no tool that gpuline knows. They were read as host regions.",
     "Name the rows with --kernel-rows REGEX and --copy-rows REGEX."},
    {"no-such-row", SEVERITY_WARNING, "A pattern of --kernel-rows or --copy-rows matches no row of a file.",
     "Match PROCESS/ROW, in JSON or Perfetto's format."},
    {"odd-bytes", SEVERITY_WARNING, "A name has control characters, or is not UTF-8.", NULL},
    {"credentials-masked", SEVERITY_WARNING,
     "A value in an environment, a command line or another text looks like a password or an access token. It "
     "was replaced by asterisks.",
     "The file that was read still has it: do not share that one."},
    {"long-text", SEVERITY_LOSS, "A name or a value is past the limit on its length, and was cut.", NULL},
    {"long-line", SEVERITY_LOSS, "A line is past the limit on its length, and was skipped.", NULL},
    {"too-many-arguments", SEVERITY_LOSS, "An event has more arguments than the limit. The rest were left out.",
     NULL},
    {"oversized-event", SEVERITY_LOSS, "An event is past the limit on its size or its depth, and was skipped.",
     NULL},
    {"unread-section", SEVERITY_LOSS,
     "A section of the file is past a limit, or is one that gpuline does not read.", NULL},
    {"no-phase", SEVERITY_LOSS, "A JSON event has no phase, and was skipped.", NULL},
    {"unknown-phase", SEVERITY_LOSS, "A JSON event has a phase that gpuline does not know, and was skipped.",
     NULL},
    {"bad-counter", SEVERITY_LOSS, "A counter's value is not a number.", NULL},
    {"late-process-name", SEVERITY_WARNING, "A process is named as a GPU only after its events.", NULL},
    {"no-device", SEVERITY_WARNING, "Copies name no device, and several could be meant.", NULL},
    {"bad-line", SEVERITY_LOSS, "A line of a log, or a size in it, could not be read.", NULL},
    {"no-line-end", SEVERITY_WARNING, "The last line of a log may be incomplete.", NULL},
    {"source-warning", SEVERITY_WARNING, "The tool that wrote the file put a warning in it.", NULL},
    {"samples-left-out", SEVERITY_INFO, "A table of spans has no samples of stacks.",
     "Use gpuline list --kind sample."},
    {"counters-left-out", SEVERITY_LOSS, "A CSV export has no counter samples.",
     "Convert to .json, .parquet or .sqlite."},
    {"too-many-blocks", SEVERITY_WARNING,
     "A process had more blocks of memory alive than `memory` could follow, or over 1024 pools.",
     "Raise --memory."},
    {"rows-merged", SEVERITY_WARNING,
     "gpuline ops had more rows than fit in memory, and added up the later ones.", "Give it more --memory."},
    {"captures-left-out", SEVERITY_WARNING,
     "The capture of a graph did not fit in memory, so that graph's kernels have no operators.",
     "Give it more --memory."},
    {"deep-tree", SEVERITY_WARNING,
     "Regions nest more than 256 deep. A tree counts those below in the time of that level.", NULL},
    {"wide-tree", SEVERITY_WARNING,
     "A tree has more paths than fit its memory. The rest are summed under \"(other)\".",
     "Raise --memory, or choose a part with --from and --to."},
    {"more-notes", SEVERITY_WARNING, "A file brought more than 256 kinds of note.", NULL},
};

static const struct note_kind times_notes[] = {
    {"durations-only", SEVERITY_WARNING, "The source has no start times, so overlap is unknown.",
     "Record again with timestamps."},
    {"untimed", SEVERITY_LOSS,
     "The source failed to time an event, which is in no figure. This is an event at or before time 0 when all "
     "others are over a day later, or an operation at 0 with no length when they are over a second later.",
     NULL},
    {"bad-time", SEVERITY_LOSS, "A time is out of range or is not a number.", NULL},
    {"no-time", SEVERITY_LOSS, "An event has no time.", NULL},
    {"bad-base-time", SEVERITY_WARNING,
     "The time from which the file counts is out of range or is not a number.", NULL},
    {"no-duration", SEVERITY_WARNING,
     "A span has no duration. It is kept with no length, and marked unfinished.", NULL},
    {"negative-length", SEVERITY_WARNING,
     "A span ends before it starts. It is kept with no length, and marked unfinished.", NULL},
    {"unfinished", SEVERITY_WARNING, "A begin has no end. The span lasts until the last event of its file.",
     NULL},
    {"orphan-end", SEVERITY_LOSS, "An end has no begin.", NULL},
    {"far-apart", SEVERITY_WARNING, "Merged files lie over a day apart.", "Check that they are of one run."},
    {"no-launch-call", SEVERITY_WARNING,
     "An operation's call is not in the trace, as when recording began after it.", NULL},
    {"no-device-tracing", SEVERITY_WARNING, "The program gave a GPU work, but the trace has none of it.",
     "Turn on the profiler's tracing of the device."},
    {"no-gpu-record", SEVERITY_LOSS,
     "Several launches in a row have no record of their work. The device's time there is neither busy nor "
     "idle.",
     "Wait for the device before the profiler stops, or give the profiler larger buffers."},
    {"other-clock", SEVERITY_LOSS,
     "A device's event lies over ten minutes from all the host's events and the device's others. It is in no "
     "figure.",
     NULL},
    {"overlong-kernel", SEVERITY_WARNING,
     "A kernel has 32 or more later kernels of its own stream inside it, so its end is in doubt.",
     "Compare it with the other runs of that kernel."},
    {"starts-before-launch", SEVERITY_WARNING,
     "An operation starts before its call, so the source's clocks disagree.", NULL},
    {"unmatched-message", SEVERITY_WARNING, "A message's other end is missing from the trace of its rank.",
     NULL},
    {"unmatched-collective", SEVERITY_WARNING,
     "Which collective kernels of the ranks belong together is in doubt, so they are not linked.",
     "Start and stop the profiler between the same two steps on every rank."},
    {"missing-ranks", SEVERITY_WARNING, "The job had more ranks than the trace, so the latest may not be here.",
     "Give the files of all ranks together."},
    {"unaligned", SEVERITY_WARNING, "Nothing ties some clocks to the others.",
     "Compare times only within a host."},
    {"clocks-disagree", SEVERITY_WARNING,
     "A rank's collective kernels cannot be those of the others, so it is neither aligned nor linked.",
     "Check that the files are of one run."},
    {"message-before-send", SEVERITY_WARNING, "No alignment puts a message's send before its arrival.", NULL},
    {"loose-flow", SEVERITY_WARNING, "A flow event has no partner, or lies on no span.", NULL},
};

static const struct note_kind kernel_notes[] = {
    {"lost-events", SEVERITY_LOSS, "The kernel's buffer was full.",
     "Record with a larger buffer, or with fewer events."},
    {"late-core", SEVERITY_LOSS,
     "A busy core's events begin long after the others', so the start of the trace is incomplete.",
     "Record with a larger buffer, or for a shorter time."},
    {"missing-switch", SEVERITY_WARNING, "A core changed threads unseen.", NULL},
    {"partial-job", SEVERITY_WARNING, "A job's submission or end is missing, as at the edges of a trace.",
     NULL},
    {"estimated-job", SEVERITY_WARNING, "The trace does not say when a job reached its ring.", NULL},
    {"not-nanoseconds", SEVERITY_WARNING, "The trace's clock counts ticks.",
     "Record with a clock that counts nanoseconds, such as mono_raw."},
    {"skipped-line", SEVERITY_LOSS, "A line is not an event.", NULL},
    {"too-many-fields", SEVERITY_LOSS, "An event is past the limit on fields.", NULL},
    {"no-job-events", SEVERITY_WARNING, "The kernel has no events for GPU jobs.", NULL},
    {"other-pids", SEVERITY_WARNING, "gpuline ran in a container, so jobs are not linked to calls.",
     "Record in the host's PID namespace."},
};

static const struct note_kind tables_notes[] = {
    {"unreadable-table", SEVERITY_LOSS, "A table is damaged, or lacks a column that its events need.",
     "Export the file again."},
    {"unread-table", SEVERITY_LOSS, "A table has events of a kind that gpuline does not show.", NULL},
    {"changing-database", SEVERITY_LOSS,
     "An SQLite file has a log or a journal beside it, which gpuline does not read.",
     "Once nothing writes to the file, open it with sqlite3."},
    {"whole-graph", SEVERITY_WARNING, "A CUDA graph was traced as a whole, and counts as one kernel.",
     "Record with nsys --cuda-graph-trace=node."},
    {"unlinked-messages", SEVERITY_WARNING,
     "The file does not tell communicators apart, so messages have no links.", NULL},
    {"rounded", SEVERITY_WARNING, "The file's times are rounded, which limits overlap and gaps.", NULL},
    {"rounded-sizes", SEVERITY_WARNING, "The sizes of some copies are rounded, or too small to be known.",
     "Give gpuline the SQLite export."},
    {"several-processes", SEVERITY_WARNING,
     "A table has the work of several processes, and does not say whose.", "Give gpuline the SQLite export."},
    {"whole-inference", SEVERITY_WARNING, "An inference was timed as a whole, and counts as one kernel.",
     "Run trtexec under gpuline record."},
    {"part-of-run", SEVERITY_LOSS, "Some of a run's CSV files were not given.", "Name the run's folder."},
    {"too-many-steps", SEVERITY_WARNING, "There are more steps than can be measured at once.",
     "Choose a range, or raise --memory."},
    {"arguments-left-out", SEVERITY_LOSS, "A Parquet export has no arguments.", "Add --arguments."},
};

static const struct note_kind recording_notes[] = {
    {"no-device-work", SEVERITY_INFO, "No kernel, copy or memset was recorded.",
     "If the program does use a GPU, run gpuline doctor PROGRAM."},
    {"never-captured", SEVERITY_WARNING,
     "--delay outlasted the program, --paused was never started, or --capture-range never opened.", NULL},
    {"dropped", SEVERITY_LOSS, "Events were dropped, and the count is exact. The message gives each cause.",
     "If the buffer was full, raise --buffer or use --no-drop."},
    {"arguments-dropped", SEVERITY_LOSS, "An event was recorded without some of its arguments.", NULL},
    {"names-lost", SEVERITY_LOSS, "A name could not be recorded, so some events have none.", NULL},
    {"late-part", SEVERITY_LOSS,
     "Part of a thread's events was stored out of order, and cannot be placed. The count is of those events.",
     NULL},
    {"write-failed", SEVERITY_LOSS, "The disk filled. The count is of the events lost.",
     "Record to a disk with more room."},
    {"run-not-over", SEVERITY_WARNING,
     "gpuline record is still running. Spans that are open end where the recording has come to.", NULL},
    {"only-the-end", SEVERITY_WARNING,
     "Only the end of a long run that is still going was read. Earlier allocations, and ranges of NVTX or "
     "ROCTX "
     "that began earlier, are missing, and steps and frames are numbered from there.",
     "Give --from as a time from the start, to have the whole run read."},
    {"recovered", SEVERITY_INFO,
     "A process with no launcher did not exit in order, and its last events come from its .pool file.", NULL},
    {"window-cut", SEVERITY_LOSS,
     "A flight recorder's buffer could not hold all of the time asked for, so a window is shorter.",
     "Raise --buffer."},
    {"several-windows", SEVERITY_WARNING, "A flight recorder kept several windows, and nothing between them.",
     "Choose one with --from and --to."},
    {"bad-config", SEVERITY_WARNING, "An option in GPULINE_CONFIG was wrong.", "See gpuline help event-trace."},
    {"no-filters", SEVERITY_WARNING,
     "A process had no memory for the choices that go by names, so they did not apply to it.",
     "Raise its limit on memory (ulimit -v)."},
    {"killed", SEVERITY_WARNING, "A signal ended the program, so its last device work may be missing.", NULL},
    {"never-finished", SEVERITY_LOSS, "A command was still pending when the program ended.", NULL},
    {"still-running", SEVERITY_WARNING,
     "A process that the program started outlived it, so its later work is missing.",
     "Record with --wait-for-children."},
    {"not-reached", SEVERITY_LOSS,
     "A process that the program started could not be recorded. The message names it and the cause.",
     "Run gpuline record inside the command or the sandbox that stands in the way."},
    {"no-samples", SEVERITY_WARNING,
     "With --stacks, some threads have no samples, or none of one kind; the message says why.", NULL},
    {"samples-lost", SEVERITY_LOSS, "Samples came faster than they could be stored.", "Lower --sample-rate."},
    {"no-call-stacks", SEVERITY_INFO, "A runtime's calls have no stacks.",
     "Use ROCm 6.2 or later, which has rocprofiler-sdk."},
    {"stack-cut", SEVERITY_INFO, "A stack could not be followed to its end. The count is of calls and samples.",
     NULL},
    {"no-symbols", SEVERITY_INFO, "Stacks have addresses in place of some names.",
     "Do not strip the file, or install its debug file."},
    {"no-lines", SEVERITY_INFO, "Stacks have no files and lines in some of the program's own code.",
     "Build it with -g."},
    {"library-gone", SEVERITY_WARNING,
     "A file that stacks pass through is no longer the one that was recorded, so they have only addresses "
     "there.",
     "Keep it until the trace is made, or put its debug file under GPULINE_DEBUG_PATH."},
    {"no-timer", SEVERITY_WARNING, "The recorder's thread could not start.", NULL},
    {"exit-timeout", SEVERITY_LOSS, "A runtime did not hand over its last records at exit.", NULL},
};

static const struct note_kind runtimes_notes[] = {
    {"caliper-unrecorded", SEVERITY_LOSS,
     "The program uses Caliper in a way that gpuline cannot record. The message says which.",
     "Have Caliper write the trace, with CALI_CONFIG=event-trace, and read its .cali files."},
    {"caliper-options", SEVERITY_WARNING, "CALI_CONFIG has options that only Caliper itself heeds.", NULL},
    {"opencl-unavailable", SEVERITY_WARNING,
     "OpenCL could not be recorded. The message has the cause and the fix.", "Run gpuline doctor PROGRAM."},
    {"cuda-unavailable", SEVERITY_WARNING, "CUDA could not be recorded. The message has the cause and the fix.",
     "Run gpuline doctor PROGRAM."},
    {"hip-unavailable", SEVERITY_WARNING, "HIP could not be recorded. The message has the cause and the fix.",
     "Run gpuline doctor PROGRAM."},
    {"opengl-unavailable", SEVERITY_WARNING,
     "OpenGL could not be recorded. The message has the cause and the fix.", NULL},
    {"vulkan-unavailable", SEVERITY_WARNING,
     "Vulkan could not be recorded. The message has the cause and the fix.", NULL},
    {"gpu-counters-unavailable", SEVERITY_WARNING,
     "--gpu-counters found no GPU, or could not read one. The message has the cause.", "Run gpuline doctor."},
    {"gpu-counters-lost", SEVERITY_LOSS, "A GPU's counters stop before the run does, as when the GPU is lost.",
     "See what dmesg says of the GPU."},
    {"nvtx-unavailable", SEVERITY_INFO, "NVTX could not be recorded. The message has the cause and the fix.",
     "Run gpuline doctor PROGRAM."},
    {"openmp-unavailable", SEVERITY_INFO,
     "OpenMP could not be recorded. The message has the cause and the fix.", "Run gpuline doctor PROGRAM."},
    {"kokkos-unavailable", SEVERITY_INFO,
     "Kokkos could not be recorded. The message has the cause and the fix.", "Run gpuline doctor PROGRAM."},
    {"python-unsupported", SEVERITY_WARNING,
     "gpuline cannot read the frames of this version or build of Python, so stacks show the interpreter's "
     "native frames.",
     "Use a newer gpuline."},
    {"pytorch-not-seen", SEVERITY_WARNING,
     "--pytorch was given, but no process imported PyTorch where gpuline could see it. It cannot in a Python "
     "that is linked statically, opened with dlopen, or started without LD_PRELOAD.",
     NULL},
    {"pytorch-unsupported", SEVERITY_WARNING,
     "Some or all of this version of PyTorch cannot be recorded. The message says which part.",
     "Use a newer gpuline, or open a trace from torch.profiler."},
    {"unknown-mpi", SEVERITY_WARNING,
     "The MPI has an ABI that gpuline does not know, so calls have only their times.", NULL},
    {"too-many-locks", SEVERITY_LOSS, "A thread held over 16 OpenMP locks.", NULL},
    {"second-loader", SEVERITY_LOSS, "OpenCL work went through a loader that is not recorded.", NULL},
    {"unknown-queue", SEVERITY_LOSS,
     "OpenCL work went to a queue that an extension made, so only its calls are recorded.", NULL},
    {"untimed-queue", SEVERITY_LOSS, "A Vulkan queue cannot take timestamps, so its work has no GPU time.",
     NULL},
    {"untimed-submit", SEVERITY_LOSS,
     "A Vulkan submit has no GPU time: it was protected or for a device group, or memory ran short.", NULL},
    {"zink-as-opengl", SEVERITY_INFO,
     "OpenGL ran on Vulkan, through Mesa's zink. It is recorded only as OpenGL, so that nothing counts twice.",
     "To see its Vulkan instead, record with --trace vulkan."},
    {"merged-passes", SEVERITY_INFO,
     "Several Vulkan passes or copies are timed as one, since their command buffer could not take timestamps.",
     NULL},
    {"untimed-label", SEVERITY_INFO,
     "A Vulkan label is left out, since no timestamp could be put where it begins or ends.", NULL},
    {"untimed-context", SEVERITY_LOSS, "An OpenGL context cannot take timestamps, so its work has no GPU time.",
     NULL},
    {"untimed-pass", SEVERITY_LOSS,
     "Too much work was under way in an OpenGL context, so some has no GPU time.", NULL},
    {"disjoint-timer", SEVERITY_LOSS, "An OpenGL ES driver declared some timestamps void.", NULL},
    {"small-uploads", SEVERITY_INFO,
     "Updates of OpenGL buffers under 16 KiB are calls with their bytes, and are not among the copies.", NULL},
    {"tiled-timestamps", SEVERITY_WARNING,
     "On llvmpipe, an OpenGL pass that keeps the framebuffer of the one before has only its last tile's time.",
     NULL},
    {"newer-cupti", SEVERITY_INFO, "CUPTI is newer than those whose headers gpuline was checked against.",
     NULL},
    {"cuda-kind-refused", SEVERITY_LOSS, "CUPTI would not give one kind of record.", NULL},
    {"cuda-stopped", SEVERITY_LOSS,
     "CUPTI stopped giving records before the program ended, after a fatal error in it or because the "
     "program's own profiler took it. Later CUDA work is missing.",
     "Run one profiler at a time."},
    {"profiler-refused", SEVERITY_WARNING,
     "The program's own profiler, such as torch.profiler, asked for CUPTI while gpuline held it, so that "
     "profiler's trace has no GPU work.",
     "Run one profiler at a time, or leave cuda out of --trace."},
    {"cuda-warning", SEVERITY_WARNING,
     "CUPTI reported a problem that it recovered from. The message is its own.", NULL},
    {"cuda-waits-off", SEVERITY_INFO,
     "On CUDA 12.8 and 12.9 waits for events are not recorded, as that would change the overlap.",
     "Set GPULINE_CUDA_WAITS=1 to record them."},
    {"clock-stepped", SEVERITY_WARNING,
     "The clock of a vendor's library jumped, as when the time is set, so times near the jump can be off.",
     NULL},
    {"nvtx-left-out", SEVERITY_WARNING,
     "Part of an NVTX payload, or an NVTX extension, is of a kind that is not decoded. The range itself is "
     "kept.",
     NULL},
    {"left-to-opencl", SEVERITY_INFO,
     "AMD's tracer reported work that no HIP call launched, in a process whose OpenCL is recorded. It is shown "
     "once, as OpenCL's.",
     NULL},
    {"unknown-record", SEVERITY_LOSS,
     "A vendor's record is of an unknown kind or does not look right, and was left out.", NULL},
    {"vendor-dropped", SEVERITY_LOSS, "The vendor's library dropped records.", NULL},
    {"unreadable-buffer", SEVERITY_LOSS, "A buffer of a vendor's records could not be read.", NULL},
    {"too-many-domains", SEVERITY_LOSS, "A thread had ranges open in more domains than the limit.", NULL},
    {"too-many-ranges", SEVERITY_WARNING,
     "More ranges were open at once than the limit, so the oldest are not projected rightly.", NULL},
};

const struct note_group note_groups[TOPIC_COUNT] = {
    [TOPIC_FILES] = {"Reading files", files_notes, COUNT_OF(files_notes)},
    [TOPIC_TIMES] = {"Times and links", times_notes, COUNT_OF(times_notes)},
    [TOPIC_KERNEL] = {"Kernel events", kernel_notes, COUNT_OF(kernel_notes)},
    [TOPIC_TABLES] = {"Databases and tables", tables_notes, COUNT_OF(tables_notes)},
    [TOPIC_RECORDING] = {"Recording", recording_notes, COUNT_OF(recording_notes)},
    [TOPIC_RUNTIMES] = {"Runtimes", runtimes_notes, COUNT_OF(runtimes_notes)},
};

const char *const note_severity_names[SEVERITY_COUNT] = {"info", "warning", "loss"};

const struct note_kind *note_kind_of(const char *code)
{
    static const struct note_kind unknown = {.code = "", .severity = SEVERITY_WARNING, .meaning = ""};
    for (const struct note_group *group = note_groups; group < note_groups + TOPIC_COUNT; group++)
        for (size_t i = 0; i < group->count; i++)
            if (strcmp(group->kinds[i].code, code) == 0)
                return &group->kinds[i];
    return &unknown;
}

enum note_severity note_severity_of(const struct note *note)
{
    return note->is_aside ? SEVERITY_INFO : note_kind_of(note->code)->severity;
}

static bool has_note(const note_list *notes, const char *code)
{
    for (size_t i = 0; i < notes->count; i++)
        if (strcmp(notes->items[i].code, code) == 0)
            return true;
    return false;
}

bool notes_tell_of_going_run(const note_list *notes)
{
    return has_note(notes, "run-not-over");
}

bool notes_tell_of_missing_start(const note_list *notes)
{
    return has_note(notes, "only-the-end");
}

bool notes_tell_of_due_work(const note_list *notes)
{
    return notes_tell_of_going_run(notes) || has_note(notes, "never-finished") || has_note(notes, "killed");
}

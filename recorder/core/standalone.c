#include "core/standalone.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/cali_config.h"
#include "core/claiming.h"
#include "core/config.h"
#include "core/drain.h"
#include "core/file_name.h"
#include "core/injection.h"
#include "core/poller.h"
#include "core/report.h"
#include "core/schedule.h"
#include "core/system.h"

#define ZFS_MAGIC 0x2fc12fc1
#define BCACHEFS_MAGIC 0xca451a4e
#define PASSES_BETWEEN_LOOKS 10
/* Every rank of a job asks the file server this often. */
#define CONTROL_LOOK_EVERY_NS 200000000
#define FILE_MIN_BYTES 4096
/* One for the definitions and one for a thread: all that most short-lived children need. */
#define FIRST_CHUNKS 2
/* A pool in memory cannot grow, so it takes this many for its writers at once, or as many as it can get. */
#define CHUNKS_FOR_WRITERS_IN_MEMORY 8192

static struct config config;
static bool is_configured;
static char first_problem[CONFIG_PROBLEM_BYTES];
static char passed_over[CONFIG_PROBLEM_BYTES];
static char start_time[32];
static pid_t reporter; /* the process that prints; its forks only add to its folder */

static struct schedule schedule;
static int64_t control_look_ns; /* when the next is due */

static struct drain drain;
static char path[PATH_MAX], pool_path[PATH_MAX + sizeof POOL_SUFFIX];
static pid_t owner, failed_in;
static struct poller poller;

static struct held_file pool_file;
static _Atomic uint32_t chunks_with_room;
static pthread_mutex_t growth_lock = PTHREAD_MUTEX_INITIALIZER;

static void say(const char *first, const char *second, const char *third)
{
    char line[2 * PATH_MAX];
    snprintf(line, sizeof line, "gpuline: %s%s%s\n", first, second, third);
    syscall(SYS_write, STDERR_FILENO, line, strlen(line));
}

static void complain(const char *problem)
{
    if (system_rank() <= 0)
        say(CONFIG_VARIABLE ": ", problem, " (see gpuline help " CONFIG_NAME ")");
    if (!first_problem[0])
        snprintf(first_problem, sizeof first_problem, "%s", problem);
}

static void pass_over(const char *option)
{
    size_t used = strlen(passed_over);
    snprintf(passed_over + used, sizeof passed_over - used, "%s%.60s",
             used ? ", " : "these options of " CALI_CONFIG_VARIABLE " do not apply to gpuline's recording: ",
             option);
}

static void read_config(void)
{
    const char *text = secure_getenv(CONFIG_VARIABLE), *calipers = secure_getenv(CALI_CONFIG_VARIABLE);
    is_configured = text ? *text && config_parse(text, &config, complain)
                         : calipers && cali_config_parse(calipers, &config, pass_over);
    if (!is_configured)
        return;
    file_name_anchor(config.folder);
    int64_t start_ns = config.epoch_ns ? config.epoch_ns - system_epoch_offset_ns() : (int64_t)clock_now_ns();
    /* With no delay, a host whose clock is behind the launcher's does not wait. */
    schedule = schedule_from(start_ns + config.delay_ns, config.duration_ns);
    schedule.from_ns = config.delay_ns ? schedule.from_ns : 0;
    if (config.control[0]) {
        file_name_anchor(config.control);
        schedule = (struct schedule){0};
    }
    time_t now = time(NULL);
    strftime(start_time, sizeof start_time, "%Y%m%d-%H%M%S", gmtime_r(&now, &(struct tm){0}));
    if (config.prints_report)
        report_prepare(&config, start_time);
    if (!getenv(POOL_VARIABLE)) /* else a launcher, perhaps on another host, has set them */
        injection_set_variables(config.choices.sources);
}

bool standalone_is_configured(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_config);
    return is_configured;
}

bool standalone_wants(enum source_id source)
{
    return standalone_is_configured() && config.choices.sources >> source & 1;
}

bool standalone_is_inherited(void)
{
    return owner && owner != getpid();
}

bool standalone_has_pool(void)
{
    return owner != 0;
}

/* Where space is not really set aside, a full disk would kill the program when it writes to the mapping. */
static bool can_reserve_space(int fd)
{
    struct statfs about;
    return fstatfs(fd, &about) == 0 && about.f_type != BTRFS_SUPER_MAGIC && about.f_type != F2FS_SUPER_MAGIC &&
           about.f_type != ZFS_MAGIC && about.f_type != BCACHEFS_MAGIC;
}

static bool is_within_size_limit(size_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= size;
}

static bool reserve_on_disk(uint32_t chunk_count)
{
    size_t size = pool_size(chunk_count);
    if (!is_within_size_limit(size) || !system_regain_file(&pool_file) ||
        fallocate(pool_file.fd, 0, 0, (off_t)size) != 0)
        return false;
    chunks_with_room = chunk_count;
    return true;
}

/* The file doubles, so a process that never cleans up leaves one in proportion to what it recorded. */
bool standalone_make_room(uint32_t chunk_count)
{
    if (chunk_count <= chunks_with_room)
        return true;
    /* A signal handler that recorded meanwhile would wait for the lock for ever. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&growth_lock);
    bool has_room = chunk_count <= chunks_with_room || reserve_on_disk(2 * chunks_with_room) ||
                    reserve_on_disk(chunk_count);
    pthread_mutex_unlock(&growth_lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_room;
}

/* In a file, what is published outlives a kill. */
static bool map_pool_in_file(uint32_t waiting_limit)
{
    snprintf(pool_path, sizeof pool_path, "%s" POOL_SUFFIX, path);
    unlink(pool_path);
    int fd =
        is_within_size_limit(pool_size(waiting_limit)) ? system_open(pool_path, O_RDWR | O_CREAT | O_EXCL) : -1;
    if (fd >= 0 && can_reserve_space(fd) && system_hold_file(&pool_file, fd, pool_path, O_RDWR) &&
        reserve_on_disk(FIRST_CHUNKS) &&
        pool_view_map_start(&recorder_view, fd, waiting_limit, 2 * waiting_limit + CHUNKS_FOR_WRITERS))
        return true;
    system_close(fd);
    pool_file.fd = -1;
    unlink(pool_path);
    return false;
}

static bool map_pool_in_memory(uint32_t waiting_limit)
{
    for (uint32_t spare = CHUNKS_FOR_WRITERS_IN_MEMORY; spare >= FIRST_CHUNKS; spare /= 2)
        if (pool_view_map_whole(&recorder_view, -1, waiting_limit + spare)) {
            chunks_with_room = waiting_limit + spare;
            return true;
        }
    return false;
}

/* If the program's threads have all left by pthread_exit, ours must not keep the process alive. */
static bool is_last_thread(void)
{
    struct process_status status;
    return drain.passes % PASSES_BETWEEN_LOOKS == 0 && system_process_status(0, &status) && status.has_ended &&
           status.thread_count == 2;
}

/* The file counts only if it has the owner of our own, whoever that is on this file system. */
static void follow_launcher(void)
{
    struct stat theirs, ours;
    struct control_line line;
    int fd = control_open(config.control, O_RDONLY, &theirs);
    if (fd >= 0 && fstat(drain.file.fd, &ours) == 0 && ours.st_uid == theirs.st_uid &&
        control_read(fd, &line) && line.word <= CONTROL_RECORDING)
        schedule = (struct schedule){.to_ns = line.word == CONTROL_RECORDING ? INT64_MAX : 0};
    system_close(fd);
}

static void follow_schedule(void)
{
    int64_t now_ns = (int64_t)clock_now_ns();
    if (config.control[0] && now_ns >= control_look_ns) {
        follow_launcher();
        control_look_ns = now_ns + CONTROL_LOOK_EVERY_NS;
    }
    drain_set_capture(&drain, schedule_is_on(schedule, now_ns));
}

static void poll_pool(bool last)
{
    if (!last) {
        follow_schedule();
        long most_ms = drain_pass(&drain) ? DRAIN_BUSY_MS : DRAIN_IDLE_MS;
        poller.interval_ms = schedule_sleep_ms(schedule, (int64_t)clock_now_ns(), most_ms);
        if (is_last_thread())
            poller.stopping = true;
        return;
    }
    drain_note(&drain, "never-captured", !drain.has_captured && config.delay_ns,
               "a process ended before its delay was over");
    drain_note(&drain, "never-captured",
               config.choices.trigger != CAPTURE_ALWAYS && !drain.pool->triggers_fired,
               "a process never opened its capture range");
    drain_finish(&drain);
    unlink(pool_path);
}

static void finish(int status, void *unused)
{
    (void)status, (void)unused;
    poller_stop(&poller);
    if (reporter == getpid())
        report_finish(&config, say);
}

/* A handler that is added now runs after the destructors of all libraries, which may still record. */
__attribute__((destructor)) static void finish_last(void)
{
    if (owner && on_exit(finish, NULL) != 0)
        finish(0, NULL);
}

static void on_snapshot_signal(int number)
{
    (void)number;
    if (owner == getpid())
        pool_ask_for_snapshot(drain.pool);
}

static struct pool *open_files(void)
{
    errno = EFBIG;
    int fd = is_within_size_limit(FILE_MIN_BYTES) ? file_name_create(&config, start_time, path) : -1;
    if (fd < 0)
        return NULL;
    struct drain_setup setup = {.view = &recorder_view,
                                .waiting_limit = (uint32_t)(config.pool_bytes / CHUNK_BYTES),
                                .choices = &config.choices,
                                .file_fd = fd,
                                .file_path = path,
                                .pool_fd = -1};
    pthread_mutex_init(&growth_lock, NULL); /* a parent's thread may have held it at the fork */
    bool is_mapped = map_pool_in_file(setup.waiting_limit) || map_pool_in_memory(setup.waiting_limit);
    if (is_mapped && drain_open(&drain, &setup))
        return recorder_view.pool;
    int cause = errno;
    if (is_mapped) {
        pool_view_close(&recorder_view);
        system_close(pool_file.fd);
    }
    unlink(pool_path);
    unlink(path);
    system_close(fd);
    errno = cause;
    return NULL;
}

struct pool *standalone_open(const struct pool *inherited)
{
    if (!standalone_is_configured() || failed_in == getpid())
        return NULL;
    struct pool *pool = open_files();
    if (!pool) {
        failed_in = getpid();
        char cause[128];
        snprintf(cause, sizeof cause, ": %s; this process is not recorded", strerror(errno));
        say("cannot write ", path[0] ? path : config.folder, cause);
        return NULL;
    }
    owner = getpid();
    if (config.prints_report && !inherited)
        reporter = owner;
    if (inherited)
        pool->next_id = inherited->next_id;
    follow_schedule();
    drain_property(&drain, "command", program_invocation_name);
    drain_note(&drain, "bad-config", first_problem[0] != '\0', first_problem);
    drain_note(&drain, "caliper-options", passed_over[0] != '\0', passed_over);
    if (config.snapshot_signal && !inherited)
        sigaction(config.snapshot_signal,
                  &(struct sigaction){.sa_handler = on_snapshot_signal, .sa_flags = SA_RESTART}, NULL);
    poller = (struct poller){.poll = poll_pool, .interval_ms = DRAIN_IDLE_MS};
    if (!poller_try_start(&poller))
        drain_note(&drain, "no-timer", 1,
                   "the recorder could not start its thread, so it keeps only what fits its buffer");
    return pool;
}

bool standalone_drains(void)
{
    return poller.thread != 0;
}

void standalone_wake(void)
{
    sem_post(&poller.wake);
}

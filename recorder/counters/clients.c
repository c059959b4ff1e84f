/* The program's own share of a GPU, from /proc/PID/fdinfo of the DRM files that its processes have open. The
 * kernel's Documentation/gpu/drm-usage-stats.rst gives the keys and their rules:
 *
 * - Several descriptors, also of several processes, can be one client, which must count once.
 * - An engine's total can fall for a moment, and the larger reading then stands.
 * - An engine has either its busy time, or busy cycles beside all cycles.
 *
 * Reading such a file can wake its GPU, so which GPU it is of is learnt from the descriptor's link. */
#include "counters/gpu.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FILES_MAX 512
#define PROCESSES_MAX 8192
#define ENGINES_MAX 12
#define NODES_FOLDER "/dev/dri/"
#define WORD_BYTES 24

struct open_file {
    uint32_t pid;
    char fd[12], node[WORD_BYTES]; /* "renderD128" */
};

struct open_files {
    struct open_file items[FILES_MAX];
    size_t count;
};

struct engine_totals {
    uint64_t busy, all_cycles; /* nanoseconds, if there are no cycles */
};

struct client {
    uint64_t id;
    struct engine_totals engines[ENGINES_MAX];
    uint64_t capacities[ENGINES_MAX];
    uint64_t resident_bytes[2], older_bytes[2]; /* in system memory, and on the device; by either key */
};

struct client_list {
    struct client items[FILES_MAX];
    size_t count;
    uint64_t time_ns;
};

struct drm_clients {
    char engines[ENGINES_MAX][WORD_BYTES];
    size_t engine_count;
    struct client_list before, now;
    bool has_memory[2];
};

static pthread_mutex_t files_lock = PTHREAD_MUTEX_INITIALIZER;
static struct open_files files;

static void add_files_of(uint32_t pid, struct open_files *found)
{
    char path[64], target[sizeof NODES_FOLDER + WORD_BYTES - 1];
    snprintf(path, sizeof path, "proc/%u/fd", pid);
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && found->count < FILES_MAX && (entry = readdir(folder));) {
        ssize_t size = readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1);
        target[size < 0 ? 0 : size] = '\0';
        if (strncmp(target, NODES_FOLDER, strlen(NODES_FOLDER)) != 0)
            continue;
        struct open_file *file = &found->items[found->count++];
        file->pid = pid;
        snprintf(file->fd, sizeof file->fd, "%.11s", entry->d_name);
        snprintf(file->node, sizeof file->node, "%s", target + strlen(NODES_FOLDER));
    }
    if (folder)
        closedir(folder);
}

/* Each thread has children of its own. */
static size_t add_children(uint32_t pid, uint32_t *pids, size_t count)
{
    char path[64], text[4096];
    snprintf(path, sizeof path, "/proc/%u/task", pid);
    DIR *threads = opendir(path);
    for (struct dirent *thread; threads && (thread = readdir(threads));) {
        file_read_small(text, sizeof text, "%s/%s/children", path, thread->d_name);
        for (char *at = text, *end; count < PROCESSES_MAX; at = end) {
            pids[count] = (uint32_t)strtoul(at, &end, 10);
            if (*end != ' ')
                break;
            count++;
        }
    }
    if (threads)
        closedir(threads);
    return count;
}

void clients_find(uint32_t launcher)
{
    static uint32_t pids[PROCESSES_MAX];
    static struct open_files found;
    found.count = 0;
    for (size_t count = add_children(launcher, pids, 0), i = 0; i < count; i++) {
        add_files_of(pids[i], &found);
        count = add_children(pids[i], pids, count);
    }
    pthread_mutex_lock(&files_lock);
    files = found;
    pthread_mutex_unlock(&files_lock);
}

static void list_files_of(const struct gpu *gpu, struct open_files *own)
{
    pthread_mutex_lock(&files_lock);
    own->count = 0;
    for (size_t i = 0; i < files.count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/drm/%s", gpu->folder, files.items[i].node);
        if (access(path, F_OK) == 0)
            own->items[own->count++] = files.items[i];
    }
    pthread_mutex_unlock(&files_lock);
}

struct drm_clients *clients_new(void)
{
    return calloc(1, sizeof(struct drm_clients));
}

bool clients_exist(const struct gpu *gpu)
{
    struct open_files own;
    list_files_of(gpu, &own);
    return own.count > 0;
}

void clients_forget(struct drm_clients *clients)
{
    clients->before.count = 0;
}

/* What follows `prefix`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* ENGINES_MAX if there is no room. */
static size_t engine_named(struct drm_clients *clients, const char *name)
{
    size_t engine = 0;
    while (engine < clients->engine_count && strncmp(clients->engines[engine], name, WORD_BYTES - 1) != 0)
        engine++;
    if (engine == clients->engine_count && engine < ENGINES_MAX)
        snprintf(clients->engines[clients->engine_count++], WORD_BYTES, "%s", name);
    return engine;
}

static void add_memory(struct drm_clients *clients, uint64_t bytes[2], const char *region, uint64_t amount,
                       const char *unit)
{
    bool is_on_device = after(region, "vram") || after(region, "local");
    if (!is_on_device && !after(region, "system") && !after(region, "gtt"))
        return;
    bytes[is_on_device] += amount << (strcmp(unit, " MiB") == 0 ? 20 : strcmp(unit, " KiB") == 0 ? 10 : 0);
    clients->has_memory[is_on_device] = true;
}

static void take_key(struct drm_clients *clients, struct client *client, const char *key, const char *text)
{
    char *unit;
    uint64_t value = strtoull(text, &unit, 10);
    const char *resident = after(key, "drm-resident-"), *older = after(key, "drm-memory-");
    const char *capacity = after(key, "drm-engine-capacity-"), *all = after(key, "drm-total-cycles-");
    const char *busy = after(key, "drm-cycles-") ? after(key, "drm-cycles-") : after(key, "drm-engine-");
    const char *name = capacity ? capacity : all ? all : busy;
    size_t engine = name ? engine_named(clients, name) : ENGINES_MAX;
    if (resident)
        add_memory(clients, client->resident_bytes, resident, value, unit);
    else if (older)
        add_memory(clients, client->older_bytes, older, value, unit);
    else if (engine < ENGINES_MAX && capacity)
        client->capacities[engine] = value;
    else if (engine < ENGINES_MAX)
        *(all ? &client->engines[engine].all_cycles : &client->engines[engine].busy) = value;
}

/* False if it is no client of this GPU, as when the descriptor has been closed or used again. */
static bool read_client(struct gpu *gpu, const struct open_file *file, struct client *client)
{
    char text[8192];
    bool has_id = false, is_ours = false;
    *client = (struct client){0};
    file_read_small(text, sizeof text, "proc/%u/fdinfo/%s", file->pid, file->fd);
    for (char *rest = text, *value; (value = strsep(&rest, "\n"));) {
        const char *key = strsep(&value, ":");
        if (!value)
            continue;
        value += strspn(value, " \t");
        if (strcmp(key, "drm-pdev") == 0) {
            is_ours = strcmp(value, gpu->address) == 0;
        } else if (strcmp(key, "drm-client-id") == 0) {
            client->id = strtoull(value, NULL, 10);
            has_id = true;
        } else {
            take_key(gpu->clients, client, key, value);
        }
    }
    return has_id && is_ours;
}

static const struct client *client_with_id(const struct client_list *list, uint64_t id)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].id == id)
            return &list->items[i];
    return NULL;
}

static void report_engine(struct gpu *gpu, size_t engine)
{
    struct drm_clients *clients = gpu->clients;
    double share = 0;
    bool is_known = false;
    for (struct client *client = clients->now.items; client < clients->now.items + clients->now.count;
         client++) {
        const struct client *earlier = client_with_id(&clients->before, client->id);
        if (!earlier)
            continue;
        struct engine_totals *now = &client->engines[engine], before = earlier->engines[engine];
        now->busy = now->busy > before.busy ? now->busy : before.busy;
        if (now->all_cycles && now->all_cycles <= before.all_cycles)
            return; /* the GPU's own clock has wrapped, or was reset */
        uint64_t whole = now->all_cycles ? now->all_cycles - before.all_cycles
                                         : clients->now.time_ns - clients->before.time_ns;
        uint64_t capacity = client->capacities[engine] ? client->capacities[engine] : 1;
        share += (double)(now->busy - before.busy) / (double)whole / (double)capacity;
        is_known = true;
    }
    char name[GPU_NAME_BYTES];
    snprintf(name, sizeof name, "program's use of %s", clients->engines[engine]);
    /* A driver may add a job's whole time when the job ends. */
    if (is_known)
        gpu_report(gpu, name, "%", share < 1 ? 100 * share : 100);
}

void clients_report(struct gpu *gpu)
{
    static const char *const names[] = {"program's system memory", "program's device memory"};
    struct drm_clients *clients = gpu->clients;
    struct client_list *now = &clients->now;
    struct open_files own;
    list_files_of(gpu, &own);
    now->count = 0;
    for (size_t i = 0; i < own.count; i++)
        if (read_client(gpu, &own.items[i], &now->items[now->count]) &&
            !client_with_id(now, now->items[now->count].id))
            now->count++;
    now->time_ns = clock_now_ns();
    for (size_t engine = 0; engine < clients->engine_count; engine++)
        report_engine(gpu, engine);
    for (size_t place = 0; place < COUNT_OF(names); place++) {
        uint64_t bytes = 0;
        for (const struct client *client = now->items; client < now->items + now->count; client++)
            bytes += client->resident_bytes[place] ? client->resident_bytes[place] : client->older_bytes[place];
        if (clients->has_memory[place] && now->count)
            gpu_report(gpu, names[place], "bytes", (double)bytes);
    }
    memcpy(clients->before.items, now->items, now->count * sizeof *now->items);
    clients->before.count = now->count;
    clients->before.time_ns = now->time_ns;
}

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "analysis/compare/side_by_side.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/reading.h"
#include "export/diff_json.h"
#include "import/glance.h"
#include "query/segments.h"
#include "serve/going_run.h"
#include "serve/server.h"

#define PORT_MAX 65535
#define CHANGES_SHOWN 100

/* Any user can read a command line, so the browser is given a private file that leads on to the URL. */
static char *leading_page;

static void remove_leading_page(void)
{
    if (leading_page)
        unlink(leading_page);
}

static void open_browser(const char *url)
{
    const char *folder = getenv("XDG_RUNTIME_DIR");
    char *path = xprintf("%s/gpuline-XXXXXX.html", folder && *folder ? folder : "/tmp");
    int fd = mkostemps(path, strlen(".html"), O_CLOEXEC);
    if (fd < 0) {
        free(path);
        return;
    }
    leading_page = path;
    dprintf(fd, "<meta http-equiv=\"refresh\" content=\"0;url=%s\">\n", url);
    close(fd);
    posix_spawnattr_t attributes;
    sigset_t none;
    pid_t child;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    /* In a group of its own, so that Ctrl-C does not close the browser. */
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    if (posix_spawnp(&child, "xdg-open", NULL, &attributes, (char *[]){"xdg-open", path, NULL}, environ) != 0)
        console_say("xdg-open is missing, so open the URL yourself");
    posix_spawnattr_destroy(&attributes);
}

static void explain_tunnel(unsigned port)
{
    char host[256] = "HOST";
    const char *user = getenv("USER");
    gethostname(host, sizeof host - 1);
    console_say("on your own machine, first run: ssh -N -L %u:127.0.0.1:%u %s%s%s", port, port,
                user ? user : "", user ? "@" : "", host);
}

static void end_at_once(int number)
{
    remove_leading_page();
    raise(number);
}

/* The signals that stop the server. While they are not blocked, they end the program. */
static sigset_t catch_stops(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t stops;
    sigemptyset(&stops);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], NULL, &before);
        if (before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = end_at_once, .sa_flags = (int)SA_RESETHAND},
                      NULL);
        if (before.sa_handler != SIG_IGN || numbers[i] != SIGHUP) /* which nohup has us ignore */
            sigaddset(&stops, numbers[i]);
    }
    return stops;
}

/* The stops must be blocked, so that the server's threads never get them. */
static bool start_serving(struct server *server, const struct options *options, struct error *error)
{
    if (!server_start(server, error))
        return false;
    char *url = xprintf("http://127.0.0.1:%u/%s/", server->port, server->token);
    printf("%s\n", url);
    fflush(stdout);
    if (getenv("SSH_CONNECTION"))
        explain_tunnel(server->port);
    else if (!options->values[OPTION_NO_OPEN] && (getenv("DISPLAY") || getenv("WAYLAND_DISPLAY")))
        open_browser(url);
    free(url);
    return true;
}

/* A browser takes as long to start and load the page as many an import does, so the two go side by side. */
static bool start_early(struct server *server, const struct options *options, const struct reading *reading,
                        const sigset_t *stops, struct error *error)
{
    if (!inputs_promise_long_import(&reading->inputs))
        return true;
    sigprocmask(SIG_BLOCK, stops, NULL);
    bool ok = start_serving(server, options, error);
    sigprocmask(SIG_UNBLOCK, stops, NULL);
    return ok;
}

static void serve_until_stopped(struct server *server, const struct options *options, const sigset_t *stops,
                                struct error *error)
{
    sigprocmask(SIG_BLOCK, stops, NULL);
    if (!server->daemon && !start_serving(server, options, error))
        return;
    server_open_trace(server);
    console_say("serving until Ctrl-C");
    sigwait(stops, &(int){0});
    /* A second Ctrl-C does not wait for a long request to end. */
    sigprocmask(SIG_UNBLOCK, stops, NULL);
}

static void keep_runs(struct comparison *comparison, struct trace_reader *readers[2],
                      const struct trace_reader *both)
{
    for (size_t side = 0, segment = 0; side < 2; segment += trace_segment_count(readers[side++]))
        comparison->runs[side] = (struct compared_run){
            .reader = reader_new(readers[side], 0),
            .shift_ns = trace_segment_count(readers[side]) ? trace_segment_map(both, segment)->shift_ns -
                                                                 trace_segment_map(readers[side], 0)->shift_ns
                                                           : 0};
}

static bool open_compared(const struct options *options, struct reading *reading, struct buffer *diff_json,
                          struct comparison *comparison, struct error *error)
{
    struct reading pair[2];
    struct diff diff = {0};
    if (reading_prepare_pair(pair, options, error) && reading_open(&pair[0], error) &&
        reading_open(&pair[1], error)) {
        struct trace_reader *readers[] = {pair[0].reader, pair[1].reader};
        if (diff_compute(readers, (struct time_range[]){ALL_TIME, ALL_TIME}, NULL, &diff, error)) {
            diff_write_json(diff_json, readers, &diff, CHANGES_SHOWN);
            reading->reader = side_by_side(readers, diff.is_per_step, comparison->alone, error);
            reading->range = pair[0].range;
            comparison->diff_json = buffer_string(diff_json);
            if (reading->reader)
                keep_runs(comparison, readers, reading->reader);
        }
    }
    diff_free(&diff);
    reading_close(&pair[0]);
    reading_close(&pair[1]);
    return reading->reader;
}

/* It is followed unless the user has named a range that does not reach to its end. */
static struct going_run *find_going_run(struct going_run *run, const struct reading *reading)
{
    if (!going_run_open(run, &reading->inputs))
        return NULL;
    run->is_followed = reading->to_ns == INT64_MAX && reading->from_ns < 0 && !reading->absolute;
    run->asked_ns = run->is_followed && reading->has_range ? -MAX_OF(reading->from_ns, -TIME_LIMIT_NS) : 0;
    return run;
}

static bool open_one(struct server *server, const struct options *options, struct reading *reading,
                     const sigset_t *stops, struct error *error)
{
    if (!server->going_run || !server->going_run->is_followed)
        return start_early(server, options, reading, stops, error) && reading_open(reading, error);
    struct run_reading end = going_run_read(server->going_run, true, error);
    reading->reader = end.reader;
    reading->range = end.range;
    return end.reader;
}

static int run(const struct options *options, struct error *error)
{
    struct reading reading;
    struct going_run going_run = {0};
    struct server server = {.socket = -1};
    struct buffer diff_json = {0};
    struct comparison comparison = {0};
    size_t port = 0;
    sigset_t stops = catch_stops();
    bool ok = reading_prepare(&reading, options, error) &&
              option_number(options, OPTION_PORT, 0, PORT_MAX, &port, error) &&
              server_listen(&server, (unsigned)port, error);
    if (ok && options->values[OPTION_COMPARE]) {
        ok = start_early(&server, options, &reading, &stops, error) &&
             open_compared(options, &reading, &diff_json, &comparison, error);
    } else if (ok) {
        server.going_run = find_going_run(&going_run, &reading);
        ok = open_one(&server, options, &reading, &stops, error);
    }
    if (ok) {
        console_stop_progress();
        server.reader = reading.reader;
        server.comparison = comparison.diff_json ? &comparison : NULL;
        server.first_view = reading.has_range ? reading.range : (struct time_range){0};
        serve_until_stopped(&server, options, &stops, error);
    }
    remove_leading_page();
    server_stop(&server);
    going_run_close(&going_run);
    reading_close(&reading);
    for (size_t side = 0; side < 2; side++) {
        reader_close(comparison.runs[side].reader);
        reader_close(comparison.alone[side]);
    }
    buffer_free(&diff_json);
    return EXIT_FINE;
}

const struct command view_command = {
    .name = "view",
    .usage = "[OPTIONS] FILE...",
    .summary = "the timeline in a browser",
    .details = "It prints a URL with a secret in it, and serves this machine alone until Ctrl-C.\n"
               "A run that is still going is named by its -o, and the page follows its end.\n",
    .examples = "  gpuline view run.gpuline\n"
                "  gpuline view traces/ --port 8000 --no-open\n"
                "  gpuline view --compare before.gpuline after.gpuline\n",
    .options = (READING_OPTIONS & ~OPTION_BIT(OPTION_JSON)) | OPTION_BIT(OPTION_PORT) |
               OPTION_BIT(OPTION_NO_OPEN) | OPTION_BIT(OPTION_COMPARE),
    .run = run,
};

/* An annotated program. Its first argument names a case. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gpuline/gpuline.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define HOLDERS 150

static char **words;

static long number(int index)
{
    return strtol(words[index], NULL, 10);
}

static void repeat(const char *name, long count)
{
    for (long i = 0; i < count; i++) {
        gpuline_begin(name); /* NOLINT(bugprone-signal-handler): that it is safe is under test */
        gpuline_end();       /* NOLINT(bugprone-signal-handler) */
    }
}

static void everything(void)
{
    gpuline_metadata("input", "small \"deck\"");
    gpuline_name_thread("solver");
    gpuline_set_int("outside", 1);
    GPULINE_BEGIN("main");
    gpuline_set_string("mesh", "coarse");
    gpuline_frame();
    for (int i = 0; i < 3; i++) {
        gpuline_begin_iteration("step", i);
        GPULINE_BEGIN("halo_x");
        usleep(2000);
        GPULINE_END();
        gpuline_set_double("residual", 1.0 / (i + 1));
        gpuline_set_double("residual", 0.5 / (i + 1));
        gpuline_counter("cells", 100 * i + (i == 2 ? 0.5 : 0));
        gpuline_end();
        gpuline_frame();
    }
    gpuline_mark("done");
    errno = ENOENT;
    GPULINE_END();
    if (errno != ENOENT)
        exit(1);
}

static void burst(void)
{
    GPULINE_BEGIN("main");
    for (long i = 0, count = number(2); i < count; i++) {
        GPULINE_BEGIN("outer");
        GPULINE_BEGIN("inner");
        GPULINE_END();
        GPULINE_END();
    }
    GPULINE_END();
}

static void deep(void)
{
    for (long i = 0; i < number(2); i++)
        GPULINE_BEGIN("level");
    repeat("leaf", 50000);
    for (long i = 0; i < number(2); i++)
        GPULINE_END();
}

static void dies(void)
{
    GPULINE_BEGIN("main");
    repeat("step", number(3));
    GPULINE_BEGIN("last");
    if (strcmp(words[2], "_exit") == 0)
        _exit(0);
    if (strcmp(words[2], "exec") == 0)
        execl(words[0], words[0], "everything", (char *)NULL);
    raise((int)number(2));
}

static void forks(void)
{
    GPULINE_BEGIN("main");
    for (int round = 0; round < 2; round++) {
        GPULINE_BEGIN("work");
        GPULINE_END();
        if (round == 0 && fork() == 0)
            repeat("child", 10);
    }
    if (fork() == 0)
        _exit(0);
    while (wait(NULL) > 0)
        continue;
    GPULINE_END();
}

static void *briefly(void *unused)
{
    repeat("brief", 2);
    return unused;
}

static void threads(void)
{
    for (long i = 0; i < number(2); i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, briefly, NULL) == 0)
            pthread_join(thread, NULL);
    }
}

static void *busily(void *unused)
{
    char name[32];
    for (long i = 0; i < number(3); i++) {
        snprintf(name, sizeof name, "name %ld", i % 500);
        repeat(name, 1);
    }
    return unused;
}

static void together(void)
{
    pthread_t all[64];
    long count = number(2) < 64 ? number(2) : 64;
    for (long i = 0; i < count; i++)
        pthread_create(&all[i], NULL, busily, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(all[i], NULL);
}

static pthread_barrier_t meeting;

static void *hold_a_chunk(void *unused)
{
    pthread_barrier_wait(&meeting);
    repeat("holder", 1);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    return unused;
}

/* Its threads take every chunk of a small pool that it has mapped, and it may map no more, so that a begin and
 * an end are dropped for certain. */
static void starves(void)
{
    pthread_t holders[HOLDERS];
    struct rlimit space;
    getrlimit(RLIMIT_AS, &space);
    pthread_barrier_init(&meeting, NULL, HOLDERS + 1);
    for (int i = 0; i < HOLDERS; i++)
        pthread_create(&holders[i], NULL, hold_a_chunk, NULL);
    setrlimit(RLIMIT_AS, &(struct rlimit){.rlim_cur = 1, .rlim_max = space.rlim_max});
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    GPULINE_BEGIN("main");
    repeat("lost", 100);
    setrlimit(RLIMIT_AS, &space);
    repeat("kept", 100);
    GPULINE_END();
    pthread_barrier_wait(&meeting);
    for (int i = 0; i < HOLDERS; i++)
        pthread_join(holders[i], NULL);
}

static void leaves_by_pthread_exit(void)
{
    repeat("brief", 1);
    pthread_exit(NULL);
}

static volatile sig_atomic_t signals_taken;

static void on_alarm(int signal)
{
    (void)signal;
    signals_taken++;
    repeat("handler", 1); /* NOLINT(bugprone-signal-handler): that is what is tested */
}

static void signals(void)
{
    long count = 0;
    repeat("handler", 1);
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    for (; signals_taken < 500; count++)
        repeat("step", 1);
    signal(SIGALRM, SIG_IGN);
    printf("%ld %d\n", count, signals_taken + 1);
}

/* It takes the place of every descriptor, as a careless daemon might. */
static void closes_all(void)
{
    repeat("before", 1);
    int own = open(words[2], O_WRONLY | O_CREAT, 0600);
    for (int fd = 3; fd < 400; fd++)
        dup2(own, fd);
    usleep(50000);
    repeat("after", 1);
}

/* Steps of 10 ms. The argument says what happens in the 30th, of 80. */
static void flies(void)
{
    GPULINE_BEGIN("main");
    for (int i = 0; i < 80; i++) {
        gpuline_begin_iteration("step", i);
        repeat("part", 2000);
        usleep(i == 30 && strcmp(words[2], "slow") == 0 ? 300000 : 10000);
        gpuline_end();
        if (i == 30 && strcmp(words[2], "call") == 0)
            gpuline_snapshot();
        if (i == 30 && strcmp(words[2], "signal") == 0)
            kill(getenv("GPULINE_POOL") ? getppid() : getpid(), SIGUSR1);
        if (i == 30 && strcmp(words[2], "kill") == 0)
            raise(SIGKILL);
    }
    GPULINE_END();
}

static void reads_and_writes(void)
{
    char bytes[1000] = "";
    int fd = open(words[2], O_RDWR | O_CREAT, 0640);
    bool fine = write(fd, bytes, 1000) == 1000 && pread(fd, bytes, 1000, 400) == 600 && fsync(fd) == 0 &&
                close(fd) == 0;
    exit(fine && open("/no/such/file", O_RDONLY) < 0 && errno == ENOENT ? 0 : 1);
}

/* Each line is a region; or with + its begin, with - an end, and with * 10,000 of them. "echo" is answered. */
static void obeys(void)
{
    for (char line[1024]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        if (strcmp(line, "echo") == 0) {
            puts(line);
            fflush(stdout);
        } else if (line[0] == '+') {
            gpuline_begin(line + 1);
        } else if (line[0] == '-') {
            gpuline_end();
        } else {
            for (int i = 0; i < (line[0] == '*' ? 10000 : 1); i++) {
                gpuline_begin(line + (line[0] == '*'));
                gpuline_end();
            }
        }
    }
}

static void looks_for_mpi(void)
{
    exit(dlsym(RTLD_DEFAULT, "MPI_Init") || dlsym(RTLD_DEFAULT, "rocprofiler_configure") ||
         dlsym(RTLD_DEFAULT, "cali_begin_region"));
}

int main(int count, char **arguments)
{
#define CASE(name)                                                                                             \
    {                                                                                                          \
#name, name                                                                                            \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(everything),    CASE(burst),      CASE(deep),    CASE(dies),
                 CASE(forks),         CASE(threads),    CASE(starves), CASE(leaves_by_pthread_exit),
                 CASE(signals),       CASE(closes_all), CASE(flies),   CASE(reads_and_writes),
                 CASE(looks_for_mpi), CASE(together),   CASE(obeys)};
    words = arguments;
    for (size_t i = 0; count > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(words[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}

#include "capture/shared_pool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/local_socket.h"

/* So that a stream of callers cannot keep signals waiting. */
#define ANSWERS_AT_ONCE 64

/* The chunks beyond the buffer cost nothing until they are touched, but they count against limits on the size
 * of files and of the address space. Under one of those, there are as many as fit. */
static bool map_pool(struct shared_pool *pool, uint32_t waiting_limit)
{
    struct rlimit space;
    getrlimit(RLIMIT_AS, &space);
    for (uint32_t spare = waiting_limit + CHUNKS_FOR_WRITERS;; spare /= 2) {
        size_t size = pool_size(waiting_limit + spare);
        if ((spare == 0 || size < space.rlim_cur / 2) && ftruncate(pool->fd, (off_t)size) == 0 &&
            pool_view_map_whole(&pool->view, pool->fd, waiting_limit + spare))
            return true;
        if (spare == 0)
            return false;
    }
}

static int listen_for_processes(uint32_t own_pid)
{
    char name[64];
    snprintf(name, sizeof name, POOL_SOCKET_FORMAT, own_pid);
    return local_socket_listen(name);
}

bool shared_pool_open(struct shared_pool *pool, size_t buffer_bytes, uint32_t own_pid, struct error *error)
{
    uint32_t waiting_limit = (uint32_t)(buffer_bytes / CHUNK_BYTES);
    uint64_t key;
    *pool = (struct shared_pool){.fd = memfd_create("gpuline", MFD_CLOEXEC | MFD_ALLOW_SEALING), .socket = -1};
    /* The buffer is allocated now, so that no program faults on it later, and none may cut it short. */
    if (pool->fd < 0 || !map_pool(pool, waiting_limit) ||
        fallocate(pool->fd, 0, 0, (off_t)pool_size(waiting_limit)) != 0 ||
        fcntl(pool->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
        getrandom(&key, sizeof key, 0) != sizeof key)
        return error_set(error, ERROR_OUTPUT,
                         "cannot set up %zu MiB of shared memory: %s (--buffer sets its size)",
                         buffer_bytes / MIB, strerror(errno));
    pool->view.pool->key = key;
    pool->socket = listen_for_processes(own_pid);
    /* Not an inherited descriptor: programs close those, and would see it. */
    pool->variable = xprintf(POOL_VARIABLE "=/proc/%u/fd/%d:%" PRIx64, own_pid, pool->fd, key);
    return true;
}

void shared_pool_close(struct shared_pool *pool)
{
    pool_view_close(&pool->view);
    if (pool->fd >= 0)
        close(pool->fd);
    if (pool->socket >= 0)
        close(pool->socket);
    free(pool->variable);
}

/* The pool is opened anew for each, since a life lock belongs to one open file. */
static void send_pool(const struct shared_pool *pool, int connection)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", pool->fd);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return;
    local_socket_send_fd(connection, fd);
    close(fd);
}

void shared_pool_answer(struct shared_pool *pool, struct descendants *descendants)
{
    for (int i = 0, connection;
         i < ANSWERS_AT_ONCE && (connection = accept4(pool->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0; i++) {
        struct ucred peer;
        if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
            (peer.uid == geteuid() || descendants_admit(descendants, peer.pid)))
            send_pool(pool, connection);
        close(connection);
    }
}

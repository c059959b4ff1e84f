#include "mpi/communicators.h"

#include <pthread.h>
#include <stdlib.h>

#include "core/handle_map.h"
#include "core/hash.h"
#include "core/recorder.h"

/* Past this many pairs of a peer and a tag, new ones are not counted. That keeps memory flat in programs that
 * use each tag once, and their messages still pair. */
#define CHANNELS_MAX 250000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle_map by_handle, made_with_members, channels;
static struct communicator world = {.users = 1, .has_world_order = true};
static word world_group;

void communicators_start(void)
{
    int rank = 0;
    mpi_abi.Comm_rank(mpi_abi.world, &rank);
    mpi_abi.Comm_size(mpi_abi.world, &world.size);
    mpi_abi.Comm_group(mpi_abi.world, &world_group);
    recorder_define(RECORD_RANK, (uint32_t)world.size, rank, "", 0);
}

struct communicator *communicator_known(word handle)
{
    if (handle == mpi_abi.world)
        return &world;
    pthread_mutex_lock(&lock);
    struct communicator *comm = handle_map_pointer(&by_handle, handle);
    pthread_mutex_unlock(&lock);
    return comm;
}

static struct communicator *allocate(int size, bool has_world_order)
{
    struct communicator *comm = calloc(1, sizeof *comm + (has_world_order ? 0 : (size_t)size * sizeof(int)));
    if (comm) {
        comm->size = size;
        comm->has_world_order = has_world_order;
        comm->users = 1;
    }
    return comm;
}

static struct communicator *from_group(word handle, int (*group_of)(word, word *))
{
    word group = 0;
    int size = 0;
    if (group_of(handle, &group) != 0)
        return NULL;
    mpi_abi.Group_size(group, &size);
    struct communicator *comm = allocate(size, false);
    int *ranks = calloc((size_t)size + 1, sizeof *ranks);
    for (int i = 0; ranks && i < size; i++)
        ranks[i] = i;
    if (comm && ranks && mpi_abi.Group_translate_ranks(group, size, ranks, world_group, comm->peers) == 0) {
        comm->members_hash = hash_text((const char *)comm->peers, (size_t)size * sizeof(int), 0);
    } else {
        free(comm);
        comm = NULL;
    }
    free(ranks);
    mpi_abi.Group_free(&group);
    return comm;
}

static struct communicator *describe(word handle)
{
    int is_inter = 0, likeness = EITHER_CONGRUENT + 1;
    mpi_abi.Comm_test_inter(handle, &is_inter);
    if (!is_inter)
        mpi_abi.Comm_compare(handle, mpi_abi.world, &likeness);
    if (likeness <= EITHER_CONGRUENT)
        return allocate(world.size, true);
    struct communicator *local = from_group(handle, mpi_abi.Comm_group);
    if (!is_inter || !local)
        return local;
    struct communicator *remote = from_group(handle, mpi_abi.Comm_remote_group);
    if (remote) {
        remote->members_hash += local->members_hash; /* the same from either side */
        remote->is_inter = true;
    }
    free(local);
    return remote;
}

static struct communicator *duplicate(const struct communicator *original)
{
    struct communicator *comm = allocate(original->size, original->has_world_order);
    if (comm) {
        comm->members_hash = original->members_hash;
        comm->is_inter = original->is_inter;
        memcpy(comm->peers, original->peers, comm->has_world_order ? 0 : (size_t)comm->size * sizeof(int));
    }
    return comm;
}

static uint64_t count_one(struct handle_map *counts, uint64_t key)
{
    uint64_t before = handle_map_get(counts, key);
    if (before || counts->count < CHANNELS_MAX)
        handle_map_put(counts, key, before + 1);
    return before;
}

/* Its members have all made as many communicators of just these members before. */
struct communicator *communicator_add(word handle, const struct communicator *original)
{
    struct communicator *comm = original ? duplicate(original) : describe(handle);
    if (!comm)
        return NULL;
    communicator_forget(handle);
    pthread_mutex_lock(&lock);
    comm->id = (uint32_t)(hash_mix(comm->members_hash, count_one(&made_with_members, comm->members_hash)) %
                          INT32_MAX) +
               1;
    bool kept = handle_map_put(&by_handle, handle, (word)comm);
    pthread_mutex_unlock(&lock);
    if (kept)
        return comm;
    free(comm);
    return NULL;
}

struct communicator *communicator_of(word handle)
{
    struct communicator *comm = communicator_known(handle);
    return comm ? comm : communicator_add(handle, NULL);
}

void communicator_forget(word handle)
{
    pthread_mutex_lock(&lock);
    struct communicator *comm = word_pointer(handle_map_take(&by_handle, handle));
    pthread_mutex_unlock(&lock);
    if (comm)
        communicator_release(comm);
}

void communicator_hold(struct communicator *comm)
{
    comm->users++;
}

void communicator_release(struct communicator *comm)
{
    if (--comm->users == 0)
        free(comm);
}

int communicator_world_rank(const struct communicator *comm, int rank)
{
    return rank < 0 || rank >= comm->size ? -1 : comm->has_world_order ? rank : comm->peers[rank];
}

uint64_t communicator_count_message(const struct communicator *comm, int world_peer, int tag, bool is_send)
{
    uint64_t key = hash_mix((uint64_t)comm->id << 1 | is_send, (uint64_t)world_peer << 32 | (uint32_t)tag);
    pthread_mutex_lock(&lock);
    uint64_t before = count_one(&channels, key);
    pthread_mutex_unlock(&lock);
    return before;
}

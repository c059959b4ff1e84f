#include "mpi/abi.h"

#include "core/libraries.h"
#include "core/recorder.h"

#define VERSION_MAX_BYTES 8192

struct mpi_abi mpi_abi;

/* The program may hold its own copy of a library's variable, which is then the one in use. */
static word address_of(const char *variable)
{
    void *address = dlsym(RTLD_DEFAULT, variable);
    return (word)(address ? address : library_next_symbol(variable));
}

static bool bind_queries(void)
{
#define BIND(name) (mpi_abi.name = (__typeof__(mpi_abi.name))library_next_symbol("PMPI_" #name))
    return BIND(Comm_rank) && BIND(Comm_size) && BIND(Comm_compare) && BIND(Comm_test_inter) &&
           BIND(Comm_group) && BIND(Comm_remote_group) && BIND(Group_size) && BIND(Group_translate_ranks) &&
           BIND(Group_free) && BIND(Type_size_x);
}

bool mpi_abi_detect(void)
{
    static char version[VERSION_MAX_BYTES];
    char path[PATH_MAX];
    int (*get_version)(char *, int *) =
        (__typeof__(get_version))library_next_symbol("PMPI_Get_library_version");
    if (get_version)
        get_version(version, &(int){0});
    recorder_property("mpi", "%.*s", (int)strcspn(version, "\n"), version);

    word world = address_of("ompi_mpi_comm_world");
    if (world)
        mpi_abi = (struct mpi_abi){true,
                                   sizeof(word),
                                   sizeof(struct open_mpi_status),
                                   world,
                                   address_of("ompi_mpi_comm_null"),
                                   OPEN_MPI_IN_PLACE,
                                   OPEN_MPI_STATUS_IGNORE,
                                   OPEN_MPI_PROC_NULL};
    else if (strstr(version, "MPICH") || strstr(version, "MVAPICH") || strstr(version, "Intel"))
        mpi_abi = (struct mpi_abi){
            false,           sizeof(uint32_t),     sizeof(struct mpich_status), MPICH_COMM_WORLD,
            MPICH_COMM_NULL, (word)MPICH_IN_PLACE, MPICH_STATUS_IGNORE,         MPICH_PROC_NULL};
    /* Either may also be built with the ABI of the MPI 5 standard, which is a third. */
    bool known = mpi_abi.world && !library_find_loaded("libmpi_abi", path) && bind_queries();
    recorder_note(
        "unknown-mpi", !known,
        "this MPI has the ABI of neither Open MPI nor MPICH, so its calls have times but no peers or sizes");
    return known;
}

word mpi_handle_at(word array, size_t index)
{
    word handle = 0;
    memcpy(&handle, word_pointer(array + index * mpi_abi.handle_size), mpi_abi.handle_size);
    return handle;
}

struct arrival mpi_read_status(word statuses, size_t index)
{
    const void *status = word_pointer(statuses + index * mpi_abi.status_size);
    if (mpi_abi.is_open_mpi) {
        const struct open_mpi_status *fields = status;
        return (struct arrival){fields->source, fields->tag, fields->bytes, fields->cancelled};
    }
    const struct mpich_status *fields = status;
    return (struct arrival){fields->source, fields->tag,
                            (uint64_t)(fields->bytes_high_and_cancelled >> 1) << 32 | fields->bytes_low,
                            fields->bytes_high_and_cancelled & 1};
}

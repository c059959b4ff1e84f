/* Two hooks for each row of functions.def. The Fortran bindings of both MPIs end in one of these C names, so
 * they need no hooks of their own. */
#include "mpi/call.h"

/* clang-format off */
#define EACH_0(X, none) none
#define EACH_1(X, none) X(a0)
#define EACH_2(X, none) EACH_1(X, none), X(a1)
#define EACH_3(X, none) EACH_2(X, none), X(a2)
#define EACH_4(X, none) EACH_3(X, none), X(a3)
#define EACH_5(X, none) EACH_4(X, none), X(a4)
#define EACH_6(X, none) EACH_5(X, none), X(a5)
#define EACH_7(X, none) EACH_6(X, none), X(a6)
#define EACH_8(X, none) EACH_7(X, none), X(a7)
#define EACH_9(X, none) EACH_8(X, none), X(a8)
#define EACH_10(X, none) EACH_9(X, none), X(a9)
#define EACH_11(X, none) EACH_10(X, none), X(a10)
#define EACH_12(X, none) EACH_11(X, none), X(a11)
#define EACH_13(X, none) EACH_12(X, none), X(a12)
/* clang-format on */
#define AS_PARAMETER(name) word name
#define AS_VALUE(name) name

#define MPI_FUNCTION(name, behaviour, count, roles)                                                            \
    _Static_assert(sizeof(roles) == count + 1, "a letter for each argument of " #name);                        \
    static struct mpi_function function_##name = {"PMPI_" #name, behaviour, roles};                            \
    HOOK(int, MPI_##name, (EACH_##count(AS_PARAMETER, void)))                                                  \
    {                                                                                                          \
        return mpi_call(&function_##name, NULL, (word[MPI_ARGUMENTS_MAX]){EACH_##count(AS_VALUE, 0)});         \
    }                                                                                                          \
    HOOK(int, PMPI_##name, (EACH_##count(AS_PARAMETER, void)))                                                 \
    {                                                                                                          \
        return mpi_call(&function_##name, __builtin_return_address(0),                                         \
                        (word[MPI_ARGUMENTS_MAX]){EACH_##count(AS_VALUE, 0)});                                 \
    }

#include "mpi/functions.def"

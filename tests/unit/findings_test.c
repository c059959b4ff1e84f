/* Each input under tests/fuzz/inputs is a seed, or once made its target fail. */
#include "support.h"

#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "../fuzz/targets.h"

#define INPUTS FIXTURES "/../fuzz/inputs/"
#define PATIENCE_SECONDS 120

TEST(every_kept_input_ends_in_a_result_or_an_error)
{
    glob_t found;
    assert_int_equal(glob(INPUTS "*/*", 0, NULL, &found), 0);
    alarm(PATIENCE_SECONDS);
    char *bytes = xmalloc(MIB);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct slice rest = slice_of(found.gl_pathv[i] + strlen(INPUTS));
        char *name = slice_dup(slice_split(&rest, '/'));
        const struct fuzz_target *target = fuzz_target_named(name);
        FILE *file = fopen(found.gl_pathv[i], "rb");
        assert_non_null(target);
        assert_non_null(file);
        print_message("%s\n", found.gl_pathv[i] + strlen(INPUTS));
        target->run(target, (struct slice){bytes, fread(bytes, 1, MIB, file)});
        fclose(file);
        free(name);
    }
    free(bytes);
    globfree(&found);
}

RUN_TESTS(cmocka_unit_test(every_kept_input_ends_in_a_result_or_an_error))

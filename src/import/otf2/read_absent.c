#include "import/otf2/otf2.h"

bool otf2_read(struct import *import, struct error *error)
{
    (void)import;
    return error_set(error, ERROR_INPUT, "it is an OTF2 archive, and this gpuline was built without libotf2");
}

#include "model/link.h"

const char *const link_type_names[LINK_TYPE_COUNT] = {"launch", "wait", "flow", "message"};

/* What a program writes to /dev/testgpu to submit a job. Reading one byte waits for its last job. */
#pragma once

enum {
    TESTGPU_GFX,
    TESTGPU_COPY,
    TESTGPU_RINGS,
};

struct testgpu_request {
    unsigned ring, microseconds;
    unsigned after_previous; /* it depends on the program's last job */
};

#include <gpuline/gpuline.h>

void work(void);

void work(void)
{
    GPULINE_BEGIN("in plug-in");
    GPULINE_END();
}

#include <gpuline/gpuline.h>

int main(void)
{
    GPULINE_BEGIN("outer");
    gpuline_mark("inside");
    GPULINE_END();
    return 0;
}

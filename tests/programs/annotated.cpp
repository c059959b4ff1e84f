#include <gpuline/gpuline.h>

#include <stdexcept>
#include <string>

static void solve()
{
    GPULINE_FUNCTION();
    GPULINE_SCOPE("attempt");
    throw std::runtime_error("diverged");
}

int main()
{
    gpuline::scope whole((std::string("run ") + "one").c_str());
    try {
        solve();
    } catch (const std::runtime_error &) {
        gpuline_mark("caught");
    }
}

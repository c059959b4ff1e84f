#include <Kokkos_Core.hpp>
#include <Kokkos_Profiling_ProfileSection.hpp>

int main(int count, char **words)
{
    Kokkos::initialize(count, words);
    double sum = 0;
    {
        Kokkos::View<double *> field("field", 1000), saved("saved", 1000);
        Kokkos::Profiling::ProfilingSection section("section");
        section.start();
        Kokkos::Profiling::pushRegion("solve");
        Kokkos::parallel_for(
            "fill", 1000, KOKKOS_LAMBDA(int i) { field(i) = i; });
        section.stop();
        Kokkos::parallel_reduce(
            "sum", 1000, KOKKOS_LAMBDA(int i, double &part) { part += field(i); }, sum);
        Kokkos::deep_copy(saved, field);
        Kokkos::Profiling::popRegion();
    }
    Kokkos::finalize();
    return sum == 499500 ? 0 : 1;
}

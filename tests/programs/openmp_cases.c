#include <omp.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    long sum = 0;
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(3)
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 30; i++) {
#pragma omp critical
            sum += i;
        }
        omp_set_lock(&lock);
        usleep(5000);
        omp_unset_lock(&lock);
    }
    usleep(300000);
#pragma omp parallel num_threads(3)
#pragma omp single
    {
        for (int i = 0; i < 5; i++) {
#pragma omp task
            usleep(2000);
        }
#pragma omp taskwait
    }
    printf("%ld\n", sum);
    return 0;
}

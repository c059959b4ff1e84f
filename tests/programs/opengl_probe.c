/* A program with no OpenGL, which looks for it. As a library, it has things of its own by OpenGL's names. */
#include <dlfcn.h>
#include <stdio.h>

#ifdef AS_LIBRARY
void (*glClear)(unsigned);

int glFlush(void)
{
    glClear = NULL;
    return 7;
}
#else
extern void glXSwapBuffers(void) __attribute__((weak));
int glFlush(void);

int main(int argc, char **argv)
{
    printf("weak %d\n", glXSwapBuffers != NULL);
    void *handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW)};
    for (int i = 0; i < 3; i++) {
        void *found = dlsym(handles[i], "eglGetProcAddress");
        printf("found %d, error %d\n", found != NULL, dlerror() != NULL);
    }
    if (argc > 1 && !dlopen(argv[1], RTLD_NOW))
        return 1;
    int (*found)(void) = (int (*)(void))dlsym(handles[2], "glFlush");
    printf("own %d %d, error %d\n", glFlush(), found(), dlerror() != NULL);
    return 0;
}
#endif

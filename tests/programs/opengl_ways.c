/* Five frames of one clear each, by whichever way to OpenGL's functions a macro names. */
#include <assert.h>
#include <dlfcn.h>
#include <stddef.h>

#if defined(BY_EPOXY)
#include <epoxy/egl.h>
#elif defined(BY_SDL)
#include <SDL2/SDL.h>
#elif defined(BY_GLFW)
#include <GLFW/glfw3.h>
#else
#include <EGL/egl.h>
#include <GLES2/gl2.h>
#endif

#define FRAMES 5
#define COLOUR 0x4000

typedef void clear_function(unsigned);

#if defined(BY_HOST)
/* For the same program as a plug-in, whose libraries are out of the global scope. */
int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_LAZY);
        ((int (*)(void))dlsym(plugin, "main"))();
        dlclose(plugin);
    }
    return 0;
}
#elif defined(BY_SDL)
int main(void)
{
    assert(SDL_Init(SDL_INIT_VIDEO) == 0);
    SDL_Window *window = SDL_CreateWindow("", 0, 0, 64, 64, SDL_WINDOW_OPENGL);
    SDL_GLContext context = SDL_GL_CreateContext(window);
    for (int i = 0; i < FRAMES; i++) {
        ((clear_function *)SDL_GL_GetProcAddress("glClear"))(COLOUR);
        SDL_GL_SwapWindow(window);
    }
    SDL_GL_DeleteContext(context);
    SDL_Quit();
    return 0;
}
#elif defined(BY_GLFW)
int main(void)
{
    assert(glfwInit());
    GLFWwindow *window = glfwCreateWindow(64, 64, "", NULL, NULL);
    glfwMakeContextCurrent(window);
    for (int i = 0; i < FRAMES; i++) {
        ((clear_function *)glfwGetProcAddress("glClear"))(COLOUR);
        glfwSwapBuffers(window);
    }
    glfwTerminate();
    return 0;
}
#else

#if defined(BY_DLSYM)
#define CALL(name)                                                                                             \
    ((__typeof__(&name))dlsym(dlopen(*#name == 'e' ? "libEGL.so.1" : "libGLESv2.so.2", RTLD_NOW), #name))
#elif defined(BY_GLOBAL_DLSYM)
#define CALL(name) ((__typeof__(&name))dlsym(RTLD_DEFAULT, #name))
#elif defined(BY_LOOKUP)
#define CALL(name) ((__typeof__(&name))eglGetProcAddress(#name))
#elif defined(BY_POINTER)
#define CALL(name)                                                                                             \
    (__extension__({                                                                                           \
        static __typeof__(&name) volatile pointer = name;                                                      \
        pointer;                                                                                               \
    }))
#else
#define CALL(name) name
#endif

int main(void)
{
    EGLConfig config;
    EGLint count,
        wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES2_BIT, EGL_NONE};
    EGLDisplay display = CALL(eglGetDisplay)(EGL_DEFAULT_DISPLAY);
    assert(CALL(eglInitialize)(display, NULL, NULL) &&
           CALL(eglChooseConfig)(display, wanted, &config, 1, &count));
    EGLSurface surface =
        CALL(eglCreatePbufferSurface)(display, config, (EGLint[]){EGL_WIDTH, 64, EGL_HEIGHT, 64, EGL_NONE});
    EGLContext context =
        CALL(eglCreateContext)(display, config, NULL, (EGLint[]){EGL_CONTEXT_CLIENT_VERSION, 2, EGL_NONE});
    assert(CALL(eglMakeCurrent)(display, surface, surface, context));
    for (int i = 0; i < FRAMES; i++) {
        CALL(glClear)(COLOUR);
        CALL(eglSwapBuffers)(display, surface);
    }
    CALL(eglMakeCurrent)(display, NULL, NULL, NULL);
    CALL(eglTerminate)(display);
    return 0;
}
#endif

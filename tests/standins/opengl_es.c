/* As libEGL.so.1, an OpenGL ES driver with what llvmpipe lacks: a counter of BITS bits that is about to wrap,
 * and a disjoint operation in every fourth clear. Each clear takes exactly 1,000 ns. With PROGRAM, its user. */
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <GLES2/gl2.h>
#include <GLES2/gl2ext.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifdef PROGRAM
int main(void)
{
    eglMakeCurrent("display", "surface", "surface", "context");
    for (int frame = 0; frame < 12; frame++) {
        GLint early = 0, late = 0;
        usleep(5000);
        glClear(GL_COLOR_BUFFER_BIT);
        if (frame == 7)
            glGetIntegerv(GL_GPU_DISJOINT_EXT, &early);
        eglSwapBuffers("display", "surface");
        glGetIntegerv(GL_GPU_DISJOINT_EXT, &late);
        printf("%d%d ", early, late);
    }
    return 0;
}
#else
#define WRAP_AFTER_NS 30000000

static uint64_t results[256], finished;
static int clears, is_disjoint;

static uint64_t now(void)
{
    static uint64_t first;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    uint64_t ns = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    first = first ? first : ns;
    return (ns - first - WRAP_AFTER_NS) & ((UINT64_C(1) << atoi(getenv("BITS"))) - 1);
}

EGLBoolean eglMakeCurrent(EGLDisplay display, EGLSurface draw, EGLSurface read, EGLContext context)
{
    return EGL_TRUE;
}

EGLContext eglGetCurrentContext(void)
{
    return NULL;
}

EGLBoolean eglSwapBuffers(EGLDisplay display, EGLSurface surface)
{
    finished = 0;
    return EGL_TRUE;
}

const GLubyte *glGetString(GLenum name)
{
    return (const GLubyte *)(name == GL_VERSION      ? "OpenGL ES 2.0"
                             : name == GL_EXTENSIONS ? "GL_EXT_disjoint_timer_query"
                                                     : "stand-in");
}

void glClear(GLbitfield mask)
{
    finished += 1000;
    is_disjoint |= ++clears % 4 == 0;
}

void glGetIntegerv(GLenum name, GLint *value)
{
    if (name != GL_GPU_DISJOINT_EXT)
        abort();
    *value = is_disjoint;
    is_disjoint = 0;
}

void glGetInteger64vEXT(GLenum name, GLint64 *value)
{
    *value = (GLint64)now();
}

void glGetQueryivEXT(GLenum target, GLenum name, GLint *bits)
{
    *bits = atoi(getenv("BITS"));
}

void glGenQueriesEXT(GLsizei count, GLuint *queries)
{
    static GLuint last;
    for (int i = 0; i < count; i++)
        queries[i] = ++last;
}

void glQueryCounterEXT(GLuint query, GLenum target)
{
    results[query] = finished = finished ? finished : now();
}

void glGetQueryObjectuivEXT(GLuint query, GLenum name, GLuint *is_ready)
{
    *is_ready = GL_TRUE;
}

void glGetQueryObjectui64vEXT(GLuint query, GLenum name, GLuint64 *result)
{
    *result = results[query];
}
#endif

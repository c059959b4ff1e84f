/* opengl_frames ROUNDS: prints the median time of a frame in nanoseconds. A frame is 100 passes, each in a
 * debug group and to the other of two framebuffers, and ROUNDS sets what they cost. It needs no display. */
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SIDE 128
#define PASSES 100
#define FRAMES 41

static long long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    return (*(const long long *)a > *(const long long *)b) - (*(const long long *)a < *(const long long *)b);
}

static void use_shader(GLuint pipeline, GLenum type, GLbitfield stage, const char *source)
{
    GLuint program = glCreateShaderProgramv(type, 1, &source);
    glUseProgramStages(pipeline, stage, program);
    glActiveShaderProgram(pipeline, program);
}

static void prepare(GLuint framebuffers[2], int rounds)
{
    GLuint pipeline, targets[2];
    glGenProgramPipelines(1, &pipeline);
    glBindProgramPipeline(pipeline);
    use_shader(pipeline, GL_VERTEX_SHADER, GL_VERTEX_SHADER_BIT,
               "#version 130\nvoid main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 "
               ": -1, 0, 1); }");
    use_shader(pipeline, GL_FRAGMENT_SHADER, GL_FRAGMENT_SHADER_BIT,
               "#version 130\nuniform int rounds; void main() { float x = gl_FragCoord.x;"
               "for (int i = 0; i < rounds; i++) x = sin(x) + gl_FragCoord.y; gl_FragColor = vec4(x); }");
    glUniform1i(0, rounds);
    glCreateFramebuffers(2, framebuffers);
    glCreateRenderbuffers(2, targets);
    for (int i = 0; i < 2; i++) {
        glNamedRenderbufferStorage(targets[i], GL_RGBA8, SIDE, SIDE);
        glNamedFramebufferRenderbuffer(framebuffers[i], GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, targets[i]);
    }
}

int main(int argc, char **argv)
{
    EGLConfig config;
    EGLint count, wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_NONE};
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    assert(argc == 2 && eglInitialize(display, NULL, NULL) &&
           eglChooseConfig(display, wanted, &config, 1, &count));
    EGLSurface surface =
        eglCreatePbufferSurface(display, config, (EGLint[]){EGL_WIDTH, SIDE, EGL_HEIGHT, SIDE, EGL_NONE});
    eglBindAPI(EGL_OPENGL_API);
    assert(eglMakeCurrent(display, surface, surface, eglCreateContext(display, config, NULL, NULL)));

    GLuint framebuffers[2];
    long long times[FRAMES];
    prepare(framebuffers, (int)strtol(argv[1], NULL, 10));
    for (int frame = 0; frame < FRAMES; frame++) {
        long long start = now_ns();
        for (int pass = 0; pass < PASSES; pass++) {
            glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, "pass");
            glBindFramebuffer(GL_FRAMEBUFFER, framebuffers[pass % 2]);
            glDrawArrays(GL_TRIANGLES, 0, 3);
            glPopDebugGroup();
        }
        glFinish();
        eglSwapBuffers(display, surface);
        times[frame] = now_ns() - start;
    }
    assert(glGetError() == GL_NO_ERROR);
    qsort(times, FRAMES, sizeof *times, compare);
    printf("%lld\n", times[FRAMES / 2]);
    return 0;
}
